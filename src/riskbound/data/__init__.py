"""Files in, a table out. docs/data.md describes what is read, and how."""

from riskbound.data.labelled import Labelled, load, load_like
from riskbound.data.source import Reading

__all__ = ["Labelled", "Reading", "load", "load_like"]
