"""Files in, a table out."""

from riskbound.data.labelled import Labelled, load

__all__ = ["Labelled", "load"]
