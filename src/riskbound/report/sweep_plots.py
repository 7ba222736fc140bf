"""The displays of sweeps and of a complexity."""

from typing import Any, Self

import numpy as np
from matplotlib.artist import Artist

from riskbound.complexity.rademacher import RademacherComplexity
from riskbound.inputs import Array
from riskbound.report import sweep_panels
from riskbound.report.canvas import (
    BLUE,
    ORANGE,
    Display,
)
from riskbound.studies.defence import DefenceSweep
from riskbound.studies.sweep import Sweep
from riskbound.studies.sweep_answers import QUESTIONS

_QUESTIONS = {
    "complexity": sweep_panels.draw_complexity,
    "bound": sweep_panels.draw_bounds,
    "held-out": sweep_panels.draw_held_out,
}
_PLOTS = {**_QUESTIONS, "equivalent-radius": sweep_panels.draw_equivalent_radius}
_KINDS = "answers", *_PLOTS, "curves"


class SweepDisplay(Display):
    """The plots that answer a sweep's three questions, side by side.

    Parameters
    ----------
    result : Sweep
        What `sweep` returned.
    only : (int, float), optional
        A sample size and a weight radius, whose curves alone are drawn.
    kind : str, optional
        "answers" draws all three plots, and "complexity", "bound" or "held-out" one of them.
        "equivalent-radius" sets the attack beside a smaller radius. "curves" draws the paper's
        figure, with a row of panels for each sample size and a column for each weight radius. By
        default it is "answers", unless `only` is given or `plot` gets other than three Axes.

    Examples
    --------
    >>> from riskbound import SweepDisplay, sweep
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(200, random_state=0)
    >>> found = sweep(X, y, eps=[0.5], radius=2, n_draws=3, random_state=0)
    >>> SweepDisplay(found).plot().figure_.savefig("sweep.png")
    """

    def __init__(
        self, result: Sweep, only: tuple[int, float] | None = None, *, kind: str | None = None
    ) -> None:
        if kind is not None and kind not in _KINDS:
            raise ValueError(f"Unknown kind {kind!r}. Choose {', '.join(_KINDS)}.")
        if only is not None and kind not in (None, "curves"):
            raise ValueError(f'only picks one panel of kind="curves"; got kind={kind!r}.')
        self.table = result.table
        self.eps_unit = result.eps_unit
        self._comparison = result.comparison
        if only is not None:
            self.table = self.table.groupby(["n", "radius"]).get_group(only)
        self._asked = kind if only is None else "curves"
        self._choose(self._asked or "answers")

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, which holds one Axes for each panel of `shape`, or on a new figure."""
        has_room = ax is None or np.size(ax) == len(_QUESTIONS)
        self._choose(self._asked or ("answers" if has_room else "curves"))
        return super().plot(ax)

    def _choose(self, kind: str) -> None:
        """Set the kind of plot, and the shape of its panels."""
        self.kind = kind
        curves = self.table["n"].nunique(), self.table["radius"].nunique()
        self.shape = {"answers": (1, len(_QUESTIONS)), "curves": curves}.get(kind, (1, 1))

    def _draw(self, axes: Array, owns_figure: bool) -> None:
        if self.kind == "curves":
            self._draw_curves(axes, owns_figure)
        elif self.kind == "answers":
            for ax, draw, question in zip(axes.flat, _QUESTIONS.values(), QUESTIONS, strict=True):
                draw(ax, self._comparison)
                ax.set_title(f"{question}\n{ax.get_title()}", size="medium")
        else:
            _PLOTS[self.kind](self.ax_, self._comparison)

    def _draw_curves(self, axes: Array, owns_figure: bool) -> None:
        """Draw the paper's curves for each sample size and weight radius, with one legend."""
        legend: dict[str, Artist] = {}
        for ax, (_, curve) in zip(axes.flat, self.table.groupby(["n", "radius"]), strict=True):
            sweep_panels.draw_papers_curves(ax, curve, self.eps_unit)
            handles, labels = ax.get_legend_handles_labels()
            legend |= dict(zip(labels, handles, strict=True))
        if owns_figure:
            self.figure_.legend(
                legend.values(),
                legend,
                loc="outside lower center",
                ncols=min(self.shape[1] + 1, 3),
                frameon=False,
                fontsize="small",
            )
        else:
            axes.flat[0].legend(legend.values(), legend, fontsize="small")


class DefenceDisplay(Display):
    """The proven error against the size of the training attack, with a line for each attack.

    Parameters
    ----------
    result : DefenceSweep
        What `sweep_defence` returned.

    Examples
    --------
    >>> from riskbound import DefenceDisplay, sweep_defence
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(200, random_state=0)
    >>> found = sweep_defence(X, y, eps=[0.5], model="linear", random_state=0)
    >>> DefenceDisplay(found).plot().figure_.savefig("defence.png")
    """

    def __init__(self, result: DefenceSweep) -> None:
        self.table = result.table
        self.eps_unit = result.eps_unit

    def _draw(self, axes: Array, owns_figure: bool) -> None:
        sweep_panels.draw_every_defence(self.ax_, self.table, self.eps_unit)


class ComplexityDisplay(Display):
    """A plot of a local Rademacher complexity against its local radius.

    Parameters
    ----------
    result : RademacherComplexity
        What `rademacher_complexity` returned for several values of `r`.

    Examples
    --------
    >>> from riskbound import ComplexityDisplay, RobustLinearClassifier, rademacher_complexity
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(60, random_state=0)
    >>> ball = RobustLinearClassifier(eps=0.1, radius=1)
    >>> found = rademacher_complexity(ball, X, y, r=[0.1, 0.5], n_draws=3, random_state=0)
    >>> ComplexityDisplay(found).plot().figure_.savefig("local.png")
    """

    def __init__(self, result: RademacherComplexity) -> None:
        if not isinstance(result.r, np.ndarray):
            raise ValueError("There is no curve to draw: pass several values of r.")
        self.table = result.to_frame().sort_values("r")

    def _draw(self, axes: Array, owns_figure: bool) -> None:
        table = self.table
        band = {"color": BLUE, "alpha": 0.15, "lw": 0, "label": "complexity: lower to upper"}
        self.ax_.fill_between(table["r"], table["lower"], table["upper"], **band)
        self.ax_.errorbar(table["r"], table["lower"], table["stderr"], color=BLUE, lw=1)
        label = "relaxation (the paper's)"
        self.ax_.plot(table["r"], table["relaxation"], ":", color=ORANGE, lw=2, label=label)
        self.ax_.set(xlabel="local radius r", ylabel="local Rademacher complexity", ylim=(0, None))
        self.ax_.legend(fontsize="small", frameon=False)
