"""The direction in which Newton's method moves the multipliers."""

from collections.abc import Callable

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.families.network.semidefinite.elimination import Elimination
from riskbound.verification.families.network.semidefinite.program import (
    Constraints,
    Curvature,
    column_dots,
)

_CONJUGATE_STEPS = 4
_TOLERANCE = 0.01


def newton_direction(
    elimination: Elimination,
    constraints: Constraints,
    response: Array,
    barrier: float,
    damping: float,
) -> Array:
    """Solve for the damped Newton step, roughly, by conjugate gradients.

    The `constraints` are those at the minimisers, and `barrier` weighs the multipliers' logarithms.
    Each row of `response` is the minimiser of random slopes.
    """
    multipliers = elimination.multipliers
    curvature = elimination.curvature
    values = constraints.values()
    # Damping resists a change in proportion to the curvature that it alters.
    stiffness = [0.1 / curvature.moves, np.tile(0.01 / curvature.output, 3), 0.1 / multipliers[-1:]]
    diagonal = (barrier / multipliers + np.maximum(-values, 0)) / multipliers
    diagonal += damping * np.concatenate(stiffness)
    precondition = _preconditioner(curvature, constraints, response, diagonal)

    residual = values + barrier / multipliers
    direction = np.zeros_like(residual)
    search = precondition(residual)
    size = first_size = residual @ search
    for _ in range(_CONJUGATE_STEPS):
        shift, _ = elimination.minimise(constraints.slopes(search))
        bent = diagonal * search - constraints.changes(shift)
        length = size / (search @ bent)
        direction += length * search
        residual -= length * bent
        scaled = precondition(residual)
        last_size = size
        size = residual @ scaled
        if not size > _TOLERANCE * first_size:
            break
        search = scaled + size / last_size * search
    return direction


def _preconditioner(
    curvature: Curvature, constraints: Constraints, response: Array, diagonal: Array
) -> Callable[[Array], Array]:
    """Make a function that applies a block-diagonal approximation of the inverse Hessian.

    Each input's constraint is a block, and so are each ReLU's three. `response` is as for
    `newton_direction`, and `diagonal` is what the barrier and the damping add to the Hessian.
    """
    program = constraints.program
    # Random slopes show how freely each unit's two parts give way.
    parts = np.stack([response[:, program.positives], response[:, program.negatives]])
    mixture = curvature.mixture
    sums = (1 - mixture) * parts[0] + mixture * parts[1]
    give = np.einsum("ari,bri->abi", parts, parts)
    give /= curvature.output * column_dots(sums, sums) + 1e-30

    # Half the gradients by the two parts: of their `own` ranges, and of their product.
    centred = constraints.centred
    own = centred[:, program.positives], centred[:, program.negatives]
    other = constraints.negative / 2, constraints.positive / 2
    blocks = np.zeros((3, 3, len(mixture)))
    for a, b in np.ndindex(2, 2):
        blocks[a, b] = 2 * give[a, b] * column_dots(own[a], own[b])
        blocks[a, 2] += 2 * give[a, b] * column_dots(own[a], other[b])
        blocks[2, 2] += 2 * give[a, b] * column_dots(other[a], other[b])
    blocks[2, :2] = blocks[:2, 2]
    of_units = slice(program.moves.stop, -1)
    # Rounding must not make a block singular.
    blocks[range(3), range(3)] *= 1.001
    blocks[range(3), range(3)] += diagonal[of_units].reshape(3, -1)
    inverses = np.linalg.inv(blocks.T).T.astype(np.float32, order="C")

    moves = centred[:, program.moves]
    in_ball = constraints.cloud[:, program.moves] * program.ball
    alone = diagonal.copy()
    alone[program.moves] += 2 * column_dots(moves, moves) / curvature.moves
    alone[-1] += 2 * column_dots(in_ball, in_ball) @ (1 / curvature.moves)

    def precondition(residual: Array) -> Array:
        scaled: Array = residual / alone
        by_unit = residual[of_units].reshape(3, -1)
        scaled[of_units] = np.einsum("abi,bi->ai", inverses, by_unit).ravel()
        return scaled

    return precondition
