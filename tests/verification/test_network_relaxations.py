"""The semidefinite relaxation and the ranges of large networks, against exact minima."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from riskbound.verification.families.network import row_search, wide_ranges
from riskbound.verification.families.network.relaxation import Domain, Graph, Units, bound_units
from riskbound.verification.families.network.semidefinite.check import proven_bounds
from riskbound.verification.families.network.semidefinite.program import Constraints, program_of
from riskbound.verification.families.network.semidefinite.prover import lower_bound, prove_positive
from riskbound.verification.families.network.semidefinite.start import starting_point
from riskbound.verification.families.network.semidefinite.tightening import Tightening

MARGINS = np.array([[1.0, -1, 0], [1, 0, -1]])


class Case:
    """A random network on a lopsided domain, in which rounding moves each unit by up to `error`."""

    def __init__(self, seed, hidden=(6, 5, 4), error=1e-9, q=np.inf, n_moves=5, n_options=0):
        self.rng = rng = np.random.default_rng(seed)
        sizes = [n_moves + n_options, *hidden, 3]
        self.matrices = [rng.normal(size=(b, a)) / a**0.5 for a, b in pairwise(sizes)]
        self.biases = [rng.normal(size=size) for size in sizes[1:]]
        self.error = error
        down, up = rng.choice([0, 0.4, 1, 1], (2, n_moves))
        self.domain = Domain(down, up, float(q), np.unique([n_moves, n_moves + n_options]))
        weights = np.concatenate([each.ravel() for each in self.matrices])
        self.graph = Graph(
            np.cumsum([0, *sizes]),
            np.append(0, np.cumsum(np.repeat([0, *sizes[:-1]], sizes))),
            weights,
            0 * weights,
            np.concatenate([np.zeros(sizes[0]), *self.biases]),
            np.full(sum(sizes), error),
        )
        self.top = len(sizes) - 1
        self.units = Units.empty(sum(sizes))
        wide_ranges.bound_wide_units(self.graph, self.domain, self.units)

    def program(self):
        return program_of(self.graph, self.domain, self.units, self.top, MARGINS)

    def runs(self, n=3000):
        """Every unit's input at allowed points, most of them extreme, with the worst rounding."""
        down, up, q, first_option = self.domain
        moves = np.clip(3 * self.rng.normal(size=(n, len(down))), -down, up)
        moves /= np.maximum(1, np.linalg.norm(moves, q, axis=1, keepdims=True))
        n_options = first_option[-1] - len(down)
        options = np.eye(n_options + 1)[self.rng.integers(n_options + 1, size=n), 1:]
        values = [outputs := np.hstack([moves, options])]
        for matrix, bias in zip(self.matrices, self.biases, strict=True):
            rounding = self.error * self.rng.choice([-1, 1], (n, len(bias)))
            values.append(outputs @ matrix.T + bias + rounding)
            outputs = np.maximum(values[-1], 0)
        return np.hstack(values)

    def least(self, margin):
        """The exact minimum under L∞, by a MILP over every unit's input, output and side."""
        n = self.graph.starts[-1]
        values, outputs, sides = np.split(np.eye(3 * n), 3)
        hidden = slice(self.graph.starts[1], None)
        rules = [
            LinearConstraint((outputs - values)[hidden], 0, np.inf),
            LinearConstraint((outputs - values + 50 * sides)[hidden], -np.inf, 50),
            LinearConstraint((outputs - 50 * sides)[hidden], -np.inf, 0),
        ]
        for layer, (matrix, bias) in enumerate(zip(self.matrices, self.biases, strict=True)):
            sums = values[self.graph.span(layer + 1)] - matrix @ outputs[self.graph.span(layer)]
            rules.append(LinearConstraint(sums, bias - self.error, bias + self.error))
        low = np.repeat([-50.0, 0, 0], n)
        high = np.repeat([50.0, 50, 1], n)
        low[n : n + hidden.start] = -self.domain.down
        high[n : n + hidden.start] = self.domain.up
        settings = {"integrality": sides.sum(axis=0), "bounds": Bounds(low, high)}
        return milp(
            margin @ values[-3:], constraints=rules, options={"mip_rel_gap": 0}, **settings
        ).fun


