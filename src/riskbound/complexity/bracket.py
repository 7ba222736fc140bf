"""Put the planes that were found between a lower value and the least proven upper one."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskbound.complexity.milp import Supremum
from riskbound.complexity.ramp_class import RampClass
from riskbound.complexity.search import Search
from riskbound.complexity.upper import Upper, upper_bounds
from riskbound.inputs import Array


def require_budget(time_limit: object) -> None:
    """Refuse a budget of work that is no number, or is negative."""
    if not isinstance(time_limit, Real) or not float(time_limit) >= 0:
        raise ValueError(f"time_limit must be a number of at least 0; got {time_limit!r}.")


def bracket(
    models: RampClass,
    searched: Search,
    signs: Array,
    r: Array | None,
    signs_are_given: bool,
    delta: float,
    seconds: float,
    rng: np.random.Generator,
) -> tuple[dict[str, Array], "Ceiling"]:
    """Bracket a complexity: score the best planes from below, and set up the bound from above.

    Each value from below has an axis over the local radii. The MILP gets `seconds` to improve both.
    """
    program = Supremum.of(models) if seconds > 0 else None
    pool = np.stack(list(searched.planes), axis=1)
    per_draw = None
    if program is not None:
        # The local score is the global one at the opposite signs, less their mean.
        per_draw, exact_planes = _solve_each(program, signs if r is None else -signs, seconds)
        pool = np.hstack([pool, exact_planes[:, None]])
    scores, planes = models.best(pool, signs, r)
    lower = scores.mean(axis=1)
    spread = pd.DataFrame(scores).sem(axis=1).to_numpy()
    values = {
        "relaxation": np.minimum(searched.relaxed.mean(axis=1), lower),
        "lower": lower,
        "stderr": np.zeros(len(lower)) if _is_complete(signs) else spread,
        "witnesses": planes[..., :-1],
        "intercepts": planes[..., -1],
        "scores": scores,
    }
    # The caller is free to overwrite its arrays before the ceiling is read.
    kept = replace(models, X=models.X.copy())
    seed = int(rng.integers(2**63))
    return values, Ceiling(
        kept, signs.copy(), r, signs_are_given, delta, per_draw, lower.copy(), seed
    )


class Least(NamedTuple):
    """The least upper bound for each local radius, its method, and the chance that it holds."""

    values: Array
    method: str
    confidence_level: float


@dataclass(frozen=True, eq=False)
class Ceiling:
    """An upper bound on a complexity, which is worked out when it is first asked for.

    Its 10,000 draws can cost more than all the linear programs. `per_draw` holds the MILP's bounds,
    if it ran.
    """

    models: RampClass
    signs: Array
    r: Array | None
    signs_are_given: bool
    delta: float
    per_draw: Array | None
    lower: Array
    seed: int

    @cached_property
    def least(self) -> Least:
        """Work out every upper bound that applies, and keep the least for each local radius."""
        r = self.r
        share = self.delta if self.per_draw is None else self.delta / 2
        uppers = upper_bounds(self.models, share, np.random.default_rng(self.seed))
        best = min(uppers, key=lambda candidate: candidate.value)
        upper = np.array([best.value])
        is_complete = _is_complete(self.signs)
        if r is not None:
            shift = 0.5 / np.sqrt(self.signs.shape[1])
            upper = np.minimum(np.sqrt(np.minimum(2 * r, 1)), best.value + shift)
        if self.per_draw is not None:
            is_sampled = not (is_complete or self.signs_are_given)
            solved = self._by_milp(self.per_draw, is_sampled)
            if self.signs_are_given and not is_complete:
                upper = solved
                best = Upper(0, "MILP")
            elif np.any(solved < upper):
                rests_on_draws = is_sampled or (best.is_sampled and np.any(upper < solved))
                upper, best = np.minimum(upper, solved), Upper(0, "MILP", bool(rests_on_draws))
        # An average of few draws can exceed a bound on the expectation; raising a bound is safe.
        level = 1 - self.delta if best.is_sampled else 1.0
        return Least(np.maximum(upper, self.lower), best.method, level)

    def _by_milp(self, per_draw: Array, is_sampled: bool) -> Array:
        """Average the MILP's bounds over the draws, and allow for noise if those were sampled."""
        noise = is_sampled * np.sqrt(2 * np.log(2 / self.delta) / self.signs.size)
        if self.r is None:
            return np.array([per_draw.mean() + noise])
        caps = 2 * np.sqrt(self.r[:, None] * (self.signs > 0).mean(axis=1))
        local = np.minimum(caps, np.maximum(per_draw + self.signs.mean(axis=1), 0))
        return np.asarray(local.mean(axis=1) + 2 * noise)


def _is_complete(signs: Array) -> bool:
    """Tell whether the draws are all 2^n patterns of signs, each once."""
    m, n = signs.shape
    return bool(m >> n == 1 and len(np.unique(signs, axis=0)) == m == 2**n)


def _solve_each(program: Supremum, signs: Array, seconds: float) -> tuple[Array, Array]:
    """Run the MILP on each draw, for `seconds` of counted work in all. Give its bounds and planes.

    A draw for which no work is left keeps the trivial bound 1.
    """
    bounds = np.ones(len(signs))
    planes = np.zeros((len(signs), program.d + 1))
    for draw, row in enumerate(signs):
        if seconds > 0:
            # Most draws finish early, so each may take more than an even share.
            share = min(seconds, 3 * seconds / (len(signs) - draw))
            bounds[draw], planes[draw], cost = program.solve(row, share)
            seconds -= cost
    return bounds, planes
