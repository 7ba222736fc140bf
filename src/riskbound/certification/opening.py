"""The start of any training: validate the attack, spend δ, and put the rows in order."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from riskbound.certification.claim import Claim
from riskbound.certification.extremes import findings_on_radii, with_extremes_first
from riskbound.certification.ledger import Ledger
from riskbound.certification.splits import Sample
from riskbound.data import Findings
from riskbound.inputs import Array, numeric_columns, own_stream, require_finite
from riskbound.stages import announced
from riskbound.threat import Attack
from riskbound.verification.categories import require_known_categories

_FEWEST_ROWS = 10
_WEIGHTS_TRAIN_ONLY = (
    "No row's weight depends on another row. The weights shaped training only: "
    "the bound weighs rows equally."
)


class Opening(NamedTuple):
    """The rows in the order in which they are split, and the `claim` given the uncounted ones.

    `extreme_rows` are positions of the rows that were moved forward to set the radii.
    """

    sample: Sample
    extreme_rows: Array
    claim: Callable[[Sample], Claim]


def open_training(
    ledger: Ledger, attack: Attack, is_named: bool, rng: np.random.Generator
) -> Opening:
    """Check the attack against a ledger's rows, spend its δ, and shuffle the rows for splitting.

    A model that `is_named`, such as "auto", is one of ours, and needs rows that it can code.
    """
    data = ledger.data
    # The radii are measured later. All else about the attack can be checked now.
    unmeasured = attack.unmeasured_on(data.X)
    if not data.is_regression:
        unmeasured.require_classes(data.y)
    if is_named and unmeasured.discrete:
        unmeasured.require_read_as_categories(np.flatnonzero(~numeric_columns(data.X)))
    if is_named or attack.is_active:
        require_finite(data.X, allow_nan=not sparse.issparse(data.X))
    require_known_categories(unmeasured, data.X)
    unmeasured.require_fitting_range(data.X)
    doubts = Findings(warnings=announced(unmeasured.doubts(data.X)))
    claim = ledger.claim(unmeasured).noting(doubts)

    sample = Sample.for_training(data, own_stream(rng))
    if not data.is_regression:
        _require_two_classes(sample)
    if sample.n_units < _FEWEST_ROWS:
        few = "one sample" if sample.n_units == 1 else sample.n_units
        raise ValueError(
            f"Too few {claim.population.unit}s: {few} cannot be split for training and "
            f"certifying. At least {_FEWEST_ROWS} are needed, and a useful bound takes hundreds."
        )
    sample, extreme_rows = with_extremes_first(sample, attack)
    return Opening(
        sample, extreme_rows, partial(_with_measured_radii, claim, attack, len(extreme_rows))
    )


def _require_two_classes(sample: Sample) -> None:
    """Refuse rows of a single class."""
    classes = np.unique(sample.y)
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {classes.tolist()[0]!r}. Add rows of another class, or "
            "check that y is the label."
        )


def _with_measured_radii(claim: Claim, attack: Attack, n_extreme: int, uncounted: Sample) -> Claim:
    """Complete a claim with its threat, whose radii in sd or % are measured on `uncounted` rows."""
    threat = attack.on(uncounted.source, uncounted.X if attack.needs_rows else None)
    claim = replace(claim, threat=threat)
    if attack.needs_rows:
        claim = claim.noting(findings_on_radii(len(uncounted), n_extreme))
    if uncounted.weights is not None:
        claim = claim.assuming(_WEIGHTS_TRAIN_ONLY)
    return claim.assuming(*threat.assumptions(uncounted.source))
