"""Ask DuckDB's sniffer for the separator and the header, on a copy of the first lines."""

import glob
import re
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from riskbound.data.numerals import looks_numeric
from riskbound.data.records import holds_names, records
from riskbound.data.schema import Schema

SNIFFED_LINES = 100
# The sniffer would split a cell such as -1.234,5 at its decimal comma.
_COMMA_NUMBER = re.compile(
    r"(?:^|(?<=[;|\t]))[^,;|\t\n]{0,20}\d,\d+ ?%? *(?=[;|\t])|(?<=[;\t])[^,;|\t\n]{0,20}\d,\d+ *$"
    r"|(?<=\|)[-+\d. ]{1,20},\d+ *$"
)
# The sniffer's time and memory grow with the columns, so it sees only the start of a long line.
_LINE_START = re.compile(r"(?:[^,;|\t]*[,;|\t]?){1,100}")
# The sniffer would split a quoted cell that stands between spaces, or that the sample cuts off.
_QUOTED = re.compile(r'(?<![^,;|\t\n ])"(?:[^"]+|"")*+"?')


class Sniffed(NamedTuple):
    """What the sniffer found. The separator is empty if none fits the lines."""

    separator: str
    has_text_above_numbers: bool


@cache
def _database() -> Any:
    """Open the one DuckDB connection, which never downloads an extension."""
    import duckdb

    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def sniff(lines: Sequence[str], settings: str) -> Sniffed:
    """Run `sniff_csv` on lines without quotes, with further `settings` in SQL."""
    import duckdb

    with TemporaryDirectory() as folder, _database().cursor() as cursor:
        path = Path(folder, "sample.csv")
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        try:
            separator, has_header, columns = cursor.execute(
                "SELECT Delimiter, HasHeader, Columns FROM sniff_csv(?, quote='', escape='', "
                f"comment='', auto_type_candidates=['DOUBLE'], {settings})",
                [glob.escape(str(path))],
            ).fetchone()
        except duckdb.InvalidInputException:
            return Sniffed("", False)
    return Sniffed(separator, has_header and any(column["type"] == "DOUBLE" for column in columns))


def find_separator(sample: list[str], earlier: Schema | None) -> str:
    """Find the character that separates the cells in a file's first lines."""
    unquoted = _QUOTED.sub("x", "".join(sample))
    lines = list(islice(filter(str.strip, unquoted.split("\n")), SNIFFED_LINES))
    usual: str | None = earlier.dialect.get("separator") if earlier else None
    if earlier and usual and _fits_usual_separator(usual, sample, lines, earlier):
        return usual
    lines = [_COMMA_NUMBER.sub("0", _LINE_START.findall(line[:100_000])[0]) for line in lines]
    # A title or a note misleads the sniffer, so it then tries the lower lines, ragged or not.
    lower = lines[len(lines) // 2 :]
    if separator := _sniff_separator(lines, "skip=0") or _sniff_separator(
        lower, "null_padding=true"
    ):
        return separator
    # A space, which the sniffer does not try, also leaves a single column whole.
    return usual if earlier and usual and earlier.n_features == 1 else " "


def _fits_usual_separator(usual: str, sample: list[str], lines: list[str], earlier: Schema) -> bool:
    """Tell whether a further file shows the `usual` separator, that of the model's own file."""
    is_named = any(
        holds_names(row.cells, earlier.names or ()) for row in records(sample[:20], usual)
    )
    is_one_number = earlier.dialect.get("decimal") == "," and all(map(looks_numeric, lines))
    is_everywhere = usual not in ", " and all(usual in line for line in lines)
    return is_named or is_everywhere or (is_one_number and earlier.n_features == 1 and usual != ",")


def _sniff_separator(lines: list[str], settings: str) -> str | None:
    """Ask the sniffer for a separator, and accept it if at least half of the lines hold it."""
    # The sniffer takes whatever gives most columns, even the commas of text between tabs.
    outranked = {"\t": "[,;|]", ";": ","}
    if _count_numbers(lines, "|") > _count_numbers(lines, ","):
        outranked["|"] = ","
    for likelier, others in outranked.items():
        if all(likelier in line for line in lines):
            lines = [re.sub(others, "", line) for line in lines]
    separator = _only_separator(lines) or sniff(lines, settings).separator
    is_common = 2 * sum(separator in line for line in lines) >= len(lines)
    return separator if separator and is_common else None


def _only_separator(lines: Sequence[str]) -> str | None:
    """Give the separator without the sniffer, if there is no other and all lines have as many."""
    counts = {mark: {line.count(mark) for line in lines} for mark in ",;|\t"}
    present = [mark for mark in counts if any(counts[mark])]
    return present[0] if len(present) == 1 and len(counts[present[0]]) == 1 else None


def _count_numbers(lines: Sequence[str], separator: str) -> int:
    """Count the cells that are numbers if the lines are split at this separator."""
    return sum(looks_numeric(cell) for line in lines for cell in line.split(separator))
