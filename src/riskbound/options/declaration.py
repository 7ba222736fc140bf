"""How an option is declared, once, for both Python and the command line."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from typing import Any

from riskbound.options import parsers, spelling

_DECLARATION = "declaration"


class Form(Enum):
    """How an option is typed on the command line."""

    TEXT = auto()
    INTEGER = auto()
    NUMBER = auto()
    # Items with commas between them, or in repeated options.
    LIST = auto()
    # Repeated options, each of which may hold commas.
    REPEATED = auto()
    SWITCH = auto()
    # A switch that also has a form with "no".
    YES_OR_NO = auto()


class Names(Enum):
    """Whether an option's value can be a path, which in a policy starts at that file's folder."""

    NO_PATH = auto()
    PATH = auto()
    COLUMN_OR_FILE = auto()


# Takes an option's name and a value from either interface, and gives the value to work with.
Parser = Callable[[str, Any], Any]


@dataclass(frozen=True)
class Declaration:
    """What both interfaces know of an option. Its `help` names other options in backticks."""

    form: Form
    metavar: str
    help: str
    parse: Parser
    names: Names = Names.NO_PATH


def declare(
    form: Form,
    metavar: str,
    help: str,
    parse: Parser,
    default: Any = None,
    names: Names = Names.NO_PATH,
) -> Any:
    """Make the dataclass field of an option."""
    declaration = Declaration(form, metavar, help, parse, names)
    return field(default=default, metadata={_DECLARATION: declaration})


def declare_text(metavar: str, help: str) -> Any:
    """Declare an option that takes one name."""
    return declare(Form.TEXT, metavar, help, parsers.text)


def declare_path(metavar: str, help: str) -> Any:
    """Declare an option that takes the path of a file or a folder."""
    return declare(Form.TEXT, metavar, help, parsers.text, names=Names.PATH)


def declare_list(metavar: str, help: str) -> Any:
    """Declare an option that takes several names."""
    return declare(Form.LIST, metavar, help, parsers.texts, ())


def declare_switch(help: str) -> Any:
    """Declare an option that is off unless it is given."""
    return declare(Form.SWITCH, "", help, parsers.truth, False)


@dataclass(frozen=True, kw_only=True)
class OptionGroup:
    """Options that belong together. Each value is parsed as the group is made."""

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if value is None:
                value = option.default
            elif isinstance(value, str) and not value:
                # A template's unset variable must not pass for an option that nobody wanted.
                raise ValueError(f"{spelling.option(option.name)} needs a value, and is empty.")
            elif value is not option.default:
                value = option.metadata[_DECLARATION].parse(option.name, value)
            object.__setattr__(self, option.name, value)

    @classmethod
    def declarations(cls) -> dict[str, Declaration]:
        """Give each option's declaration, by its name."""
        return {option.name: option.metadata[_DECLARATION] for option in fields(cls)}

    def given(self, *groups: "type[OptionGroup]") -> dict[str, Any]:
        """Give the options that differ from their defaults, of all or only of these groups."""
        values = {}
        for option in (option for group in groups or [type(self)] for option in fields(group)):
            value = getattr(self, option.name, option.default)
            is_plain = isinstance(value, str | int | float | tuple | None)
            if not (is_plain and repr(value) == repr(option.default)):
                values[option.name] = value
        return values
