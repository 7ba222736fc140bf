"""The displays of sweeps and of a complexity."""

from typing import cast

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from riskbound.complexity.rademacher import RademacherComplexity
from riskbound.inputs import Array
from riskbound.report.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    Display,
    as_percentages,
)
from riskbound.studies.defence import DefenceSweep
from riskbound.studies.sweep import Sweep

_HOLDOUT = "hold-out bound (proven error rate)"


class SweepDisplay(Display):
    """Risks, the complexity's bracket and the certificate against the attack size.

    There is one panel for each sample size (row) and weight radius (column), or `only` one pair.

    Examples
    --------
    >>> from riskbound import SweepDisplay, sweep
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(200, random_state=0)
    >>> found = sweep(X, y, eps=[0.5], radius=2, n_draws=3, random_state=0)
    >>> SweepDisplay(found).plot().figure_.savefig("sweep.png")
    """

    def __init__(self, result: Sweep, only: tuple[int, float] | None = None) -> None:
        self.table = result.table
        self.eps_unit = result.eps_unit
        if only is not None:
            self.table = self.table.groupby(["n", "radius"]).get_group(only)
        self.shape = self.table["n"].nunique(), self.table["radius"].nunique()

    def _draw(self, axes: Array, owns_figure: bool) -> None:
        for ax, ((n, radius), curve) in zip(
            axes.flat, self.table.groupby(["n", "radius"]), strict=True
        ):
            eps = curve["eps"]
            ax.plot(
                eps,
                curve["certificate"],
                "s-",
                color="black",
                ms=4,
                label="certificate (proven error rate)",
            )
            holdout = curve["holdout_certificate"]
            ax.plot(eps, holdout, "o-", color="black", mfc="white", ms=4, lw=1, label=_HOLDOUT)
            ax.plot(eps, curve["paper_sum"], "--", color=PURPLE, label="training risk + relaxation")
            ax.plot(eps, curve["empirical_risk"], ".-", color=GREY, label="training risk (ramp)")
            ax.errorbar(
                eps,
                curve["test_risk"],
                curve["test_risk_stderr"],
                color=GREEN,
                label="test risk (ramp)",
            )
            _draw_bracket(
                ax, eps, *(curve[name] for name in ("relaxation", "lower", "lower_stderr", "upper"))
            )
            ax.set(title=f"{n:,} rows, weight radius {radius:g}", ylim=(0, 1.04))
            ax.set_xlabel(f"attack size, in {self.eps_unit}")
            ax.locator_params(axis="x", nbins=5)
        if owns_figure:
            handles = axes.flat[0].get_legend_handles_labels()
            columns = min(self.shape[1] + 1, 3)
            self.figure_.legend(
                *handles, loc="outside lower center", ncols=columns, frameon=False, fontsize="small"
            )
        else:
            axes.flat[0].legend(fontsize="small")


class DefenceDisplay(Display):
    """The proven error against the size of the training attack, with a line for each attack.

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
        curves = self.table.groupby("eps")
        shades = colormaps["viridis"](np.linspace(0, 0.85, len(curves)))
        for (eps, curve), shade in zip(curves, shades, strict=True):
            label = f"{cast(float, eps):g}" if eps else "none"
            self.ax_.plot(curve["training_eps"], curve["certificate"], "o-", c=shade, label=label)
        self.ax_.set_xlabel(f"training attack, in {self.eps_unit}")
        self.ax_.set(ylabel="proven error", ylim=(0, None))
        as_percentages(self.ax_.yaxis)
        self.ax_.legend(title="attack", fontsize="small", frameon=False, bbox_to_anchor=(1, 1))


def _draw_bracket(
    ax: Axes,
    x: pd.Series,
    relaxation: pd.Series,
    lower: pd.Series,
    stderr: pd.Series,
    upper: pd.Series,
) -> None:
    """Draw a complexity's band from lower to upper, with the paper's relaxation."""
    ax.fill_between(
        x, lower, upper, color=BLUE, alpha=0.15, lw=0, label="complexity: lower to upper"
    )
    ax.errorbar(x, lower, stderr, color=BLUE, lw=1)
    ax.plot(x, relaxation, ":", color=ORANGE, lw=2, label="relaxation (the paper's)")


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
        _draw_bracket(
            self.ax_,
            *(self.table[name] for name in ("r", "relaxation", "lower", "stderr", "upper")),
        )
        self.ax_.set(xlabel="local radius r", ylabel="local Rademacher complexity", ylim=(0, None))
        self.ax_.legend(fontsize="small", frameon=False)
