"""What the output of studies shares: a warning, and any frame as a table of text."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from riskbound.bounds.rounding import decimals_up
from riskbound.report.cells import Table

NO_REUSE = "Settings chosen from these results void a later certificate on the same rows."


def of_frame(frame: pd.DataFrame, upper_bounds: Collection[str] = ()) -> Table:
    """Write any table: measurements to four decimals, and the columns `upper_bounds` rounded up."""

    def cell(name: Any, value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        if name in upper_bounds:
            return decimals_up(value)
        return f"{value:g}" if name in ("eps", "at eps", "radius") else f"{value:.4f}"

    rows = [[cell(name, row[name]) for name in row] for row in frame.to_dict("records")]
    return Table(list(frame.columns), rows)
