"""The compiled inner loop of coordinate ascent: one visit to each of some rows."""

from riskbound.inputs import Array
from riskbound.solvers.compiling import compiled, subroutine

_NEARLY = 0.95


@compiled
def visit_rows(
    values: Array,
    columns: Array,
    starts: Array,
    order: Array,
    rows: Array,
    multipliers: Array,
    pull: Array,
    thresholds: Array,
    scale: float,
    offsets: Array,
    gives: Array,
) -> float:
    """Improve each multiplier in `order` in place, and return the duality gap that its rows held.

    The data are compressed sparse rows, or dense ones if `columns` is empty. `rows` holds each
    one's target, cost, squared length and goal. The weights are `scale` times what `thresholds`
    leave of `pull`. `offsets` are b and t, which move by `gives` for a unit of multiplier.
    """
    is_dense = len(columns) == 0
    gap = 0.0
    for i in order:
        target = rows[i, 0]
        cost = rows[i, 1]
        square = rows[i, 2]
        row = values[starts[i] : starts[i + 1]]
        score = 0.0
        felt = 0.0
        features = columns[starts[i] : starts[i + 1]]
        if is_dense:
            for j in range(len(row)):
                score += row[j] * _shrunk(pull[j], thresholds[j])
                felt += row[j] * row[j] * (abs(pull[j]) >= _NEARLY * thresholds[j])
        else:
            for k in range(len(row)):
                score += row[k] * _shrunk(pull[features[k]], thresholds[features[k]])
                felt += (
                    row[k] * row[k] * (abs(pull[features[k]]) >= _NEARLY * thresholds[features[k]])
                )
        shortfall = rows[i, 3] - target * (scale * score + offsets[0]) + offsets[1]
        old = multipliers[i]
        gap += cost * max(shortfall, 0.0) - old * shortfall
        # Features far below their threshold do not resist the step.
        curvature = scale * max(felt, 0.02 * square) + gives[0] + gives[1]
        new = min(max(old + shortfall / curvature, 0.0), cost)
        if new == old:
            continue
        multipliers[i] = new
        step = (new - old) * target
        offsets[0] += gives[0] * step
        offsets[1] -= gives[1] * (new - old)
        if is_dense:
            for j in range(len(row)):
                pull[j] += step * row[j]
        else:
            for k in range(len(row)):
                pull[features[k]] += step * row[k]
    return gap


@subroutine
def _shrunk(value: float, threshold: float) -> float:
    """Move a value towards 0 by `threshold`, and no further than 0."""
    above = value if value > -threshold else -threshold
    return value - (above if above < threshold else threshold)
