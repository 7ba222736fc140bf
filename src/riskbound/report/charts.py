"""A run's and a monitor's charts, as shapes that a template draws in SVG."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import floor, isfinite, log10
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from riskbound.certification.certificate import Certificate
from riskbound.certification.decisions.calibration import Calibration
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.records.monitoring import StatementState

Point = tuple[float, float]
# The edges of the plotting area, in a drawing of 360 by 250: about a phone's own pixels.
LEFT = 52
RIGHT = 340
TOP = 10
BOTTOM = 206
_MOST_DATES = 3


class Axis(NamedTuple):
    """An axis from its `start` to its `end`, with the text at each of its `ticks`."""

    title: str
    end: float
    ticks: dict[float, str]
    start: float = 0.0

    def share(self, value: float) -> float:
        """Give how far along the axis a value lies, which is 1 at its end."""
        return (float(value) - self.start) / (self.end - self.start)

    @classmethod
    def up_to(cls, title: str, largest: float, is_share: bool = True) -> "Axis":
        """Make an axis that ends on a round number, and for a share at 100% or less."""
        end = min(round_ceiling(largest), 1) if is_share else round_ceiling(largest)
        steps = np.arange(0, 1.01 * end, round_ceiling(end / 5.01)).tolist()
        return cls(title, end, {v: f"{100 * v:.3g}%" if is_share else f"{v:g}" for v in steps})


class Series(NamedTuple):
    """Points that are drawn as a line, as dots, or in pairs as bars or as the corners of cells.

    `style` is a CSS class. Without a `label` it is left out of the legend.
    """

    shape: Literal["line", "dots", "bars", "cells"]
    style: str
    label: str
    points: Sequence[Point]


@dataclass(frozen=True)
class Chart:
    """Series on two axes. The `description` is for those who cannot see it."""

    description: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    is_clipped: bool = False

    def placed(self, points: Iterable[Point]) -> list[Point]:
        """Give the points' places in the drawing, without those that have no value."""
        return [(self.across(x), self.down(y)) for x, y in points if isfinite(x + y)]

    def across(self, x: float) -> float:
        """Give a value's distance from the drawing's left edge."""
        return round(LEFT + (RIGHT - LEFT) * self.x.share(x), 1)

    def down(self, y: float) -> float:
        """Give a value's distance from the drawing's top."""
        return round(BOTTOM - (BOTTOM - TOP) * self.y.share(y), 1)


def round_ceiling(value: float) -> float:
    """Round up to a number that an axis can end on, such as 0.25 or 10."""
    if value <= 0:
        return 1.0
    power = 10.0 ** floor(log10(value))
    return next(step * power for step in (1, 1.5, 2, 2.5, 5, 10) if step * power >= value)


def reliability(calibration: Calibration, positive_rows: str) -> Chart:
    """Draw how often each range of probabilities comes true, with its proven limits."""

    def limits(is_miscalibrated: bool) -> list[Point]:
        bins = [each for each in calibration.bins if each.is_miscalibrated == is_miscalibrated]
        return [(each.predicted, end) for each in bins for end in (each.lower, each.upper)]

    observed = [(each.predicted, each.observed) for each in calibration.bins]
    return Chart(
        f"The share of {positive_rows} at each probability, as in the table beside it",
        Axis.up_to("the model's probability", 1),
        Axis.up_to("share that came true", 1),
        [
            Series("line", "guide", "perfect", [(0, 0), (1, 1)]),
            Series("bars", "proven", "proven limits", limits(False)),
            Series("bars", "missed", "proven to be off", limits(True)),
            Series("dots", "observed", "observed", observed),
        ],
    )


def attack_curve(curve: pd.DataFrame, headline: Certificate) -> Chart:
    """Draw the error as the attack grows. The curve's own bound starts past the headline's size."""
    sizes = curve["size"].tolist()
    steps = []
    # Between two sizes, only the bound at the larger one is known to hold.
    for start, end, bound in zip(sizes, sizes[1:], curve["bound"][1:], strict=False):
        if start > 1:
            steps += [(start, bound), (end, bound)]
    return Chart(
        "The proven and the observed error, rising with the size of the attack",
        Axis.up_to("size of the attack", sizes[-1], is_share=False),
        Axis.up_to("error", max(curve["bound"].max(), headline.bound)),
        [
            Series("line", "observed", "observed", _points(curve, "size", "empirical")),
            Series("dots", "proven", "this report's bound", [(1, headline.bound)]),
            Series("line", "proven", "proven for larger attacks", steps),
        ],
    )


def trade_off(table: pd.DataFrame, card: Scorecard) -> Chart:
    """Draw the observed precision against recall, or error against coverage, over thresholds."""
    x, y = ("recall", "precision") if "recall" in table else ("coverage", "error")
    curve = _points(table[table[f"observed_{x}"] > 0], f"observed_{x}", f"observed_{y}")
    here = [(card[x].empirical, card[y].empirical)] if x in card and y in card else []
    return Chart(
        f"The observed {y} against the {x} at every threshold",
        Axis.up_to(x, 1),
        Axis.up_to(y, max((height for _, height in [*curve, *here]), default=1)),
        [
            Series("line", "observed", "other thresholds", curve),
            Series("dots", "proven", "this model, as observed", here),
        ],
    )


def history(statement: StatementState, added: Sequence[str]) -> Chart:
    """Draw a monitored statement batch by batch, over the times at which those were `added`."""
    n_batches = len(statement.history)
    looks = list(zip(np.arange(n_batches) + 0.5, statement.history, strict=True))
    observed = [(x, look.observed) for x, look in looks if look.observed is not None]
    bounds = [(x, look.bound) for x, look in looks if look.bound is not None]
    certificate = statement.certificate
    certified = [(0, certificate.bound), (n_batches, certificate.bound)]
    largest = max(height for _, height in [*observed, *bounds, *certified])
    y = Axis.up_to("", 1.05 * largest, certificate.bounded.metric.is_share)
    alarm = [(statement.alarm_at - 0.5, end) for end in (0, y.end)] if statement.alarm_at else []
    return Chart(
        "Each batch, the certified level, and the bound from the batches so far",
        Axis("when the batch was added (UTC)", n_batches, _dates(added)),
        y,
        [
            Series("line", "met", "certified", certified),
            Series("line", "missed", "alarm", alarm),
            Series("line" if len(bounds) > 1 else "dots", "proven", "proven by batches", bounds),
            Series("dots", "observed", "each batch", observed),
        ],
    )


def _dates(added: Sequence[str]) -> dict[float, str]:
    """Label as many batches as fit with their dates, from the first to the last."""
    labelled = np.unique(np.linspace(0, len(added) - 1, _MOST_DATES).round().astype(int))
    return {position + 0.5: added[position].partition(" ")[0] for position in labelled.tolist()}


def _points(table: pd.DataFrame, x: str, y: str) -> list[Point]:
    """Pair two columns of a table."""
    return list(zip(table[x].tolist(), table[y].tolist(), strict=True))
