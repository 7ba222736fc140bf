"""Before a run is written, check that its files bear out what was certified."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from riskbound.certification.decisions.decision import Decision
from riskbound.certification.proof import Proof
from riskbound.certification.spec import HOLDOUT
from riskbound.data import Data
from riskbound.inputs import Array, Estimator, blocks, take
from riskbound.predictors.fitted import FittedModel
from riskbound.quantities.goal import Goal
from riskbound.runs.replay import bound_differences, scope_differences
from riskbound.runs.stored import StoredRun
from riskbound.threat import Attack
from riskbound.verification.engine import predict

_SINGLE_SUMS = 1e-4
# From so many counted rows on, verifying them all again would take as long as certifying did.
_FEWEST_TO_SAMPLE = 1000
_ONE_ROW_IN = 20
_MOST_SAMPLED = 2000


class UnfaithfulError(ValueError):
    """A run's files would not bear out its certificates."""


def require_faithful(run: StoredRun, stored: Proof, certified: Proof) -> None:
    """Refuse a run whose model, as it is stored and on its rows, is not the certified one.

    Predictions are compared on every counted row. If many were verified, a sample is again.
    """
    if n_differing := _count_differing(run.model, stored, certified):
        differences = [f"It answers {n_differing:,} counted rows otherwise."]
    elif _may_be_sampled(stored, certified):
        differences = scope_differences(run, stored.data) or _sample_differences(run, certified)
    else:
        differences = bound_differences(run, stored.data, is_altered=False)
    if differences:
        raise UnfaithfulError(
            f"The stored model would differ from the certified one, so nothing was written. "
            f"{differences[0]} Centre or drop columns of very large values."
        )


def _may_be_sampled(stored: Proof, certified: Proof) -> bool:
    """Tell whether the bounds come from verifying many rows, which are stored as they were."""
    data = certified.data
    headline = certified.certificate
    is_verified_here = certified.model is not None and data.predictions is data.proven is None
    return (
        is_verified_here
        and stored.data is data
        and headline.method == HOLDOUT
        and headline.threat.is_active
        and len(certified.counted_rows) >= _FEWEST_TO_SAMPLE
    )


def _sample_differences(run: StoredRun, certified: Proof) -> list[str]:
    """Say if the stored model, attack and goal lose sampled rows that the certified ones do not."""
    counted = certified.counted_rows
    n_sampled = min(len(counted) // _ONE_ROW_IN, _MOST_SAMPLED)
    rows = certified.data[np.sort(np.random.default_rng(0).permutation(counted)[:n_sampled])]
    before = _lost(certified.model, certified.decision, rows)
    after = _lost(run.model, run.record.decision, rows)
    if n_differing := np.count_nonzero(after & ~before):
        return [f"Of {len(rows):,} counted rows, {n_differing:,} are no longer proven safe."]
    return []


def _lost(model: Estimator | None, decision: Decision, rows: Data) -> Array:
    """Mark the rows that a model is not proven to get right, by the terms of its decision."""
    assert model is not None
    threat = Attack.from_threat(decision.certificate.threat).on(rows.X)
    # The scorecard's further metrics would add no row, and some need every class to be sampled.
    goal = replace(decision.goal or Goal(), metrics=(), requirements=(), two_sided=False)
    return ~FittedModel.of(model).observe(rows, goal, threat).at_worst.right


def _count_differing(model: Estimator | None, stored: Proof, certified: Proof) -> int:
    """Count the rows behind the bound for which the stored `model` changes the prediction.

    Each model gets the rows in its own proof's form. A run of reported predictions has no model.
    """
    if model is None or certified.model is None:
        return 0
    count_in_block: Callable[[Array, Array], int] = _count_differing_numbers
    if not certified.data.is_regression:
        spelling = dict(zip(certified.data.y.tolist(), stored.data.y.tolist(), strict=True))
        count_in_block = partial(_count_differing_classes, spelling)
    n_differing = 0
    counted = certified.counted_rows
    for block in blocks(len(counted), stored.data.X.size // len(stored.data)):
        before = predict(certified.model, take(certified.data.X, counted[block]))
        after = predict(model, take(stored.data.X, counted[block]))
        n_differing += count_in_block(before, after)
    return n_differing


def _count_differing_classes(spelling: dict[Any, Any], before: Array, after: Array) -> int:
    """Count the predicted classes that differ by more than the reader's `spelling` of them."""
    pairs = zip(before.tolist(), after.tolist(), strict=True)
    return sum(spelling.get(old, old) != new for old, new in pairs)


def _count_differing_numbers(before: Array, after: Array) -> int:
    """Count the predicted numbers that differ by more than sums in float32 explain."""
    return int(np.sum(np.abs(after - before) > _SINGLE_SUMS * np.abs(before).max()))
