"""Options that several commands share, and how their text is read."""

import csv
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option


def text(metavar: str, explanation: str) -> Any:
    return Option(metavar=metavar, help=explanation, show_default=False)


Data = Annotated[
    str,
    Argument(metavar="DATA", help="A data file, openml:ID, or breast-cancer, digits or wine."),
]
Run = Annotated[Path, Argument(metavar="RUN", help="A folder that certify --out wrote.")]
Label = Annotated[str | None, text("COL", "The label column. Default: the last; y in an npz.")]
Classes = Annotated[str | None, text("A,B", "Keep only the rows of these classes.")]
Drop = Annotated[list[str] | None, text("COLS", "Columns to ignore.")]
Fixed = Annotated[list[str] | None, text("COLS", "Columns that the attacker cannot touch.")]
Categorical = Annotated[list[str] | None, text("COLS", "Columns whose numbers are categories.")]
KeepCase = Annotated[
    bool, Option("--keep-case", help="Keep labels apart that differ only in case.")
]
Separator = Annotated[str | None, text("CHAR", "Between the cells, if it is not found.")]
Decimal = Annotated[str | None, text(".|,", "The decimal mark, where that is ambiguous.")]
Encoding = Annotated[str | None, text("NAME", "Of a text file that is not UTF-8.")]
Header = Annotated[
    bool | None, Option(help="Whether the first row names the columns.", show_default=False)
]
Sheet = Annotated[str | None, text("NAME", "The sheet of a workbook. Default: the largest.")]
Confidence = Annotated[float, Option(metavar="P", help="The probability that a bound holds.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="Decides the split. Do not shop for one.")]
Jobs = Annotated[int | None, text("N", "Processes. Default: all cores on large data.")]
Scheduler = Annotated[str | None, text("ADDRESS", "Run on this Dask cluster instead.")]
Out = Annotated[Path | None, text("DIR", "Write the results and a report to this new folder.")]
Force = Annotated[bool, Option("--force", help="Replace what an earlier run wrote to --out.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]

# Below this many cells, starting the workers takes longer than they save.
_WORTH_WORKERS = 100_000
_OF_THE_FILE = (
    "label",
    "groups",
    "predictions",
    "separator",
    "decimal",
    "encoding",
    "header",
    "sheet",
)


def reading(params: Mapping[str, Any]) -> dict[str, Any]:
    """The options about the file that were given, as the fields of a `Reading`."""
    given = {name: params[name] for name in _OF_THE_FILE if params.get(name) is not None}
    lists = {name: items(params.get(name)) for name in ("classes", "drop", "categorical")}
    return (
        given
        | {name: each for name, each in lists.items() if each}
        | ({"keep_case": True} if params.get("keep_case") else {})
    )


def items(typed: str | list[str] | None) -> list[str]:
    """Separated by commas, or in repeated options. Quotes keep a comma within a name."""
    lines = [typed] if isinstance(typed, str) else typed or []
    return [item.strip() for row in csv.reader(lines, skipinitialspace=True) for item in row]


def numbers(flag: str, typed: str, kind: type[float]) -> list[float]:
    try:
        return [kind(item) for item in typed.split(",")]
    except ValueError:
        what = "whole numbers" if kind is int else "numbers"
        raise ValueError(f"{flag} takes {what} with commas between them; got {typed!r}.") from None


def radius(typed: str) -> float | str:
    """A number, or the text itself for the library to read as a relative radius."""
    try:
        return float(typed)
    except ValueError:
        return typed


def limits(typed: str | None) -> list[float] | None:
    ends = None if typed is None else numbers("--feature-range", typed, float)
    if ends is not None and len(ends) != 2:
        raise ValueError(f"--feature-range takes two numbers, such as 0,255; got {typed!r}.")
    return ends


def workers(jobs: int | None, n_cells: int) -> int:
    return jobs if jobs is not None else -1 if n_cells > _WORTH_WORKERS else 1


def command_line(context: Context) -> str:
    return shlex.join(["riskbound", *context.obj])
