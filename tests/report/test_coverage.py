"""What a person is shown of a run with intervals or sets."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from riskbound import certify_table
from riskbound.report import coverage_charts, gate, illustrations, terminal
from riskbound.report.density import density_of
from riskbound.report.illustrations import illustrations_of

FEATURES = ["area", "age"]
OF_CLASSIFIERS = r"class|guess|flag|threshold|confusion|wrong|error gap|\binf\b|\bnan\b"


def houses(n, seed):
    """Prices in the south scatter more, so intervals of one width miss more of those."""
    rng = np.random.default_rng(seed)
    area = rng.uniform(50, 250, n)
    is_south = rng.random(n) < 0.3
    noise = rng.normal(0, np.where(is_south, 60_000, 15_000))
    region = np.where(is_south, "<i>south", "north")
    rows = {"area": area, "age": rng.uniform(0, 90, n), "region": region}
    return pd.DataFrame({**rows, "<u>price": 200_000 + 2000 * area + noise})


def with_bands(rows):
    bands = pd.cut(rows["<u>price"], [0, 400_000, 550_000, np.inf], labels=["low", "mid", "<b>top"])
    return rows[FEATURES].assign(band=bands.astype(str))


ROWS = houses(500, 0)
MODEL = LinearRegression().fit(houses(300, 1)[FEATURES], houses(300, 1)["<u>price"])


def certified(rows=ROWS, **options):
    return certify_table(rows, label="<u>price", model=MODEL, **options)


def text_of(page):
    return html.unescape(
        re.sub(r"<style>.*?</style>|<pre>.*?</pre>|<[^>]+>", " ", page, flags=re.S)
    )


def on_screen(screen):
    lines = []
    for part in screen:
        for column in getattr(part, "columns", ()):
            lines += map(str, [column.header, *column.cells])
        lines.append(getattr(part, "plain", ""))
    return "\n".join(lines)


def outputs(run):
    record = run.findings
    return {
        "terminal": on_screen(terminal.show_certification(record)),
        "notebook": text_of(run._repr_html_()),
        "summary": gate.markdown(record),
        "junit": gate.junit_xml(record).replace("classname", ""),
        "page": text_of(run._page),
    }


@pytest.fixture(scope="module")
def gated():
    require = ["half_width<=20000", "within_tolerance>=0.5", "error_gap<=0.01"]
    options = {"tolerance": "20%", "cap": 100_000, "by": "region", "examples": True}
    return certified(move=["area=-5:5"], require=require, **options)


@pytest.mark.slow
def test_every_output_has_the_coverage_and_the_constant_but_no_classes(gated):
    shown = outputs(gated)
    shown["verify"] = on_screen(terminal.show_verification(gated.verify(ROWS)))
    covered = np.floor(1000 * (1 - gated.certificate.bound)) / 10
    for name, text in shown.items():
        assert f"on at least {covered}% of new rows" in text, name
        assert "Not met: half-width of at most 20,000" in text, name
        assert "Not met: gap in the share missed of at most 1 points" in text, name
        assert "The best constant interval, which reads no column, needs ±" in text, name
        assert not re.findall(OF_CLASSIFIERS, text, re.I), name
    assert gated.certificate.statement in gated.findings.decision.summary
    assert "no promise for one row" in shown["page"]
    assert "<u>price" in shown["page"]
    assert not re.search("<u>|<i>south", gated._page)


def test_the_width_under_attack_is_that_of_the_closed_form(gated):
    widths = illustrations_of(gated._draft.proof).coverage.widths
    residuals = np.abs(ROWS["<u>price"] - MODEL.predict(ROWS[FEATURES]))
    clean = np.quantile(residuals, 1 - gated.certificate.empirical, method="inverted_cdf")
    assert widths.to_numpy() == pytest.approx(clean + 5 * MODEL.coef_[0] * widths.index.to_numpy())
    assert widths[1.0] == pytest.approx(gated.certificate.half_width, rel=0.02)


def test_an_example_is_covered_until_it_is_attacked(gated):
    examples = illustrations_of(gated._draft.proof, with_examples=True).examples
    assert examples
    for example in examples:
        rows = pd.DataFrame([example.before[:2], example.after[:2]], columns=FEATURES)
        true = float(example.label.replace(",", ""))
        before, after = np.abs(true - MODEL.predict(rows))
        assert before <= gated.certificate.half_width < after
        assert abs(example.after[0] - example.before[0]) <= 5 + 1e-9


def test_reported_predictions_are_drawn_without_a_curve():
    rows = ROWS.assign(said=MODEL.predict(ROWS[FEATURES]))
    page = certify_table(rows, label="<u>price", predictions="said", interval=0.9)._page
    assert "prediction, in thousands" in page
    assert "as the attack grows" not in page
    assert not re.findall(OF_CLASSIFIERS, text_of(page), re.I)


def test_a_useless_model_is_set_against_a_constant():
    rows = ROWS.assign(area=ROWS["area"].to_numpy()[::-1]).drop(columns="region")
    for name, text in outputs(certified(rows, require=["half_width<=900000"])).items():
        assert "no better than a constant" in text, name
        assert "so the bound is vacuous" in text, name
        assert not re.findall(OF_CLASSIFIERS, text, re.I), name


def test_a_limit_that_a_slice_is_too_small_for_is_drawn():
    rows = ROWS.assign(region=np.where(np.arange(len(ROWS)) % 40, "north", "south"))
    run = certified(rows, move=["area=-5:5"], by="region", require=["max_rise<=1e5 in every slice"])
    for name, text in outputs(run).items():
        assert "Proven: no limit where region is south" in text, name
        assert not re.findall(OF_CLASSIFIERS, text, re.I), name


def test_the_rows_that_are_drawn_are_bounded(gated, monkeypatch):
    monkeypatch.setattr(illustrations, "_MOST_ROWS_DRAWN", 200)
    assert illustrations_of(gated._draft.proof).coverage.density.n_rows == 200


def test_sets_show_their_sizes_and_classes_and_attacks():
    earlier = with_bands(houses(300, 1))
    model = LogisticRegression(max_iter=500).fit(earlier[FEATURES], earlier["band"])
    rows = with_bands(ROWS)
    run = certify_table(rows, label="band", model=model, sets=0.6, move=["area=-5:5"])
    sets = run.predict_set(rows[FEATURES])
    shown = illustrations_of(run._draft.proof, with_examples=True)
    assert shown.coverage.set_sizes.tolist() == np.bincount(sets.sum(axis=1)).tolist()
    assert shown.coverage.reliance.index[0] == "area"
    for name, text in outputs(run).items():
        assert "set can be empty" in text, name
        assert f"{sets.sum(axis=1).mean():.2f} classes on average (an estimate)" in text, name
    assert "band is <b>top" in text_of(run._page)
    assert "<b>top" not in run._page

    assert shown.examples
    for example in shown.examples:
        pair = pd.DataFrame([example.before, example.after], columns=FEATURES)
        position = list(model.classes_).index(example.label)
        assert run.predict_set(pair)[:, position].tolist() == [True, False]


def scatter(n, scale=1.0):
    rng = np.random.default_rng(n)
    predictions = scale * rng.normal(5, 1, n)
    return predictions, predictions + scale * rng.normal(0, 0.5, n)


def density(predictions, y, reach=1.0, is_adaptive=False):
    ends = predictions[:, None] + [-reach, reach]
    return density_of(predictions, y, ends, None if is_adaptive else reach)


@pytest.mark.parametrize("n", [40, 200, 5000])
@pytest.mark.parametrize("scale", [1e-7, 1, -1e5, 1e13])
def test_each_cell_has_ten_rows_of_its_own(n, scale):
    predictions, y = scatter(n, scale)
    drawn = density(predictions, y, abs(scale))
    is_left = np.ones(n, dtype=bool)
    for cell in sorted(drawn.cells, key=lambda cell: cell.side):
        is_inside = (cell.predicted <= predictions) & (predictions < cell.predicted + cell.side)
        is_inside &= (cell.true <= y) & (y < cell.true + cell.side)
        assert (is_inside & is_left).sum() >= cell.n_rows >= 10
        is_left &= ~is_inside
    assert drawn.share_shown >= 0.6
    ticks = coverage_charts.predicted_against_true(drawn, False).x.ticks
    assert 3 <= len(ticks) <= 8
    assert max(map(len, ticks.values())) <= 6


@pytest.mark.parametrize("is_adaptive", [False, True])
def test_the_picture_is_the_same_wherever_a_few_outliers_lie(is_adaptive):
    predictions, y = scatter(300)

    def with_outliers(place):
        values = np.full(9, place)
        return density(np.append(predictions, values), np.append(y, values), 1.0, is_adaptive)

    assert with_outliers(20.0) == with_outliers(9876543.0)
    assert with_outliers(20.0).grid.end < 20


def test_too_few_rows_or_values_get_no_picture():
    assert density(*scatter(19)) is None
    assert density(np.zeros(100), np.zeros(100), reach=0.0) is None
