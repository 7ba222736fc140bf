"""Choose what two sides are compared by, and compare them."""

from contextlib import suppress
from math import inf
from typing import Any, NamedTuple

from riskbound.bounds.rounding import digits_up
from riskbound.certification.comparison.contender import Contender
from riskbound.certification.comparison.difference import compared_classifiers
from riskbound.certification.comparison.pairing import Pairing
from riskbound.certification.comparison.regressors import compared_regressors
from riskbound.certification.comparison.release_gate import Bar, Comparison
from riskbound.certification.comparison.sets import compared_sets
from riskbound.certification.spec import Spec
from riskbound.data import Data
from riskbound.options import option, parsers
from riskbound.quantities.goal import Goal
from riskbound.quantities.metric import Metric
from riskbound.quantities.metrics import COST, MAE, SET_SIZE, WITHIN_TOLERANCE, metric_named

# The cap that nobody has named is so many of the champion's certified half-widths.
_HALF_WIDTHS_IN_CAP = 3
_OF_REGRESSORS = MAE.name, WITHIN_TOLERANCE.name


class Measure(NamedTuple):
    """What the user has said of how to judge. Each is None where it was left open."""

    metric: str | None = None
    positive: Any = None
    tolerance: Any = None
    cap: Any = None

    @property
    def regression_options(self) -> list[str]:
        """Name what was given that only regressors are compared by."""
        given = [option(name) for name in ("tolerance", "cap") if getattr(self, name) is not None]
        if self.metric in _OF_REGRESSORS:
            given.append(option("metric", self.metric))
        return given


def bar_for(
    measure: Measure, challenger: Contender, champion: Contender, goal: Goal | None, data: Data
) -> Bar:
    """Combine the `goal` that the champion was certified for with the user's own choices."""
    if data.is_regression:
        return _bar_for_regressors(measure, champion, goal or Goal())
    if measure.regression_options:
        raise ValueError(
            f"{measure.regression_options[0]} is for regressors, and these models predict classes."
        )
    if measure.metric == SET_SIZE.name or (champion.has_sets and measure.metric is None):
        return _bar_for_sets(measure, challenger, champion, goal or Goal())
    if goal is not None and goal.sets is not None:
        if goal.requirements:
            raise ValueError(
                f"The champion requires '{goal.requirements[0]}' of its sets, which "
                f"{option('metric', measure.metric)} does not look at. Drop that option."
            )
        goal = None
    return Bar.of(goal, measure.metric, measure.positive, champion.y)


def compared(
    challenger: Contender, champion: Contender, checked: Data, spec: Spec, bar: Bar
) -> Comparison:
    """Compare two sides on checked rows. The sides still hold the rows that the checks left out."""
    pairing = Pairing.of(challenger, champion, checked, spec)
    if checked.is_regression:
        return compared_regressors(pairing, bar)
    if bar.metric == SET_SIZE:
        return compared_sets(pairing, bar)
    return compared_classifiers(pairing, bar)


def _bar_for_sets(measure: Measure, challenger: Contender, champion: Contender, goal: Goal) -> Bar:
    """Judge by the mean size of the sets, which both sides must have."""
    for side in (challenger, champion):
        if not side.has_sets:
            raise ValueError(
                f"The {side.role} gives no sets of classes, so the sets cannot be compared. "
                f"Certify it with {option('sets', goal.sets or 0.9)} or, to compare each model's "
                f"one best class, pass {option('metric', 'error')}."
            )
    if measure.positive is not None:
        raise ValueError(f"Sets are compared by their size. Drop {option('positive')}.")
    return Bar(goal, SET_SIZE)


def _bar_for_regressors(measure: Measure, champion: Contender, goal: Goal) -> Bar:
    """Judge by the capped absolute error or by a tolerance, either fixed before the rows."""
    if measure.positive is not None:
        raise ValueError(f"{option('positive')} names a class, and the label is a number. Drop it.")
    asked = Goal.of(tolerance=measure.tolerance, cap=measure.cap)
    name = measure.metric or (MAE.name if asked.tolerance is None else WITHIN_TOLERANCE.name)
    if name not in _OF_REGRESSORS:
        raise ValueError(
            f"Two regressors are compared by {' or '.join(_OF_REGRESSORS)}; got {name!r}."
        )
    unused = "tolerance" if name == MAE.name else "cap"
    if getattr(asked, unused) is not None:
        raise ValueError(f"To judge by {name} takes no {option(unused)}. Drop that.")
    if name == MAE.name:
        cap = asked.cap or goal.cap or _usual_cap(champion)
        return Bar(goal, metric_named(MAE.name, cap=cap))
    tolerance = asked.tolerance or goal.tolerance
    if tolerance is None:
        raise ValueError(f"To judge by {name}, pass {option('tolerance')}, such as 5 or 10%.")
    return Bar(goal, WITHIN_TOLERANCE, tolerance)


def _usual_cap(champion: Contender) -> float:
    """Take a cap from the champion's certified intervals, which these rows have not shaped."""
    certificate = champion.certificate
    half_width = None
    if certificate is not None and certificate.interval is not None:
        half_width = certificate.half_width or certificate.parameters.get("mean_size")
    if not half_width:
        raise ValueError(
            "No sample bounds a mean error, since one rare row may be off by any amount, and the "
            "champion has no certified interval to take a limit from. Say up to how much each "
            f"row's error counts, with {option('cap')}, or how much is acceptable, with "
            f"{option('tolerance')}."
        )
    return float(digits_up(_HALF_WIDTHS_IN_CAP * half_width, 2))


def margin_in(typed: float | str, metric: Metric) -> float:
    """Read by how much the challenger may be worse, in the unit of the metric to judge by."""
    if metric.is_share:
        return parsers.share("margin", typed)
    most = inf
    unit = "the label's units" if metric.is_in_units else "classes"
    if metric.name == COST.name:
        most = metric.scale
        unit = f"the costs' units, and below the highest cost, {most:g}"
    with suppress(ValueError):
        if 0 <= (margin := float(str(typed))) < most:
            return margin
    raise ValueError(
        f"On the {metric.title}, {option('margin')} is a number of at least 0, in {unit}; got "
        f"{typed!r}."
    )
