"""The tables of a sweep, as plain text."""

from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

import pandas as pd

from riskbound.bounds.rounding import decimals_up, percent_up
from riskbound.report.cells import Table

SWEEP_KEY = (
    "train and test are ramp risks; relaxation, lower and upper are the complexity; sum is the "
    "paper's train + relaxation. Proven, on the error rate, are the certificate from the "
    "complexity and the two hold-out bounds: each column on its own, for all settings at once."
)
DEFENCE_KEY = (
    "Each row is one model, and each column an attack on it. All of these bounds on the error "
    "hold at once, so you may choose among them."
)

_Row = Mapping[Any, Any]


def sweep_curves(sweep: pd.DataFrame) -> list[tuple[tuple[int, float], Table]]:
    """Split a sweep's table into one for each sample size and weight radius."""
    headers = ["eps", "train", "test", "relaxation", "lower", "upper", "sum", "certificate"]
    curves = groupby(sweep.to_dict("records"), itemgetter("n", "radius"))
    return [(setting, Table(headers, list(map(_sweep_row, rows)))) for setting, rows in curves]


def _sweep_row(row: _Row) -> list[str]:
    """Write the risks, complexities and certificate at one attack size."""
    return [
        f"{row['eps']:g}",
        *(f"{row[name]:.3f}" for name in ("empirical_risk", "test_risk", "relaxation")),
        f"{row['lower']:.3f} ± {row['lower_stderr']:.3f}",
        decimals_up(row["upper"], 3),
        f"{row['paper_sum']:.3f}",
        percent_up(row["certificate"]),
    ]


def holdout_bounds(sweep: pd.DataFrame) -> Table:
    """Tabulate the hold-out bounds on a sweep's models, with and without the attack."""
    rows = [
        [
            f"{row['n']:,}",
            f"{row['radius']:g}",
            f"{row['eps']:g}",
            percent_up(row["holdout_certificate"]),
            percent_up(row["clean_holdout_certificate"]),
        ]
        for row in sweep.to_dict("records")
    ]
    return Table(["rows", "weight radius", "eps", "attacked", "no attack"], rows)


def defences(sweep: pd.DataFrame) -> Table:
    """Tabulate each trained model's bound against each size of the attack."""
    grouped = groupby(sweep.to_dict("records"), itemgetter("training_eps"))
    by_model = [list(cells) for _, cells in grouped]
    headers = ["trained at", *(f"eps {cell['eps']:g}" for cell in by_model[0]), "model"]
    rows = [
        [
            f"{cells[0]['training_eps']:g}",
            *(percent_up(cell["certificate"]) for cell in cells),
            cells[0]["model"],
        ]
        for cells in by_model
    ]
    return Table(headers, rows)
