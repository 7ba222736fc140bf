"""The libraries that only some readers need."""

from importlib import import_module
from typing import Any


class MissingExtraError(ImportError, ValueError):
    """A library is not installed. To the command line it is bad input like any other."""


def library(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This model needs {module.partition('.')[0]}, which cannot be imported ({error}). "
            f"Install it with: pip install 'riskbound[{extra}]'"
        ) from None