@pytest.mark.parametrize("q", [np.inf, 2, 1])
def test_ranges_by_matrix_products_are_those_of_the_compiled_loops(q):
    for seed in range(5):
        case = Case(seed, error=0.01, q=q, n_options=3)
        graph = case.graph._replace(weight_errors=0.01 * np.abs(case.graph.weights))
        wide_ranges.bound_wide_units(graph, case.domain, case.units)
        bound_units(graph, case.domain, compiled := Units.empty(graph.starts[-1]), 0)
        np.testing.assert_allclose(case.units[:3], compiled[:3], atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("error", [1e-9, 0.05])
def test_no_bound_exceeds_the_exact_minimum_and_most_come_close(error):
    are_close = []
    for seed in range(8):
        case = Case(seed, error=error)
        program, objectives = case.program()
        least = np.array([case.least(margin) for margin in MARGINS])
        for k in range(2):
            tie = objectives._replace(constants=objectives.constants - least - 1e-5).take([k])
            assert not prove_positive(program, tie, effort=1)[0].any()
        near = objectives._replace(constants=objectives.constants - least + 0.05 + 2 * error)
        are_close.append(prove_positive(program, near, effort=2)[0].all())
    assert np.mean(are_close) >= 0.75


@pytest.mark.parametrize(("q", "n_options"), [(np.inf, 3), (2, 0), (2, 2)])
def test_no_run_falls_below_a_bound(q, n_options):
    for seed in range(5):
        case = Case(seed, hidden=(12, 10), error=0.02, q=q, n_options=n_options)
        program, objectives = case.program()
        least = (case.runs()[:, -3:] @ MARGINS[0]).min()
        objective = objectives._replace(constants=objectives.constants - least).take([0])
        assert -3 < lower_bound(program, objective) <= 0


def variables_of(program, moves, outputs):
    """The program's variables and last outputs, for these moves and outputs of the open units."""
    values = moves
    negatives = np.empty_like(outputs)
    for weights, n_on, opened in program.layers:
        values = values @ weights
        negatives[opened] = outputs[opened] - values[n_on:]
        values = np.append(values[:n_on], outputs[opened])
    return np.concatenate([moves, outputs, negatives]), values


@pytest.mark.parametrize(("q", "n_moves"), [(np.inf, 3), (2, 12)])
def test_the_checked_bound_is_the_minimum_of_the_whole_quadratic(q, n_moves):
    case = Case(1, error=0.02, q=q, n_moves=n_moves)
    program, objectives = case.program()
    start = starting_point(program.in_float32(), objectives.weights[0], case.rng)
    multipliers = start.multipliers.astype(float)

    def lagrangian(free):
        variables, last = variables_of(program, free[program.moves], free[program.positives])
        added = multipliers @ Constraints(program, variables[None]).values()
        return objectives.weights[1] @ last + objectives.constants[1] + added

    steps = np.eye(program.positives.stop)
    at_zero = lagrangian(0 * steps[0])
    rises = np.array([lagrangian(step) - at_zero for step in steps])
    pairs = np.array([[lagrangian(a + b) - at_zero for a in steps] for b in steps])
    hessian = pairs - rises - rises[:, None]
    gradient = rises - hessian.diagonal() / 2
    least = at_zero - gradient @ np.linalg.solve(hessian, gradient) / 2
    assert least - 1e-7 < proven_bounds(program, multipliers, objectives)[1] < least

    without_minimum = np.where(np.arange(len(multipliers)) < len(program.low), 1e-6, multipliers)
    without_minimum[-1] = 1e-6
    for useless in (without_minimum, np.append(multipliers[:-1], -1e-9), np.nan * multipliers):
        assert np.all(proven_bounds(program, useless, objectives) == -np.inf)


@pytest.mark.parametrize("q", [np.inf, 2])
def test_narrowed_ranges_hold_every_run(q):
    case = Case(3, hidden=(14, 12, 12), error=0.01, q=q, n_moves=10)
    values = case.runs()
    program, objectives = case.program()
    least = (values[:, -3:] @ MARGINS.T).min(axis=0)
    _, failure = prove_positive(
        program, objectives._replace(constants=objectives.constants - least), 1
    )
    widths = case.units.high - case.units.low
    assert Tightening(case.graph, case.domain, case.units, 1000).narrow_ranges(failure)
    assert np.sum(case.units.high - case.units.low < 0.95 * widths) >= 3
    assert np.all(((case.units.low <= values) & (values <= case.units.high))[:, 10:])


@pytest.mark.parametrize("hidden", [(1, 1), (2, 1, 2), (3,)])
def test_layers_without_open_or_live_units_are_handled(hidden, monkeypatch):
    monkeypatch.setattr(wide_ranges, "_LARGE", -1)
    for seed in range(8):
        case = Case(seed, hidden=hidden, n_moves=2)
        least = np.array([-np.inf, *(case.least(margin) for margin in MARGINS)])
        for slack in (-1e-4, 0.1):
            row = case.graph, case.domain, case.units
            search = row_search.RowSearch(*row, 0, least - slack, np.ones(3))
            assert search.prove(effort=4) == (slack > 0)
            program, objectives = case.program()
            assert lower_bound(program, objectives.take([0])) <= least[1] + 1e-6
