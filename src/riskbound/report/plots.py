"""Displays in the style of scikit-learn's: they hold a result's numbers, and only draw."""

import pandas as pd
from matplotlib.axes import Axes

from riskbound.certification.curve import CertifiedCurve
from riskbound.inputs import Array
from riskbound.report.canvas import (
    BLUE,
    GREY,
    TERM_COLOURS,
    Display,
    as_percentages,
)
from riskbound.resampling.decomposition import BiasVariance


class CurveDisplay(Display):
    """A plot of the proven and the observed error against the size of the attack.

    Parameters
    ----------
    curve : CertifiedCurve
        What `certify_curve` returned.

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
        unit = "multiples of the given attack"
        draw_certified_curve(self.ax_, self.table, self.confidence_level, unit)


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
    """A plot of the terms of one bias-variance decomposition, with their standard errors.

    Parameters
    ----------
    result : BiasVariance
        What `bias_variance` returned.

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
