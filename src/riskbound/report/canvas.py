"""The figure and the colours that all plots share."""

from typing import Any

import numpy as np

from riskbound.inputs import Array

# From Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, PURPLE, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#777777"


def grid_of_axes(ax: Any, shape: tuple[int, int]) -> tuple[Any, Array]:
    """The caller's axes in this shape, or new ones."""
    if ax is None:
        import matplotlib.pyplot as plt

        size = 1.6 + 3.8 * shape[1], 1.0 + 3.0 * shape[0]
        _, ax = plt.subplots(*shape, figsize=size, layout="constrained", squeeze=False)
        for panel in ax.flat:
            panel.spines[["top", "right"]].set_visible(False)
    if np.size(ax) != shape[0] * shape[1]:
        raise ValueError(f"This plot has {shape[0]} x {shape[1]} panels; ax holds {np.size(ax)}.")
    axes = np.reshape(ax, shape)
    return axes.flat[0].figure, axes
