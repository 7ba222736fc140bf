import itertools
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits

from riskbound import (
    ComplexityDisplay,
    RobustLinearClassifier,
    RobustLinearSVC,
    rademacher_complexity,
)
from riskbound.complexity.rademacher import ramp_class
from riskbound.complexity.upper import upper_bounds

from helpers.oracles import DUAL, eq72, hinge_optimum

CLASSES = pytest.mark.parametrize(("p", "q"), list(itertools.product([1, 2], [1, 2, "inf"])))
# These tests need every MILP solved to the end.
unhurried = partial(rademacher_complexity, time_limit=3600)


def ball(eps=0.0, radius=1.0, p=1, q="inf", intercept=False):
    return RobustLinearClassifier(
        eps=eps, radius=radius, weight_norm=p, attack_norm=q, fit_intercept=intercept
    )


def clipped(model, X, y, w, b):
    reach = np.linalg.norm(model.eps * w, DUAL[model.attack_norm], axis=-1, keepdims=True)
    return np.clip(y * (w @ X.T + b[..., None]) - reach, -1, 1)


def local_score(losses, signs, r):
    scale = np.minimum(1, np.sqrt(r / np.maximum(np.mean(losses**2, axis=-1), 1e-300)))
    return scale * np.maximum(0, 2 * np.mean(signs * losses, axis=-1))


def on_a_grid(model, X, y):
    """The clipped margins of a fine grid over a class in the plane."""
    angles, lengths, b = (
        np.linspace(0, 2 * np.pi, 1440, endpoint=False),
        np.linspace(0, 1, 60),
        [0.0],
    )
    if model.fit_intercept:
        angles, lengths, b = angles[::8], lengths[::-5], np.linspace(-9, 9, 181)
    unit = np.column_stack([np.cos(angles), np.sin(angles)])
    unit /= np.linalg.norm(unit, model.weight_norm, axis=1, keepdims=True)
    w = model.radius * (lengths[:, None, None] * unit).reshape(-1, 2)
    return np.vstack([clipped(model, X, y, w, np.full(len(w), each)) for each in b])


def small_problem(seed, n=9, d=2, m=6):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)), np.resize([1.0, -1.0], n), rng.choice([-1.0, 1.0], (m, n))


def all_signs(n):
    return np.array(list(itertools.product([1.0, -1.0], repeat=n)))


@pytest.mark.parametrize(
    ("rows", "eps", "truth", "from_objective"),
    [
        ([1, 1, 1, 1, 100], 0, 0.3750, 0.3485),
        ([1, 1, -1, -1], 0.5, 0.3021, 0.2917),
        ([1, -1], 1, 0.375, 0.5),
    ],
)
def test_cases_where_the_papers_program_is_off(rows, eps, truth, from_objective):
    n = len(rows)
    found = unhurried(ball(eps), np.c_[rows], np.ones(n), signs=all_signs(n))
    assert (found.lower, found.upper) == pytest.approx((truth, truth), abs=5e-5)
    assert 1 - found.objectives.mean() / n == pytest.approx(from_objective, abs=5e-5)
    assert found.relaxation < truth - 0.02
    assert (found.stderr, found.confidence_level) == (0, 1)


def test_the_local_case_where_eq_72_needs_its_scale_corrected():
    found = unhurried(ball(), [[1], [1], [10]], [1, 1, 1], r=0.1)
    assert (found.relaxation, found.lower) == pytest.approx((0.2157, 0.2157), abs=5e-5)
    assert found.witnesses.shape == (8, 1)


@pytest.mark.slow
@CLASSES
@pytest.mark.parametrize("intercept", [False, True])
def test_objectives_and_witnesses(p, q, intercept):
    X, y, signs = small_problem(0, n=50, d=12, m=3)
    model = ball(np.linspace(0, 0.3, 12), 2.0, p, q, intercept)
    found = unhurried(model, sparse.csr_array(X) if p == 1 else X, y, signs=signs)
    settings = {"eps": model.eps, "q": q, "radius": 2.0, "p": p, "intercept": intercept}
    expected = [hinge_optimum(X, y, signs=row, **settings) for row in signs]
    np.testing.assert_allclose(found.objectives, expected, rtol=1e-6)
    scores = np.mean(signs * clipped(model, X, y, found.witnesses, found.intercepts), axis=1)
    assert found.lower == pytest.approx(scores.mean())
    assert found.stderr == pytest.approx(scores.std(ddof=1) / np.sqrt(3))
    assert np.linalg.norm(found.witnesses, p, axis=1).max() <= 2 + 1e-12
    assert intercept or not found.intercepts.any()
    assert found.relaxation < found.lower < found.upper


@pytest.mark.slow
@pytest.mark.parametrize(
    ("p", "q", "intercept"),
    # Each pair of settings occurs.
    [(1, 1, False), (1, 2, True), (1, "inf", False), (1, "inf", True), (2, 1, True), (2, 2, False),
     (2, "inf", True)],
)  # fmt: skip
def test_small_problems_match_brute_force(p, q, intercept):
    X, y, signs = small_problem(p + intercept)
    model = ball(0.4, 3.0, p, q, intercept)
    brute = (signs @ on_a_grid(model, X, y).T).max(axis=1) / 9
    searched = unhurried(model, X, y, signs=signs, time_limit=0, random_state=0)
    solved = unhurried(model, X, y, signs=signs, random_state=0)
    assert searched.lower >= brute.mean() - 1e-3
    assert solved.upper_method == "MILP"
    assert brute.mean() <= solved.upper <= solved.lower + (3e-3 if 2 in (p, q) else 1e-5)


