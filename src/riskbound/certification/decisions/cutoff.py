"""A cut-off on a model's own probability, as the threshold on its scores that does the same."""

import numpy as np
from scipy.optimize import brentq

from riskbound.inputs import Array, Estimator
from riskbound.options import option
from riskbound.verification.families.blend.links import Link, Scaled, Softmax
from riskbound.verification.families.blend.model import Blend
from riskbound.verification.families.trees.leaf_sums import LeafSums
from riskbound.verification.model import VerifiableModel
from riskbound.verification.probabilities import usual_links

# Libraries work in float32.
_AGREEMENT = 1e-5
_DECIMALS = 10
_LARGEST_SCORE = 1e9
# Trees' votes can add up to the very cut-off, which flags a row however their sum is rounded.
_ROOM_FOR_TIES = 1e-9


def threshold_for(
    cutoff: float, scores: Array, probabilities: Array | None, scorer: Estimator
) -> float:
    """Find the threshold on the scores that flags the rows whose probability reaches the cut-off.

    It follows from the `scorer`'s link, and no row can move it. It is refused unless it flags just
    the same of these rows.
    """
    if probabilities is None:
        raise ValueError(
            f"{option('threshold')} is a probability, and this model gives none. To have a "
            f"threshold chosen, pass {option('require')}. For a cut-off on other scores, put them "
            f"into a column and pass {option('scores')}."
        )
    require_probability(cutoff)
    if np.array_equal(scores, probabilities):
        return cutoff
    links = usual_links(scorer) + _rare_links(scorer) if len(scorer.classes_) == 2 else []
    thresholds = {
        _threshold_through(link, cutoff)
        for link in links
        if np.abs(_probabilities(link, scores) - probabilities).max() <= _AGREEMENT
    }
    # The model's own link always fits. If another does too, the rows cannot tell which it is.
    if len(thresholds) != 1:
        raise ValueError(
            "This model's probabilities take too few values, or do not follow from the scores that "
            f"can be verified. Put them into a column, and pass {option('scores')} in its place."
        )
    (threshold,) = thresholds
    if not np.array_equal(scores >= threshold, probabilities >= cutoff):
        raise ValueError(
            f"Some rows have a probability of just {cutoff:g}, and rounding decides their side. "
            f"Give a {option('threshold')} that no row can tie with, such as {cutoff - 1e-4:.6g}."
        )
    return threshold


def require_probability(cutoff: float) -> None:
    """Refuse a cut-off that no probability can lie on both sides of."""
    if not 0 < cutoff < 1:
        raise ValueError(
            f"{option('threshold')} is a probability strictly between 0 and 1; got {cutoff:g}."
        )


def _rare_links(scorer: Estimator) -> list[Link]:
    """List the links of two classes that depend on a model's own offsets, trees or weights."""
    core = scorer.core if isinstance(scorer, VerifiableModel) else None
    if isinstance(core, Blend):
        # A tuned threshold has moved the margin, one way for each class.
        shift = float(core.offsets[1] - core.offsets[0]) / 2
        return [Scaled(0.5, 0.5 + shift), Scaled(0.5, 0.5 - shift)]
    if not isinstance(core, LeafSums):
        return []
    # LightGBM's forest averages its trees, and AdaBoost divides its votes by their total weight.
    leaves = np.flatnonzero(core.nodes.feature < 0)
    one_of_each_tree = core.nodes.left[leaves[np.searchsorted(leaves, core.nodes.roots)]]
    totals = len(core.outputs), float(core.values[one_of_each_tree].sum()) / 2
    return [Softmax(1 / total) for total in totals if total > 0]


def _probabilities(link: Link, margins: Array) -> Array:
    """Give the probability of a class from its margin over the only other one."""
    return link.values(np.column_stack([np.zeros(len(margins)), margins]))[:, 1]


def _threshold_through(link: Link, cutoff: float) -> float:
    """Give the margin at which a link's probability reaches the cut-off."""

    def excess(margin: float) -> float:
        return float(_probabilities(link, np.array([margin]))[0] - cutoff)

    exact = brentq(excess, -_LARGEST_SCORE, _LARGEST_SCORE, xtol=1e-14, maxiter=500)
    return round(float(exact) - _ROOM_FOR_TIES, _DECIMALS)
