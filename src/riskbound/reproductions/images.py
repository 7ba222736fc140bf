"""Risk and complexity as the attack grows: Figs 5 to 7 of Oneto et al."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from riskbound import CertifiedClassifier, RobustLinearSVC, Sweep, SweepDisplay, sweep
from riskbound.bounds.rounding import decimals_up
from riskbound.inputs import Array
from riskbound.report.canvas import BLUE, GREEN, ORANGE, drawn, panels
from riskbound.reproductions.curves import draw_family
from riskbound.reproductions.setup import Reproduction, Setup
from riskbound.reproductions.sources import pixels

TASKS = {"mnist-0v1": 5, "mnist-5v6": 6, "svhn-0v1": 7}
_ATTACKS = [0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5]
_METHODS = ["holdout", "compression", "pac-bayes", "margin", "rademacher"]
# The paper counts every image, and a few pixels may well tell a 0 from a 1.
_AS_PUBLISHED = "distinct-rows", "no-leak"
_SUMS = {
    "relaxation": "paper_sum",
    "lower": "lower_sum",
    "upper": "upper_sum",
    "certificate": "certificate",
}


def run(name: str, setup: Setup) -> Reproduction:
    """Sweep the attack size on one pair of digits, and compare the methods' certificates there."""
    X, y = pixels(name, setup.data_dir)
    attacks = setup.size(_ATTACKS, _ATTACKS[::6])
    sizes = setup.size([100, 1000], [60])
    result = sweep(
        X,
        y,
        eps=attacks,
        radius=setup.size([1, 10, 100], [10]),
        n=sizes,
        balanced=True,
        n_draws=setup.size(30, 3),
        random_state=setup.seed,
        n_jobs=setup.n_jobs,
        progress=setup.progress,
        assume=_AS_PUBLISHED,
    )
    table = result.to_frame().assign(upper_sum=lambda t: t["empirical_risk"] + t["upper"])

    rng = np.random.default_rng(setup.seed)
    n_samples = setup.size(3, 1)
    samples = [rng.permutation(len(y))[: sizes[-1]] for _ in range(n_samples)]
    tasks = [
        partial(_certify, eps, number, setup.seed)
        for eps, number in product([each for each in attacks if each <= 0.2], range(n_samples))
    ]
    proven = pd.concat(setup.cells(tasks, [(X[rows], y[rows]) for rows in samples]))
    means = proven.groupby(["method", "eps"], sort=False)[["robust", "clean"]].mean().reset_index()
    return Reproduction(
        f"{name}: Fig. {TASKS[name]} of Oneto et al.",
        [
            "benefit: pixels in [0, 1], an L1 ball of weights, an L∞ attack, no intercept, and "
            "both classes equally common. The training ramp risk plus each complexity, without an "
            "attack and at the attack where that sum is least. Only upper is proven, and the sums "
            "leave out the confidence term, as the paper does. certificate is the contraction "
            "bound on the error rate, at 95% for the whole table.",
            "methods: a robust SVM with an intercept, trained at each attack size on "
            f"{n_samples} random samples of {sizes[-1]:,} rows. The {len(_METHODS)} methods share "
            "δ = 0.05 at each size. Means and minima of certificates are no guarantees.",
            "The columns no attack and least round up. Of values that print alike, the one at the "
            "smallest attack counts as least.",
        ],
        {"benefit": _benefit(table), "methods": _by_method(means)},
        {
            f"figure-{TASKS[name]}": _papers_figure(result),
            "benefit": _sums_figure(table),
            "methods": _methods_figure(means),
        },
        {"sweep": table, "certificates": proven},
        upper_bounds={table: ["no attack", "least"] for table in ("benefit", "methods")},
    )


def _certify(
    eps: float, number: int, seed: int, samples: list[tuple[Array, Array]]
) -> pd.DataFrame:
    """Certify a robust SVM on one sample by every method, and tabulate the bounds."""
    model = CertifiedClassifier(
        RobustLinearSVC(eps=eps, tol=1e-4),
        method=_METHODS,
        param_grid={"C": [0.001, 0.01, 0.1, 1.0]},
        random_state=seed,
        assume=_AS_PUBLISHED,
    ).fit(*samples[number])
    headlines = {certificate.method: certificate for certificate in reversed(model.certificates_)}
    return pd.DataFrame(
        {
            "method": name,
            "eps": eps,
            "sample": number,
            "robust": headlines[name].bound,
            "clean": headlines[name].clean.bound,
        }
        for name in _METHODS
    )


def _least(curve: pd.DataFrame, column: str) -> pd.Series:
    """Find the first row with the least value as printed, so no unseen digit favours an attack."""
    return curve.iloc[curve[column].map(decimals_up).astype(float).argmin()]


def _benefit(table: pd.DataFrame) -> pd.DataFrame:
    """Tabulate each sum of risk and complexity without an attack, and where it is least."""
    rows = []
    for ((n, radius), curve), (complexity, column) in product(
        table.groupby(["n", "radius"]), _SUMS.items()
    ):
        best = _least(curve, column)
        rows.append(
            (n, radius, complexity, curve[column].iloc[0], *best[[column, "eps", "test_risk"]])
        )
    return pd.DataFrame(
        rows, columns=["n", "radius", "with", "no attack", "least", "at eps", "test risk"]
    )


def _by_method(means: pd.DataFrame) -> pd.DataFrame:
    """Tabulate each method's mean bounds without an attack, and where they are least."""
    rows = []
    for (method, curve), error in product(means.groupby("method", sort=False), ("robust", "clean")):
        best = _least(curve, error)
        rows.append((method, error, curve[error].iloc[0], best[error], best["eps"]))
    return pd.DataFrame(rows, columns=["method", "error", "no attack", "least", "at eps"])


def _papers_figure(result: Sweep) -> Figure:
    """Draw the sweep as the paper's figure does."""
    return drawn(SweepDisplay(result, kind="curves"))


def _sums_figure(table: pd.DataFrame) -> Figure:
    """Plot training risk plus complexity, and the test risk, against the attack size."""
    figure, axes = panels((table["n"].nunique(), table["radius"].nunique()))
    for ax, ((n, radius), curve) in zip(axes.flat, table.groupby(["n", "radius"]), strict=True):
        ax.plot(
            curve["eps"], curve["paper_sum"], ".:", color=ORANGE, label="training risk + relaxation"
        )
        ax.errorbar(
            curve["eps"],
            curve["lower_sum"],
            curve["change_stderr"],
            color=BLUE,
            label="training risk + lower",
        )
        ax.plot(curve["eps"], curve["test_risk"], ".-", color=GREEN, label="test risk")
        ax.set(title=f"{n:,} rows, weight radius {radius:g}", xlabel="attack size", ylim=(0, None))
    _legend_below(figure, axes[0, 0])
    return figure


def _methods_figure(means: pd.DataFrame) -> Figure:
    """Plot each method's mean bounds on the robust and the clean error against the attack size."""
    figure, axes = panels((1, 2))
    for ax, error in zip(axes.flat, ("robust", "clean"), strict=True):
        labels = {"xlabel": "attack size", "ylabel": f"mean bound on the {error} error"}
        draw_family(ax, means, "eps", error, "method", **labels)
    return figure


def _legend_below(figure: Figure, ax: Axes) -> None:
    """Move the legend of one panel to below the whole figure."""
    ax.legend().remove()
    columns = min(len(figure.axes) + 1, 3)
    figure.legend(
        *ax.get_legend_handles_labels(),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize="small",
    )
