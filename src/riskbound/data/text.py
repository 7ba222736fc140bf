"""A file as text, whole or line by line."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from riskbound.data.source import Reading, opened

MOST_LINE_CHARACTERS = 50_000_000


@contextmanager
def decoded(path: Path, reading: Reading) -> Iterator[IO[str]]:
    with opened(path) as stream:
        try:
            text = io.TextIOWrapper(stream, reading.encoding or "utf-8-sig")
        except LookupError:
            raise ValueError(f"--encoding {reading.encoding} names no known encoding.") from None
        yield text


def numbered_lines(stream: IO[str]) -> Iterator[tuple[int, str]]:
    """Stripped lines. One that never ends is refused before it fills the memory."""
    for number, line in enumerate(iter(partial(stream.readline, MOST_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MOST_LINE_CHARACTERS:
            raise ValueError(
                f"line {number} is over the limit of {MOST_LINE_CHARACTERS:,} characters. "
                "Give each row a line of its own."
            )
        yield number, line.strip()


def quoted(word: str) -> str:
    """For a message, which a long word must not flood."""
    return repr(word if len(word) <= 60 else word[:60] + "...")
