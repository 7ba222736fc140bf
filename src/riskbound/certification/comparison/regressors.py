"""Judge two regressors by how far their predictions are off, row by row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskbound.bounds.guessing import SHARE_OF_DELTA, beats_constant
from riskbound.bounds.rounding import amount
from riskbound.certification.comparison.contender import CHALLENGER, Contender
from riskbound.certification.comparison.losses import Losses, difference_in
from riskbound.certification.comparison.pairing import DOUBTFUL, SURE, Pairing
from riskbound.certification.comparison.promises import promises_kept
from riskbound.certification.comparison.release_gate import Bar, Comparison
from riskbound.certification.decisions.scoring import baseline_of
from riskbound.checks.timeline import Timeline, is_large_error
from riskbound.inputs import Array
from riskbound.options import option
from riskbound.predictors.coverage_rules import outcomes_of_intervals
from riskbound.predictors.worst_errors import found_residuals, proven_residuals
from riskbound.preprocessing.step import UnverifiableError
from riskbound.quantities.metrics import MAE_DIFFERENCE, TOLERANCE_DIFFERENCE
from riskbound.quantities.residuals import Residuals
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.ranges import PredictionRange

# The mean of the labels is at most so many times as far off as their median, the best constant.
_MEAN_TO_MEDIAN = 2
_MOST_TIES = 0.5
_UNATTACKED = (
    "The champion cannot be verified, so it was judged without the attacker. That counts in its "
    "favour."
)
_PREDICTIONS_ONLY = "This compares the predictions. An interval's width earns nothing."


class Views(NamedTuple):
    """A side's residuals: as they are, under the attacks that were found, and at worst."""

    clean: Residuals
    found: Residuals
    at_worst: Residuals
    is_verified: bool = True

    @property
    def losses(self) -> Losses:
        """Give each row's loss in each view: by the tolerance if there is one, or else the cap."""
        views = self.clean, self.found, self.at_worst
        if self.clean.tolerance is None:
            return Losses(*(each.capped_errors for each in views))
        return Losses(*(each.is_beyond_tolerance.astype(float) for each in views))


def compared_regressors(pairing: Pairing, bar: Bar) -> Comparison:
    """Bound the difference in capped absolute error, or in the share beyond the tolerance."""
    data = pairing.data
    if "poor-champion" not in data.assume:
        _require_champion_read_rightly(pairing)
    new = _views_of(pairing.challenger, pairing, bar)
    old = _views_of(pairing.champion, pairing, bar)
    metric = TOLERANCE_DIFFERENCE
    if bar.cap is not None:
        _require_few_ties(new.losses, old.losses, pairing, bar.cap)
        metric = replace(MAE_DIFFERENCE, scale=bar.cap)

    claim = pairing.claim.within(tolerance=bar.tolerance and str(bar.tolerance), cap=bar.cap)
    claim = claim.after_counting(
        Timeline.of(data).of_large_errors(),
        data.y,
        is_large_error(new.clean.absolute_errors),
        is_large_error(new.at_worst.absolute_errors),
    )
    is_attacked = claim.threat.is_active
    remarks = [] if old.is_verified else [_UNATTACKED]
    if pairing.challenger.certificate is not None or pairing.champion.certificate is not None:
        remarks.append(_PREDICTIONS_ONLY)
    comparison = Comparison.of(
        difference_in(metric, new.losses, old.losses, pairing, claim, is_attacked),
        bar.metric,
        promises_kept(pairing, bar.goal),
        remarks=remarks,
        beats_guessing=_beats_constant(new.clean, pairing, bar),
    )
    return replace(
        comparison,
        beyond_cap=pairing.mean(_beyond_cap(new.clean) - _beyond_cap(old.clean)),
        at_very_worst=metric.scale * pairing.mean(1 - old.losses.found),
    )


def _views_of(side: Contender, pairing: Pairing, bar: Bar) -> Views:
    """Work out how far off a side is. A champion that cannot be verified is not attacked."""
    predictions = side.predictions
    clean = Residuals(side.y, predictions, predictions, predictions, bar.tolerance, bar.cap)
    threat = pairing.claim.threat
    if not threat.is_active:
        return Views(clean, clean, clean)
    assert side.model is not None
    intervals = IntervalRegressor.within(side.model)
    model = side.model if intervals is None else intervals.estimator_
    try:
        point = PredictionRange(model, pairing.data.X, threat)
    except UnverifiableError:
        if side.role == CHALLENGER:
            raise
        anything = replace(clean, highest=np.full(len(predictions), np.inf))
        return Views(clean, clean, anything, is_verified=False)
    return Views(clean, found_residuals(model, point, clean), proven_residuals(point, clean))


def _beyond_cap(residuals: Residuals) -> Array:
    """Give the part of each row's error that the cap leaves out."""
    return np.asarray(np.maximum(residuals.absolute_errors - (residuals.cap or np.inf), 0))


def _beats_constant(clean: Residuals, pairing: Pairing, bar: Bar) -> bool:
    """Tell whether predictions go with the labels, and do better here than the best constant."""
    groups = pairing.data.group_codes
    level = SHARE_OF_DELTA * pairing.claim.budget.delta
    if not beats_constant(clean.predictions, clean.targets, groups, level):
        return False
    nothing = np.zeros(len(clean.targets))
    outcomes = outcomes_of_intervals(nothing > 0, clean, nothing)
    observed = bar.metric.of_rate(pairing.mean(Views(clean, clean, clean).losses.clean))
    return bar.metric.is_better(observed, baseline_of(bar.metric, outcomes, groups))


def _require_few_ties(new: Losses, old: Losses, pairing: Pairing, cap: float) -> None:
    """Refuse a cap that both sides mostly exceed, since any two models would then look alike."""
    tied = pairing.mean((new.at_worst == 1) & (old.found == 1))
    if tied > _MOST_TIES:
        raise ValueError(
            f"On {tied:.0%} of the rows both models are off by the cap of {amount(cap)} or more, "
            f"which hides how they differ. Check the label's units, or pass a larger "
            f"{option('cap')}."
        )


def _require_champion_read_rightly(pairing: Pairing) -> None:
    """Refuse a champion that seems shuffled, or on another scale: anything would pass it."""
    y = pairing.data.y
    groups = pairing.data.group_codes
    predictions = pairing.champion.predictions
    error = pairing.mean(np.abs(predictions - y))
    of_constant = pairing.mean(np.abs(np.median(y) - y))
    is_informative = beats_constant(predictions, y, groups, DOUBTFUL)
    overrule = f"If it is that poor, pass {option('assume', 'poor-champion')}."
    if error > of_constant * (1 if is_informative else _MEAN_TO_MEDIAN):
        raise ValueError(
            f"The champion is off by {amount(error)} on average, and a constant by only "
            f"{amount(of_constant)}. Check that it predicts this label in the same units, and not "
            f"its logarithm. {overrule}"
        )
    if is_informative or np.ptp(predictions) == 0:
        return
    # With so few rows that no model could show itself, a poor one is no sign.
    if beats_constant(pairing.challenger.predictions, y, groups, SURE):
        raise ValueError(
            "The champion's predictions do not go with the labels. Check that they stand in the "
            f"rows' order, and that it gets the right columns. {overrule}"
        )
