"""Bands of a regression's targets, which checks compare with each other as they do classes."""

import numpy as np

from riskbound.inputs import Array

BAND_NAMES = "lowest", "low", "middle", "high", "highest"


def bands_of(targets: Array) -> Array:
    """Give each row its place in `BAND_NAMES`, by fifths. Equal targets share a band."""
    ordered = np.sort(targets)
    below = np.searchsorted(ordered, targets, side="left")
    reached = np.searchsorted(ordered, targets, side="right")
    return np.asarray(len(BAND_NAMES) * (below + reached) // (2 * len(targets)))
