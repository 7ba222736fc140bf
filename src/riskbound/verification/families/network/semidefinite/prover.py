"""Prove that objectives are positive on a program, within a budget of steps."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.families.network.semidefinite.ascent import Ascent
from riskbound.verification.families.network.semidefinite.check import proven_bounds
from riskbound.verification.families.network.semidefinite.program import Objectives, Program

# At an effort of 1: the most steps for some objectives, and in how many more the recent pace must
# promise a proof.
_MOST_STEPS = 25
_PATIENCE = 8
_RECENT_STEPS = 3
_LARGEST_GROUP = 12
_GROUP_EFFORT = 0.5
# For a bound without a goal: the steps, and the hoped gain as a share of the bound's size.
_PLAIN_STEPS = 6
_HOPED_SHARE = 0.1


class Failure(NamedTuple):
    """A proof that did not succeed, which is no counterexample.

    Its bound stayed `lack` below 0, and `worst` has the variables that minimise the relaxation.
    """

    program: Program
    multipliers: Array
    worst: Array
    lack: float


def prove_positive(
    program: Program, objectives: Objectives, effort: int
) -> tuple[Array, Failure | None]:
    """Try the objectives, which come hardest first, until one of them cannot be proven.

    After the first they share their multipliers, for as long as that works. It marks those that
    were proven, and tells how the next one failed, unless the search broke down.
    """
    are_proven = np.zeros(len(objectives.constants), dtype=bool)
    objectives, scale = _normalised(objectives)
    group = np.array([0])
    group_size = _LARGEST_GROUP
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        ascent = Ascent(program, objectives.take(group))
        while True:
            if _climb(ascent, effort if len(group) == 1 else _GROUP_EFFORT):
                waiting = np.flatnonzero(~are_proven)
                bounds = proven_bounds(program, ascent.multipliers, objectives.take(waiting))
                are_proven[waiting] = bounds > 0
            if are_proven.all():
                break
            if not are_proven[group].any():
                if len(group) == 1:
                    lack = -float(ascent.bounds[0]) / scale
                    multipliers = ascent.multipliers.astype(float) / scale
                    return are_proven, Failure(program, multipliers, ascent.cloud[0], lack)
                group_size = 1
            group = np.flatnonzero(~are_proven)[:group_size]
            ascent.aim(objectives.take(group))
    return are_proven, None


def lower_bound(program: Program, objective: Objectives) -> float:
    """Prove a lower bound on a single objective, by a few Newton steps or until it is positive.

    It is -inf if the steps break down.
    """
    objective, scale = _normalised(objective)
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        ascent = Ascent(program, objective)
        for _ in range(_PLAIN_STEPS):
            drop = float(objective.constants[0] - ascent.bounds[0])
            if ascent.bounds[0] > 0 or not ascent.step(_HOPED_SHARE * drop):
                break
        return float(proven_bounds(program, ascent.multipliers, objective)[0]) / scale
    return -np.inf


def _normalised(objectives: Objectives) -> tuple[Objectives, float]:
    """Scale the objectives by a power of 2 to about unit size, which suits float32."""
    scale = 2.0 ** -int(np.frexp(np.abs(objectives.weights).sum(axis=1).max() + 1e-100)[1])
    return Objectives(scale * objectives.weights, scale * objectives.constants), scale


def _climb(ascent: Ascent, effort: float) -> bool:
    """Step until all bounds seem positive or they rise too slowly, and tell whether any does."""
    best = [ascent.bounds.mean()]
    while not (lack := -float(ascent.bounds.min())) < 0 and len(best) <= _MOST_STEPS * effort:
        if len(best) > _RECENT_STEPS:
            pace = (best[-1] - best[-1 - _RECENT_STEPS]) / _RECENT_STEPS
            if _PATIENCE * effort * pace < lack:
                break
        # The objectives that lag behind will do better with multipliers of their own.
        if len(best) > 1 and np.median(ascent.bounds) > 0 and best[-1] - best[-2] < 2 * lack:
            break
        if not ascent.step(lack):
            break
        best.append(max(best[-1], ascent.bounds.mean()))
    return bool(ascent.bounds.max() > 0)
