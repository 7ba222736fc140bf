"""A level that a metric must be proven to reach, such as "recall>=0.8"."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from riskbound.options import option
from riskbound.quantities.metric import Metric
from riskbound.quantities.metrics import (
    BRIER,
    HALF_WIDTH,
    REGRESSION_METRICS,
    SELECTION_RATE,
    metric_named,
)

_FORM = re.compile(r"([\w -]+?) *(>=?|<=?|≥|≤) *(\d*\.?\d+(?:e[-+]?\d{1,2})?) *(%?)")
_EVERY_SLICE = re.compile(r" +(in|on|for) +(every|each) +slice$")


@dataclass(frozen=True)
class Requirement:
    """A metric, and the level that its bound must reach: on all rows, or `in_every_slice`."""

    metric: Metric
    level: float
    in_every_slice: bool = False

    @classmethod
    def parse(
        cls, text: str, costs: Collection[float] = (), cap: float | None = None
    ) -> "Requirement":
        """Read a requirement as users write it. `costs` and the `cap` limit the level of a mean."""
        rule, n_clauses = _EVERY_SLICE.subn("", str(text).strip().casefold())
        if not (isinstance(text, str) and (parts := _FORM.fullmatch(rule))):
            raise ValueError(
                f"Cannot read the requirement {text!r}. Write it as in 'recall>=0.8' or "
                "'fpr<=5% in every slice', and in a shell keep the quotes."
            )
        name, sign, number, percent = parts.groups()
        metric = metric_named(re.sub("[ -]", "_", name), costs, cap)
        if percent and metric.is_in_units:
            raise ValueError(
                f"In {text!r}, {metric.name} is in the label's units, and not in percent. For a "
                f"relative error, pass {option('tolerance', '10%')} and require within_tolerance."
            )
        requirement = cls(metric, float(Decimal(number) / (100 if percent else 1)), n_clauses > 0)
        if requirement.in_every_slice and metric.between_slices is not None:
            raise ValueError(f"In {text!r}, {metric.name} compares the slices, and no one has it.")
        if requirement.in_every_slice and metric == HALF_WIDTH:
            raise ValueError(
                f"{text!r} would prove nothing of a slice, whose intervals are as wide as all "
                "others and may miss far more. Require 'error<=0.15 in every slice' beside a "
                "half-width on all rows."
            )
        if (sign[0] in "<≤") != (metric.side == "upper"):
            raise ValueError(
                f"{text!r} asks for a bad {metric.title}. Did you mean '{requirement}'?"
            )
        if not 0 < requirement.level < metric.highest:
            raise ValueError(
                f"The level in {text!r} must lie strictly between 0 and {metric.highest:g}: no "
                "sample proves a perfect one, and any model meets the other end."
            )
        return requirement

    @property
    def rate(self) -> float:
        """Give the highest mean loss that still meets the requirement."""
        return round(float(self.metric.to_rate(self.level)), 15)

    @property
    def needs_slices(self) -> bool:
        """Tell whether it is about each slice, or about how they differ."""
        return self.in_every_slice or self.metric.between_slices is not None

    @property
    def is_joint(self) -> bool:
        """Tell whether it is tested jointly with the others of this kind, and not on its own δ."""
        is_alone = self.metric in (SELECTION_RATE, BRIER) or self.metric.name in REGRESSION_METRICS
        return not (self.needs_slices or is_alone)

    def is_met_by(self, bound: float) -> bool:
        """Tell whether a bound on the metric is at least as good as the level."""
        return not self.metric.is_better(self.level, bound)

    @property
    def in_words(self) -> str:
        """Write the requirement as in "recall of at least 80%"."""
        level = f"{100 * self.level:.12g}%" if self.metric.is_share else f"{self.level:.12g}"
        if self.metric.is_in_units:
            level = f"{self.level:,.12g}"
        end = "most" if self.metric.side == "upper" else "least"
        return f"{self.metric.title} of at {end} {self.metric.in_its_unit(level)}{self._where}"

    @property
    def _where(self) -> str:
        return " in every slice" if self.in_every_slice else ""

    def __str__(self) -> str:
        sign = "<=" if self.metric.side == "upper" else ">="
        return f"{self.metric.name}{sign}{self.level!r}{self._where}"
