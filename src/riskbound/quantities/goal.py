"""What a user wants of a model, beyond few errors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from riskbound.inputs import Array
from riskbound.options import option
from riskbound.quantities.metric import Metric
from riskbound.quantities.metrics import (
    AUC,
    BRIER,
    COST,
    COVERAGE,
    ERROR,
    F1,
    FPR,
    GAPS,
    METRICS,
    RATIOS,
    RECALL,
    REGRESSION_METRICS,
    SELECTION_RATE,
    metric_named,
)
from riskbound.quantities.outcomes import Outcomes
from riskbound.quantities.prevalence import Prevalence
from riskbound.quantities.requirement import Requirement
from riskbound.quantities.residuals import Tolerance

# Pairs of classes whose names say that the second is the positive one.
_NO_AND_YES = (
    (0, 1),
    (-1, 1),
    ("0", "1"),
    ("-1", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("neg", "pos"),
    ("negative", "positive"),
)


@dataclass(frozen=True)
class Goal:
    """The metrics to bound, the levels that they must reach, and what they are about.

    `costs` pairs each class with the cost of a mistake on it. No `metrics` means all that apply.
    `cutoff` is a given threshold, in the model's own probability. `interval` or `sets` is the share
    of new rows that those must cover, in `each_class` if asked. The error is then a miss.
    """

    positive: Any = None
    costs: tuple[tuple[Any, float], ...] | None = None
    requirements: tuple[Requirement, ...] = ()
    abstain: bool = False
    metrics: tuple[Metric, ...] = ()
    two_sided: bool = False
    prevalence: float | None = None
    cutoff: float | None = None
    interval: float | None = None
    sets: float | None = None
    each_class: bool = False
    tolerance: Tolerance | None = None
    cap: float | None = None

    @classmethod
    def of(
        cls,
        *,
        positive: Any = None,
        costs: Any = None,
        require: Any = None,
        abstain: bool = False,
        metrics: Any = None,
        two_sided: bool = False,
        prevalence: Any = None,
        cutoff: float | None = None,
        interval: Any = None,
        sets: Any = None,
        each_class: bool = False,
        tolerance: Any = None,
        cap: Any = None,
    ) -> "Goal":
        """Validate the public arguments, or what `to_dict` wrote, and make a goal of them."""
        pairs = None if costs is None else _checked_costs(costs)
        prices = [cost for _, cost in pairs or ()]
        cap = None if cap is None else _checked_cap(cap)
        requirements = tuple(Requirement.parse(each, prices, cap) for each in _listed(require))
        required = [(each.metric, each.in_every_slice) for each in requirements]
        if twice := [each[0] for each in required if required.count(each) > 1]:
            raise ValueError(f"There are two requirements on {twice[0].name}. Keep the stricter.")
        asked = tuple(dict.fromkeys(metric_named(each, prices, cap) for each in _listed(metrics)))
        if prevalence is not None and not (
            isinstance(prevalence, Real) and 0 < float(prevalence) < 1
        ):
            raise ValueError(
                "The prevalence is the positive class's share of new rows, strictly between 0 and "
                f"1, such as 0.05; got {prevalence!r}."
            )
        return cls(
            positive=positive,
            costs=pairs,
            requirements=requirements,
            abstain=bool(abstain),
            metrics=asked,
            two_sided=bool(two_sided),
            prevalence=None if prevalence is None else float(prevalence),
            cutoff=cutoff,
            interval=None if interval is None else _checked_level(interval),
            sets=None if sets is None else _checked_level(sets),
            each_class=bool(each_class),
            tolerance=None if tolerance is None else Tolerance.parse(tolerance),
            cap=cap,
        )

    def __getstate__(self) -> dict[str, Any]:
        """Give the metrics by name, since their functions can be neither pickled nor stored."""
        return self.to_dict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Goal.of(**state)))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Goal":
        return self

    def to_dict(self) -> dict[str, Any]:
        """Give the arguments from which `of` makes this goal again."""
        values = {
            "positive": self.positive,
            "costs": self.costs,
            "require": list(map(str, self.requirements)),
            "abstain": self.abstain,
            "metrics": [each.name for each in self.metrics],
            "two_sided": self.two_sided,
            "prevalence": self.prevalence,
            "cutoff": self.cutoff,
        }
        if self.level is None:
            return values
        return values | {
            "interval": self.interval,
            "sets": self.sets,
            "each_class": self.each_class,
            "tolerance": self.tolerance and str(self.tolerance),
            "cap": self.cap,
        }

    @property
    def level(self) -> float | None:
        """Give the share of new rows that intervals or sets must cover, if there are to be any."""
        return self.interval or self.sets

    @property
    def miss_rate(self) -> float:
        """Give the share of new rows that the intervals or sets may miss."""
        assert self.level is not None
        return round(1 - self.level, 15)

    @property
    def regression_options(self) -> list[str]:
        """Name what was asked for that only a regression has, as the user wrote it."""
        given = [option(name) for name in ("interval", "tolerance", "cap") if getattr(self, name)]
        return given + [each.name for each in self.named if each.name in REGRESSION_METRICS]

    @property
    def class_options(self) -> list[str]:
        """Name what was asked for that is about a single predicted class, as the user wrote it."""
        values = {
            "positive": self.positive,
            "cost": self.costs,
            "abstain": self.abstain or None,
            "prevalence": self.prevalence,
            "threshold": self.cutoff,
        }
        given = [option(name) for name, value in values.items() if value is not None]
        of_any_task = {ERROR.name, *REGRESSION_METRICS}
        metrics = [each.between_slices or each for each in self.named]
        return given + [each.name for each in metrics if each.name not in of_any_task]

    def for_classes(self, classes: Any, labels: Any = (), *, may_guess: bool = False) -> "Goal":
        """Check the goal against a model's classes and any further labels.

        Where it needs a positive class and names none, it gets the second of two. Unless it
        `may_guess`, a metric of that class needs names that settle it, such as no and yes.
        """
        known = list(dict.fromkeys(np.asarray(classes).tolist()))
        every = list(dict.fromkeys([*known, *np.unique(labels).tolist()]))
        positive = self.positive
        self._require_consistent()
        is_needed = self.cutoff is not None or any(each.is_of_class for each in self.named)
        if positive is None and self.prevalence is not None and not is_needed:
            raise ValueError(
                f"Name the positive class, whose share the prevalence is: one of {known[:10]}."
            )
        if self.sets is not None:
            return self
        has_default = len(known) == 2 and (may_guess or not is_needed or _are_no_and_yes(known))
        if positive is None and has_default and (is_needed or self.requirements):
            positive = None if self.abstain else known[1]
        if positive is None and is_needed:
            raise ValueError(
                f"Name the positive class, which is the one to find, with {option('positive')}: "
                f"one of {known[:10]}."
            )
        if positive is not None:
            positive = _among(positive, known, "The positive class")
        costs = self.costs and tuple(
            (_among(label, every, "The class with a cost"), cost) for label, cost in self.costs
        )
        if costs and (lacking := [each for each in every if each not in dict(costs)]):
            raise ValueError(f"Give the cost of a mistake on class {lacking[0]!r} too.")
        return replace(self, positive=positive, costs=costs)

    def relabelled(self, spelling: Mapping[Any, Any]) -> "Goal":
        """Write the classes that the goal names in another spelling, where that has them."""
        costs = self.costs and tuple(
            (spelling.get(label, label), cost) for label, cost in self.costs
        )
        return replace(self, positive=spelling.get(self.positive, self.positive), costs=costs)

    def _require_consistent(self) -> None:
        """Refuse metrics that lack what they need, or that do not go with abstaining."""
        names = {each.name for each in self.named}
        if COST.name in names and not self.costs:
            raise ValueError("The metric cost needs the cost of a mistake on each class.")
        if COVERAGE.name in names and not self.abstain:
            raise ValueError("Coverage is for a model that may abstain. Allow it to.")
        if SELECTION_RATE.name in names and self.prevalence is not None:
            raise ValueError(
                "The selection rate is not bounded at a prevalence. Require recall and fpr."
            )
        if BRIER.name in names and self.prevalence is not None:
            raise ValueError("The Brier score is not bounded at a prevalence. Drop one of them.")
        has_others = names - {ERROR.name, COVERAGE.name} or self.positive is not None or self.costs
        if self.abstain and (has_others or self.prevalence is not None):
            raise ValueError(
                "A model that abstains is judged by its error and its coverage. Drop the other "
                "metrics, the positive class, its prevalence and the costs."
            )

    def require_slices(self, is_sliced: bool) -> None:
        """Refuse what is about slices if there are none, and a prevalence if there are any."""
        about_slices = [str(each) for each in self.requirements if each.needs_slices]
        about_slices += [each.name for each in self.metrics if each.between_slices is not None]
        if about_slices and not is_sliced:
            raise ValueError(
                f"{about_slices[0]!r} is about slices. Name their column with {option('by')}."
            )
        if is_sliced and self.prevalence is not None:
            raise ValueError(
                "A prevalence is that of all rows, and each slice has another. Certify the slices "
                "without it: their recall and fpr do not depend on it."
            )

    def with_metrics(self, has_scores: bool, is_grouped: bool, is_sliced: bool) -> "Goal":
        """List the metrics to bound: those asked for or else all that apply, and the required."""

        def applies(metric: Metric) -> bool:
            if metric == BRIER or (metric == SELECTION_RATE and not is_sliced):
                return False
            if metric.is_of_class:
                return self.positive is not None and (has_scores or metric != AUC)
            return {COST.name: bool(self.costs), COVERAGE.name: self.abstain}.get(metric.name, True)

        every = (metric_named(name, self._prices) for name in METRICS)
        usual = list(filter(applies, every))
        if is_sliced and not self.abstain:
            usual += _usual_comparisons(usual)
        metrics = tuple(dict.fromkeys([*(self.metrics or usual), *self.named]))
        self.require_slices(is_sliced)
        if is_grouped and self.prevalence is not None:
            raise ValueError(
                "A prevalence is a share of rows, and groups are counted by their own shares. "
                "Require recall and fpr, which do not depend on it."
            )
        if AUC in metrics and not has_scores:
            raise ValueError(
                "The AUC needs scores, and this model gives only answers or, under attack, votes."
            )
        return replace(self, metrics=metrics)

    @property
    def is_given(self) -> bool:
        """Tell whether the user asked for anything beyond the error."""
        return self != Goal()

    @property
    def named(self) -> list[Metric]:
        """List the metrics that are required or asked for by name."""
        return [*(each.metric for each in self.requirements), *self.metrics]

    @property
    def needs_scores(self) -> bool:
        """Tell whether the model must rank rows, for a threshold or for the AUC."""
        is_ranked = AUC in self.metrics or self.cutoff is not None or self.sets is not None
        return bool(self.requirements) or is_ranked

    @property
    def needs_best_case(self) -> bool:
        """Tell whether some metric also depends on the mistakes that an attacker could mend."""
        return any(each == SELECTION_RATE or each.between_slices for each in self.metrics)

    @property
    def cost(self) -> Metric:
        """Give the metric of the mean cost, at this goal's costs."""
        return metric_named(COST.name, self._prices)

    @property
    def _prices(self) -> list[float]:
        return [cost for _, cost in self.costs or ()]

    @property
    def threshold_requirements(self) -> list[Requirement]:
        """List the requirements that a threshold can be chosen to prove."""
        has_threshold = self.abstain or self.positive is not None
        joint = [each for each in self.requirements if each.is_joint and each.metric != AUC]
        return joint if has_threshold and self.cutoff is None else []

    @property
    def favours(self) -> int:
        """Give 1 if higher thresholds help every requirement, -1 if lower ones do, and else 0."""
        ways = {each.metric.favours or int(self.abstain) for each in self.threshold_requirements}
        return ways.pop() if len(ways) == 1 else 0

    @property
    def objective(self) -> Metric:
        """Give the metric that is made best among the thresholds that meet the requirements."""
        if self.abstain:
            return ERROR if self.favours < 0 else COVERAGE
        if self.costs:
            return self.cost
        neutral = (each.metric for each in self.threshold_requirements if not each.metric.favours)
        return {1: RECALL, -1: FPR}.get(self.favours) or next(neutral, F1)

    @property
    def leading(self) -> Metric:
        """Give the metric that a summary speaks of first."""
        if self.level is not None:
            return ERROR
        first = [requirement.metric for requirement in self.requirements]
        if self.costs:
            first.append(self.cost)
        candidates = [each for each in (*first, *self.metrics) if each in self.metrics]
        # The Brier score is bounded without the attacker, so it cannot stand for the others.
        return min(candidates, key=lambda metric: metric == BRIER)

    def is_positive(self, y: Array) -> Array:
        """Mark the labels that are the positive class."""
        return np.asarray(y.astype(object) == self.positive)

    def outcomes(
        self, y: Array, confused: Array, wrong: Array, right: Array, answered: Array
    ) -> Outcomes:
        """Join what became of each row with what its label means for this goal."""
        return Outcomes(
            classes=pd.factorize(y)[0],
            is_positive=self.is_positive(y),
            prices=self.prices(y),
            confused=confused,
            wrong=wrong,
            right=right,
            answered=answered,
            may_abstain=self.abstain,
            prevalence=self.real_share,
        )

    @property
    def real_share(self) -> Prevalence | None:
        """Give the prevalence, with what a mistake costs on each side of it."""
        if self.prevalence is None:
            return None
        if not self.costs:
            return Prevalence(self.prevalence)
        prices = {label: cost / self.cost.scale for label, cost in self.costs}
        return Prevalence(self.prevalence, prices.pop(self.positive), tuple(prices.values()))

    def prices(self, y: Array) -> Array:
        """Give the cost of a mistake on each row, in units of the dearest."""
        if not self.costs:
            return np.ones(len(y))
        codes, labels = pd.factorize(y)
        costs = dict(self.costs)
        dearest = self.cost.scale
        by_class = [costs.get(label, dearest) / dearest for label in labels.tolist()]
        return np.asarray(np.take(by_class, codes))


