"""A challenger against a champion."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.stats import beta, multinomial
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from audit import after_sign_off
from audit.simulate import tally
from riskbound import Attack, CertifiedClassifier, compare, load_run, robust_error
from riskbound.bounds.paired import betting_limit, paired_limit

from helpers.applicants import applicants

pytestmark = pytest.mark.usefixtures("one_fold")


def answers(worse, better, shared, n):
    y = np.arange(n) % 2
    kinds = np.repeat([0, 1, 2, 3], [worse, better, shared, n - worse - better - shared])
    return y ^ np.isin(kinds, [0, 2]), y ^ np.isin(kinds, [1, 2]), y


def expected(own, other, delta=0.05):
    b, c, n = np.sum(own & ~other), np.sum(other & ~own), len(own)
    g = 2 * beta.isf(0.8 * delta, b + 1, c) - 1 if c else 1
    ends = beta.isf(0.2 * delta, b + c + 1, n - b - c), beta.ppf(0.2 * delta, b + c, n - b - c + 1)
    return pytest.approx(g * ends[0] if g > 0 else g * ends[1])


def test_a_margin_passes_a_challenger_that_is_proven_to_be_within_it():
    new, old, y = answers(20, 20, 70, 2000)
    most = expected(new != y, old != y).expected
    assert not compare(new, old, None, y)
    assert not compare(new, old, None, y, margin=0.99 * most)
    assert compare(new, old, None, y, margin=1.01 * most)
    assert "2 percentage points" in compare(new, old, None, y, margin="2%").remarks[0]
    with pytest.raises(ValueError, match="margin"):
        compare(new, old, None, y, margin=-0.1)


def test_a_margin_on_the_cost_is_in_the_units_of_the_costs():
    rng = np.random.default_rng(0)
    y = 1 * (rng.random(2000) < 0.3)
    X = rng.normal(size=(2000, 2)) + y[:, None]
    champion = CertifiedClassifier("linear", costs={1: 500, 0: 100}).fit(X[:600], y[:600])
    X, y = X[600:], y[600:]
    answers = champion.predict(X) ^ (rng.random(len(y)) < 0.03)
    prices = np.where(y == 1, 500, 100)
    extra_cost = np.mean(prices * (answers != y)) - np.mean(prices * (champion.predict(X) != y))
    assert extra_cost > 1
    assert not compare(answers, champion, X, y, margin=extra_cost)
    assert compare(answers, champion, X, y, margin=extra_cost + 10)
    for margin in "20%", 500, True, None:
        with pytest.raises(ValueError, match="in the costs' units, and below the highest cost"):
            compare(answers, champion, X, y, margin=margin)


def test_the_reference_value():
    new, old, y = answers(10, 25, 70, 1000)
    found = compare(new, old, None, y)
    assert found.bound == pytest.approx(-0.00250, abs=5e-6)
    assert (found.empirical, found.quantity) == (pytest.approx(-0.015), "error_difference")
    assert "errs at least 0.2" in found.statement
    assert found.remarks[0] == "The challenger is proven better."
    assert found.per_class[1].bound == expected((new != y)[y == 1], (old != y)[y == 1], 0.025)
    assert json.loads(json.dumps(found.to_dict()))["parameters"]["champion_only"] == 25
    assert "proven worse" in compare(old, new, None, y).remarks[0]


@pytest.mark.parametrize("delta", [0.05, 0.5])
def test_the_limit_covers_exactly(delta):
    n = 30
    counts = np.array([(b, c, n - b - c) for b in range(n + 1) for c in range(n + 1 - b)])
    limits = np.array([paired_limit(b, c, n, delta) for b, c, _ in counts])
    for p, q in product([0, 0.01, 0.05, 0.2, 0.49], repeat=2):
        assert multinomial.pmf(counts[limits < p - q], n, [p, q, 1 - p - q]).sum() <= delta


def test_too_few_rows_are_said_to_be_so():
    found = compare(*answers(10, 16, 20, 300)[:2], None, np.arange(300) % 2)
    assert "too few rows to tell" in found.remarks[0]
    factor = found.rows_needed(0) // 300 + 1
    assert paired_limit(10 * factor, 16 * factor, 300 * factor, 0.05) < 0
    assert paired_limit(10 * factor // 2, 16 * factor // 2, 300 * factor // 2, 0.05) > 0


def test_groups_count_once_each():
    new, old, y = answers(10, 40, 0, 200)
    rows = np.repeat(np.arange(200), 1 + np.arange(200) % 5)
    found = compare(new[rows], old[rows], None, y[rows], groups=rows)
    assert (found.n, found.empirical) == (200, pytest.approx(-0.15))
    assert -0.15 < found.bound < -0.04
    assert betting_limit(np.zeros(200), 0.05) < 0.03
    assert betting_limit(np.ones(5), 0.05) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", [e for e in after_sign_off.SCENARIOS if e.startswith("compare")])
@pytest.mark.usefixtures("real_rows")
def test_a_slice_of_the_audit(name):
    samples = after_sign_off.simulate(after_sign_off.SCENARIOS[name], 0.5, range(20), name)
    assert tally(samples, 0.5)["least_p"] > 1e-3


def test_under_attack_each_side_is_judged_against_its_interest(cancer):
    (X, y), attack = cancer, Attack(0.2, classes=[0])
    new, X_new, y_new = LogisticRegression(C=0.02).fit(X[:200], y[:200]), X[200:], y[200:]
    own = ~robust_error(new, X_new, y_new, attack=attack).proven
    old = DecisionTreeClassifier(random_state=0).fit(X[:200], y[:200])
    found = compare(new, old, X_new, y_new, attack=attack)
    assert found.bound == expected(own, robust_error(old, X_new, y_new, attack=attack).fooled)
    assert found.clean.bound == compare(new, old, X_new, y_new).bound
    assert "class 0" in found.statement

    neighbours = KNeighborsClassifier().fit(X[:200], y[:200])
    searched = compare(new, neighbours, X_new[:60], y_new[:60], attack=attack)
    assert "attacked by a search" in searched.remarks[1]
    assert searched.parameters["champion_error"] > searched.clean.parameters["champion_error"]
    with pytest.raises(ValueError, match="cannot be proven"):
        compare(neighbours, new, X_new, y_new, attack=attack)
    with pytest.raises(ValueError, match="champion's model"):
        compare(new, old.predict(X_new), X_new, y_new, attack=attack)


def test_a_radius_moves_no_column_that_either_reads_as_categories():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=400), rng.integers(3, size=400)]
    y = 1 * (X[:, 0] + X[:, 1] > 1)
    coded = HistGradientBoostingClassifier(max_iter=5, categorical_features=[1]).fit(
        X[:200], y[:200]
    )
    plain = LogisticRegression().fit(X[:200], y[:200])
    for sides in ((coded, plain), (plain, coded)):
        assert compare(*sides, X[200:], y[200:], attack=Attack(0.1)).fixed == (1,)


def test_training_rows_void_it(cancer):
    X, y = cancer
    own = CertifiedClassifier(LogisticRegression(), random_state=0).fit(X, y)
    for sides, role in ((own, 0 * y), "challenger"), ((y, own), "champion"):
        with pytest.warns(UserWarning, match=f"the {role} was trained on"):
            assert "Nothing is proven" in compare(*sides, X, y).remarks[0]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """old.csv to train on, and new.csv with a weak model's answers."""
    monkeypatch.chdir(tmp_path)
    X, y = applicants(1000)
    X = X.assign(
        debt=X["debt"] + np.random.default_rng(0).random(1000), y=np.take(["no", "yes"], y)
    )
    X[:400].to_csv("old.csv", index=False)
    weak = DecisionTreeClassifier(max_depth=1).fit(X[["debt"]][:400], y[:400])
    skops.io.dump(weak, "weak.skops")
    new = X[400:].assign(said=np.take(["no", "yes"], weak.predict(X[["debt"]][400:])))
    new.to_csv("new.csv", index=False)
    return new


