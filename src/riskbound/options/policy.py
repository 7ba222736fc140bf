"""A policy file: TOML whose keys are the long options of `riskbound certify`."""

import datetime
import hashlib
import os
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from riskbound.options.declaration import Declaration, Form, Names
from riskbound.options.gate import VERDICT_FILES
from riskbound.options.groups import CertifyOptions
from riskbound.options.spelling import PYTHON_NAMES, option

_NOT_IN_A_POLICY = "config", "data", "json", "scheduler"
_EXPECTED = {
    Form.TEXT: "one value: text in quotes, or a number",
    Form.INTEGER: "a whole number, without quotes",
    Form.NUMBER: "a number, without quotes",
    Form.LIST: "a list of texts",
    Form.REPEATED: "a list of texts",
    Form.SWITCH: "true or false, without quotes",
    Form.YES_OR_NO: "true or false, without quotes",
}


class _WrongTypeError(Exception):
    """A value is not of a type that its option takes."""


@dataclass(frozen=True)
class Policy:
    """The content of a policy file.

    Attributes
    ----------
    sha256 : the hash of the file, with Unix line ends.
    keys : each option's key as the file spells it, by the option's name.
    written : each option's value as the command line would have it.
    options : the same, with paths that lead from the working directory.
    """

    path: Path
    sha256: str
    keys: Mapping[str, str]
    written: Mapping[str, Any]
    options: Mapping[str, Any]


def read_policy(path: Path, is_built_in: Callable[[str, str], bool]) -> Policy:
    """Read a policy, and refuse a key that is unknown, doubled, or has a value of the wrong type.

    `is_built_in` tells whether an option's text names a model or a table of ours, and so no path.
    """
    text, table = _parsed(path)
    if not table:
        raise ValueError(f"The policy {path} sets no option, so it would let any model pass.")
    declarations = CertifyOptions.declarations()
    keys: dict[str, str] = {}
    written = {}
    options = {}
    for key, value in table.items():
        name = _option_named(key, path)
        if name in keys:
            raise ValueError(f"In {path}, {keys[name]} and {key} are the same option. Keep one.")
        if value in ([], {}):
            raise ValueError(f"In {path}, {key} is empty. Give it a value, or leave it out.")
        keys[name] = key
        declaration = declarations[name]
        try:
            written[name] = options[name] = _as_typed(declaration, value)
        except _WrongTypeError:
            is_path = declaration.names is Names.PATH
            expected = "a path in quotes" if is_path else _EXPECTED[declaration.form]
            raise ValueError(f"In {path}, {key} takes {expected}; got {value!r}.") from None
        if _is_path(declaration, written[name], path) and not is_built_in(name, written[name]):
            options[name] = os.path.join(os.path.dirname(path), written[name])
    return Policy(path, hashlib.sha256(text.encode()).hexdigest(), keys, written, options)


def verdict_files_in(path: Path) -> dict[str, Path]:
    """Find the files for CI that a policy names. It goes line by line, as one may be broken."""
    files: dict[str, Path] = {}
    with suppress(OSError):
        for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
            with suppress(tomllib.TOMLDecodeError):
                for key, value in tomllib.loads(line).items():
                    if key in VERDICT_FILES and isinstance(value, str):
                        files[key] = path.parent / value
    return files


def _parsed(path: Path) -> tuple[str, dict[str, Any]]:
    """Give a policy's text, and its keys and values."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return text, tomllib.loads(text)
    except OSError as error:
        raise ValueError(f"Cannot read the policy {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ValueError(f"The policy {path} is not UTF-8 text. Save it as that.") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(
            f"The policy {path} is not TOML: {error}.{_line_of(error, text)}"
        ) from None


def _line_of(error: tomllib.TOMLDecodeError, text: str) -> str:
    """Quote the line that an error points to, since the error itself names no key."""
    lines = text.rstrip().split("\n")
    is_at_end = "end of document" in str(error)
    for number, line in enumerate(lines, 1):
        if f"at line {number}," in str(error) or (is_at_end and number == len(lines)):
            return f" That line is: {line[:200]}"
    return ""


def _option_named(key: str, path: Path) -> str:
    """Find the option that a key stands for. It may have underscores for dashes."""
    name = key.replace("-", "_")
    if name in _NOT_IN_A_POLICY:
        raise ValueError(f"In {path}, {key} cannot be set. Give it beside {option('config')}.")
    names = [known for known in CertifyOptions.declarations() if known not in _NOT_IN_A_POLICY]
    if name in names:
        return name
    meant = {known: known for known in names} | {new: old for old, new in PYTHON_NAMES.items()}
    close = get_close_matches(name.casefold(), meant, n=1)
    hint = "The keys are the long options of riskbound certify, under no [heading]."
    if close:
        hint = f"Did you mean {meant[close[0]].replace('_', '-')}?"
    raise ValueError(f"In {path}, there is no option {key!r}. {hint}")


def _as_typed(declaration: Declaration, value: Any) -> Any:
    """Turn a TOML value into what the command line would give its option."""
    form = declaration.form
    if form is Form.TEXT:
        return _as_text(declaration, value)
    if form in (Form.LIST, Form.REPEATED):
        return _as_items(declaration, value)
    numeric: dict[Form, list[type]] = {Form.INTEGER: [int], Form.NUMBER: [int, float]}
    if type(value) not in numeric.get(form, [bool]):
        raise _WrongTypeError
    return value


def _as_text(declaration: Declaration, value: Any) -> str:
    """Spell the value of an option that takes one text. A list may stand for one like LO,HI."""
    if declaration.names is Names.PATH and not (isinstance(value, str) and value):
        raise _WrongTypeError
    if isinstance(value, list) and "," in declaration.metavar:
        return ",".join(map(_spelled, value))
    return _spelled(value)


def _as_items(declaration: Declaration, value: Any) -> str | list[str]:
    """Spell the items of an option that takes several. A table may stand for ones like COL=SPEC."""
    if isinstance(value, dict) and "=" in declaration.metavar:
        return [f"{key}={_spelled(item)}" for key, item in value.items()]
    if isinstance(value, list):
        return list(map(_spelled, value))
    if not isinstance(value, str):
        raise _WrongTypeError
    return value


def _spelled(value: Any) -> str:
    """Write a text, a number or a date as it would be typed."""
    if isinstance(value, bool) or not isinstance(value, str | int | float | datetime.date):
        raise _WrongTypeError
    return str(value)


def _is_path(declaration: Declaration, value: Any, policy: Path) -> bool:
    """Tell whether an option's value is a path, which then starts at the policy's folder."""
    if declaration.names is Names.COLUMN_OR_FILE:
        # A file of this name in the working directory must not stand in for a missing one.
        return (policy.parent / value).is_file() or Path(value).is_file()
    return declaration.names is Names.PATH
