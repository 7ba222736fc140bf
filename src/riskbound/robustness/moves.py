"""The attacker's best move against one linear function, exactly."""

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Matrix, blocks, dense
from riskbound.threat import Attack, norm


def largest_drops(attack: Attack, values: Matrix, weights: Array) -> Array:
    """For each row, how far the attack can lower `weights · x`."""
    cells = values.data if sparse.issparse(values) else values
    if not attack.is_confined and not np.isnan(cells).any():
        return np.full(values.shape[0], attack.reach(weights))
    used = np.flatnonzero(weights * attack.radii)
    drops = np.zeros(values.shape[0])
    for block in blocks(values.shape[0], len(used)):
        moves = _moves(attack, dense(values[block][:, used]), weights[used], used)
        drops[block] = -moves @ weights[used]
    return drops


def best_moves(attack: Attack, values: Array, weights: Array) -> Array:
    """For each row, the change that lowers `weights · x` most."""
    used = np.flatnonzero(weights * attack.radii)
    moves = np.zeros(values.shape)
    moves[:, used] = _moves(attack, values[:, used], weights[used], used)
    return moves


def _moves(attack: Attack, values: Array, weights: Array, used: Array) -> Array:
    radii = attack.radii[used]
    room = np.full(values.shape, np.inf)
    if attack.is_confined:
        # A value outside the range may move towards it, but no further out.
        room = np.where(weights > 0, values - attack.low[used], attack.high[used] - values)
    caps = np.where(np.isnan(values), 0, np.clip(room / radii, 0, 1))
    gains = np.abs(weights) * radii
    if attack.q == 1:
        caps = _fill_best_first(caps, gains)
    elif attack.q == 2 and len(used):
        caps = _fill_in_proportion(caps, gains / gains.max())
    return np.asarray(-np.sign(weights) * radii * caps)


def _fill_best_first(caps: Array, gains: Array) -> Array:
    """Maximise gains·x with 0 ≤ x ≤ caps and Σ x ≤ 1."""
    order = np.argsort(-gains)
    spent = np.minimum(np.cumsum(caps[:, order], axis=1), 1)
    steps = np.empty_like(caps)
    steps[:, order] = np.diff(spent, axis=1, prepend=0)
    return np.asarray(np.minimum(steps, caps))


def _fill_in_proportion(caps: Array, gains: Array) -> Array:
    """Maximise gains·x with 0 ≤ x ≤ caps and ‖x‖₂ ≤ 1, which x = min(caps, level·gains) does."""
    gains = np.maximum(gains, 1e-150)
    order = np.argsort(caps / gains, axis=1)
    squares = np.take_along_axis(caps, order, axis=1) ** 2
    capped = np.cumsum(squares, axis=1) - squares
    free = np.cumsum(gains[order][:, ::-1] ** 2, axis=1)[:, ::-1]
    # Each guess at how many features are capped overstates the length, so the level that is
    # right is the largest.
    level = np.sqrt((np.maximum(1 - capped, 0) / free).max(axis=1))
    steps = np.minimum(caps, level[:, None] * gains)
    return np.asarray(steps / np.maximum(norm(steps, 2), 1)[:, None])
