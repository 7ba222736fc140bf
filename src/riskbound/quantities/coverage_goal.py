"""Complete a goal for intervals or sets, and refuse what does not go with those."""

from dataclasses import replace

from riskbound.options import option
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import (
    COVERAGE,
    ERROR,
    GAPS,
    HALF_WIDTH,
    MAE,
    MAX_FALL,
    MAX_RISE,
    WITHIN_TOLERANCE,
    metric_named,
)

USUAL_LEVEL = 0.9


def task_of(goal: Goal) -> bool | None:
    """Tell whether a goal is one of a regression, or None if either task could have it."""
    if COVERAGE in goal.named and not goal.abstain and (goal.level or goal.regression_options):
        raise ValueError(
            "The metric coverage is for a classifier that abstains. How many rows the intervals or "
            "sets cover is their level, which needs no requirement."
        )
    of_classes = goal.class_options
    if goal.sets is not None and of_classes:
        raise ValueError(
            f"{option('sets')} gives each row several classes, and {of_classes[0]} is about a "
            "single one. Give one of them."
        )
    if goal.each_class and goal.sets is None:
        raise ValueError(f"{option('each_class', True)} needs {option('sets', USUAL_LEVEL)}.")
    if goal.sets is not None:
        of_classes = [option("sets")]
    if goal.regression_options and of_classes:
        raise ValueError(
            f"{goal.regression_options[0]} is for a number to predict, and {of_classes[0]} is for "
            "classes. Give one of them."
        )
    if goal.regression_options:
        return True
    return False if of_classes else None


def goal_for_task(goal: Goal, is_regression: bool) -> Goal:
    """Check that a goal suits the label, and give a regression its usual interval."""
    task = task_of(goal)
    if task is not None and task != is_regression:
        if task:
            raise ValueError(
                f"{goal.regression_options[0]} is for a number to predict, and here the label "
                "has classes."
            )
        asked = [*goal.class_options, option("sets")][0]
        raise ValueError(f"{asked} is for classes, and here the label is a number to predict.")
    if is_regression and goal.interval is None:
        return replace(goal, interval=USUAL_LEVEL)
    return goal


def with_coverage_metrics(
    goal: Goal, *, has_one_width: bool, is_attacked: bool, is_sliced: bool, is_grouped: bool
) -> Goal:
    """List the metrics to bound: the misses, those asked for or else all that apply."""
    goal.require_slices(is_sliced)
    if goal.each_class and (is_sliced or is_grouped):
        other = option("by" if is_sliced else "groups")
        raise ValueError(f"{option('each_class', True)} does not go with {other}. Drop one.")
    needs = {
        HALF_WIDTH: (has_one_width, f"intervals of one width. Pass {option('interval')} anew"),
        WITHIN_TOLERANCE: (goal.tolerance is not None, f"a tolerance. Pass {option('tolerance')}"),
        MAX_RISE: (is_attacked, f"an attack. Pass {option('eps')} or {option('move')}"),
    }
    needs[MAX_FALL] = needs[MAX_RISE]
    for metric, (applies, need) in needs.items():
        if metric in goal.named and not applies:
            raise ValueError(f"The metric {metric.name} needs {need}.")

    usual = []
    if goal.interval is not None:
        usual = [metric for metric, (applies, _) in needs.items() if applies]
    if goal.cap is not None:
        usual.append(metric_named(MAE.name, cap=goal.cap))
    gaps = [GAPS[ERROR]] if is_sliced else []
    metrics = [ERROR, *(goal.metrics or usual), *goal.named, *gaps]
    return replace(goal, metrics=tuple(dict.fromkeys(metrics)))


def require_open_questions(goal: Goal, max_error: float | None) -> None:
    """Refuse a limit on the share missed, which could not fail as the width is chosen for one."""
    limits = [repr(str(each)) for each in goal.requirements if each.is_joint]
    if max_error is not None:
        limits.append(option("max_error"))
    if not limits:
        return
    if goal.sets is not None:
        raise ValueError(f"{option('sets')} fixes the share of rows missed. Drop {limits[0]}.")
    raise ValueError(
        f"{limits[0]} limits the share of rows that the intervals miss, which {option('interval')} "
        f"fixes. To limit how far the model is off, pass {option('require', 'half_width<=5')} in "
        f"the label's units, or {option('tolerance', '10%')} with "
        f"{option('require', 'within_tolerance>=0.9')}."
    )
