"""The bound that some multipliers prove, in doubles and with an allowance for our own rounding.

Every proof by the semidefinite relaxation rests on this file and on `program.py`, and not on how
the multipliers were found. See docs/theory/networks.md.
"""

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from riskbound.inputs import Array
from riskbound.verification.families.network.semidefinite.elimination import reachable_axes
from riskbound.verification.families.network.semidefinite.program import Objectives, Program

_DOUBLE = float(np.finfo(float).eps)
# No scaled variable or end of a range exceeds 2, so a constraint's terms add up to less than this.
_CONSTRAINT_SIZE = 64


def proven_bounds(program: Program, multipliers: Array, objectives: Objectives) -> Array:
    """Bound each objective from below, by its minimum after adding the weighted constraints.

    The bounds are -inf if a multiplier is not positive, or if there is no minimum.
    """
    nothing = np.full(len(objectives.constants), -np.inf)
    if not np.all(multipliers > 0):
        return nothing
    try:
        bounds = _minima(program, multipliers.astype(float), objectives)
    except np.linalg.LinAlgError:
        return nothing
    return np.where(np.isfinite(bounds), bounds, nothing)


def _minima(program: Program, multipliers: Array, objectives: Objectives) -> Array:
    """Eliminate the variables layer by layer, and subtract what rounding may have added."""
    curvature = program.curvature(multipliers)
    slopes = program.at_rest.slopes(multipliers)[0]
    on_inputs = -slopes[program.negatives]
    on_outputs = slopes[program.positives] - on_inputs
    form = _Form(objectives)
    for number, (weights, n_on, opened) in reversed(list(enumerate(program.layers))):
        form.replace_outputs(
            n_on,
            squares=(curvature.output[opened], curvature.mixed[opened], curvature.value[opened]),
            slopes=(on_outputs[opened], on_inputs[opened]),
        )
        if number:
            form.substitute(weights, np.zeros(weights.shape[1]), np.abs(weights).sum(axis=0))

    # The moves add Σ c (x - centre)², less a constant. That is at least ‖length u‖², with ‖u‖ ≤ 1.
    centre = -slopes[program.moves] / curvature.moves
    length = np.sqrt(curvature.moves @ (2 + np.abs(centre)) ** 2)
    axes = length * reachable_axes(program, curvature.moves).T
    first = program.layers[0].weights
    form.substitute(axes, centre @ first, np.abs(axes).sum(axis=0) + np.abs(centre) @ np.abs(first))
    minima = form.minima(length**2)

    constant = multipliers @ program.at_rest.values() + slopes[program.moves] @ centre
    sizes = form.sizes + _CONSTRAINT_SIZE * (multipliers.sum() + curvature.moves.sum())
    longest_sum = len(multipliers) + max(max(layer.weights.shape) for layer in program.layers)
    return np.asarray(minima + constant - 8 * (longest_sum + len(minima)) * _DOUBLE * sizes)


class _Form:
    """A quadratic in variables that are at most 1 in size, for each of some objectives.

    The `matrix` begins with a coordinate for each objective, which is 1 for that objective and 0
    for the others. `sizes` adds up the sizes of all terms that were rounded on the way.
    """

    def __init__(self, objectives: Objectives) -> None:
        halves = objectives.weights / 2
        self.n_objectives, width = halves.shape
        self.matrix = np.block(
            [[np.diag(objectives.constants), halves], [halves.T, np.zeros((width, width))]]
        )
        self.sizes = 0.0

    def replace_outputs(
        self, n_on: int, squares: tuple[Array, Array, Array], slopes: tuple[Array, Array]
    ) -> None:
        """Add the open units' own terms, and minimise over their outputs, which leaves inputs."""
        output, mixed, value = squares
        on_outputs, on_inputs = slopes
        n_kept = self.n_objectives + n_on
        kept = block_diag(self.matrix[:n_kept, :n_kept], np.diag(value))
        kept[: self.n_objectives, n_kept:] = on_inputs
        kept[n_kept:, : self.n_objectives] = on_inputs[:, None]
        between = np.hstack([self.matrix[n_kept:, :n_kept], np.diag(mixed)])
        between[:, : self.n_objectives] += on_outputs[:, None]
        self._eliminate(kept, between, self.matrix[n_kept:, n_kept:] + np.diag(output))

    def substitute(self, weights: Array, shift: Array, reach: Array) -> None:
        """Write the variables as x `weights` + `shift`, whose terms add up to at most `reach`."""
        n = self.n_objectives
        change = block_diag(np.eye(n), weights)
        change[:n, n:] = shift
        sizes = np.append(np.ones(n), reach)
        self.sizes += sizes @ np.abs(self.matrix) @ sizes
        self.matrix = change @ self.matrix @ change.T

    def minima(self, curvature: float) -> Array:
        """Add this multiple of each variable's square, and minimise over them all."""
        n = self.n_objectives
        own = self.matrix[n:, n:] + curvature * np.eye(len(self.matrix) - n)
        self._eliminate(self.matrix[:n, :n], self.matrix[n:, :n], own)
        return self.matrix.diagonal()

    def _eliminate(self, kept: Array, between: Array, own: Array) -> None:
        """Complete the square in the variables of the block `own`, and drop that square."""
        self.sizes += np.abs(self.matrix).sum()
        self.matrix = kept
        if len(own):
            factor = np.linalg.cholesky(own)
            coupling = solve_triangular(factor, between, lower=True, check_finite=False)
            self.matrix = kept - coupling.T @ coupling
            # Cholesky's backward error: Higham, Accuracy and Stability, theorems 8.5 and 10.3.
            self.sizes += np.sum((np.abs(factor).sum(axis=0) + np.abs(coupling).sum(axis=1)) ** 2)
