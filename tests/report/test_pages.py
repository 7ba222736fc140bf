"""What a run's report and the monitor's page promise their reader."""

import html
import re
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import riskbound.checks
from riskbound import certify_table, load_run
from riskbound.checks.signs import SIGNS
from riskbound.report import charts
from riskbound.report.illustrations import Illustrations
from riskbound.report.pages import certification_page
from riskbound.report.wording import Wording

FEATURES = ["debt", "age"]


def loans(n, seed, flipped=False):
    """Those in the north have more debt for the same risk, so they are flagged more."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=n)
    is_north = rng.random(n) < 0.5
    defaults = (risk + rng.normal(0, 0.5, n) > 0.5) != flipped
    return pd.DataFrame(
        {
            "debt": risk + is_north,
            "age": rng.normal(size=n),
            "region": np.where(is_north, "<b>north", "south"),
            "default": np.where(defaults, "yes", "no"),
        }
    )


ROWS = loans(900, 0)
MODEL = LogisticRegression().fit(loans(500, 1)[FEATURES], loans(500, 1)["default"])
FAIR = {
    "positive": "yes",
    "threshold": 0.3,
    "by": "region",
    "require": ["fpr_gap<=0.1", "recall>=0.3 in every slice", "fpr<=0.05"],
}


def certified(rows=ROWS, **options):
    return certify_table(rows, label="default", **{"model": MODEL, **options})


def page_of(run):
    run.report("page.html")
    return Path("page.html").read_text("utf-8")


def text_of(page):
    visible = re.sub(r"<(style|pre)>.*?</\1>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", visible)).split())


def first_screen(page):
    return text_of(re.search('<section id="overview">.*?</section>', page, re.S)[0])


def drawn(page, name):
    """Give the marks of the first interval of this name, as shares of its axis."""
    interval = page[page.index(f'<span class="name">{name}</span>') :].split("</div><span>")[0]
    marks = re.findall(r'class="(level|dot|bound)" style="left: ([\d.]+)%', interval)
    return [(kind, float(place) / 100) for kind, place in marks]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def fair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fair") / "run"
    run = certified(**FAIR, title="<i>Loans", owner="R&D", period="<u>2025", out=folder)
    return run, (folder / "report.html").read_text("utf-8")


def test_the_cover_is_shown_as_text_and_stored(fair):
    run, page = fair
    cover = load_run(run.folder).record["cover"]
    date = cover.pop("date")
    assert cover == {"title": "<i>Loans", "owner": "R&D", "period": "<u>2025"}
    assert 0 <= (datetime.now(UTC) - datetime.fromisoformat(f"{date}T00:00Z")).days <= 1
    assert first_screen(page).startswith(f"<i>Loans Owner R&D Date {date} Data period <u>2025")
    assert not re.search("<i>Loans|<u>|<b>", page)


def test_the_period_is_that_of_the_time_column_or_not_stated():
    dated = ROWS.assign(month=[f"2025-{1 + row // 100:02}" for row in range(len(ROWS))])
    screen = first_screen(page_of(certified(dated, time="month")))
    assert "Data period month from 2025-01 to 2025-09" in screen
    assert "errors that rise over time" in screen
    screen = first_screen(page_of(certified(period=" ")))
    assert "Owner not stated" in screen
    assert "Data period not stated" in screen
    assert "Not checked: whether the errors rise over time" in screen


def test_the_first_screen_has_verdicts_gap_and_advice_in_plain_words(fair):
    run, page = fair
    screen = first_screen(page)
    decision = run.findings.decision
    assert "2 of 3 requirements not met" in screen
    for verdict in decision.verdicts:
        assert all(part in screen for part in str(verdict).split(". "))
    assert f"at least {np.floor(1000 * decision.proven_gaps[0].bound) / 10} points higher" in screen
    assert "more rows are unlikely to help" in screen.lower()
    assert "at a threshold of 0.3 on its probability, with no attacker" in screen
    assert not re.search("δ|fpr|vacuous|distribution|held-out|holdout", screen)


def test_an_interval_runs_from_the_observed_value_to_the_bound(fair):
    run, page = fair
    is_flagged = MODEL.predict_proba(ROWS[FEATURES])[:, 1] >= 0.3
    observed = is_flagged[ROWS["default"] == "no"].mean()
    expected = {"level": 0.05, "dot": observed, "bound": run.scorecard["fpr"].bound}
    assert dict(drawn(page, "False-positive rate")) == pytest.approx(expected, abs=6e-4)
    # The gap has a bound on either side of what was observed.
    level, dot, upper, lower = (place for _, place in drawn(page, "False-positive rate gap"))
    assert level == 0.1 < lower < dot < upper
    slices = page[page.index("<h2>By slice") : page.index("<h2>Do its probabilities")]
    assert slices.count("required: 30%") == slices.count("required:") == 2


def test_the_reliability_diagram_draws_each_bins_limits(fair):
    run, page = fair
    bars = np.array(re.findall(r'd="M([\d.]+) ([\d.]+)m-4 0h8m-4 0V([\d.]+)', page), dtype=float)
    bars = np.array(sorted(bar for bar in bars.tolist() if bar[0] >= charts.LEFT))
    limits = (charts.BOTTOM - bars[:, 1:]) / (charts.BOTTOM - charts.TOP)
    bins = run.record["calibration"]["bins"]
    assert limits == pytest.approx(np.array([(b["lower"], b["upper"]) for b in bins]), abs=1e-3)


@pytest.mark.parametrize("max_error", [None, 0.5])
def test_no_quantity_has_two_bounds(max_error):
    run = certified(positive="yes", threshold=0.3, max_error=max_error)
    page = page_of(run)
    alone, together = (
        f"at most {np.ceil(1000 * each.bound) / 10}%"
        for each in (run.certificate, run.scorecard["error"])
    )
    assert alone != together
    assert (alone in page, together in page) == (bool(max_error), not max_error)
    names = re.findall('<span class="name">(.*?)</span>', page)
    assert {"Recall", "False-positive rate"} < set(names)
    assert not [name for name in names if name.startswith(("Specificity", "Rows where"))]


def test_the_curve_of_attacks_has_no_bound_at_the_certified_size():
    curve = pd.DataFrame({"size": [0, 1, 2, 3], "bound": [0.2, 0.3, 0.4, 0.5], "empirical": 0.1})
    headline = SimpleNamespace(bound=0.25, bounded=SimpleNamespace(attacked=True))
    _, marked, proven = charts.attack_curve(curve, headline).series
    assert (marked.points, proven.points) == ([(1, 0.25)], [(2, 0.5), (3, 0.5)])


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"move": "debt=0.2", "attacker": "yes", "max_error": 0.01, "examples": True},
        {"positive": "yes", "require": "recall>=0.7", "prevalence": 0.1, "two_sided": True},
        {"cost": {"yes": 5, "no": 1}, "eps": 0.1, "by": "region"},
        {"abstain": True, "require": "error<=0.15"},
        {"positive": "yes", "metrics": ["brier", "fpr_gap"], "by": "region", "eps": 0.1},
    ],
)
def test_classes_are_named_by_their_column(options):
    text = text_of(page_of(certified(**options)))
    assert not re.search(r"class '?(yes|no)\b|predict_proba|δ|\bNone\b(?! was)|nan", text, re.I)


@pytest.mark.parametrize(
    ("stored", "plain"),
    [
        ("new rows of class 1 or 2", "new rows where y is 1 or 2"),
        ("attackers of class 1 raise debt", "attackers whose y is 1 raise debt"),
        ("if 5% of new rows are of class 2", "if 5% of new rows are rows where y is 2"),
        ("the error on class a+ is", "the error on rows where y is a+ is"),
        ("each class is in class 12", "each class is in class 12"),
    ],
)
def test_only_a_class_that_is_named_is_reworded(stored, plain):
    assert Wording("y", [1, 2, "a+"]).plain(stored) == plain


def test_only_the_checks_that_ran_are_named(fair):
    leaks = SIGNS["leaks"]
    assert leaks in first_screen(fair[1])
    assert "Overruled" not in fair[1]
    overruled = first_screen(page_of(certified(assume="no-leak")))
    assert leaks not in overruled
    assert "Overruled: Every feature is known before the outcome" in overruled
    assert leaks not in first_screen(page_of(certified(ROWS[:40])))

    answers = pd.DataFrame({"said": MODEL.predict(ROWS[FEATURES]), "default": ROWS["default"]})
    reported = certify_table(answers, label="default", predictions="said")
    assert not {"leaks", "training-rows"} & set(reported.record["checks"]["looked_for"])


def test_every_sign_is_looked_for_by_a_check():
    source = "".join(path.read_text() for path in Path(riskbound.checks.__path__[0]).glob("*.py"))
    assert set(re.findall(r'looks_for\("(.*)"\)', source)) == set(SIGNS)


@pytest.mark.filterwarnings("ignore:VIOLATED")
def test_a_violated_run_shows_no_bound():
    tree = DecisionTreeClassifier(random_state=0).fit(ROWS[FEATURES], ROWS["default"])
    page = page_of(certified(model=tree, **FAIR | {"threshold": None}))
    assert "No guarantee" in first_screen(page)
    assert "Rely on no figure" in first_screen(page)
    assert not re.search(r"at (most|least) \d|required:", text_of(page))


def test_each_remark_on_the_examples_is_shown_once():
    record = certified(eps=0.1).findings
    example = {"row": 1, "label": "no", "prediction": "yes", "n_changed": 0, "changes": []}
    examples = [SimpleNamespace(**example, remarks=["<b>Odd.", more]) for more in ("One.", "Two.")]
    page = certification_page(record, Illustrations(examples=examples))
    assert [page.count(remark) for remark in ("&lt;b&gt;Odd.", "One.", "Two.")] == [1, 1, 1]


@pytest.mark.slow
def test_the_monitors_page_has_the_title_a_link_and_dates(command):
    ROWS.to_csv("rows.csv", index=False)
    asked = {"positive": "yes", "threshold": 0.3, "title": "<i>Loans", "out": "run"}
    certified("rows.csv", **asked)
    loans(300, 2, flipped=True).to_csv("batch.csv", index=False)
    assert command("monitor", "run", "batch.csv")[0] == 1
    page = Path("run/monitor.html").read_text("utf-8")
    assert first_screen(page).startswith("<i>Loans")
    assert "The recall was certified as" in first_screen(page)
    assert '<a href="report.html">' in page
    assert len(re.findall(r">\d{4}-\d\d-\d\d</text>", page)) == page.count('class="chart"') > 0
    assert not re.search(r"class (yes|no)|error on rows|<td>specificity", page)


def test_no_curve_of_attacks_is_drawn_for_another_prevalence():
    # It would weigh the rows as they are in the file, and lie below the true error.
    for prevalence, has_curve in (None, True), (0.02, False):
        page = page_of(certified(positive="yes", eps=0.1, prevalence=prevalence))
        assert ("beyond the curve above" in page) == has_curve
