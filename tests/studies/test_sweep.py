import html
import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from riskbound import RobustLinearClassifier, SweepDisplay, sweep
from riskbound.complexity.rademacher import draw_signs
from riskbound.generators import GaussianClasses
from riskbound.report.sweep_tables import every_setting
from riskbound.studies.sweep_grid import around, default_attack_sizes
from riskbound.studies.sweep_local import on_entropies

from helpers.bank import loans
from helpers.worlds import gaussian_rows

ROWS = gaussian_rows(900, 8, 2.5)
SETTINGS = {"eps": ["0.3sd", "0.001sd"], "radius": [4, 1], "n": [60, 200], "n_draws": 4}


@pytest.fixture(scope="module")
def result():
    return sweep(*ROWS, standardize=True, random_state=0, **SETTINGS)


def test_the_table_is_tidy_and_ordered(result):
    table = result.to_frame()
    assert table[["n", "radius", "eps"]].to_numpy().tolist() == [
        [n, radius, eps] for n in (60, 200) for radius in (1, 4) for eps in (0, 0.001, 0.3)
    ]
    assert table.eval("relaxation <= lower <= upper").all()
    assert table.eval("clean_test_error <= test_error < certificate").all()
    assert table.eval("empirical_error <= 2 * empirical_risk").all()
    np.testing.assert_allclose(table["paper_sum"], table["empirical_risk"] + table["relaxation"])
    assert (table.groupby(["n", "radius"])["empirical_risk"].diff().dropna() > 0).all()


def test_a_curve_keeps_its_signs(result):
    calm, tiny = (result.table[result.table["eps"] == eps].reset_index() for eps in (0, 0.001))
    assert np.abs(calm["lower"] - tiny["lower"]).max() < 2e-3
    assert (tiny["change_stderr"] < tiny["lower_stderr"] / 5).all()


def test_delta_is_shared_over_the_grid(result):
    for certificate in result.certificates:
        assert certificate.parameters["delta"] == pytest.approx(0.05 / 12)
        assert certificate.confidence_level == 0.95
    assert result.best["certificate"] == result.table["certificate"].min()
    assert "shared over 12 settings" in result.statements()[0]
    assert "the largest sample, of 200 rows" in repr(result)
    assert "The paper takes n_draws=30." in repr(result)


@pytest.mark.slow
def test_progress_is_reported_and_workers_change_nothing(result):
    steps = []
    again = sweep(
        *ROWS,
        standardize=True,
        random_state=0,
        n_jobs=2,
        progress=lambda *s: steps.append(s),
        **SETTINGS,
    )
    pd.testing.assert_frame_equal(again.table, result.table)
    assert (steps[0], steps[-1]) == ((0, 16), (16, 16))


def test_a_range_scales_the_attack_with_the_features():
    X, y = np.clip(ROWS[0], -50, 50), ROWS[1]
    settings = {"radius": 10, "n": 50, "n_draws": 2, "refine": False, "random_state": 0}
    raw = sweep(X, y, eps=[5], feature_range=(-50, 50), **settings).table
    scaled = sweep((X + 50) / 100, y, eps=0.05, **settings).table
    pd.testing.assert_frame_equal(raw.drop(columns="eps"), scaled.drop(columns="eps"))


def test_the_plots_show_the_tables_figures(result, axes):
    complexity, bounds, held_out = SweepDisplay(result).plot().ax_[0]
    comparison = result.comparison
    np.testing.assert_array_equal(complexity.lines[0].get_ydata(), comparison.shown_curve["lower"])
    ends = np.minimum([bar.get_x() + bar.get_width() for bar in bounds.patches], 1)
    undefended = result.table.query("n == 200 and eps == 0")
    assert ends[2] == pytest.approx(undefended["clean_certificate"].min(), abs=1e-5)
    assert ends[7] == pytest.approx(undefended["paper_sum"].min())
    assert [bool(bar.get_hatch()) for bar in bounds.patches] == [False] * 6 + [True] * 4
    np.testing.assert_array_equal(held_out.lines[0].get_ydata(), undefended["clean_holdout_error"])

    curves = SweepDisplay(result, kind="curves").plot().ax_
    np.testing.assert_array_equal(curves[1, 1].lines[0].get_ydata(), result.table["paper_sum"][-3:])
    assert SweepDisplay(result, only=(60, 1)).plot(axes).ax_.get_title().startswith("60 rows")
    with pytest.raises(ValueError, match="2 x 2 panels"):
        SweepDisplay(result).plot(ax=axes)
    with pytest.raises(ValueError, match="Unknown kind 'pie'"):
        SweepDisplay(result, kind="pie")


