"""The plots of a sweep, each drawn on one Axes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, Locator, LogLocator

from riskbound.inputs import Array
from riskbound.report.canvas import BLUE, GREEN, GREY, ORANGE, PURPLE, as_percentages
from riskbound.report.sweep_tables import bounds_as_sums
from riskbound.studies.rows import attack_in_words
from riskbound.studies.sweep_cells import BOUND_TERMS
from riskbound.studies.sweep_comparison import SweepComparison
from riskbound.studies.sweep_local import local_column

# The terms of a bound have the colours that they have in a run's report.
_TERM_COLOURS = BLUE, ORANGE, "#999999"
_COLLAPSED = "model with one answer"
_BEST = "the best of each"
_GUESSING = "error of guessing"
_MARKS = _COLLAPSED, _BEST, _GUESSING
_HELD_OUT_ERROR = "clean error on held-out rows"


def draw_complexity(ax: Axes, comparison: SweepComparison) -> None:
    """Draw the complexity against the attack size, at one weight radius."""
    curve = comparison.shown_curve
    places = _attack_axis(ax, curve["eps"], comparison.eps_unit)
    ax.errorbar(
        places,
        curve["lower"],
        curve["change_stderr"],
        fmt="o-",
        color=BLUE,
        label="our search (lower)",
    )
    ax.plot(places, curve["relaxation"], "s:", ms=4, color=GREY, label="the paper's (relaxation)")
    _mark_collapsed(ax, places, curve["lower"], curve["one_answer"])
    ax.set(
        title=f"weight radius {comparison.shown_radius:g}",
        ylabel="estimated complexity",
        ylim=(0, 1.12 * curve["lower"].max() or 1),
    )
    _legend(ax)


def draw_bounds(ax: Axes, comparison: SweepComparison) -> None:
    """Draw the best bounds as bars of their terms: proven ones solid, and estimates hatched."""
    sums = bounds_as_sums(comparison)
    longest = max(sum(bound.terms) for bound in sums)
    for position, bound in enumerate(sums):
        place = position + (0 if bound.is_proven else 0.5)
        style: dict[str, Any] = {} if bound.is_proven else {"hatch": "////", "alpha": 0.6}
        left = 0.0
        for name, value, colour in zip(
            BOUND_TERMS.values(), bound.terms, _TERM_COLOURS, strict=False
        ):
            label = name if position == 0 else None
            ax.barh(place, value, 0.45, left, color=colour, ec="white", label=label, **style)
            if bound.is_proven and value > 0.1 * longest:
                middle = left + value / 2
                ax.text(middle, place, f"{value:.2f}", c="white", ha="center", va="center", size=8)
            left += value
        kind = "Proven" if bound.is_proven else "Paper's estimate"
        ax.text(0.01 * longest, place - 0.27, f"{kind}: {bound.setting}", size="small")
        total = "over 100%" if bound.is_proven and left > 1 else bound.total
        ax.text(left + 0.015 * longest, place, total, va="center", size="small")
    # Only the proven bounds are about the error rate, which is what a guess is measured by.
    proven = np.arange(sum(bound.is_proven for bound in sums))
    ax.plot([comparison.guessing] * len(proven), proven + 0.31, "k^", ms=6, label=_GUESSING)
    ax.set(xlabel="bound, as the sum of its terms", xlim=(0, 1.22 * longest), yticks=[])
    ax.set_ylim(len(sums) - 0.1, -0.6)
    _legend(ax)


def draw_held_out(ax: Axes, comparison: SweepComparison) -> None:
    """Draw the held-out error against the weight radius, without an attack and at the best one."""
    table = comparison.table
    undefended, defended = comparison.by_error
    # Where every defended model has collapsed, the smallest attack shows that.
    eps = np.unique(table["eps"])[:2].max() if defended is None else defended["eps"]
    curves = {"no attack": (0.0, BLUE, "o-")}
    if eps:
        curves[f"best attack, {attack_in_words(eps, comparison.eps_unit)}"] = (eps, ORANGE, "s--")
    for label, (size, colour, style) in curves.items():
        curve = table[table["eps"] == size]
        errors = curve["clean_holdout_error"]
        stderr = np.sqrt(errors * (1 - errors) / max(comparison.n_held_out, 1))
        ax.errorbar(
            curve["radius"], errors, stderr, fmt=style, ms=5, c=colour, elinewidth=0.7, label=label
        )
    shown = table[table["eps"].isin([0, eps])]
    _mark_collapsed(ax, shown["radius"], shown["clean_holdout_error"], shown["one_answer"])
    best = pd.DataFrame([undefended] if defended is None else [undefended, defended])
    ax.plot(
        best["radius"],
        best["clean_holdout_error"],
        "ko",
        ms=13,
        mfc="none",
        clip_on=False,
        label=_BEST,
    )
    _radius_axis(ax, "weight radius", FixedLocator(table["radius"].unique().tolist()))
    _error_axis(ax, _HELD_OUT_ERROR)
    _legend(ax)


def draw_equivalent_radius(ax: Axes, comparison: SweepComparison) -> None:
    """Draw the defended models' held-out errors over those of undefended ones of like radius."""
    table = comparison.table.dropna(subset="equivalent_holdout_error")
    table = table[~table["one_answer"]].sort_values("equivalent_radius")
    defended = table[table["eps"] > 0]
    ax.plot(
        table["equivalent_radius"],
        table["equivalent_holdout_error"],
        ".-",
        color=BLUE,
        label="no attack",
    )
    ax.plot(
        defended["equivalent_radius"],
        defended["clean_holdout_error"],
        "s",
        mfc="none",
        color=ORANGE,
        label="an attack, and a larger radius",
    )
    _radius_axis(ax, "equivalent weight radius", LogLocator(subs=(1, 2, 5)))
    _error_axis(ax, _HELD_OUT_ERROR)
    _legend(ax)


