"""What the reproduction of an experiment found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from riskbound.records import JSON_FORMAT
from riskbound.records.origin import Origin
from riskbound.serialization import as_json_value


@dataclass(frozen=True, eq=False, kw_only=True)
class ReproductionRecord:
    """The findings and tables of one of the papers' experiments.

    `upper_bounds` names, for each table, the columns that round up. `files` are those written.
    """

    name: str
    quick: bool
    summary: Sequence[str]
    tables: Mapping[str, pd.DataFrame]
    upper_bounds: Mapping[str, Sequence[str]]
    origin: Origin
    files: Sequence[str] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Give the record as the command prints it in JSON."""
        values = {
            "format": JSON_FORMAT,
            "summary": self.summary,
            "name": self.name,
            "quick": self.quick,
            **self.origin.to_dict(),
            "tables": {name: table.to_dict("records") for name, table in self.tables.items()},
            "upper_bounds": self.upper_bounds,
        }
        if self.files is not None:
            values["files"] = self.files
        return dict(as_json_value(values))
