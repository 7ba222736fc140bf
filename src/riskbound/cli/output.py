"""Results go to standard output, and everything else to standard error."""

import json
from contextlib import AbstractContextManager
from typing import Any

from rich.console import Console, RenderableType


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def working(message: str) -> AbstractContextManager[Any]:
    return console(stderr=True).status(message)


def show(parts: list[RenderableType]) -> None:
    for part in parts:
        # A sentence stays on one line when piped, so that it can be searched for.
        out = console()
        out.print(part, soft_wrap=not out.is_terminal and hasattr(part, "plain"))


def show_json(record: dict[str, Any]) -> None:
    print(json.dumps(record, indent=2, allow_nan=False))
