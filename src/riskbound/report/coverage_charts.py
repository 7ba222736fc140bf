"""The charts of a regression's intervals: where the rows lie, and the width under attack."""

from math import floor, log10

import numpy as np
import pandas as pd

from riskbound.certification.decisions.decision import Decision
from riskbound.report import coverage
from riskbound.report.charts import Axis, Chart, Series, round_ceiling
from riskbound.report.density import Cell, Density

_UNITS = {-6: "millionths", -3: "thousandths", 3: "thousands", 6: "millions", 9: "billions"}
_N_SHADES = 5


def predicted_against_true(density: Density, is_adaptive: bool) -> Chart:
    """Draw the rows as shaded cells, under the band of their intervals."""
    start, end, step = density.grid
    band = "mean interval" if is_adaptive else "interval"
    lower = [(point.predicted, point.lower) for point in density.band]
    upper = [(point.predicted, point.upper) for point in density.band]
    return Chart(
        "How many rows have each prediction and true value, with the band of the intervals",
        _axis("prediction", start, end, step),
        _axis("true value", start, end, step),
        [
            *_shaded(density.cells),
            Series("line", "guide", "exactly right", [(start, start), (end, end)]),
            Series("line", "band", f"ends of the {band}", lower),
            Series("line", "band", "", upper),
        ],
        is_clipped=True,
    )


def _shaded(cells: list[Cell]) -> list[Series]:
    """Sort cells into a few shades by their rows per area, with the darkest last and so on top."""
    densities = np.array([cell.n_rows / cell.side**2 for cell in cells])
    shades = np.ceil(_N_SHADES * np.sqrt(densities / densities.max()))
    labels = {shades.min(): "few rows", _N_SHADES: "many rows"}
    series = []
    for shade in range(1, _N_SHADES + 1):
        corners = []
        for position in np.flatnonzero(shades == shade):
            predicted, true, side, _ = cells[position]
            corners += [(predicted, true + side), (predicted + side, true)]
        series.append(Series("cells", f"shade{shade}", labels.get(shade, ""), corners))
    return series


def width_under_attack(widths: pd.Series, decision: Decision) -> Chart:
    """Draw the half-width against the attack's size, with the certified one and a constant's."""
    certified = coverage.mean_size(decision.certificate)
    constant = coverage.constant_size(decision)
    largest = float(widths.index[-1])
    reference = [] if constant is None else [(0, constant), (largest, constant)]
    end = 1.05 * max(certified, constant or 0, *widths[np.isfinite(widths)]) or 1.0
    step = round_ceiling(end / 5)
    title = "mean half-width" if decision.certificate.half_width is None else "half-width"
    return Chart(
        "The half-width that covers as many rows, rising with the size of the attack",
        Axis.up_to("size of the attack", largest, is_share=False),
        _axis(title, 0, step * np.ceil(end / step), step),
        [
            Series("line", "guide", "best constant interval", reference),
            Series("line", "observed", "estimate", list(zip(widths.index, widths, strict=True))),
            Series("dots", "proven", "as certified", [(1, certified)]),
        ],
    )


def _axis(title: str, start: float, end: float, step: float) -> Axis:
    """Make an axis in the label's units, or in a power of a thousand that keeps its ticks short."""
    digits = floor(log10(max(abs(start), abs(end))))
    # A tick has up to four digits before its point, or few zeros after it.
    power = 3 * ((digits - 1) // 3) if digits > 0 else 3 * ((digits + 1) // 3)
    if power:
        title += f", in {_UNITS.get(power, f'units of 1e{power}')}"
    multiples = range(round(start / step), round(end / step) + 1)
    ticks = {step * each: f"{step * each / 10.0**power:,.10g}" for each in multiples}
    return Axis(title, end, ticks, start)
