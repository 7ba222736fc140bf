"""Weka's ARFF, from lines of text to attributes and rows of numbers."""

import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from math import nan

from riskbound.data.source import MOST_CELLS, MOST_SPARSE_COLUMNS, require_within_limits
from riskbound.data.text import quoted

# Weka starts a comment at any %, and skips an empty cell. Other programs write both 5% and ",,".
_TOKEN = re.compile(
    r"""
      '(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+"
    | [^\0- ,{}'"%] [^\0- ,{}'"]*+ (?: (?=\ *[,}]) | (?<=%)$ )
    | [^\0- ,{}'"%]+
    | %.* | [{}'"]
    | (?<![^,]) (?=[ \t]*+(?:,|$))
    """,
    re.VERBOSE,
)
_NEEDS_TOKENS = re.compile(r"""[\0- {}'"%]""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3][0-7]{2}|[0-7]{1,2}|.)")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


@dataclass(frozen=True, slots=True)
class Attribute:
    """One declared column of an ARFF file.

    `kind` is numeric, nominal, string or date. `codes` numbers the values of the last three.
    """

    name: str
    as_written: str
    kind: str
    codes: dict[str, int]

    def number(self, token: str) -> float:
        """Read a token as a number, as the code of its text, or as NaN if it is missing."""
        if token in ("?", ""):
            return nan
        text = _unquoted(token) if token[0] in "'\"{}" else token
        if self.kind == "numeric":
            try:
                return float(text)
            except ValueError:
                raise ValueError(
                    f"has {quoted(text)} in the numeric attribute {self.name!r}. Correct it."
                ) from None
        if self.kind == "nominal" and text not in self.codes:
            raise ValueError(
                f"has {quoted(text)}, which attribute {self.name!r} does not declare. "
                "Correct it, or declare it."
            )
        return self.codes.setdefault(text, len(self.codes))


@dataclass
class Relation:
    """Rows in compressed sparse form. A value is a number, a code, or NaN if it is missing."""

    attributes: list[Attribute] = field(default_factory=list)
    values: "array[float]" = field(default_factory=lambda: array("d"))
    columns: "array[int]" = field(default_factory=lambda: array("i"))
    row_starts: list[int] = field(default_factory=lambda: [0])
    lines: list[int] = field(default_factory=list)
    skipped_lines: list[int] = field(default_factory=list)
    has_sparse_rows: bool = False


def parse(lines: Iterable[tuple[int, str]]) -> Relation:
    """Read the attributes and the rows from an ARFF file's numbered lines."""
    relation = Relation()
    in_data = False
    for number, line in lines:
        tokens = _tokens(line)
        if not any(tokens):
            continue
        try:
            if in_data:
                _add_row(relation, tokens, number)
            else:
                in_data = _add_declaration(relation, tokens, number)
        except ValueError as error:
            raise ValueError(f"line {number} {error}") from None
        _require_within_limits(relation)
    if not (in_data and relation.attributes):
        raise ValueError(
            "it lacks ARFF's @attribute lines or its @data line. Is it another format?"
        )
    return relation


def _require_within_limits(relation: Relation) -> None:
    """Refuse a relation that has grown past a limit on its size."""
    is_dense = relation.lines and not relation.has_sparse_rows
    n_lines = len(relation.lines) or len(relation.skipped_lines)
    require_within_limits(n_lines, len(relation.attributes) if is_dense else 1)
    if len(relation.attributes) > MOST_SPARSE_COLUMNS or len(relation.values) > MOST_CELLS:
        raise ValueError(
            f"it is over the limit of {MOST_SPARSE_COLUMNS:,} attributes or {MOST_CELLS:,} "
            "values. Use part of it."
        )


def _tokens(line: str) -> list[str]:
    """Split a line into tokens, with their quotes and any empty cells, but no comment."""
    if not _NEEDS_TOKENS.search(line):
        return line.split(",")
    return list(takewhile(lambda token: token[:1] != "%", _TOKEN.findall(line)))


def _unquoted(token: str) -> str:
    """Take the quotes and escapes out of a token, and refuse a stray quote or brace."""
    if token in ("'", '"', "{", "}"):
        raise ValueError(f"has a stray {token}. Put the value in quotes, with \\ before a quote.")
    return _ESCAPE.sub(_unescaped, token[1:-1]) if token[0] in "'\"" else token


def _unescaped(escape: re.Match[str]) -> str:
    """Give the character that a backslash escape stands for."""
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


def _without_weight(tokens: list[str]) -> list[str]:
    """Take a final weight of {1} off the tokens, and refuse any other weight."""
    if len(tokens) <= 3 or tokens[-3] != "{" or tokens[-1] != "}":
        return tokens
    if not re.fullmatch(r"1(\.0*)?", tokens[-2]):
        raise ValueError(
            f"has the weight {{{tokens[-2]}}}, and weights are not supported: a bound counts "
            "each row once. Remove the weights."
        )
    return tokens[:-3]


def _add_declaration(relation: Relation, tokens: list[str], line: int) -> bool:
    """Add a line of the header to the relation, and tell whether it is the last one."""
    keyword, *words = filter(None, tokens)
    keyword = keyword.lower()
    if keyword == "@attribute":
        relation.attributes.append(_attribute(words))
    elif keyword == "@data" and words:
        _add_row(relation, words, line)
    elif keyword not in ("@relation", "@data"):
        relation.skipped_lines.append(line)
    return keyword == "@data"


def _attribute(words: list[str]) -> Attribute:
    """Build an attribute from the words that follow @attribute."""
    if len(words) < 2:
        raise ValueError("needs a name and a type after @attribute.")
    name = _unquoted(words[0])
    as_written = words[0].strip("'\"")
    kind, *rest = _without_weight(words[1:])
    if kind == "{":
        if rest[-1:] != ["}"]:
            raise ValueError(f"must end the values of {name!r} with }}. Keep them on one line.")
        values = dict.fromkeys(map(_unquoted, rest[:-1]))
        return Attribute(name, as_written, "nominal", {each: j for j, each in enumerate(values)})
    # What follows the type is a range, which Weka does not enforce, or the format of a date.
    kind = re.split(r"[\[(]", _unquoted(kind).lower())[0]
    if kind in ("numeric", "real", "integer"):
        return Attribute(name, as_written, "numeric", {})
    if kind in ("string", "date"):
        # Code 0 stands for what a sparse row leaves out.
        return Attribute(name, as_written, kind, {"0": 0})
    if kind == "relational":
        raise ValueError(
            f"declares {name!r} relational, and a table within a cell is not supported. "
            "Flatten it to one value a cell."
        )
    raise ValueError(
        f"gives {name!r} the unknown type {quoted(kind)}. Use numeric, string, date or "
        "{values}, and put a name with spaces in quotes."
    )


def _add_row(relation: Relation, tokens: list[str], line: int) -> None:
    """Add a dense or a sparse row to the relation."""
    attributes = relation.attributes
    width = len(relation.attributes)
    if len(tokens) != width or tokens[-1] == "}" or tokens[0] == "{":
        tokens = _without_weight(list(filter(None, tokens)))
    columns: Sequence[int] = range(width)
    if tokens[0] == "{":
        columns = _sparse_columns(tokens, width)
        tokens = tokens[2:-1:2]
        attributes = [attributes[j] for j in columns]
        relation.has_sparse_rows = True
    elif len(tokens) != width:
        raise ValueError(
            f"has {len(tokens):,} values where there are {width:,} attributes. Correct it: "
            "a missing value is ?, and text with spaces, quotes or % goes in quotes."
        )
    relation.values.extend(map(Attribute.number, attributes, tokens))
    relation.columns.extend(columns)
    relation.row_starts.append(len(relation.values))
    relation.lines.append(line)


def _sparse_columns(tokens: list[str], width: int) -> list[int]:
    """List the columns that a sparse row gives values for, and refuse a malformed row."""
    indices = tokens[1:-1:2]
    if tokens[-1] != "}" or len(tokens) % 2 or not all(map(str.isdecimal, indices)):
        raise ValueError("is not a sparse row of the form {index value, index value}. Correct it.")
    columns = list(map(int, indices))
    if max(columns, default=0) >= width:
        raise ValueError(
            f"has the index {max(columns)}, but the attributes run from 0 to {width - 1}. "
            "Correct it."
        )
    if len(set(columns)) < len(columns):
        raise ValueError("gives an index twice. Keep one of its values.")
    return columns
