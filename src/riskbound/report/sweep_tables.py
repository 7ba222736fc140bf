"""The tables of a sweep as plain text, with bars of characters where a terminal needs a plot."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskbound.bounds.rounding import decimals_up, percent_up
from riskbound.report.cells import Table
from riskbound.studies.rows import attack_in_words
from riskbound.studies.sweep_answers import setting_in_words
from riskbound.studies.sweep_cells import BOUND_TERMS
from riskbound.studies.sweep_comparison import SweepComparison
from riskbound.studies.sweep_local import local_column

BARS_KEY = "In the bars, # is the training loss, = the complexity, and . the confidence term."
LOCAL_KEY = (
    "A local complexity looks only at small training losses: a mean square of at most r for the "
    "Rademacher complexity, and an error rate of at most r for the VC entropy. A range runs from "
    "the most that was found to a proven upper bound."
)
DEFENCE_KEY = (
    "Each row is one model, and each column an attack on it. All of these bounds on the error "
    "hold at once, so you may choose among them."
)
_BAR_WIDTH = 22

# For each header, the column under it and the function that writes its values.
_Columns = Mapping[str, tuple[str, Callable[[Any], str]]]


class BoundAsSum(NamedTuple):
    """A bound or its estimate, with its setting, its terms, and its printed total."""

    is_proven: bool
    setting: str
    terms: list[float]
    total: str


def bounds_as_sums(comparison: SweepComparison) -> list[BoundAsSum]:
    """List the best proven bounds and then the paper's best sums, without defence and with."""
    sums = []
    for is_proven, pair in ((True, comparison.by_bound), (False, comparison.by_sum)):
        for row in pair:
            if row is None:
                continue
            columns = list(BOUND_TERMS) if is_proven else ["empirical_risk", "relaxation"]
            total = percent_up(row["clean_certificate"]) if is_proven else f"{row['paper_sum']:.3f}"
            setting = setting_in_words(row, comparison.eps_unit) + _mark(row)
            sums.append(BoundAsSum(is_proven, setting, row[columns].tolist(), total))
    return sums


def complexity_bars(comparison: SweepComparison) -> Table:
    """Chart the complexity at each attack size, for the weight radius that the answer names."""
    curve = comparison.shown_curve
    rows = [
        [
            _attack(row["eps"], comparison.eps_unit) + _mark(row),
            f"{row['relaxation']:.3f}",
            f"{row['lower']:.3f}",
            _bar([row["lower"]], curve["lower"].max(), "="),
        ]
        for row in curve.to_dict("records")
    ]
    return Table(["attack", "the paper's", "our search", ""], rows)


def bound_bars(comparison: SweepComparison) -> Table:
    """Chart the best bounds and the paper's best sums as the sums of their terms."""
    sums = bounds_as_sums(comparison)
    longest = max(sum(bound.terms) for bound in sums)
    rows = [
        [
            "proven" if bound.is_proven else "estimate",
            bound.setting,
            bound.total,
            _bar(bound.terms, longest, "#=."),
        ]
        for bound in sums
    ]
    return Table(["bound", "setting", "total", ""], rows)


def held_out_bars(comparison: SweepComparison) -> Table:
    """Chart the held-out error at each weight radius, without an attack and at the best one."""
    table = comparison.table
    defended = comparison.by_error.defended
    sizes = [0.0] if defended is None else [0.0, defended["eps"]]
    shown = table[table["eps"].isin(sizes)]
    largest = 2 * shown["clean_holdout_error"].max()
    headers = ["radius"]
    for eps in sizes:
        headers += [f"attack {_attack(eps, comparison.eps_unit)}" if eps else "no attack", ""]
    rows = []
    for radius, settings in groupby(shown.to_dict("records"), itemgetter("radius")):
        cells = [f"{radius:g}"]
        for row in settings:
            error = row["clean_holdout_error"]
            bar = "one answer" if row["one_answer"] else _bar([error], largest, "#")
            cells += [f"{error:.1%}", bar]
        rows.append(cells)
    return Table(headers, rows)


def _bar(terms: Sequence[float], longest: float, marks: str) -> str:
    """Draw terms end to end, each in its own mark, on a scale where `longest` fills the width."""
    ends = np.round(np.nan_to_num(np.cumsum(terms) * _BAR_WIDTH / (longest or 1))).astype(int)
    lengths = np.diff(ends, prepend=0).tolist()
    return "".join(mark * length for mark, length in zip(marks, lengths, strict=False))


def _mark(row: Mapping[Any, Any] | pd.Series) -> str:
    """Write the mark that follows the setting of a model with one answer."""
    return " (one answer)" if row["one_answer"] else ""


