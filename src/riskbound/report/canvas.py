"""The figure and the colours that all plots share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from riskbound.inputs import Array

# From Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE = "#0072B2"
ORANGE = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
GREY = "#777777"
TERM_COLOURS = {
    "error": "black",
    "bias": ORANGE,
    "unbiased_variance": BLUE,
    "biased_variance": GREEN,
}


def panels(
    shape: tuple[int, int], new_figure: Callable[..., Figure] = Figure
) -> tuple[Figure, Array]:
    """Make a figure with a grid of Axes.

    It needs no screen, unless pyplot's `figure` is passed.
    """
    figure = new_figure(figsize=(1.2 + 3.8 * shape[1], 0.9 + 2.9 * shape[0]), layout="constrained")
    axes = figure.subplots(*shape, squeeze=False)
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def as_percentages(axis: Axis) -> None:
    """Label an axis of shares in percent."""
    axis.set_major_formatter(lambda value, _: f"{100 * value:g}%")


class Display(ABC):
    """After `plot`, `figure_` is the figure, and `ax_` its Axes, or an array of them."""

    shape = 1, 1
    figure_: Figure
    ax_: Any

    @abstractmethod
    def _draw(self, axes: Array, owns_figure: bool) -> None:
        """Draw on one Axes for each panel.

        `owns_figure` allows drawing on the figure itself.
        """

    def plot(self, ax: Any = None) -> Self:
        """Draw the plot.

        Parameters
        ----------
        ax : matplotlib Axes, or an array of them, optional
            Where to draw, with one Axes for each panel. By default a new figure is made.

        Returns
        -------
        self
            The display. Its `figure_` is the figure, and its `ax_` the Axes or an array of them.
        """
        if ax is None:
            from matplotlib import pyplot

            return self._plot_on(*panels(self.shape, pyplot.figure))
        if np.size(ax) != np.prod(self.shape):
            raise ValueError(
                "This plot has {} x {} panels; ax holds {}.".format(*self.shape, np.size(ax))
            )
        axes = np.reshape(ax, self.shape)
        return self._plot_on(axes.flat[0].figure, axes, owns_figure=False)

    def _plot_on(self, figure: Figure, axes: Array, owns_figure: bool = True) -> Self:
        """Record the figure and its Axes, and draw on them."""
        self.figure_ = figure
        self.ax_ = axes.flat[0] if axes.size == 1 else axes
        self._draw(axes, owns_figure)
        return self


def drawn(display: Display) -> Figure:
    """Draw a display on a figure that needs no screen, and return the figure."""
    return display._plot_on(*panels(display.shape)).figure_  # noqa: SLF001
