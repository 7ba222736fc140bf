"""Options that several commands share, and how their text is read."""

import csv
import shlex
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

if TYPE_CHECKING:
    from riskbound.data import ReadOptions
    from riskbound.verification.files.use import ModelUse


def text(metavar: str, explanation: str) -> Any:
    return Option(metavar=metavar, help=explanation, show_default=False)


DataSource = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A data file, - for standard input, openml:ID, or breast-cancer, digits or wine.",
    ),
]
Run = Annotated[Path, Argument(metavar="RUN", help="A folder that certify --out wrote.")]
Fixed = Annotated[list[str] | None, text("COLS", "Columns that the attacker cannot touch.")]
Moves = Annotated[
    list[str] | None,
    text(
        "COL=SPEC",
        "What may change in one column: a radius (5000, 0.1sd, 5%), a range of changes (0:20), "
        "any, some categories (a,b) or blank. Repeat it for each column; * is all other numeric "
        "ones.",
    ),
]
Attacker = Annotated[
    list[str] | None, text("CLASSES", "Only rows of these true classes attack. Default: all.")
]
Groups = Annotated[
    str | None, text("COL", "The column, or a file, that says which rows belong together.")
]
TimeOfRows = Annotated[
    str | None, text("COL", "Dates or numbers, along which the errors must not rise.")
]
TimeFormat = Annotated[
    str | None, text("CODES", "How the dates are written, such as %d/%m/%y, if that is unclear.")
]
Assume = Annotated[
    list[str] | None,
    text("NAMES", "Overrule the check that a message names. It then stands among the assumptions."),
]
Confidence = Annotated[float, Option(metavar="P", help="The probability that a bound holds.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="Decides the split. Do not shop for one.")]
Force = Annotated[bool, Option("--force", help="Replace what an earlier run wrote to --out.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]

_SOURCES_OF_ROWS = "data", "batch", "test"
# Below this many cells, starting the workers takes longer than they save.
_WORTH_WORKERS = 100_000


@dataclass(frozen=True)
class Layout:
    separator: Annotated[str | None, text("CHAR", "Between the cells, if it is not found.")] = None
    decimal: Annotated[str | None, text(".|,", "The decimal mark, where that is ambiguous.")] = None
    encoding: Annotated[str | None, text("NAME", "Of a text file that is not UTF-8.")] = None
    header: Annotated[
        bool | None, Option(help="Whether the first row names the columns.", show_default=False)
    ] = None
    sheet: Annotated[str | None, text("NAME", "The sheet of a workbook. Default: the largest.")] = (
        None
    )
    percent: Annotated[
        str | None,
        text("points|fraction", "Whether 19.5% is 19.5 or 0.195. Default: as in training."),
    ] = None
    keep_footer: Annotated[
        bool, Option("--keep-footer", help="Read last rows that look like totals or notes.")
    ] = False

    def given(self) -> dict[str, Any]:
        """As the fields of a `ReadOptions`."""
        unset = Layout()
        return {name: value for name, value in vars(self).items() if value != getattr(unset, name)}


@dataclass(frozen=True)
class Columns:
    label: Annotated[
        str | None, text("COL", "The label column. Default: the last; y in an npz.")
    ] = None
    classes: Annotated[str | None, text("A,B", "Keep only the rows of these classes.")] = None
    drop: Annotated[list[str] | None, text("COLS", "Columns to ignore.")] = None
    categorical: Annotated[
        list[str] | None, text("COLS", "Columns whose numbers are categories.")
    ] = None
    keep_case: Annotated[
        bool, Option("--keep-case", help="Keep labels apart that differ only in case.")
    ] = False

    def reading(self, layout: Layout, **further: Any) -> "ReadOptions":
        from riskbound.data import ReadOptions

        lists = items(self.classes) or None, items(self.drop), items(self.categorical)
        return ReadOptions(self.label, *lists, keep_case=self.keep_case, **layout.given() | further)


@dataclass(frozen=True)
class AttackOptions:
    eps: Annotated[
        str | None,
        text(
            "E",
            "The attack's radius: 0.05 in the file's units, 5% of each feature's range, or 0.1sd "
            "in standard deviations. Or give --move. Default: no attack.",
        ),
    ] = None
    move: Moves = None
    attacker: Attacker = None
    norm: Annotated[str | None, text("inf|2|1", "The attack's norm. Default: inf.")] = None
    feature_range: Annotated[
        str | None,
        text("LO,HI", "Where features lie. It fixes the scaling and confines the attacker."),
    ] = None
    fixed: Fixed = None

    def as_requested(
        self,
    ) -> tuple[float | str | None, str | None, list[float] | None, list[str], list[str], list[str]]:
        """As the fields of a `Request`."""
        return (
            None if self.eps is None else radius(self.eps),
            self.norm,
            limits(self.feature_range),
            items(self.fixed),
            self.move or [],
            items(self.attacker),
        )


@dataclass(frozen=True)
class UseOptions:
    rounds: Annotated[
        str | None, text("all|best|N", "The rounds that answer, of XGBoost that stopped early.")
    ] = None
    missing: Annotated[float | None, text("X", "XGBoost's code for a missing value, or nan.")] = (
        None
    )
    model_categories: Annotated[
        list[str] | None,
        text(
            "COL=A,B",
            "A column's categories in the order of their codes. Or COL=codes if its numbers are "
            "the codes, or COL=stored for LightGBM's next table. Repeat it for each column.",
        ),
    ] = None
    first_index: Annotated[
        int | None, text("0|1", "The number of the model's first column in a LIBSVM file.")
    ] = None
    absent: Annotated[
        str | None, text("zero|missing", "What XGBoost gets for a feature that a LIBSVM row lacks.")
    ] = None

    def as_requested(self) -> "ModelUse":
        from riskbound.verification.files.use import ModelUse

        rounds = int(self.rounds) if self.rounds and self.rounds.isdecimal() else self.rounds
        categories = self.model_categories and tuple(map(_category_table, self.model_categories))
        return ModelUse(rounds, self.missing, categories or None, self.first_index, self.absent)


def _category_table(typed: str) -> tuple[str, list[Any] | str]:
    from riskbound.verification.files.use import CODES, STORED

    column, _, table = typed.partition("=")
    if not (column and table):
        raise ValueError(f"--model-categories takes COL=A,B,C; got {typed!r}.")
    if table in (CODES, STORED):
        return column, table
    with suppress(ValueError):
        return column, list(map(float, items(table)))
    return column, items(table)


@dataclass(frozen=True)
class Output:
    out: Annotated[
        Path | None, text("DIR", "Write the results and a report to this new folder.")
    ] = None
    force: Force = False
    as_json: Json = False


@dataclass(frozen=True)
class Workers:
    jobs: Annotated[int | None, text("N", "The cores to use. Default: all, where that pays.")] = (
        None
    )

    def count(self, n_cells: float, are_threads: bool = False) -> int:
        is_worth_it = are_threads or n_cells > _WORTH_WORKERS
        return self.jobs if self.jobs is not None else -1 if is_worth_it else 1


@dataclass(frozen=True)
class Cluster(Workers):
    scheduler: Annotated[str | None, text("ADDRESS", "Run on this Dask cluster instead.")] = None

    def count(self, n_cells: float, are_threads: bool = False) -> int:
        return -1 if self.scheduler else super().count(n_cells, are_threads)


def ungrouped(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer needs it, with an option for each field of a dataclass that it takes."""
    own = signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)
    }
    flat = [
        inner.replace(kind=inner.KEYWORD_ONLY)
        for name, each in own.items()
        for inner in (signature(groups[name]).parameters.values() if name in groups else [each])
    ]

    @wraps(command)
    def run(**values: Any) -> None:
        for name, kind in groups.items():
            values[name] = kind(**{each.name: values.pop(each.name) for each in fields(kind)})
        with ExitStack() as stack:
            for name in _SOURCES_OF_ROWS:
                if values.get(name):
                    from riskbound.data.containers import rereadable

                    values[name] = stack.enter_context(rereadable(values[name]))
            command(**values)

    vars(run)["__signature__"] = Signature(flat)
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run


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


def share(flag: str, typed: str) -> float:
    """From a number below 1, or a percentage."""
    with suppress(ValueError):
        if 0 <= (found := float(typed.removesuffix("%")) / (100 if "%" in typed else 1)) < 1:
            return found
    raise ValueError(f"{flag} is a share of rows, such as 0.01 or 1%; got {typed!r}.")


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


def command_line(context: Context) -> str:
    return shlex.join(["riskbound", *context.obj])