def draw_local(
    ax: Axes, curve: pd.DataFrame, local: Iterable[float], column: str, eps_unit: str
) -> None:
    """Draw a complexity against the attack size: the global one, and one for each local radius."""
    places = _attack_axis(ax, curve["eps"], eps_unit)
    ax.plot(places, curve[column], "o-", color="black", label="global")
    radii = sorted(local, reverse=True)
    for r, shade in zip(radii, _shades(len(radii)), strict=True):
        ax.plot(places, curve[local_column(column, r)], "s--", ms=4, c=shade, label=f"r = {r:g}")
    title = f"{curve['n'].iloc[0]:,} rows"
    if column == "lower":
        title += f", weight radius {curve['radius'].iloc[0]:g}"
        ax.set_ylabel("estimated complexity")
    else:
        is_exact = curve["entropy_lower"].equals(curve["entropy_upper"])
        ax.set_ylabel("VC entropy" if is_exact else "VC entropy, at least")
    ax.set(title=title, ylim=(0, None))
    _legend(ax)


def draw_papers_curves(ax: Axes, curve: pd.DataFrame, eps_unit: str) -> None:
    """Draw the four curves of the paper's Figs 5 to 7, for one sample size and weight radius."""
    eps = curve["eps"]
    ax.plot(eps, curve["paper_sum"], "--", color=PURPLE, label="training loss + complexity")
    ax.plot(eps, curve["relaxation"], ":", lw=2, color=ORANGE, label="complexity (relaxation)")
    ax.plot(eps, curve["empirical_risk"], ".-", color=BLUE, label="training loss")
    ax.errorbar(eps, curve["test_risk"], curve["test_risk_stderr"], color=GREEN, label="test loss")
    _mark_collapsed(ax, eps, curve["test_risk"], curve["one_answer"])
    ax.set(
        title=f"{curve['n'].iloc[0]:,} rows, weight radius {curve['radius'].iloc[0]:g}",
        xlabel=f"attack size, in {eps_unit}",
        ylabel="ramp loss under attack",
        ylim=(0, 1.04),
    )
    ax.locator_params(axis="x", nbins=5)


