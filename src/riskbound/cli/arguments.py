"""Refuse a command line on which an option would be lost without a word."""

import re
from collections import Counter
from itertools import pairwise
from typing import Any

from typer.core import TyperCommand

_LOOKS_LIKE_AN_OPTION = re.compile(r"--[A-Za-z]|-h$")


class StrictCommand(TyperCommand):
    """A command whose options must each have their value, and have it once."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Check the options as they were typed, and then parse them."""
        _refuse_missing_values(self.get_params(ctx), args)
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        _refuse_repeats(given, args)
        return super().parse_args(ctx, args)


def _refuse_missing_values(parameters: list[Any], args: list[str]) -> None:
    """Refuse an option whose value is blank, or is the next option.

    An unset shell variable leaves either, and a gate that vanished so would let any model pass.
    """
    takes_a_value = {
        flag
        for each in parameters
        for flag in each.opts
        if flag.startswith("-") and not each.is_flag
    }
    for word, following in pairwise([*args, ""]):
        flag, equals_sign, attached = word.partition("=")
        if flag not in takes_a_value:
            continue
        value = attached if equals_sign else following
        # Cells may be separated by spaces or tabs.
        if not (value if flag == "--separator" else value.strip()):
            raise ValueError(f"{flag} needs a value. See riskbound --help.")
        if not equals_sign and _LOOKS_LIKE_AN_OPTION.match(value):
            raise ValueError(
                f"{flag} needs a value, and is followed by the option {value}. If that is its "
                f"value, write {flag}={value}."
            )


def _refuse_repeats(given: list[Any], args: list[str]) -> None:
    """Refuse an option that takes one value and is given twice: the first would be lost."""
    for option, count in Counter(given).items():
        is_negated = not set(args).isdisjoint(option.secondary_opts)
        is_switch = getattr(option, "is_flag", False) and not is_negated
        if count > 1 and not (option.multiple or is_switch):
            raise ValueError(f"{option.opts[0]} is given {count} times, and takes one value.")
