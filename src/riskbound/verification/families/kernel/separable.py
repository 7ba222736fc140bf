"""The minimum of a sum of one-variable quadratics over a box inside a norm ball."""

import numpy as np

from riskbound.inputs import Array

_HALVINGS = 24


def least_values(
    slopes: Array, squares: Array, centre: Array, low: Array, high: Array, q: float
) -> tuple[Array, Array]:
    """Bound Σ slopes·(e - centre) + squares·(e - centre)² from below, and give a low point e.

    Each row of the arrays is a problem of its own. The point lies in the box, and the floor holds
    where also ‖e‖_q ≤ 1. Over the box alone it is exact. The ball is priced into it, and every
    price gives a floor.
    """
    linear = slopes - 2 * squares * centre
    constant = np.vecdot(squares, centre**2) - np.vecdot(slopes, centre)
    # Each variable is tried on either side of 0, where its absolute value is linear.
    sides = np.array([-1.0, 1.0])[:, None, None]
    lows = np.clip([low, 0 * low], low, high)
    highs = np.clip([0 * high, high], low, high)
    cells = np.indices(low.shape, sparse=True)

    def priced(prices: Array) -> tuple[Array, Array, Array]:
        """Give the floors at these prices, their minimisers, and how much of the ball those use."""
        price = prices[:, None]
        first, second = (linear + price * sides, squares) if q == 1 else (linear, squares + price)
        vertex = np.clip(-first / np.where(second > 0, 2 * second, np.inf), lows, highs)
        points = np.concatenate([lows, highs, vertex])
        used = np.abs(points) if q == 1 else points**2
        values = linear * points + squares * points**2 + price * used
        chosen = values.argmin(axis=0), *cells
        floors = values[chosen].sum(axis=1) - prices + constant
        return floors, points[chosen], used[chosen].sum(axis=1)

    cheap = np.zeros(len(low))
    best, point, used = priced(cheap)
    if q == np.inf or np.all(used <= 1):
        return best, point
    dear = np.linalg.norm(linear, axis=1) + 2 * np.abs(squares).max(axis=1)
    for _ in range(_HALVINGS):
        prices = (cheap + dear) / 2
        floors, candidate, used = priced(prices)
        cheap = np.where(used > 1, prices, cheap)
        dear = np.where(used > 1, dear, prices)
        is_better = floors > best
        best[is_better] = floors[is_better]
        point[is_better] = candidate[is_better]
    return best, point