@pytest.mark.slow
@CLASSES
def test_the_local_curve_matches_brute_force(p, q):
    X, y, signs = small_problem(5, m=3)
    model, radii = ball(0.3, 3.0, p, q), np.array([0, 0.02, 0.2, 0.4, 1])
    losses = (1 - on_a_grid(model, X, y)) / 2
    brute = [np.mean([local_score(losses, row, r).max() for row in signs]) for r in radii]
    found = unhurried(model, X, y, r=radii, signs=signs, random_state=0)
    assert np.all(found.lower >= np.array(brute) - 1e-3)
    assert np.all((found.relaxation <= found.lower) & (brute <= found.upper))
    assert found.lower[0] == found.upper[0] == 0
    assert np.all(np.diff(found.lower) >= 0)
    own = (1 - clipped(model, X, y, found.witnesses, found.intercepts)) / 2
    np.testing.assert_allclose(local_score(own, signs, radii[:, None]).mean(axis=1), found.lower)


def test_one_frontier_does_as_well_as_a_solve_for_every_alpha():
    X, y, signs = small_problem(1, n=24, d=5, m=3)
    X, model, radii = X + y[:, None] / 2, ball(0.1, 3.0), np.array([0.01, 0.1, 0.3])
    brute = np.zeros((3, 3))
    for draw, row in enumerate(signs):
        solve = eq72(X, y, row, eps=0.1, radius=3.0)
        for (index, r), alpha in itertools.product(
            enumerate(radii), 10 ** np.linspace(-1.3, 0, 40)
        ):
            if (w := solve(r / alpha**2)) is not None:
                score = alpha * np.mean(row * (1 - clipped(model, X, y, w, np.zeros(()))))
                brute[index, draw] = max(brute[index, draw], score)
    found = unhurried(model, X, y, r=radii, signs=signs, refine=False)
    assert np.all(found.relaxation >= brute.mean(axis=1) - 1e-3)
    np.testing.assert_array_equal(found.lower, found.relaxation)


@pytest.mark.slow
@CLASSES
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("eps", "radius"), [(0, 0.2), (0.5, 0.5), (1.5, 6.0), (6, 6.0)])
def test_every_upper_bound_covers_the_expectation(p, q, intercept, eps, radius):
    X, y, _ = small_problem(7, n=7)
    model = ball(eps, radius, p, q, intercept)
    truth = (all_signs(7) @ on_a_grid(model, X, y)[::7].T).max(axis=1).mean() / 7
    for upper in upper_bounds(ramp_class(model, X, y), 0.01, np.random.default_rng(0)):
        assert upper.value >= truth, upper.method


@pytest.mark.slow
def test_a_few_random_draws_still_bound_the_expectation():
    X, y, _ = small_problem(2, n=5)
    truth = unhurried(ball(0.2, 5.0), X, y, n_draws=32)
    assert truth.upper - truth.lower < 1e-5
    for seed in range(2):
        found = unhurried(ball(0.2, 5.0), X, y, n_draws=6, random_state=seed)
        assert found.upper > truth.lower


def test_a_proven_bound_falls_once_rows_saturate():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 40)) * rng.uniform(0.1, 0.4, (600, 1)), rng.integers(0, 2, 600)
    found = [
        rademacher_complexity(ball(eps, 20.0), X, y, n_draws=2, refine=False, random_state=0)
        for eps in (0, 1, 2)
    ]
    assert [each.upper_method for each in found] == ["contraction", "peeling", "peeling"]
    assert found[0].upper > 1.3 * found[1].upper > 3 * found[2].upper


def test_the_search_gains_most_at_a_large_attack():
    X, y = load_digits(n_class=2, return_X_y=True)
    calm, hard = (
        rademacher_complexity(ball(eps, 10.0), X / 16, y, n_draws=4, random_state=0)
        for eps in (0, 0.4)
    )
    assert hard.lower / hard.relaxation > 1.5 > calm.lower / calm.relaxation > 1


def test_results_do_not_depend_on_n_jobs():
    X, y, _ = small_problem(0, n=4000, d=3)
    one, two = (
        rademacher_complexity(ball(0.1), X, y, n_draws=5, random_state=0, n_jobs=n) for n in (1, 2)
    )
    np.testing.assert_array_equal(one.witnesses, two.witnesses)


def test_the_plot_draws_the_curve(axes):
    X, y, signs = small_problem(0, m=2)
    found = rademacher_complexity(ball(), X, y, r=[0.5, 0.1], signs=signs, refine=False)
    ComplexityDisplay(found).plot(ax=axes)
    np.testing.assert_array_equal(axes.lines[-1].get_ydata(), found.relaxation[::-1])


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (RobustLinearSVC(), {}, "no ball of weights"),
        (ball(), {"r": -1}, "r must be"),
        (ball(), {"signs": [[1, 0, 1]]}, "only 1 and -1"),
        (ball(), {"n_draws": 0}, "n_draws must be"),
        (ball(), {"y": [0, 1, 2]}, "two classes"),
    ],
)
def test_bad_input_is_named(model, settings, message):
    with pytest.raises(ValueError, match=message):
        rademacher_complexity(model, **{"X": np.eye(3), "y": [0, 1, 1], **settings})


def test_upper_is_of_the_rows_as_they_were_given(cancer):
    (X, y), ball = cancer, RobustLinearClassifier(radius=1, fit_intercept=False)
    early, late = (
        rademacher_complexity(ball, X, y, n_draws=2, refine=False, random_state=0) for _ in range(2)
    )
    expected, X[:] = early.upper, 0
    assert late.upper == expected > late.lower
