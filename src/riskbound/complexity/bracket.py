"""Put the planes that were found between a lower value and the least proven upper one."""

import time
from typing import Any

import numpy as np
import pandas as pd

from riskbound.complexity.milp import Supremum
from riskbound.complexity.ramp_class import RampClass
from riskbound.complexity.search import Search
from riskbound.complexity.upper import Upper, upper_bounds
from riskbound.inputs import (
    Array,
)


def bracket(
    models: RampClass,
    found: Search,
    signs: Array,
    r: Array | None,
    signs_are_given: bool,
    delta: float,
    seconds: float,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """The fields of the result, each with an axis over the local radii."""
    m, n = signs.shape
    is_complete = m >> n == 1 and len(np.unique(signs, axis=0)) == m == 2**n
    program = Supremum.of(models) if seconds > 0 else None
    uppers = upper_bounds(models, delta if program is None else delta / 2, rng)
    pool, per_draw = np.stack(list(found.planes), axis=1), None
    if program is not None:
        # The local score is the global one at the opposite signs, less their mean.
        per_draw, exact_planes = _solve_each(program, signs if r is None else -signs, seconds)
        pool = np.hstack([pool, exact_planes[:, None]])
    scores, planes = models.best(pool, signs, r)
    lower = scores.mean(axis=1)

    best = min(uppers, key=lambda each: each.value)
    upper = np.array([best.value])
    if r is not None:
        upper = np.minimum(np.sqrt(np.minimum(2 * r, 1)), best.value + 0.5 / np.sqrt(n))
    if per_draw is not None:
        is_sampled = not (is_complete or signs_are_given)
        noise = is_sampled * np.sqrt(2 * np.log(2 / delta) / (n * m))
        solved = np.array([per_draw.mean() + noise])
        if r is not None:
            caps = 2 * np.sqrt(r[:, None] * (signs > 0).mean(axis=1))
            solved = np.minimum(caps, np.maximum(per_draw + signs.mean(axis=1), 0)).mean(axis=1)
            solved += 2 * noise
        if signs_are_given and not is_complete:
            upper, best = solved, Upper(0, "MILP")
        elif np.any(solved < upper):
            rests_on_draws = is_sampled or (best.is_sampled and np.any(upper < solved))
            upper, best = np.minimum(upper, solved), Upper(0, "MILP", bool(rests_on_draws))
    spread = np.zeros(len(lower)) if is_complete else pd.DataFrame(scores).sem(axis=1).to_numpy()
    return {
        "relaxation": np.minimum(found.relaxed.mean(axis=1), lower),
        "lower": lower,
        "stderr": spread,
        # An average of few draws can exceed a bound on the expectation; raising a bound is safe.
        "upper": np.maximum(upper, lower),
        "upper_method": best.method,
        "confidence_level": 1 - delta if best.is_sampled else 1.0,
        "objectives": found.objectives,
        "witnesses": planes[..., :-1],
        "intercepts": planes[..., -1],
        "scores": scores,
    }


def _solve_each(program: Supremum, signs: Array, seconds: float) -> tuple[Array, Array]:
    bounds, planes = np.ones(len(signs)), np.zeros((len(signs), program.d + 1))
    deadline = time.monotonic() + seconds
    for draw, row in enumerate(signs):
        if (left := deadline - time.monotonic()) > 0:
            # Most draws finish early, so each may take more than an even share.
            bounds[draw], planes[draw] = program.solve(
                row, min(left, 3 * left / (len(signs) - draw))
            )
    return bounds, planes
