"""Results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType
from rich.text import Text

from riskbound.data import Data
from riskbound.report.text import printable

_MOST_NOTES = 10


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def note(message: str) -> None:
    print(f"note: {printable(message)}", file=sys.stderr)


def noted(rows: Data) -> Data:
    """The rows, once the reader's notes on them have been shown."""
    for each in rows.notes[:_MOST_NOTES]:
        note(each)
    if len(rows.notes) > _MOST_NOTES:
        note(f"{len(rows.notes) - _MOST_NOTES:,} more notes are in the JSON.")
    return rows


def show(
    record: dict[str, Any],
    as_json: bool,
    draw: Callable[[dict[str, Any]], list[RenderableType]],
    folder: Path | None = None,
) -> None:
    if as_json:
        print(json.dumps(record, indent=2, allow_nan=False))
    out = console()
    for part in [] if as_json else draw(record):
        # A sentence stays on one line when piped, so that it can be searched for.
        out.print(part, soft_wrap=not out.is_terminal and isinstance(part, Text))
    if folder is not None:
        note(f"Wrote {folder}. Open {folder / 'report.html'} in a browser.")
