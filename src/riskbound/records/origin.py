"""What every record says of its data, and of the call that made it."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from riskbound.data import Data
from riskbound.data.source import GeneralNote
from riskbound.options import typed_command
from riskbound.options.report import ReportOptions
from riskbound.serialization import as_json_value


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The command or call that gave a result, its seed, and the libraries' versions."""

    seed: int | None
    command: str
    versions: dict[str, str]

    @classmethod
    def of(cls, seed: int | None, call: str = "") -> "Origin":
        """Describe the command that is running or, in Python, this `call`."""
        return cls(seed=seed, command=typed_command() or call, versions=dict(_versions()))

    def to_dict(self) -> dict[str, Any]:
        """Give the keys that a record's JSON has for it."""
        return dict(vars(self))


@dataclass(frozen=True, kw_only=True)
class Cover:
    """What heads a run's report. A field is None if it was not stated, as in older runs."""

    title: str | None = None
    owner: str | None = None
    date: str | None = None
    period: str | None = None

    @classmethod
    def of(cls, options: ReportOptions, rows: Data) -> "Cover":
        """Describe a run that is made today. Unless it is given, the period is the rows' own."""
        spanned = None if rows.times is None else rows.times.period(np.arange(len(rows)))
        return cls(
            title=_stated(options.title),
            owner=_stated(options.owner),
            date=datetime.now(UTC).date().isoformat(),
            period=_stated(options.period) or spanned,
        )


def _stated(text: str | None) -> str | None:
    """Trim a text, and give None for a blank one."""
    return (text or "").strip() or None


@dataclass(frozen=True, kw_only=True)
class Checks:
    """The signs that the checks `looked_for` in the rows, and what was assumed to overrule any."""

    looked_for: Sequence[str] = ()
    overruled: Sequence[str] = ()

    @classmethod
    def of(cls, rows: Data) -> "Checks":
        """Take both from rows that have passed the checks."""
        return cls(looked_for=list(rows.looked_for), overruled=list(rows.assume))


@dataclass(frozen=True, kw_only=True)
class LeftOut:
    """How many of a table's rows the reader left out, by reason."""

    unlabelled: int = 0
    other_classes: int = 0


@dataclass(frozen=True, kw_only=True)
class DataSummary:
    """The size and shape of the rows that were used. `data` names where they came from.

    A regression has no `classes`.
    """

    data: str
    label: str
    n_rows: int
    n_features: int
    classes: list[Any]
    n_left_out: LeftOut = field(default_factory=LeftOut)
    n_copies: int = 0
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, rows: Data, source: object) -> "DataSummary":
        """Describe rows as the checks have left them."""
        return cls(
            data=str(source),
            label=rows.schema.label,
            n_rows=len(rows),
            n_features=rows.schema.n_features,
            classes=[] if rows.is_regression else np.unique(rows.y).tolist(),
            n_left_out=LeftOut(unlabelled=rows.n_unlabelled, other_classes=rows.n_other_classes),
            n_copies=int(rows.multiplicity.sum()) - len(rows),
            notes=list(rows.notes),
        )

    def for_outsiders(self) -> "DataSummary":
        """Leave out the reader's notes that name a cell or a line."""
        shown: list[str] = [note for note in self.notes if isinstance(note, GeneralNote)]
        if n_withheld := len(self.notes) - len(shown):
            shown.append(
                f"Notes on single cells or lines ({n_withheld:,}) were shown to whoever ran the "
                "command, and are not kept here."
            )
        return replace(self, notes=shown)

    def to_dict(self) -> dict[str, Any]:
        """Give the keys that a record's JSON has for it."""
        return dict(as_json_value({**vars(self), "n_left_out": vars(self.n_left_out)}))

    def __str__(self) -> str:
        features = f"{self.n_features:,} features, " if self.n_features else ""
        reasons = {
            "rows without a label": self.n_left_out.unlabelled,
            "rows of other classes": self.n_left_out.other_classes,
            "copies of other rows": self.n_copies,
        }
        left_out = " and ".join(f"{count:,} {what}" for what, count in reasons.items() if count)
        label = f"{len(self.classes)} classes" if self.classes else "a number to predict"
        return (
            f"{self.data}: {self.n_rows:,} rows, {features}{label} in the column {self.label!r}"
            f"{f'; left out {left_out}' if left_out else ''}"
        )


@cache
def _versions() -> dict[str, str]:
    """Look up the versions of Python and of the libraries that results depend on."""
    libraries = "riskbound", "numpy", "scipy", "scikit-learn", "pandas"
    return {"python": platform.python_version(), **{name: version(name) for name in libraries}}