@pytest.mark.slow
def test_runs_files_and_columns_are_compared(files, command, tmp_path):
    new = files
    moves = "--move", "income=0:1", "--move", "job=cook", "--attacker", "no"
    assert command("certify", "old.csv", "--model", "linear", *moves, "--out", "run")[0] == 0
    run = load_run("run")
    own, other = run.predict(new) != new.y.to_numpy(), (new.said != new.y).to_numpy()
    for champion in ("said", "weak.skops"):
        status, out, errors = command("compare", "new.csv", "run", champion, "--json")
        assert (status, json.loads(out)["bound"]) == (0, expected(own, other))
        assert "--as-certified" in errors
        status, out, _ = command(
            "compare", "new.csv", champion, "run", "--margin", "1%", "--eps", 0
        )
        assert status == 1
        assert "proven worse, by more than 1 percentage" in out

    attack = Attack({"income": (0, 1), "job": ["cook"]}, classes=["no"])
    own = ~robust_error(run.model, new.iloc[:, :4], new.y, attack=attack).proven
    for asked in (["--as-certified"], moves):
        out = command("compare", "new.csv", "run", "weak.skops", *asked, "--json")[1]
        assert json.loads(out)["bound"] == expected(own, other)
    out = command("compare", "new.csv", "weak.skops", "run", "--eps", "0.1sd", "--json")[1]
    assert json.loads(out)["certificates"][0]["n"] == 540

    status, out, _ = command("compare", "old.csv", "run", "weak.skops", "--out", "page")
    assert status == 1
    assert "overlap the rows of the challenger's run" in out
    assert "does not pass" in (tmp_path / "page" / "report.html").read_text(encoding="utf-8")
    assert command("compare", "old.csv", "weak.skops", "run", "--margin", 0.9)[0] == 1


