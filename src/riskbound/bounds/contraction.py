"""The Rademacher complexity of robust margins in a unit ball of weights.

See docs/theory/rademacher.md, whose S this module evaluates.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Matrix, blocks
from riskbound.threat import Attack, dual, norm


@dataclass(frozen=True)
class SampledMean:
    """A mean over random signs, with what bounds its distance from the expectation."""

    mean: float
    spread: float

    def upper(self, delta: float) -> float:
        """At least the expectation, except with probability `delta` over the draws."""
        return self.mean + self.spread * float(np.sqrt(2 * np.log(1 / delta)))


def largest_reach(attack: Attack, p: float) -> float:
    """The most that the attack can lower a margin when ‖w‖_p ≤ 1 (Hölder's inequality)."""
    slack = 1 / dual(attack.q) - 1 / p
    return float(norm(attack.radii, 1 / slack if slack > 0 else np.inf))


def suprema(u: Array, s: Array, attack: Attack, p: float) -> Array:
    """For each draw, at least the supremum of u·w - s‖radii ∘ w‖ over ‖w‖_p ≤ 1."""
    if attack.q == np.inf or not attack.is_active:
        left = np.abs(u) - s[:, None] * attack.radii.astype(u.dtype)
        return np.asarray(norm(np.maximum(left, 0, out=left), dual(p)), dtype=float)
    size = np.asarray(norm(u, dual(p)), dtype=float)
    gain = largest_reach(attack, p) * np.maximum(-s, 0)
    if p == dual(attack.q):
        return np.asarray(np.maximum(0, size - attack.radii.min() * np.maximum(s, 0)) + gain)
    return np.asarray(size + gain)


def sample_suprema(
    rows: Matrix, attacks: list[Attack], p: float, n_draws: int, rng: np.random.Generator
) -> list[SampledMean]:
    """The mean supremum for each attack, on the same draws. `rows` holds y·x."""
    n, d = rows.shape
    totals = np.zeros(len(attacks))
    for block in blocks(n_draws, max(n // 4, d)):
        signs = random_signs(rng, block.stop - block.start, n)
        u, s = signs @ rows, signs.sum(axis=1)
        totals += [suprema(u, s, attack, p).sum() for attack in attacks]
    lengths = row_norms(rows, dual(p))
    return [
        SampledMean(total / n_draws, norm(lengths + largest_reach(attack, p), 2) / n_draws**0.5)
        for total, attack in zip(totals, attacks, strict=True)
    ]


def row_norms(rows: Matrix, p: float) -> Array:
    return np.asarray(
        sparse.linalg.norm(rows, p, axis=1) if sparse.issparse(rows) else norm(rows, p)
    )


def random_signs(rng: np.random.Generator, n_draws: int, n: int) -> Array:
    """Fair ±1 signs, eight to each random byte."""
    table = 1.0 - 2 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    draws = rng.integers(0, 256, (n_draws, -(-n // 8)), dtype=np.uint8)
    return table.take(draws, axis=0).reshape(n_draws, -1)[:, :n]
