"""The multipliers that a search starts from."""

from contextlib import suppress

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.families.network.semidefinite.elimination import Elimination
from riskbound.verification.families.network.semidefinite.program import Program

_GROWTH = 1.3
_MOST_TRIES = 40


def starting_point(program: Program, objective: Array, rng: np.random.Generator) -> Elimination:
    """Find multipliers that make the Lagrangian convex, and return its factorisation at them.

    They start at the size of the objective's gradients under random patterns of active ReLUs.
    Those of the earlier layers then grow until the factorisation succeeds.
    """
    if not all(layer.weights.size for layer in program.layers):
        raise np.linalg.LinAlgError("Nothing that the attacker does reaches the objective.")
    rises = program.high[program.positives] - program.low[program.positives]
    falls = program.high[program.negatives] - program.low[program.negatives]
    on_share = rises / (rises + falls)
    # Gradients under a few random patterns of on and off.
    gradients = np.tile(objective.astype(np.float32), (16, 1))
    sizes = np.empty_like(rises)
    depths = np.empty_like(rises)
    for depth, (weights, n_on, opened) in enumerate(reversed(program.layers), 1):
        sizes[opened] = _typical(gradients)[n_on:]
        depths[opened] = depth
        gradients[:, n_on:] *= rng.random((len(gradients), len(sizes[opened]))) < on_share[opened]
        gradients = gradients @ weights.T
    sizes /= rises + falls
    moves = _typical(gradients)
    is_in_ball = program.ball > 0
    ball = np.linalg.norm(moves[is_in_ball] / np.sqrt(program.ball[is_in_ball]))
    # Under L2 the ball does most of the work of the ranges. The other factors are rough guesses.
    moves[is_in_ball] *= 0.02
    parts = [moves, sizes * (1.2 - on_share), sizes * (0.2 + on_share), 3.2 * sizes]
    multipliers = np.concatenate([*parts, [ball + 1e-3 * moves.mean()]], dtype=np.float32)
    first = np.full(len(moves), len(program.layers) + 1)
    growth = _GROWTH ** np.concatenate([first, np.tile(depths, 3), first[:1]], dtype=np.float32)
    for _ in range(_MOST_TRIES):
        with suppress(np.linalg.LinAlgError):
            return Elimination(program, multipliers)
        multipliers = multipliers * growth
    raise np.linalg.LinAlgError("No multipliers were found to start from.")


def _typical(gradients: Array) -> Array:
    """Give each column's typical size, raised so that none is far below the others."""
    sizes = np.sqrt(np.mean(gradients**2, axis=0))
    return np.asarray(sizes + 0.4 * sizes.mean() + 1e-20)
