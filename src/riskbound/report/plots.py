"""Displays in the style of scikit-learn's: they hold a result's numbers, and only draw."""

from typing import cast

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from riskbound.certification.curve import CertifiedCurve
from riskbound.complexity.rademacher import RademacherComplexity
from riskbound.inputs import Array
from riskbound.report.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    TERM_COLOURS,
    Display,
    as_percentages,
)
from riskbound.resampling.decomposition import BiasVariance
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
    """A local Rademacher complexity against its radius.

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


class CurveDisplay(Display):
    """The certified and the observed error against the size of the attack.

    Examples
    --------
    >>> from riskbound import CurveDisplay, certify_curve
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(1000, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> curve = certify_curve(model, X[200:], y[200:], eps=0.5)
    >>> CurveDisplay(curve).plot().figure_.savefig("curve.png")
    """

    def __init__(self, curve: CertifiedCurve) -> None:
        self.table = curve.to_frame()
        self.confidence_level = curve.confidence_level

    def _draw(self, axes: Array, owns_figure: bool) -> None:
        draw_certified_curve(self.ax_, self.table, self.confidence_level, "multiples of eps")


def draw_certified_curve(ax: Axes, table: pd.DataFrame, confidence_level: float, unit: str) -> None:
    """Draw the bound and the observed error against the size of the attack, which is in `unit`."""
    # Between two sizes, only the bound at the larger one is known to hold.
    label = f"bound ({100 * confidence_level:.10g}%, all sizes at once)"
    ax.step(table["size"], table["bound"], where="pre", color="black", lw=2, label=label)
    ax.plot(table["size"], table["empirical"], color=BLUE, label="observed (an estimate)")
    ax.set(xlabel=f"attack size, in {unit}", ylabel="error under attack")
    # With room for the legend above a flat curve.
    ax.set_ylim(0, max(1.05 * table["bound"].max(), min(1.05, 1.25 * table["bound"].median())))
    as_percentages(ax.yaxis)
    ax.legend(fontsize="small", frameon=False, loc="upper left")


class BiasVarianceDisplay(Display):
    """The terms of one decomposition, with their standard errors.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from riskbound import BiasVarianceDisplay, bias_variance
    >>> from riskbound.generators import P2
    >>> found = bias_variance(SVC(), P2(), n_rounds=10, random_state=0)
    >>> BiasVarianceDisplay(found).plot().figure_.savefig("terms.png")
    """

    def __init__(self, result: BiasVariance) -> None:
        self.table = result.to_frame()
        self._labels = {"bias": "squared bias"} if result.loss == "squared" else {}

    def _draw(self, axes: Array, owns_figure: bool) -> None:
        table = self.table[::-1]
        colours = [TERM_COLOURS.get(name, GREY) for name in table.index]
        self.ax_.barh(
            table.rename(index=self._labels).index.str.replace("_", " "),
            table["value"],
            xerr=table["stderr"],
            color=colours,
            ecolor=GREY,
        )
        self.ax_.set_xlabel("estimate, with one standard error")
