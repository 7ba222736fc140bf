"""Two ways to adapt an interval to its row: a band between quantiles, and a fitted scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import rankdata

from riskbound.certification.selection.intervals.validation import Ranges, Trial, Validation
from riskbound.certification.splits import Sample
from riskbound.inputs import Array, Estimator
from riskbound.verification.families.regression import Regression, TargetLink
from riskbound.verification.model import VerifiableModel
from riskbound.verification.registry import read_model

# The shares of the misses that a band may leave below its lower end.
_SHARES_BELOW = 0.02, 0.25, 0.5, 0.75, 0.98
# A band is set to miss this many times too often, since the offset can only widen it.
_NARROWER = 1.25
# This share of the median residual is added to each, so that tiny ones do not rule the logarithm.
_FLOOR = 0.3
# The mean width is least where widths vary somewhat less than the errors do.
_POWERS = 0.5, 0.75, 1.0, 1.25
# How far a scale's targets are drawn towards their trend in the prediction, which is less noisy.
_TOWARDS_TREND = 0.5


@dataclass(frozen=True)
class Band:
    """Models of a low and a high quantile, each moved by its shift, and their mean half-width."""

    low: Trial
    high: Trial
    shifts: tuple[float, float]
    half_width: float
    name = "band"

    @classmethod
    def tuned(
        cls, validation: Validation, point: Trial, quantile: Callable[[float], Trial]
    ) -> "Band":
        """Tune both ends, and share the misses between them so that the band is narrowest."""
        miss_rate = 1 - validation.level
        # The shifts reach the tails, where few rows could teach a model.
        inner = float(np.clip(miss_rate, 0.05, 0.25))
        low = quantile(inner)
        high = quantile(1 - inner)
        too_high = low.ranges.high - validation.y
        too_low = validation.y - high.ranges.low
        bands = []
        for share in _SHARES_BELOW:
            fall = np.quantile(too_high, 1 - share * miss_rate)
            rise = np.quantile(too_low, 1 - (1 - share) * miss_rate)
            needs = np.maximum(too_high - fall, too_low - rise)
            room = np.quantile(needs, max(1 - _NARROWER * miss_rate, 0))
            shifts = float(-fall - room), float(rise + room)
            ends = Ranges(*np.add(low.ranges, shifts[0])), Ranges(*np.add(high.ranges, shifts[1]))
            bands.append(cls(low, high, shifts, _half_width(validation, point.ranges, *ends)))
        return min(bands, key=lambda band: band.half_width)

    def shifted(self, ends: Sequence[Estimator]) -> list[VerifiableModel]:
        """Move the fitted models of the low and the high end by their shifts."""
        pairs = zip(ends, self.shifts, strict=True)
        return [_linked(end, TargetLink(shift=shift)) for end, shift in pairs]


@dataclass(frozen=True)
class Scale:
    """A model of the logarithm of the held-out errors, whose `power` widens each interval."""

    trial: Trial
    errors: Sample
    power: float
    half_width: float
    name = "scale"

    @classmethod
    def tuned(
        cls, validation: Validation, point: Trial, log_scale: Callable[[Array], Trial]
    ) -> "Scale":
        """Tune a model of the errors of `point`, and the power that gives the least mean width."""
        ranges = validation.on_all_folds(point)
        residuals = ranges.worst_residuals(validation.sample.y)
        typical = np.median(residuals[residuals > 0])
        targets = np.log(residuals / typical + _FLOOR)
        powers_of_rank = np.vander(rankdata(ranges.predictions) / len(targets), 4)
        trend = powers_of_rank @ np.linalg.lstsq(powers_of_rank, targets)[0]
        targets += _TOWARDS_TREND * (trend - targets)
        trial = log_scale(targets)
        errors = replace(validation.sample, y=targets)
        scales = []
        for power in _POWERS:
            clean, least, _ = np.exp(power * np.array(trial.ranges))
            offset = validation.offset(residuals[: len(least)] / least)
            scales.append(cls(trial, errors, power, offset * clean.mean()))
        return min(scales, key=lambda scale: scale.half_width)

    def fit(self) -> VerifiableModel:
        """Fit the model of the scale, on the rows that have a held-out error."""
        model = self.errors.fit(self.trial.candidate.estimator)
        return _linked(model, TargetLink("exp", self.power))


def _half_width(validation: Validation, point: Ranges, low: Ranges, high: Ranges) -> float:
    """Estimate the mean half-width of a band that also spans the prediction."""
    y = validation.y
    needs = np.maximum(np.minimum(low.high, point.high) - y, y - np.maximum(high.low, point.low))
    upper = np.maximum(high.predictions, point.predictions)
    lower = np.minimum(low.predictions, point.predictions)
    return float(np.mean(upper - lower) / 2 + max(validation.offset(needs), 0))


def _linked(model: Estimator, link: TargetLink) -> VerifiableModel:
    """Pass a fitted regressor's predictions through a link."""
    plain = read_model(model)
    assert isinstance(plain.core, Regression)
    return replace(
        plain,
        core=replace(plain.core, links=(*plain.core.links, replace(link, is_double=True))),
        library=None,
    )