def draw_best_defence(ax: Axes, table: pd.DataFrame, eps_unit: str) -> None:
    """Draw a named model's bound against the attack size, undefended and at its best defence."""
    undefended = table[table["training_eps"] == 0]
    defended = table[table["training_eps"] > 0]
    if not defended["one_answer"].all():
        defended = defended[~defended["one_answer"]]
    best = defended.loc[defended.groupby("eps")["certificate"].idxmin()]
    places = _attack_axis(ax, undefended["eps"], eps_unit)
    ax.plot(places, undefended["certificate"], "o-", color=BLUE, label="no defence")
    ax.plot(places, best["certificate"], "s--", color=ORANGE, label="the best defence")
    both = pd.concat([undefended, best])
    _mark_collapsed(ax, np.tile(places, 2), both["certificate"], both["one_answer"])
    _error_axis(ax, "proven bound on the error")
    _legend(ax)


def draw_clean_cost(ax: Axes, table: pd.DataFrame, eps_unit: str) -> None:
    """Draw each model's bound on the clean error as its observed error plus the confidence term."""
    clean = table[table["eps"] == 0]
    places = _attack_axis(ax, clean["training_eps"], eps_unit, "training attack")
    errors = clean["test_error"]
    ax.bar(places, errors, 0.6, color=BLUE, label="held-out error")
    confidence = clean["certificate"] - errors
    ax.bar(places, confidence, 0.6, errors, color=_TERM_COLOURS[-1], label="confidence")
    _mark_collapsed(ax, places, clean["certificate"], clean["one_answer"])
    _error_axis(ax, "proven bound on the clean error")
    _legend(ax)


def draw_every_defence(ax: Axes, table: pd.DataFrame, eps_unit: str) -> None:
    """Draw a named model's bound against the training attack, with a line for each real attack."""
    sizes = table["eps"].unique()
    for eps, shade in zip(sizes, _shades(len(sizes)), strict=True):
        curve = table[table["eps"] == eps]
        label = f"attacked by {attack_in_words(eps, eps_unit)}" if eps else "not attacked"
        ax.plot(curve["training_eps"], curve["certificate"], "o-", c=shade, label=label)
    _mark_collapsed(ax, table["training_eps"], table["certificate"], table["one_answer"])
    ax.set_xlabel(f"training attack, in {eps_unit}")
    _error_axis(ax, "proven bound on the error")
    _legend(ax)


def _shades(count: int) -> Array:
    """Give so many colours for an ordered set of lines."""
    return np.asarray(colormaps["viridis"](np.linspace(0.2, 0.85, count)))


def _attack_axis(ax: Axes, sizes: pd.Series, eps_unit: str, name: str = "attack size") -> Array:
    """Space the attack sizes evenly, since they grow by factors from 0, and give their places."""
    places = np.arange(len(sizes))
    ax.set_xticks(places, [f"{eps:g}" if eps else "none" for eps in sizes])
    ax.set_xlabel(f"{name}, in {eps_unit}")
    return places


def _radius_axis(ax: Axes, name: str, ticks: Locator) -> None:
    """Make the horizontal axis logarithmic, with plain numbers at its ticks."""
    ax.set(xscale="log", xlabel=name)
    ax.xaxis.set_major_locator(ticks)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()


def _error_axis(ax: Axes, name: str) -> None:
    """Label the vertical axis as an error rate, from 0."""
    ax.set(ylabel=name, ylim=(0, 1.05 * ax.get_ylim()[1]))
    as_percentages(ax.yaxis)


def _mark_collapsed(ax: Axes, x: Array | pd.Series, y: pd.Series, one_answer: pd.Series) -> None:
    """Cross out the points whose model gives all rows one answer."""
    marked = one_answer.to_numpy(dtype=bool)
    if marked.any():
        points = np.asarray(x)[marked], np.asarray(y)[marked]
        ax.plot(*points, "x", color="black", ms=11, mew=2, zorder=5, label=_COLLAPSED)


def _legend(ax: Axes) -> None:
    """Put the legend below the Axes, where it hides nothing, with the marks after the series."""
    handles, labels = ax.get_legend_handles_labels()
    entries = dict(sorted(zip(labels, handles, strict=True), key=lambda entry: entry[0] in _MARKS))
    ax.legend(
        entries.values(),
        entries,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.2),
        ncols=2,
        frameon=False,
        fontsize="small",
    )
