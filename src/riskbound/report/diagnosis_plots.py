"""The plots of a diagnosis."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from matplotlib.axes import Axes

from riskbound.inputs import Array
from riskbound.report.canvas import TERM_COLOURS, Display, as_percentages
from riskbound.studies.diagnose import Diagnosis


class DiagnosisDisplay(Display):
    """The terms along each setting through the best one, and with two settings, maps over both.

    Examples
    --------
    >>> from riskbound import DiagnosisDisplay, diagnose
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(120, random_state=0)
    >>> found = diagnose(X, y, param_grid={"C": [1, 10]}, n_rounds=10, random_state=0)
    >>> DiagnosisDisplay(found).plot().figure_.savefig("diagnosis.png")
    """

    def __init__(self, result: Diagnosis) -> None:
        self.table = result.to_frame()
        self.knobs = [name for name in ("C", "gamma", "degree") if name in self.table]
        self.knobs = [name for name in self.knobs if self.table[name].nunique() > 1][:2] or ["C"]
        self.shape = (2, 2) if len(self.knobs) == 2 else (1, 1)

    def parts(self) -> list[Callable[[Axes], None]]:
        """List, for each panel, a function that draws it on an Axes."""
        maps = ["bias", "net_variance"] if len(self.knobs) == 2 else []
        return [
            *(partial(self._curves, knob) for knob in self.knobs),
            *(partial(self._map, term) for term in maps),
        ]

    def _draw(self, axes: Array, owns_figure: bool) -> None:
        for draw, ax in zip(self.parts(), axes.flat, strict=True):
            draw(ax)

    def _curves(self, knob: str, ax: Axes) -> None:
        """Draw the terms along one setting, with the others held where the error is least."""
        best = self.table.loc[cast(int, self.table["error"].idxmin())]
        others = [name for name in ("C", "gamma", "degree") if name in self.table and name != knob]
        along = self.table[(self.table[others] == best[others]).all(axis=1)].sort_values(knob)
        for term, colour in TERM_COLOURS.items():
            ax.plot(along[knob], along[term], ".-", color=colour, label=term.replace("_", " "))
        ax.set(
            xlabel=knob,
            ylabel="out of bag",
            ylim=(0, None),
            xscale="linear" if knob == "degree" else "log",
        )
        ax.set_title(", ".join(f"at {name} = {best[name]:.3g}" for name in others))
        as_percentages(ax.yaxis)
        ax.legend(fontsize="small", frameon=False)

    def _map(self, term: str, ax: Axes) -> None:
        """Draw one term over both settings as a heat map, with its values written in."""
        grid = self.table.pivot_table(term, index=self.knobs[0], columns=self.knobs[1])
        image = ax.imshow(
            grid, origin="lower", aspect="auto", cmap="Oranges" if term == "bias" else "Blues"
        )
        for (row, column), value in np.ndenumerate(grid):
            colour = "white" if cast(float, image.norm(value)) > 0.6 else "black"
            ax.text(
                column,
                row,
                f"{value:.1%}",
                ha="center",
                va="center",
                color=colour,
                fontsize="small",
            )
        ax.set_yticks(range(len(grid)), [f"{each:.4g}" for each in grid.index])
        ax.set_xticks(range(grid.shape[1]), [f"{each:.2g}" for each in grid.columns])
        ax.set(title=term.replace("_", " "), ylabel=self.knobs[0], xlabel=self.knobs[1])
