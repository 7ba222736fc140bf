"""The libraries that only some readers need."""

from importlib import import_module
from typing import Any


class MissingExtraError(ImportError, ValueError):
    """A library is not installed. To the command line it is bad input like any other."""


_DISTRIBUTIONS = {"imblearn": "imbalanced-learn", "onnx": "onnx onnxruntime"}


def library(module: str) -> Any:
    """Import a module, or raise an error that says what to install."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise MissingExtraError(
            f"This model needs {package}, which cannot be imported ({error}). "
            f"Install it with: pip install {_DISTRIBUTIONS.get(package, package)}"
        ) from None
