"""Options that several commands share, and how their text is read."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    str, Argument(metavar="DATA", help="A CSV or npz file, or breast-cancer, digits or wine.")
]
Label = Annotated[
    str | None, Option(metavar="COL", help="The label column. Default: the last; y in an npz.")
]
Classes = Annotated[str | None, Option(metavar="A,B", help="Keep only the rows of these classes.")]
Eps = Annotated[
    str,
    Option(
        metavar="E",
        help="The attack's radius: 0.05 in the file's units, 5% of each feature's range, "
        "or 0.1sd in standard deviations.",
    ),
]
Norm = Annotated[str, Option(metavar="inf|2|1", help="The norm that the radius is measured in.")]
FeatureRange = Annotated[
    str | None,
    Option(
        metavar="LO,HI", help="Where features lie. It fixes the scaling and confines the attacker."
    ),
]
Confidence = Annotated[float, Option(metavar="P", help="The probability that a bound holds.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="Decides the split. Do not shop for one.")]
Jobs = Annotated[
    int | None, Option(metavar="N", help="Processes. Default: all cores on large data.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write the results to this new folder.")]
Force = Annotated[bool, Option("--force", help="Replace an earlier run in --out.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]

# Below this many cells, starting the workers takes longer than they save.
_WORTH_WORKERS = 100_000


def items(text: str | None) -> list[str] | None:
    return None if text is None else [item.strip() for item in text.split(",")]


def numbers(flag: str, text: str, kind: type[float]) -> list[float]:
    try:
        return [kind(item) for item in text.split(",")]
    except ValueError:
        what = "whole numbers" if kind is int else "numbers"
        raise ValueError(f"{flag} takes {what} with commas between them; got {text!r}.") from None


def radius(text: str) -> float | str:
    """A number, or the text itself for the library to read as a relative radius."""
    try:
        return float(text)
    except ValueError:
        return text


def limits(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise ValueError(
            f"--feature-range takes two numbers, such as 0,255; got {text!r}."
        ) from None
    return low, high


def workers(jobs: int | None, n_cells: int) -> int:
    return jobs if jobs is not None else -1 if n_cells > _WORTH_WORKERS else 1
