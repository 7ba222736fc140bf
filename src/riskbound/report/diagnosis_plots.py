"""The plots of a diagnosis."""

import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Rectangle

from riskbound.bounds.rounding import amount
from riskbound.inputs import Array
from riskbound.report.canvas import BLUE, GREY, TERM_COLOURS, Display, as_percentages
from riskbound.report.diagnosis import held_out_terms, term_names
from riskbound.studies.diagnosis.result import (
    LARGEST_IN_FULL,
    Diagnosis,
    setting_in_words,
    value_in_words,
)

Panel = Callable[[Axes], None]

_COLOURS = TERM_COLOURS | {"variance": BLUE}
_AXIS_NAMES = {
    "max_depth": "depth of the trees (max_depth)",
    "n_estimators": "boosting rounds (n_estimators)",
}
_SHADES = {"error": "Greys", "bias": "Oranges", "net_variance": "Blues"}


class DiagnosisDisplay(Display):
    """Plots of a diagnosis: the held-out terms with error bars, and the grid that made the choice.

    If two settings vary, there are 2 x 2 panels: the held-out terms, the curves along each setting,
    and a map of the error over both. If one varies, there is one panel of curves, in which the
    held-out terms are marked. If none does, the one panel has the held-out terms.

    Parameters
    ----------
    result : Diagnosis
        What `diagnose` returned.

    Examples
    --------
    >>> from riskbound import DiagnosisDisplay, diagnose
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(120, random_state=0)
    >>> found = diagnose(X, y, param_grid={"C": [1, 10]}, n_rounds=10, random_state=0)
    >>> DiagnosisDisplay(found).plot().figure_.savefig("diagnosis.png")
    """

    def __init__(self, result: Diagnosis) -> None:
        self.result = result
        self.table = result.to_frame()
        varying = [name for name in result.best_params if self.table[name].map(str).nunique() > 1]
        self.knobs = varying[:2]
        self.shape = (2, 2) if len(self.knobs) == 2 else (1, 1)

    def _draw(self, axes: Array, owns_figure: bool) -> None:
        panels = [self.draw_held_out, *self.grid_panels()]
        if len(self.knobs) == 1:
            panels = panels[1:]
        for draw, ax in zip(panels, axes.flat, strict=False):
            draw(ax)

    def grid_panels(self) -> list[Panel]:
        """List the functions that draw the grid on an Axes: the curves, and then any maps."""
        maps = list(_SHADES) if len(self.knobs) == 2 else []
        return [
            *(partial(self._curves, knob) for knob in self.knobs),
            *(partial(self._map, term) for term in maps),
        ]

    def draw_held_out(self, ax: Axes) -> None:
        """Draw the chosen setting's held-out terms on `ax`, as bars with their 95% intervals."""
        result = self.result
        names = term_names(result)
        sets = held_out_terms(result)
        height = 0.7 / len(sets)
        for number, (label, all_terms) in enumerate(sets.items()):
            terms = all_terms.loc[list(names)]
            places = np.arange(len(names)) + (number - (len(sets) - 1) / 2) * height
            colours = [GREY if term == "error" else _COLOURS[term] for term in names]
            alpha = 0.35 if number else 1.0
            ax.barh(places, terms["value"], height, color=colours, alpha=alpha)
            ax.barh(0, 0, color=GREY, alpha=alpha, label=label)
            ax.errorbar(
                terms["value"], places, xerr=_arms(terms), fmt="none", color="black", capsize=2
            )
            for place, value, high in zip(places, terms["value"], terms["high"], strict=True):
                ax.annotate(
                    result.written(value) + ("\nor far more" if np.isinf(high) else ""),
                    (value if np.isinf(high) else high, place),
                    (4, 0),
                    textcoords="offset points",
                    va="center",
                    fontsize="small",
                )
        ax.set_yticks(range(len(names)), [textwrap.fill(name, 16) for name in names.values()])
        widest = max(_drawn_ends(terms).max() for terms in sets.values())
        ax.set(xlim=(0, 1.25 * widest or 1), ylim=(len(names) - 0.5, -0.5))
        measure = "mean squared error" if result.is_regression else "share of the rows"
        ax.set_xlabel(f"{measure}, with 95% interval")
        ax.set_title(f"On {result.n_test:,} held-out rows", fontsize="medium")
        ax.locator_params(axis="x", nbins=4)
        self._in_units(ax.xaxis)
        if len(sets) > 1:
            ax.legend(fontsize="small", frameon=False, loc="center right")

    def _through_best(self, free: list[str]) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Select the settings that differ from the chosen one in these alone, and give the rest."""
        held = {name: each for name, each in self.result.best_params.items() if name not in free}
        is_on_path = [
            all(params[name] == value for name, value in held.items())
            for params in self.result.table["params"]
        ]
        return self.table[is_on_path], held

    def _values_of(self, knob: str) -> list[Any]:
        """List the values that a setting takes, in rising order if they are numbers."""
        values = {str(params[knob]): params[knob] for params in self.result.table["params"]}
        is_numeric = self.table[knob].dtype.kind in "iuf"
        return sorted(values.values()) if is_numeric else list(values.values())

    def _places(self, knob: str, rows: pd.DataFrame) -> Array:
        """Give each row's place among the values of a setting."""
        values = self._values_of(knob)
        settings = self.result.table["params"][rows.index]
        return np.array([values.index(params[knob]) for params in settings])

    def _label(self, axis: Axis, knob: str) -> None:
        """Mark an axis with the values of a setting, evenly spaced."""
        values = self._values_of(knob)
        digits = 2 if knob == "gamma" else 4
        axis.set_ticks(range(len(values)), [value_in_words(value, digits) for value in values])
        axis.set_label_text(_AXIS_NAMES.get(knob, knob))

    def _curves(self, knob: str, ax: Axes) -> None:
        """Draw the terms along one setting through the chosen one, and mark its held-out terms."""
        result = self.result
        along, held = self._through_best([knob])
        places = self._places(knob, along)
        order = np.argsort(places)
        chosen = self._values_of(knob).index(result.best_params[knob])
        for number, term in enumerate(term_names(result)):
            colour = _COLOURS[term]
            label = self._name_of(term)
            ax.plot(places[order], along[term].iloc[order], ".-", color=colour, label=label)
            tested = result.held_out.loc[[term]]
            ax.errorbar(
                chosen + 0.07 * (number + 1),
                tested["value"],
                _arms(tested),
                fmt="D",
                color=colour,
                markerfacecolor="white",
                markersize=4,
                label="held out, 95% interval" if term == "error" else None,
            )
        self._label(ax.xaxis, knob)
        measure = "mean squared error" if result.is_regression else "share of the rows"
        # The legend needs room above the curves.
        ax.set(ylabel=f"{measure}, out of bag", ylim=(0, 1.35 * ax.get_ylim()[1]))
        where = f", at {setting_in_words(held)}" if held else ""
        ax.set_title(textwrap.fill(f"Used for choosing{where}", 44), fontsize="medium")
        self._in_units(ax.yaxis)
        ax.legend(fontsize="x-small", frameon=False, ncols=2, loc="upper center")

    def _map(self, term: str, ax: Axes) -> None:
        """Draw one term over two settings as a heat map, with the chosen setting in a frame."""
        across, _ = self._through_best(self.knobs)
        rows, columns = (self._places(knob, across) for knob in self.knobs)
        grid = np.zeros((rows.max() + 1, columns.max() + 1))
        grid[rows, columns] = across[term]
        image = ax.imshow(grid, origin="lower", aspect="auto", cmap=_SHADES[term])
        for (row, column), value in np.ndenumerate(grid):
            colour = "white" if cast(float, image.norm(value)) > 0.6 else "black"
            text = self.result.written(value)
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize="small")
        row, column = (self._values_of(k).index(self.result.best_params[k]) for k in self.knobs)
        corner = column - 0.5, row - 0.5
        ax.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor="black", lw=2, clip_on=False))
        self._label(ax.yaxis, self.knobs[0])
        self._label(ax.xaxis, self.knobs[1])
        ax.set_title(f"Used for choosing: {self._name_of(term)}", fontsize="medium")

    def _name_of(self, term: str) -> str:
        """Name a term for a legend or a title."""
        if self.result.is_regression:
            return {"bias": "squared bias", "net_variance": "variance"}.get(term, term)
        return term.replace("_", " ")

    def _in_units(self, axis: Axis) -> None:
        """Label an axis of errors: in percent, or in the target's squared unit."""
        if not self.result.is_regression:
            as_percentages(axis)
        elif axis.get_view_interval()[1] < LARGEST_IN_FULL:
            axis.set_major_formatter(lambda value, _: amount(value))
        else:
            axis.set_major_formatter(lambda value, _: f"{value:.3g}")


def _arms(terms: pd.DataFrame) -> Array:
    """Measure how far each term's interval reaches below its value, and how far above."""
    return np.maximum([terms["value"] - terms["low"], _drawn_ends(terms) - terms["value"]], 0)


def _drawn_ends(terms: pd.DataFrame) -> pd.Series:
    """Give each interval's upper end, or the term's value where it has none."""
    return terms["high"].where(np.isfinite(terms["high"]), terms["value"])
