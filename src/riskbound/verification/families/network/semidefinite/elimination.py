"""Minimise a weighted sum of a program's constraints, by a Cholesky factor for each layer."""

import numpy as np
from scipy.linalg import lapack

from riskbound.inputs import Array
from riskbound.verification.families.network.semidefinite.program import Program

_DOUBLE = float(np.finfo(float).eps)


class Elimination:
    """The quadratic form of some multipliers, with its variables eliminated from the last layer on.

    It raises `LinAlgError` if the form is not positive definite, and so has no minimum. The
    program and the multipliers are in float32.
    """

    def __init__(self, program: Program, multipliers: Array) -> None:
        self.program = program
        self.multipliers = multipliers
        self.curvature = curvature = program.curvature(multipliers)
        # For each layer, the inverse factor of its open outputs, and how they follow its inputs.
        self._factors: list[tuple[Array, Array]] = []
        form = np.zeros((program.layers[-1].weights.shape[1],) * 2, multipliers.dtype)
        for number, (weights, n_on, opened) in reversed(list(enumerate(program.layers))):
            inverse = _inverse_factor(form[n_on:, n_on:] + np.diag(curvature.output[opened]))
            coupling = np.hstack([inverse @ form[n_on:, :n_on], inverse * curvature.mixed[opened]])
            self._factors.insert(0, (inverse, coupling))
            form[n_on:, :n_on] = 0
            form[:n_on, n_on:] = 0
            form[n_on:, n_on:] = np.diag(curvature.value[opened])
            form -= coupling.T @ coupling
            if number:
                form = weights @ form @ weights.T
        # The moves may far outnumber the first layer's units, so Woodbury's identity is used.
        axes = reachable_axes(program, curvature.moves).astype(form.dtype)
        along_axes = axes.T @ form
        inverse = _inverse_factor(along_axes @ axes + np.eye(len(form), dtype=form.dtype))
        coupling = inverse @ along_axes
        self._first_form = form - coupling.T @ coupling

    def minimise(self, slopes: Array, final_slopes: Array | None = None) -> tuple[Array, Array]:
        """Minimise the form plus twice a linear function, for each row of slopes.

        `slopes` weigh the variables, and `final_slopes` the last layer's outputs. It returns the
        best variables, and the minima.
        """
        program = self.program
        if final_slopes is None:
            final_slopes = np.zeros((len(slopes), self._factors[-1][1].shape[1]), slopes.dtype)
        on_inputs = -slopes[:, program.negatives]
        on_outputs = slopes[:, program.positives] - on_inputs
        offsets = np.empty_like(on_outputs)
        pulled = final_slopes.copy()
        stages = list(zip(program.layers, self._factors, strict=True))
        for (weights, n_on, opened), (inverse, coupling) in reversed(stages):
            offsets[:, opened] = (pulled[:, n_on:] + on_outputs[:, opened]) @ inverse.T
            pulled[:, n_on:] = on_inputs[:, opened]
            pulled = (pulled - offsets[:, opened] @ coupling) @ weights.T

        first = program.layers[0].weights
        values = -(pulled + slopes[:, program.moves]) / self.curvature.moves
        values -= values @ first @ self._first_form @ first.T / self.curvature.moves
        best = np.empty_like(slopes)
        best[:, program.moves] = values
        positives = best[:, program.positives]
        negatives = best[:, program.negatives]
        for (weights, n_on, opened), (inverse, coupling) in stages:
            values = values @ weights
            outputs = -(values @ coupling.T + offsets[:, opened]) @ inverse
            positives[:, opened] = outputs
            negatives[:, opened] = outputs - values[:, n_on:]
            values[:, n_on:] = outputs
        return best, np.vecdot(best, slopes) + np.vecdot(values, final_slopes)


def reachable_axes(program: Program, curvature: Array) -> Array:
    """Find a square L such that moves x shift the first layer by some L u with ‖u‖² ≤ Σ c x².

    Here c is the `curvature`. The diagonal is raised by more than the rounding of both steps.
    """
    scaled = program.layers[0].weights / np.sqrt(curvature.astype(float))[:, None]
    n_moves, n_units = scaled.shape
    gram = scaled.T @ scaled
    share = 4 * n_units * (n_moves + n_units + 8) * _DOUBLE
    return np.linalg.cholesky(gram + np.diag(share * gram.diagonal() + 1e-200))


def _inverse_factor(matrix: Array) -> Array:
    """Invert the lower Cholesky factor of a matrix in float32."""
    if not len(matrix):
        return matrix
    factor, failed_at = lapack.spotrf(matrix.T, lower=True, overwrite_a=True)
    if failed_at:
        raise np.linalg.LinAlgError("The form is not positive definite.")
    return np.asarray(lapack.strtri(factor, lower=True, overwrite_c=True)[0])
