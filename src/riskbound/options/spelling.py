"""How a message names an option: as Python's argument, or as the command line's flag."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_COMMAND: ContextVar[str | None] = ContextVar("command", default=None)
# scikit-learn's names, which every function here takes, by the flag's name.
PYTHON_NAMES = {
    "confidence": "confidence_level",
    "cost": "costs",
    "draws": "n_draws",
    "intercept": "fit_intercept",
    "jobs": "n_jobs",
    "seed": "random_state",
}


@contextmanager
def spelled_as_flags(command: str = "riskbound") -> Iterator[None]:
    """Make the messages within this block name flags, for the user who typed this `command`."""
    token = _COMMAND.set(command)
    try:
        yield
    finally:
        _COMMAND.reset(token)


def speaks_in_flags() -> bool:
    """Tell whether messages go to a user of the command line."""
    return typed_command() is not None


def typed_command() -> str | None:
    """Give the command line that is being run, or None if the caller is a Python program."""
    return _COMMAND.get()


def option(name: str, value: object = ...) -> str:
    """Write an option, with its value if one is given, as the user would type it.

    `option("time_format")` is `--time-format` or `time_format=`, `option("drop", "id")` is
    `--drop id` or `drop='id'`, and `option("header", False)` is `--no-header` or `header=False`.
    """
    if not speaks_in_flags():
        argument = PYTHON_NAMES.get(name, name)
        return f"{argument}=" if value is ... else f"{argument}={value!r}"
    flag = name.replace("_", "-")
    if value is ... or value is True:
        return f"--{flag}"
    if value is False:
        return f"--no-{flag}"
    return f"--{flag} {shlex.quote(str(value))}"
