"""Whether a model's probabilities come true. See docs/theory/metrics.md."""

from dataclasses import dataclass, replace

import numpy as np

from riskbound.certification.certificate import Certificate
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.decisions.scoring import Scoring
from riskbound.inputs import FEWEST_NAMED, Array
from riskbound.quantities.metrics import BRIER, SELECTION_RATE
from riskbound.quantities.tally import Tally

N_BINS = 10


@dataclass(frozen=True, kw_only=True)
class ReliabilityBin:
    """The `n` rows or groups with a probability from `start` to `end`, whose mean is `predicted`.

    A share `observed` of them are positive, and of new ones a share from `lower` to `upper`.
    """

    start: float
    end: float
    n: int
    predicted: float
    observed: float
    lower: float
    upper: float

    @property
    def is_miscalibrated(self) -> bool:
        """Tell whether the share of positives is proven to lie outside the bin."""
        return self.lower > self.end or self.upper < self.start


@dataclass(frozen=True, eq=False)
class Calibration:
    """A bound on the Brier score, and a reliability diagram whose bins' limits hold together.

    Both are about rows that nobody attacks. Bins of fewer than ten rows are left out.
    """

    brier: Certificate
    bins: tuple[ReliabilityBin, ...]


def calibration_of(scoring: Scoring, scorecard: Scorecard) -> Calibration:
    """Prove the calibration of the observed probabilities, keeping any Brier bound that is made."""
    delta = scoring.claim.budget.delta
    everyone = np.ones(len(scoring.y), dtype=bool)
    if BRIER in scoring.limits.goal.metrics:
        brier = scorecard[BRIER.name]
    else:
        (brier,) = scoring.bound_rates([BRIER], everyone, False, True, delta)
    if brier.violations:
        return Calibration(brier, ())

    outcomes = scoring.observed.clean
    probabilities = outcomes.probabilities
    assert probabilities is not None
    places = np.searchsorted(np.arange(1, N_BINS) / N_BINS, probabilities, side="right")
    shown = np.flatnonzero(np.bincount(places) >= FEWEST_NAMED).tolist()
    # With the positive rows taken as flagged, a bin's selection rate is its share of positives.
    labelled = replace(outcomes, flagged=outcomes.is_positive)
    # A group's outcomes in one bin may tell of which others are shown, so groups pay for all.
    each_end = _each_end(delta, max(1, len(shown)) if scoring.groups is None else N_BINS)
    bins = []
    for place in shown:
        rows = places == place
        groups = None if scoring.groups is None else scoring.groups[rows]
        tally = Tally.of(SELECTION_RATE, labelled[rows], groups)
        bins.append(
            ReliabilityBin(
                start=place / N_BINS,
                end=(place + 1) / N_BINS,
                n=tally.n,
                predicted=float(np.average(probabilities[rows], weights=_weights(groups))),
                observed=tally.rate,
                lower=tally.limit(each_end, is_upper=False),
                upper=tally.limit(each_end),
            )
        )
    return Calibration(brier, tuple(bins))


def _each_end(delta: float, n_bins: int) -> float:
    """Give the part of δ for one end of one bin's interval."""
    return delta / (2 * n_bins)


def _weights(groups: Array | None) -> Array | None:
    """Weigh rows so that each group counts alike."""
    return None if groups is None else np.asarray(1 / np.bincount(groups)[groups])
