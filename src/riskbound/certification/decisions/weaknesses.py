"""What can be proven against a model: gaps between slices, and weak segments.

These hold together, on a δ of their own. See docs/theory/gaps.md.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from riskbound.certification.certificate import Certificate, rescoped
from riskbound.certification.decisions.scoring import Scoring
from riskbound.certification.decisions.segments import (
    Segment,
    rows_in,
    segment_in_words,
    weak_segments,
)
from riskbound.certification.decisions.slices import OUTSIDE, Slices, n_slicings
from riskbound.certification.scope import OTHER_ROWS, SEGMENT, SliceColumn
from riskbound.data import Data
from riskbound.inputs import Array, own_stream, take
from riskbound.quantities.metrics import ERROR, GAPS

_FOR_GAPS = 0.8
_SEARCHED_SHARE = 1 / 3
_MOST_SEARCHED = 5000
_MOST_COLUMNS_SEARCHED = 1000


def gaps_that_exist(scoring: Scoring, slicings: Sequence[Slices]) -> list[Certificate]:
    """Bound each of the goal's gaps from below, for each way of slicing the rows."""
    gaps = [metric for metric in scoring.limits.goal.metrics if metric.is_gap]
    compared = [slices for slices in slicings if len(slices) > 1]
    delta = _FOR_GAPS * scoring.claim.budget.delta / max(1, len(gaps) * n_slicings(slicings))
    return [scoring.gaps(slices).evidence(gap, delta) for slices in compared for gap in gaps]


def searched_rows(data: Data) -> Array:
    """Mark the rows that are searched for weak segments, and so are not counted for those."""
    groups = data.group_codes
    draws = np.arange(len(data)) if groups is None else groups
    # The number of draws is fixed, while that of their rows may tell of their outcomes.
    n_draws = int(draws.max()) + 1
    share = min(_SEARCHED_SHARE, _MOST_SEARCHED / n_draws)
    return np.asarray(own_stream(1).random(n_draws)[draws] < share)


def segments_in(data: Data, wrong: Array) -> list[Segment]:
    """Search a table's `searched_rows` for weak segments, given which of those rows are wrong."""
    X = data.X
    if sparse.issparse(X) or X.ndim != 2 or not 0 < X.shape[1] <= _MOST_COLUMNS_SEARCHED:
        return []
    # Large groups may have far more rows than the search needs.
    step = max(1, round(len(wrong) / _MOST_SEARCHED))
    return weak_segments(take(X, np.flatnonzero(searched_rows(data))[::step]), wrong[::step])


def segments_that_are_weak(
    scoring: Scoring, data: Data, segments: Sequence[Segment]
) -> list[Certificate]:
    """Bound from below how much higher the error is in each segment than on the other rows."""
    is_searched = searched_rows(data)
    names = [str(data.schema.name(j)) for j in range(data.schema.n_features)] if segments else []
    delta = (1 - _FOR_GAPS) * scoring.claim.budget.delta / max(1, len(segments))
    certificates = []
    for segment in segments:
        codes = np.where(is_searched, OUTSIDE, ~rows_in(segment, data.X))
        slices = Slices(
            (SliceColumn(SEGMENT),), [segment_in_words(segment, names), OTHER_ROWS], codes
        )
        if len(slices):
            evidence = scoring.gaps(slices).evidence(GAPS[ERROR], delta)
            certificates.append(rescoped(evidence, segment=segment))
    return certificates
