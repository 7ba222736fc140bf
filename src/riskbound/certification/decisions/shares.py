"""How a scorecard's δ is shared between its requirements and its other bounds."""

from typing import NamedTuple

from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import ERROR, HALF_WIDTH, MAX_FALL, MAX_RISE

# The threshold, and so the model, gains from every bit of δ. The other bounds lose slowly.
_FOR_JOINT_ALONE = 0.98
_FOR_REQUIREMENTS = 0.7
# For the level of intervals or sets: if nothing else was asked for, and beside what was.
_FOR_LEVEL_ALONE = 0.999
_FOR_LEVEL = 0.5
_BESIDE_LEVEL = ERROR, HALF_WIDTH, MAX_RISE, MAX_FALL


class Shares(NamedTuple):
    """Parts of δ: for a level or all `joint` requirements, for `each_other`, and the `rest`."""

    joint: float
    each_other: float
    rest: float


def shares_of(goal: Goal) -> Shares:
    """Share δ out by what the goal requires."""
    if goal.level is not None:
        return _shares_with_level(goal)
    n_joint = sum(requirement.is_joint for requirement in goal.requirements)
    if not goal.requirements:
        return Shares(joint=0.0, each_other=0.0, rest=1.0)
    if n_joint == len(goal.requirements):
        return Shares(joint=_FOR_JOINT_ALONE, each_other=0.0, rest=1 - _FOR_JOINT_ALONE)
    each = _FOR_REQUIREMENTS / len(goal.requirements)
    return Shares(joint=n_joint * each, each_other=each, rest=1 - _FOR_REQUIREMENTS)


def _shares_with_level(goal: Goal) -> Shares:
    """Share δ between the level of intervals or sets, and the goal's listed metrics."""
    # A half-width is known exactly, and takes none.
    tested = [each for each in goal.requirements if not each.is_joint and each.metric != HALF_WIDTH]
    if tested:
        left = 1 - _FOR_LEVEL
        each = _FOR_REQUIREMENTS * left / len(tested)
        return Shares(joint=_FOR_LEVEL, each_other=each, rest=(1 - _FOR_REQUIREMENTS) * left)
    is_alone = all(metric in _BESIDE_LEVEL for metric in goal.metrics)
    for_level = _FOR_LEVEL_ALONE if is_alone else _FOR_LEVEL
    return Shares(joint=for_level, each_other=0.0, rest=1 - for_level)
