"""What a challenger must show to replace a champion. See docs/theory/comparison.md."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskbound.bounds.paired import betting_limit, paired_limit
from riskbound.bounds.rounding import amount_up, digits_up, percent_up
from riskbound.certification.certificate import Certificate
from riskbound.certification.comparison.losses import Difference
from riskbound.certification.decisions.verdict import NO_BETTER_THAN_GUESSING, Verdict
from riskbound.inputs import Array
from riskbound.options import option
from riskbound.quantities.goal import Goal
from riskbound.quantities.metric import Metric
from riskbound.quantities.metrics import BALANCED_ERROR, COST, ERROR, FPR, MAE, RECALL, SPECIFICITY
from riskbound.quantities.residuals import Tolerance

BETTER, WITHIN_MARGIN, WORSE, UNDECIDED = "better", "within_margin", "worse", "undecided"
VIOLATED, NOT_MET, WORSE_ON_A_CLASS = "violated", "requirement_not_met", "worse_on_a_class"
GUESSES = "no_better_than_guessing"
WORSE_BEYOND_CAP = "worse_beyond_cap"
# Each is a mean over rows that no model chooses, so two models can be compared row by row.
_COMPARABLE = [each.name for each in (ERROR, RECALL, FPR, SPECIFICITY, BALANCED_ERROR, COST)]


@dataclass(frozen=True)
class Bar:
    """The champion's goal, and the metric to judge by if that is settled.

    Regressors are judged by the `tolerance`, or else by their errors up to the `cap`.
    """

    goal: Goal = field(default_factory=Goal)
    named: Metric | None = None
    tolerance: Tolerance | None = None

    @classmethod
    def of(cls, goal: Goal | None, metric: str | None, positive: Any, y: Array) -> "Bar":
        """Combine the goal that a champion was certified for with the user's own choices."""
        goal = replace(goal or Goal(), metrics=(), two_sided=False, cutoff=None)
        if positive is not None and goal.positive not in (None, positive):
            raise ValueError(f"The champion was certified for class {goal.positive!r}. Keep that.")
        if positive is not None:
            goal = replace(goal, positive=Goal(positive).for_classes(np.unique(y)).positive)
        if metric is None:
            return cls(goal)
        if metric not in _COMPARABLE:
            raise ValueError(
                f"Two models are compared by {', '.join(_COMPARABLE)}; got {metric!r}."
            )
        if metric == COST.name and not goal.costs:
            raise ValueError("To judge by cost, certify the champion with its costs.")
        (named,) = Goal.of(metrics=metric, costs=goal.costs).metrics
        if named.is_of_class and goal.positive is None:
            raise ValueError(f"To judge by {metric}, name the positive class.")
        return cls(goal, named)

    @property
    def cap(self) -> float | None:
        """Give the most that one row's absolute error counts for, if the verdict is on that."""
        return self.metric.scale if self.metric.name == MAE.name else None

    @property
    def has_goal(self) -> bool:
        """Tell whether there is a named metric, a requirement or costs to weigh the classes by."""
        is_required = any(each.is_joint for each in self.goal.requirements)
        return bool(self.named or is_required or self.goal.costs)

    @property
    def metric(self) -> Metric:
        """Give the metric to judge by: the named one, or what the requirements leave open."""
        if self.named or not self.has_goal or self.goal.abstain or self.goal.positive is None:
            return self.named or (self.goal.cost if self.goal.costs else ERROR)
        left_open = self.goal.objective
        return left_open if left_open.name in _COMPARABLE else BALANCED_ERROR

    def strata(self, y: Array) -> list[tuple[Array, float]]:
        """List (mask of rows, weight) pairs: the metric is a weighted sum of their mean losses."""
        metric = self.metric
        is_positive = self.goal.is_positive(y)
        if metric == RECALL or metric.ratios == FPR.ratios:
            return [(is_positive == (metric == RECALL), 1.0)]
        share = 0.5 if metric == BALANCED_ERROR else self.goal.prevalence
        if share is None:
            return [(np.ones(len(y), dtype=bool), metric.scale)]
        return [(is_positive, share * metric.scale), (~is_positive, (1 - share) * metric.scale)]


def difference_limit(
    losses: Array, strata: Sequence[tuple[Array, float]], groups: Array | None, delta: float
) -> float:
    """Bound from above a weighted sum of means of each row's difference in loss."""
    total = 0.0
    share = delta / len(strata)
    for rows, weight in strata:
        values = losses[rows]
        if groups is not None:
            values = pd.Series(values).groupby(groups[rows]).mean().to_numpy()
        if groups is None and np.isin(values, (-1, 0, 1)).all():
            n_worse = int(np.sum(values > 0))
            n_better = int(np.sum(values < 0))
            total += weight * paired_limit(n_worse, n_better, len(values), share)
        else:
            total += weight * betting_limit(values, share)
    return total