def test_a_notebook_shows_each_answer_with_a_plot(result):
    shown = result._repr_html_()
    places = [shown.index(html.escape(answer.sentence)) for answer in result.answers]
    assert places == sorted(places)
    assert shown.count("<img") == 4


@pytest.mark.slow
def test_the_command_writes_what_it_prints(command, tmp_path):
    arguments = "sweep", "digits", "--classes", "3,8", "--eps", "5%", "--n", 50, "--draws", 2
    arguments += "--radius", 10, "--feature-range", "0,16"
    status, out, _ = command(*arguments, "--json", "--out", tmp_path / "run")
    record = json.loads(out)
    assert status == 0
    assert record == json.loads((tmp_path / "run/sweep.json").read_text())
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "run/sweep.csv"), pd.DataFrame(record["table"])
    )
    assert (tmp_path / "run/sweep.png").read_bytes().startswith(b"\x89PNG")
    assert "earlier run" in command(*arguments, "--out", tmp_path / "run")[2]
    page = html.unescape((tmp_path / "run/report.html").read_text("utf-8"))
    printed = " ".join(command(*arguments)[1].split())
    for answer in record["answers"]:
        assert answer["sentence"] in page
        assert f"{answer['question']} {answer['sentence']}" in printed


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eps": [0.1, "5%"]}, "mix units"),
        ({"eps": [-1]}, "cannot be negative"),
        ({"eps": 0, "n": 900}, "rows for testing"),
        ({"eps": 0, "radius": 0}, "radius must be"),
        ({"eps": 0, "radius": []}, "radius is empty"),
        *[({"local": r}, "numbers from 0 to 1") for r in (-0.1, 2, np.nan, [], "0.1", True)],
        ({"fixed": list(range(8))}, "fixed"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        sweep(*ROWS, **settings)


def test_a_balanced_sweep_weighs_the_classes_equally():
    X, y = np.random.default_rng(0).normal(0, 1e-9, (400, 1)), np.arange(400) < 60
    settings = {
        "eps": 0,
        "radius": 10,
        "n": 40,
        "n_draws": 2,
        "fit_intercept": True,
        "random_state": 0,
    }
    found = sweep(X, y, balanced=True, **settings)
    assert found.table.loc[0, ["empirical_risk", "test_risk"]].tolist() == pytest.approx([0.5, 0.5])
    top = found.certificates[0]
    assert (top.quantity, top.per_class[1].quantity) == ("balanced_error", "class_error")
    assert all("both classes are equally common" in str(each) for each in (top, found))
    with pytest.raises(ValueError, match="even n"):
        sweep(X, y, balanced=True, **settings | {"n": 41})


def test_the_tables_round_bounds_up(result):
    table = result.table.assign(upper=0.70001, clean_certificate=0.30000001)
    bounds = every_setting(table, result.eps_unit)["Proven upper bounds"]
    assert bounds.rows[0][3:5] == ["0.701", "30.1%"]


def test_the_bounds_terms_match_an_independent_calculation():
    X, y = GaussianClasses(distance=3).sample(600, random_state=0)
    found = sweep(X, y, eps=[0.2], radius=2, n=300, n_draws=2, refine=False, random_state=0)
    signed = (X * np.where(y == y.max(), 1, -1)[:, None])[np.random.default_rng(0).permutation(600)]
    training, held_out = signed[:300], signed[400:]
    # Eq 65, in the variables w⁺, w⁻ and the hinges.
    margins = np.c_[training - 0.2, -training - 0.2, np.eye(300)]
    ball = np.r_[np.ones(4), np.zeros(300)]
    solution = linprog(1 - ball, np.vstack([-margins, ball]), np.r_[-np.ones(300), 2]).x
    w = solution[:2] - solution[2:4]
    size = np.abs(w).sum()

    row = found.table.iloc[1]
    parameters = found.certificates[1].clean.parameters
    rho = parameters["margin"]
    draws = np.random.default_rng(1).choice([-1, 1], (4000, 300))
    complexity = 2 * size * np.abs(draws @ training).max(axis=1).mean() / (rho * 300)
    confidence = np.sqrt(2 * np.log(1 / parameters["delta_of_margin"]) / 300)
    loss = np.clip(1 - training @ w / rho, 0, 1).mean()
    assert row["clean_loss_term"] == pytest.approx(loss, abs=1e-4)
    assert 0.99 * complexity < row["clean_complexity_term"] < 1.08 * complexity
    assert row["clean_confidence_term"] == pytest.approx(confidence)
    assert row.filter(like="_term").sum() == pytest.approx(row["clean_certificate"])
    assert row["clean_holdout_error"] == np.mean(held_out @ w <= 0)
    assert row["equivalent_radius"] == pytest.approx(size / (1 + 0.2 * size), rel=1e-4)


def test_an_attack_of_equal_radii_gives_the_model_of_a_smaller_radius(result):
    table = result.table
    assert table.eval("equivalent_radius < radius + 1e-9").all()
    np.testing.assert_array_equal(table["equivalent_holdout_error"], table["clean_holdout_error"])


@pytest.mark.slow
def test_the_default_radii_bracket_the_best_and_pay_for_all_candidates():
    X, y = 1000 * gaussian_rows(400, 6, 2.5)[0], gaussian_rows(400, 6, 2.5)[1]
    found = sweep(X, y, eps=0, n=100, n_draws=2, refine=False)
    assert len(found.table) < 9
    assert found.certificates[0].parameters["delta"] == pytest.approx(0.05 / 9)
    assert 0 < found.table["paper_sum"].argmin() < len(found.table) - 1
    assert found.table["radius"].max() < 1
    assert {answer.verdict for answer in found.answers} == {"not tried"}


def test_the_default_attacks_ignore_the_counted_rows():
    X, y = gaussian_rows(300, 3, 3)
    counted = np.delete(np.random.default_rng(0).permutation(300), np.s_[60:140])
    settings = {"radius": 3, "n": 60, "n_draws": 2, "refine": False, "random_state": 0}
    found = sweep(X, y, **settings)
    X[counted] = np.random.default_rng(1).permutation(X[counted])
    assert sweep(X, y, **settings).table["eps"].equals(found.table["eps"])
    assert found.table["eps"].nunique() == 5


@pytest.mark.parametrize(("share", "intercept"), [(0.5, False), (0.5, True), (0.2, True)])
def test_the_default_attacks_end_where_the_model_collapses(share, intercept):
    rng = np.random.default_rng(0)
    y = np.where(rng.random(300) < share, 1.0, -1.0)
    X = rng.normal(size=(300, 3)) + y[:, None]
    model = RobustLinearClassifier(eps=1.0, fit_intercept=intercept)
    sizes = default_attack_sizes(X, y, model)
    weights = [np.abs(model.set_params(eps=eps).fit(X, y).coef_).sum() for eps in sizes]
    assert weights[-1] < 1e-4 < min(weights[:-1])


@pytest.mark.parametrize(
    ("best", "kept"),
    [
        ([3], [2, 3, 4, 5, 6]),
        ([0], [0, 1, 2, 3, 4]),
        ([8], [4, 5, 6, 7, 8]),
        ([1, 6], [0, 1, 2, 5, 6, 7]),
    ],
)
def test_the_grid_keeps_each_best_radius_and_its_neighbours(best, kept):
    assert around(list(range(9)), best) == kept


@pytest.mark.slow
def test_all_eight_complexities_of_a_small_sample(command, tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((120, 3)).round(4), columns=["a", "b", "c"])
    rows.assign(label=rng.integers(0, 2, 120)).to_csv(tmp_path / "rows.csv", index=False)
    asked = "--feature-range", "0,1", "--eps", 0.2, "--radius", 3, "--n", "10,60", "--draws", 2
    out = tmp_path / "out"
    status, printed, errors = command(
        "sweep", tmp_path / "rows.csv", *asked, "--local", "0,0.3", "--out", out
    )
    assert status == 0, errors
    small, _, large, _ = json.loads((out / "sweep.json").read_text())["table"]
    # Cover's count of the labellings by planes through 0, and the plane 0, which errs on all rows.
    assert small["entropy_lower"] == small["entropy_upper"] == pytest.approx(np.log(2 * 46 + 1))
    assert small["local_entropy_upper_0"] == 0 < small["local_entropy_upper_0.3"] < np.log(93)
    assert large["entropy_lower"] is None
    table = pd.read_csv(out / "sweep.csv")
    assert (table["local_lower_0"] == 0).all()
    assert table.eval("0 < `local_lower_0.3` <= `local_upper_0.3`").all()
    for text in (printed, (out / "report.html").read_text("utf-8")):
        assert "VC entropy of 10 rows" in text
        assert "Rademacher complexity of 60 rows" in text


def test_the_local_complexity_matches_brute_force():
    X, y = gaussian_rows(200, 1, 2)
    found = sweep(
        X, y, eps=[0.3], radius=2, n=60, local=0.1, n_draws=2, refine=True, random_state=0
    )
    rng = np.random.default_rng(0)
    signed = (X[:, 0] * np.where(y == y.max(), 1, -1))[rng.permutation(200)[:60]]
    signs = np.outer([1, -1], draw_signs(60, 2, rng)[0])
    w = np.linspace(-2, 2, 4001)[:, None]
    for row in found.table.to_dict("records"):
        losses = np.clip((1 - w * signed + row["eps"] * np.abs(w)) / 2, 0, 1)
        scales = np.minimum(1, np.sqrt(0.1 / (losses**2).mean(axis=1)))
        best = np.maximum(scales * 2 * (signs @ losses.T) / 60, 0).max(axis=1).mean()
        assert row["local_lower_0.1"] == pytest.approx(best, abs=2e-3)


def test_a_sample_too_large_for_entropies_is_told_a_size():
    assert "left out" in (told := on_entropies(pd.DataFrame({"n": [200]}), dimension=30)[0])
    assert told.endswith("with n=12.")
    assert on_entropies(pd.DataFrame({"n": [12, 200]}), dimension=30) == []


def test_a_sweep_with_no_rows_to_hold_out_says_so():
    X, y = gaussian_rows(42, 2, 3)
    found = sweep(X, y, eps=[0.1], radius=1, n=40, n_draws=1, refine=False)
    assert found.answers[2].verdict == "not tried"
    assert "Too few rows" in found._repr_html_()


def test_a_model_with_one_answer_tightens_nothing():
    rows = loans(400, 0, share=0.3)
    X, y = rows[["debt", "income"]], rows["bad"]
    found = sweep(X, y, eps=[5], radius=[3], n=200, n_draws=3, fit_intercept=True)
    assert found.table.query("eps > 0")["one_answer"].all()
    assert not found.attack_tightens_clean_bound
    assert [answer.verdict for answer in found.answers[1:]] == ["one answer"] * 2
    legend = SweepDisplay(found, kind="complexity").plot().ax_.get_legend()
    assert legend.get_texts()[-1].get_text() == "model with one answer"


def test_guessing_is_measured_on_the_held_out_rows(cancer):
    # Twelve training rows say little of the classes' shares, which are 37% and 63%.
    for seed in range(3):
        found = sweep(*cancer, n=12, radius=0.01, eps=[0.1], n_draws=2, random_state=seed)
        assert found.comparison.guessing == pytest.approx(212 / 569, abs=0.04)