def _usual_comparisons(metrics: Sequence[Metric]) -> list[Metric]:
    """List the gaps and ratios between slices that a scorecard of these metrics gets unasked."""
    if SELECTION_RATE in metrics:
        return [GAPS[SELECTION_RATE], RATIOS[SELECTION_RATE], GAPS[FPR], GAPS[RECALL]]
    return [GAPS[ERROR]]


def _listed(texts: Any) -> Sequence[Any]:
    """Turn nothing, one text or several into a sequence."""
    if texts is None:
        return ()
    return list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]


def _checked_costs(costs: Any) -> tuple[tuple[Any, float], ...]:
    """Validate the cost of a mistake on each class, and give them as pairs."""
    try:
        by_class: Mapping[Any, Any] = dict(costs)
    except (TypeError, ValueError):
        raise ValueError(
            f"costs gives the cost of a mistake by true class, as in {{'bad': 5, 'good': 1}}; got "
            f"{costs!r}."
        ) from None
    for label, cost in by_class.items():
        if not (isinstance(cost, Real) and 0 <= float(cost) < np.inf):
            raise ValueError(
                f"The cost on class {label!r} must be a finite number of at least 0; got {cost!r}."
            )
    if not any(by_class.values()):
        raise ValueError("No mistake costs anything. Give some class a cost above 0.")
    return tuple((label, float(cost)) for label, cost in by_class.items())


def _checked_level(level: Any) -> float:
    """Validate the share of new rows that intervals or sets must cover."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(
            "The level is the share of new rows to cover, strictly between 0 and 1, such as 0.9; "
            f"got {level!r}."
        )
    return float(level)


def _checked_cap(cap: Any) -> float:
    """Validate the most that one row's absolute error counts for."""
    if not (isinstance(cap, Real) and 0 < float(cap) < np.inf):
        raise ValueError(f"{option('cap')} is an error above 0, in the label's units; got {cap!r}.")
    return float(cap)


def _are_no_and_yes(classes: Sequence[Any]) -> bool:
    """Tell whether the names of two classes say that the second is the positive one."""
    names = tuple(each.casefold() if isinstance(each, str) else each for each in classes)
    return names in _NO_AND_YES


def _among(label: Any, classes: list[Any], what: str) -> Any:
    """Find a label among the classes, and give it as they write it."""
    if np.ndim(label) or label not in classes:
        raise ValueError(f"{what}, {label!r}, is not among the classes {classes[:10]}.")
    return classes[classes.index(label)]
