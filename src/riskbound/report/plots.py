"""Displays in the style of scikit-learn's: they hold a result's numbers, and only draw."""

from typing import Any, Self

import numpy as np
import pandas as pd

from riskbound.certification.curve import CertifiedCurve
from riskbound.complexity.rademacher import RademacherComplexity
from riskbound.report.canvas import BLUE, GREEN, GREY, ORANGE, PURPLE, grid_of_axes
from riskbound.studies.sweep import Sweep


class SweepDisplay:
    """Risks, the complexity's bracket and the certificate against the attack size.

    There is one panel for each sample size (row) and weight radius (column).
    """

    def __init__(self, result: Sweep) -> None:
        self.table, self.eps_unit = result.table, result.eps_unit

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, which holds one Axes for each panel, or on a new figure."""
        shape = self.table["n"].nunique(), self.table["radius"].nunique()
        self.figure_, self.ax_ = grid_of_axes(ax, shape)
        for panel, ((n, radius), curve) in zip(
            self.ax_.flat, self.table.groupby(["n", "radius"]), strict=True
        ):
            _draw_curve(panel, curve)
            panel.set(title=f"{n:,} rows, weight radius {radius:g}", ylim=(0, 1.04))
            panel.locator_params(axis="x", nbins=5)
            panel.set_xlabel(f"attack size, in {self.eps_unit}")
        handles = self.ax_.flat[0].get_legend_handles_labels()
        if ax is None:
            self.figure_.legend(
                *handles,
                loc="outside lower center",
                ncols=min(2 * shape[1], 4),
                frameon=False,
                fontsize="small",
            )
        else:
            self.ax_.flat[0].legend(fontsize="small")
        return self


def _draw_curve(ax: Any, curve: pd.DataFrame) -> None:
    eps = curve["eps"]
    ax.plot(
        eps,
        curve["certificate"],
        color="black",
        lw=2.2,
        marker="s",
        ms=4,
        label="certificate: error rate, proven",
    )
    ax.plot(eps, curve["paper_sum"], "--", color=PURPLE, label="training risk + relaxation")
    ax.plot(eps, curve["empirical_risk"], color=GREY, marker=".", label="training risk (ramp)")
    ax.errorbar(
        eps,
        curve["test_risk"],
        curve["test_risk_stderr"],
        color=GREEN,
        marker=".",
        label="test risk (ramp)",
    )
    _draw_bracket(
        ax, eps, curve["relaxation"], curve["lower"], curve["lower_stderr"], curve["upper"]
    )


def _draw_bracket(ax: Any, x: Any, relaxation: Any, lower: Any, stderr: Any, upper: Any) -> None:
    ax.fill_between(
        x, lower, upper, color=BLUE, alpha=0.15, lw=0, label="complexity: lower to upper"
    )
    ax.errorbar(x, lower, stderr, color=BLUE, lw=1)
    ax.plot(x, relaxation, ":", color=ORANGE, lw=2, label="relaxation (the paper's estimate)")


class ComplexityDisplay:
    """A local Rademacher complexity against its radius."""

    def __init__(self, result: RademacherComplexity) -> None:
        if not isinstance(result.r, np.ndarray):
            raise ValueError("There is no curve to draw: pass several values of r.")
        self.table = result.to_frame().sort_values("r")

    def plot(self, ax: Any = None) -> Self:
        self.figure_, axes = grid_of_axes(ax, (1, 1))
        self.ax_ = axes.flat[0]
        _draw_bracket(
            self.ax_,
            *(self.table[name] for name in ("r", "relaxation", "lower", "stderr", "upper")),
        )
        self.ax_.set(xlabel="local radius r", ylabel="local Rademacher complexity", ylim=(0, None))
        self.ax_.legend(fontsize="small", frameon=False)
        return self


class CurveDisplay:
    """The certified and the observed error against the size of the attack."""

    def __init__(self, curve: CertifiedCurve) -> None:
        self.table, self.confidence_level = curve.to_frame(), curve.confidence_level

    def plot(self, ax: Any = None) -> Self:
        self.figure_, axes = grid_of_axes(ax, (1, 1))
        self.ax_ = axes.flat[0]
        draw_certified_curve(self.ax_, self.table, self.confidence_level)
        return self


def draw_certified_curve(ax: Any, table: pd.DataFrame, confidence_level: float) -> None:
    # Between two sizes, only the bound at the larger one is known to hold.
    label = f"bound, at all sizes at once ({100 * confidence_level:.10g}% confidence)"
    ax.step(table["size"], table["bound"], where="pre", color="black", lw=2, label=label)
    ax.plot(table["size"], table["empirical"], color=BLUE, label="observed on the counted rows")
    ax.set(xlabel="attack size, in multiples of eps", ylabel="error under attack", ylim=(0, None))
    ax.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    ax.legend(fontsize="small", frameon=False, loc="upper left")