class Promises(NamedTuple):
    """The `verdicts` on the champion's requirements, and any other `shortfall` of the challenger.

    `remarks` say what its coverage rests on.
    """

    verdicts: Sequence[Verdict] = ()
    shortfall: str | None = None
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparison:
    """How the challenger stands. Differences are above 0 where it is worse.

    Attributes
    ----------
    certificate, least : the bound on the difference of the errors, and a limit from below.
    metric : what the verdict is on.
    observed, most, least_on_metric : the difference in that, and its limits from either side.
    verdicts : on the champion's requirements, for the challenger.
    worse_classes : by how much its error is proven higher on each class, where that counts.
    beats_guessing : whether its answers are shown to go with the labels.
    shortfall : how its intervals or sets fall short of what the champion's promise, if they do.
    beyond_cap : the observed difference in those parts of the errors that a cap leaves out.
    at_very_worst : the difference that a challenger would show which loses every row.
    """

    certificate: Certificate
    least: float
    metric: Metric
    observed: float
    most: float
    least_on_metric: float
    verdicts: Sequence[Verdict]
    worse_classes: dict[Any, float]
    beats_guessing: bool
    shortfall: str | None = None
    beyond_cap: float = 0.0
    at_very_worst: float = np.inf

    @classmethod
    def of(
        cls,
        difference: Difference,
        metric: Metric,
        promises: Promises,
        *,
        remarks: Sequence[str],
        beats_guessing: bool,
    ) -> "Comparison":
        """Gather a comparison whose verdict is on the very difference that it certifies."""
        certificate = difference.certificate
        return cls(
            certificate=replace(certificate, remarks=(*remarks, *promises.remarks)),
            least=difference.least,
            metric=metric,
            observed=certificate.empirical,
            most=certificate.bound,
            least_on_metric=difference.least,
            verdicts=promises.verdicts,
            worse_classes={},
            beats_guessing=beats_guessing,
            shortfall=promises.shortfall,
        )

    def require_telling(self, margin: float) -> None:
        """Refuse a margin so wide that no challenger could be worse by more."""
        if 0 < margin >= self.at_very_worst:
            raise ValueError(
                f"No model could be worse than this champion on the {self.metric.title} by more "
                f"than {self._in_units(margin)}, so any would pass. Pass a smaller "
                f"{option('margin')}, or a larger {option('cap')} or {option('tolerance')}."
            )

    def _in_units(self, margin: float) -> str:
        """Write a margin in the metric's own unit."""
        if self.metric.is_share:
            return f"{100 * margin:.10g} percentage points"
        return f"{margin:,.10g}"

    def outcome(self, margin: float) -> str:
        """Name the first reason to fail the challenger or, if there is none, how it passes."""
        is_traded = any(each > margin for each in self.worse_classes.values())
        outcomes = {
            VIOLATED: bool(self.certificate.violations),
            NOT_MET: bool(self.shortfall) or not all(each.is_met for each in self.verdicts),
            WORSE: self.least_on_metric > margin,
            WORSE_ON_A_CLASS: is_traded,
            GUESSES: self.most <= margin and not self.beats_guessing,
            WORSE_BEYOND_CAP: self.most <= margin < self.observed + self.beyond_cap,
            BETTER: self.most < 0,
            WITHIN_MARGIN: self.most <= margin,
        }
        return next((name for name, applies in outcomes.items() if applies), UNDECIDED)

    def passes(self, margin: float) -> bool:
        """Tell whether the challenger is proven better, or no worse by more than the margin."""
        return self.outcome(margin) in (BETTER, WITHIN_MARGIN)

    def rows_needed(self, margin: float) -> int | None:
        """Estimate how many rows like these would pass it. None if more are unlikely to."""
        room = margin - self.observed
        slack = self.most - self.observed
        return int(np.ceil(self.certificate.n * (slack / room) ** 2)) if room > 0 else None

    def verdict(self, margin: float) -> str:
        """Say in words whether the challenger passes, and why."""
        outcome = self.outcome(margin)
        on = "" if self.metric == ERROR else f" on the {self.metric.title}"
        points = self._in_units(margin)
        if outcome == NOT_MET and self.shortfall:
            return f"The challenger does not pass. {self.shortfall}"
        if outcome == WORSE_BEYOND_CAP:
            return (
                "The challenger does not pass. It does well enough up to the cap, but its largest "
                f"errors outweigh that. Look at those, or pass a larger {option('cap')}."
            )
        if outcome == GUESSES and self.certificate.scope.is_regression:
            return f"The challenger does not pass. Nothing shows that it beats a constant{on}."
        if outcome == NOT_MET:
            missed = next(each for each in self.verdicts if not each.is_met)
            return f"The challenger fails the champion's requirement. {missed}"
        if outcome == WORSE_ON_A_CLASS:
            label = max(self.worse_classes, key=self.worse_classes.__getitem__)
            return (
                f"The challenger is proven worse on class {label}, so it does not pass. If that "
                "trade is wanted, name the metric to judge by, such as error."
            )
        if outcome == UNDECIDED:
            return self._undecided(margin, on, points)
        by = f", by more than {points}" if margin else ""
        return {
            VIOLATED: "Nothing is proven, since an assumption is violated.",
            GUESSES: f"The challenger does not pass. {NO_BETTER_THAN_GUESSING}",
            BETTER: f"The challenger is proven better{on}{self._by_at_least()}.",
            WITHIN_MARGIN: f"The challenger is proven no worse{on} by more than {points}.",
            WORSE: f"The challenger is proven worse{on}{by}.",
        }[outcome]

    def _by_at_least(self) -> str:
        """Say by how much the challenger is proven better, on a metric other than the error."""
        if self.metric == ERROR or self.most >= 0:
            return ""
        if self.metric.is_in_units:
            return f", by at least {amount_up(self.most).removeprefix('-')}"
        if not self.metric.is_share:
            return f", by at least {digits_up(self.most, 3).removeprefix('-')}"
        return f", by at least {percent_up(self.most).strip('-%')} percentage points"

    def _undecided(self, margin: float, on: str, points: str) -> str:
        """Say that the rows are too few to tell, and whether more would pass the challenger."""
        top = self.certificate
        start = f"There are too few {top.bounded.population.unit}s to tell"
        if (needed := self.rows_needed(margin)) is not None:
            return (
                f"{start}{on}. An estimate: it would take about {float(digits_up(needed, 2)):,.0f} "
                f"like these {top.n:,}. Gather them all before you look again."
            )
        lead = f"is not within {points}" if margin else "is not ahead"
        return f"{start}. On these the challenger {lead}{on}, so more are unlikely to pass it."
