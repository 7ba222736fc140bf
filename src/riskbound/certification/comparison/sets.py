"""Judge two models with sets of classes by the mean size of those."""

from dataclasses import replace

import numpy as np

from riskbound.bounds.guessing import SHARE_OF_DELTA, beats_guessing
from riskbound.certification.comparison.contender import Contender
from riskbound.certification.comparison.losses import Losses, difference_in
from riskbound.certification.comparison.pairing import Pairing
from riskbound.certification.comparison.promises import promises_kept
from riskbound.certification.comparison.release_gate import Bar, Comparison
from riskbound.checks.timeline import Timeline
from riskbound.inputs import Array, Rows
from riskbound.quantities.metrics import SET_SIZE, SIZE_DIFFERENCE
from riskbound.verification.set_classifier import SetClassifier

_UNATTACKED = "The sizes are those on rows that nobody has changed."


def compared_sets(pairing: Pairing, bar: Bar) -> Comparison:
    """Bound the difference in mean size, and hold the challenger to the champion's level."""
    challenger = pairing.challenger
    data = pairing.data
    new = _sets_of(challenger, data.X)
    old = _sets_of(pairing.champion, data.X)
    most = max(new.shape[1], old.shape[1])
    wrong = challenger.predictions != challenger.y
    claim = pairing.claim.after_counting(Timeline.of(data), challenger.y, wrong, wrong)
    difference = difference_in(
        replace(SIZE_DIFFERENCE, scale=most),
        _sizes(new, most),
        _sizes(old, most),
        pairing,
        claim,
        is_attacked=False,
    )
    level = SHARE_OF_DELTA * claim.budget.delta
    return Comparison.of(
        difference,
        SET_SIZE,
        promises_kept(pairing, bar.goal),
        remarks=[_UNATTACKED] if claim.threat.is_active else [],
        beats_guessing=beats_guessing(
            challenger.predictions, challenger.y, data.group_codes, level
        ),
    )


def _sets_of(side: Contender, X: Rows) -> Array:
    """Mark the classes in each of a side's sets."""
    assert side.model is not None
    sets = SetClassifier.within(side.model)
    assert sets is not None
    return sets.predict_set(X)


def _sizes(sets: Array, most: int) -> Losses:
    """Give each set's size as a share of the largest that there can be."""
    shares = np.sum(sets, axis=1) / most
    return Losses(shares, shares, shares)
