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
    """Improve each multiplier in turn, in place. Returns the gap that the visited rows held.

    The data are compressed sparse rows, or dense ones if `columns` is empty. `rows` holds each
    one's target, cost and squared length. The weights are `scale` times what `thresholds` leave
    of `pull`. `offsets` are b and t, which move by `gives` for a unit of multiplier.
    """
    is_dense, gap = len(columns) == 0, 0.0
    for i in order:
        target, cost, square = rows[i, 0], rows[i, 1], rows[i, 2]
        row, score, felt = values[starts[i] : starts[i + 1]], 0.0, 0.0
        at = columns[starts[i] : starts[i + 1]]
        if is_dense:
            for j in range(len(row)):
                score += row[j] * _shrunk(pull[j], thresholds[j])
                felt += row[j] * row[j] * (abs(pull[j]) >= _NEARLY * thresholds[j])
        else:
            for k in range(len(row)):
                score += row[k] * _shrunk(pull[at[k]], thresholds[at[k]])
                felt += row[k] * row[k] * (abs(pull[at[k]]) >= _NEARLY * thresholds[at[k]])
        shortfall, old = 1 - target * (scale * score + offsets[0]) + offsets[1], multipliers[i]
        gap += cost * max(shortfall, 0.0) - old * shortfall
        # Features far below their threshold do not resist the step.
        curvature = scale * max(felt, 0.02 * square) + gives[0] + gives[1]
        new = min(max(old + shortfall / curvature, 0.0), cost)
        if new == old:
            continue
        multipliers[i], step = new, (new - old) * target
        offsets[0] += gives[0] * step
        offsets[1] -= gives[1] * (new - old)
        if is_dense:
            for j in range(len(row)):
                pull[j] += step * row[j]
        else:
            for k in range(len(row)):
                pull[at[k]] += step * row[k]
    return gap


@subroutine
def _shrunk(value: float, threshold: float) -> float:
    above = value if value > -threshold else -threshold
    return value - (above if above < threshold else threshold)
