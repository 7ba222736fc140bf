"""How well scores rank the rows of one group against those of another."""

import numpy as np

from riskbound.inputs import Array, own_stream
from riskbound.quantities.outcomes import Counts, Outcomes


def pairs_of_groups(outcomes: Outcomes, groups: Array) -> Counts:
    """Count the groups on each side of the AUC, and the share of their pairs that are misranked.

    A coin gives each group to one side, so that the two sides are independent. Only its rows of
    that side's class count, and together they weigh 1.
    """
    assert outcomes.scores is not None
    is_for_positives = own_stream(0).random(groups.max(initial=0) + 1) < 0.5
    counts = is_for_positives[groups] == outcomes.is_positive
    scores = outcomes.scores[counts]
    is_positive = outcomes.is_positive[counts]
    weights = 1 / np.bincount(groups[counts])[groups[counts]]

    levels, places = np.unique(scores, return_inverse=True)
    positives = np.bincount(places, weights * is_positive, len(levels))
    others = np.bincount(places, weights * ~is_positive, len(levels))
    n_positive = round(positives.sum())
    n_other = round(others.sum())
    if not n_positive * n_other:
        return Counts(n_positive, 0, 0, n_other)
    # A tie counts as half.
    misranked = others @ (np.cumsum(positives) - positives / 2) / (n_positive * n_other)
    return Counts(n_positive, 0, 0, n_other, misranked=min(1.0, float(misranked)))