def test_a_margin_lets_an_equal_pass(files, command):
    asked = "compare", "new.csv", "weak.skops", "said", "--label", "y", "--json"
    status, out, _ = command(*asked)
    assert (status, json.loads(out)["outcome"]) == (1, "undecided")
    status, out, _ = command(*asked, "--margin", 0.01)
    assert (status, json.loads(out)["outcome"]) == (0, "within_margin")
    status, out, _ = command(*asked, "--challenger-classes", "yes,no")
    assert (status, json.loads(out)["outcome"]) == (1, "worse")


def test_the_label_is_neither_side_and_left_out_rows_are_named(command, tmp_path):
    new, old, y = answers(5, 40, 10, 400)
    table = pd.DataFrame({"y": np.where(np.arange(400) < 390, y, np.nan), "a": new, "b": old})
    table.to_csv(data := tmp_path / "rows.csv", index=False)
    status, out, _ = command("compare", data, "a", "b")
    assert status == 0
    assert "on new rows that have a label" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("said said", "Both sides"),
        ("said nothing", "no column 'nothing'"),
        ("said gone.json --label y", "no model file"),
        ("weak.skops said --eps 1", "champion's model"),
        ("weak.skops said --margin 2", "--margin is a share"),
        ("weak.skops said --as-certified", "needs a run"),
        ("weak.skops said --champion-classes a,b", "for a model in a file"),
    ],
)
def test_bad_input_is_named(arguments, cause, files, command):
    status, _, errors = command("compare", "new.csv", *arguments.split())
    assert status == 2
    assert cause in errors


def test_a_misread_champion_lets_nothing_pass(files, command):
    new = files
    with pytest.raises(ValueError, match="answers 'No', which is no row's label"):
        compare(new.y, new.said.replace("no", "No"), None, new.y)
    new.assign(own=new.y, said=new.said.replace("no", "default")).to_csv("a.csv", index=False)
    assert "no row's label" in command("compare", "a.csv", "own", "said", "--label", "y")[2]
    new.replace({"no": "refuse", "yes": "accept"}).to_csv("b.csv", index=False)
    asked = "compare", "b.csv", "said", "weak.skops", "--label", "y"
    status, _, errors = command(*asked)
    assert status == 2
    assert "another order" in errors
    assert command(*asked, "--champion-classes", "refuse,accept")[0] == 1


@pytest.mark.slow
def test_in_python_a_run_keeps_its_scope(files, command):
    old = pd.read_csv("old.csv").assign(g=np.arange(400) // 2)
    old.loc[:49, "y"] = "maybe"
    old.to_csv("three.csv", index=False)
    asked = "--label", "y", "--classes", "no,yes", "--groups", "g", "--model", "linear"
    assert command("certify", "three.csv", *asked, "--out", "run")[0] == 0
    new = files.assign(g=1000 + np.arange(600) // 2, y=files.y.where(files.index >= 500, "maybe"))
    with pytest.raises(ValueError, match="groups="):
        compare(load_run("run"), new.said, new, new.y)
    found = compare(load_run("run"), new.said, new, new.y, groups=new.g)
    assert (found.n, found.kept_classes) == (250, ("no", "yes"))


def test_a_champion_in_mixed_spelling_or_with_swapped_columns_is_refused(command, tmp_path):
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = np.where(X[:, 0] > 0, "high", "low")
    with pytest.raises(ValueError, match="no row's label, such as 'HIGH'"):
        compare(y, np.where((X[:, 1] > 0) & (y == "high"), "HIGH", y), None, y)
    skops.io.dump(LogisticRegression().fit(X, y), file := tmp_path / "old.skops")
    table = pd.DataFrame({"b": X[:, 1], "a": X[:, 0], "new": y, "y": y})
    table.to_csv(data := tmp_path / "rows.csv", index=False)
    assert "matched by position" in command("compare", data, "new", file, "--label", "y")[2]
    table[["a", "b", "new", "y"]].to_csv(data, index=False)
    assert (
        command("compare", data, "new", file, "--label", "y", "--margin", 0.1, "--assume=no-leak")[
            0
        ]
        == 0
    )


@pytest.mark.slow
def test_columns_in_a_new_order_do_not_sink_a_champion_without_names(command):
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X = ((X - X.mean()) / X.std()).iloc[:, [0, 1, 4, 9]]
    challenger = LogisticRegression().fit(X[::2], y[::2])
    champion = LogisticRegression().fit(X[::2].to_numpy(), y[::2])
    swapped, labels = X[1::2].iloc[:, [1, 0, 2, 3]], y[1::2]
    with pytest.raises(ValueError, match="The champion has no names for its columns"):
        compare(challenger, champion, swapped, labels)
    # The two are one model, so this pass is what the mix-up would have given.
    assert compare(challenger, champion, swapped, labels, assume="column-order").passed
    assert not compare(challenger, champion, X[1::2], labels).passed

    skops.io.dump(challenger, "new.skops")
    skops.io.dump(champion, "old.skops")
    swapped.assign(y=labels).to_csv("rows.csv", index=False)
    status, _, errors = command("compare", "rows.csv", "new.skops", "old.skops")
    assert (status, "has no names for its columns" in " ".join(errors.split())) == (2, True)