def _attack(eps: float, eps_unit: str) -> str:
    """Write an attack size, or "none"."""
    return attack_in_words(eps, eps_unit) if eps else "none"


def every_setting(table: pd.DataFrame, eps_unit: str) -> dict[str, Table]:
    """Tabulate each setting's estimates, and then its proven bounds, under their titles."""
    estimates = {
        "training loss": ("empirical_risk", "{:.3f}".format),
        "test loss": ("test_risk", "{:.3f}".format),
        "the paper's complexity": ("relaxation", "{:.3f}".format),
        "our search": ("lower", "{:.3f}".format),
        "the paper's sum": ("paper_sum", "{:.3f}".format),
        "held-out clean error": ("clean_holdout_error", "{:.1%}".format),
    }
    bounds: _Columns = {
        "complexity": ("upper", partial(decimals_up, decimals=3)),
        "clean error, by complexity": ("clean_certificate", percent_up),
        "attacked error, by complexity": ("certificate", percent_up),
        "clean error, by hold-out": ("clean_holdout_certificate", percent_up),
        "attacked error, by hold-out": ("holdout_certificate", percent_up),
    }
    return {
        "Estimates": _by_setting(table, eps_unit, estimates),
        "Proven upper bounds": _by_setting(table, eps_unit, bounds),
    }


def _by_setting(table: pd.DataFrame, eps_unit: str, columns: _Columns) -> Table:
    """Tabulate some columns, each under its header and in its own format, for every setting."""
    rows = [
        [
            f"{row['n']:,}",
            f"{row['radius']:g}",
            _attack(row["eps"], eps_unit) + _mark(row),
            *(write(row[name]) for name, write in columns.values()),
        ]
        for row in table.to_dict("records")
    ]
    return Table(["rows", "radius", "attack", *columns], rows)


class LocalCurve(NamedTuple):
    """The settings along which one kind of complexity is shown, and the column of its lower end."""

    title: str
    column: str
    settings: pd.DataFrame


def local_curves(table: pd.DataFrame, comparison: SweepComparison) -> list[LocalCurve]:
    """Pick the Rademacher complexities of the largest sample, and the entropies of the smallest."""
    radius = comparison.shown_radius
    at_radius = table[table["radius"] == radius]
    largest = table["n"].max()
    smallest = table["n"].min()
    title = f"Rademacher complexity of {largest:,} rows, at radius {radius:g}"
    curves = [LocalCurve(title, "lower", at_radius[at_radius["n"] == largest])]
    if "entropy_lower" in table:
        title = f"VC entropy of {smallest:,} rows, at any radius"
        curves.append(LocalCurve(title, "entropy_lower", at_radius[at_radius["n"] == smallest]))
    return curves


def local_table(curve: LocalCurve, local: Sequence[float], eps_unit: str) -> Table:
    """Tabulate one kind of complexity, global and local, without an attack and with each."""
    upper_column = curve.column.replace("lower", "upper")
    decimals = 3 if curve.column == "lower" else 2

    def bracket(row: Mapping[Any, Any], r: float | None) -> str:
        lower = row[local_column(curve.column, r)]
        upper = row[local_column(upper_column, r)]
        found = f"{lower:.{decimals}f}"
        return found if lower == upper else f"{found} to {decimals_up(upper, decimals)}"

    rows = [
        [_attack(row["eps"], eps_unit), *(bracket(row, r) for r in (None, *local[::-1]))]
        for row in curve.settings.to_dict("records")
    ]
    return Table(["attack", "global", *(f"local, r = {r:g}" for r in local[::-1])], rows)


def defences(table: pd.DataFrame, eps_unit: str) -> Table:
    """Tabulate each trained model's bound against each size of the attack."""
    grouped = groupby(table.to_dict("records"), itemgetter("training_eps"))
    by_model = [list(cells) for _, cells in grouped]
    attacks = [f"attack {attack_in_words(cell['eps'], eps_unit)}" for cell in by_model[0][1:]]
    rows = [
        [
            _attack(cells[0]["training_eps"], eps_unit) + _mark(cells[0]),
            *(percent_up(cell["certificate"]) for cell in cells),
        ]
        for cells in by_model
    ]
    return Table(["trained against", "no attack", *attacks], rows)


def defended_models(table: pd.DataFrame, eps_unit: str) -> list[str]:
    """Name the model that tuning chose for each training attack."""
    clean = table[table["eps"] == 0].to_dict("records")
    return [f"{_attack(row['training_eps'], eps_unit)}: {row['model']}" for row in clean]
