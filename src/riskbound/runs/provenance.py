"""Where a certification's rows and model came from. None of it bears on a bound."""

from dataclasses import dataclass, field
from typing import Any

from riskbound.data import ReadOptions
from riskbound.inputs import Estimator
from riskbound.options.groups import CertifyOptions
from riskbound.records.gate import PolicyOrigin
from riskbound.records.sections import ModelOrigin
from riskbound.runs.stored import StoredRun
from riskbound.verification.files.use import ModelUse


@dataclass(frozen=True, eq=False, kw_only=True)
class Provenance:
    """What a run's record and files say beside its certificates.

    Attributes
    ----------
    call : the Python call that made the run.
    data_name, model_name : what the record calls the rows and the model that was asked for.
    reading : the options that the table was read with, or the names that its columns would have.
    is_as_read : whether the features are as the reader gives them, and not the caller's own X.
    options : those of `certify_table`, if that was called.
    policy : the file that some of those were read from.
    model_use : what the user has said of how production runs a model's file.
    model_origin : the file or the object that a fitted model was first read from.
    given_model : the caller's own fitted estimator, of which the run may hold a plain copy.
    earlier : the run that the model was taken from.
    """

    call: str
    data_name: str = "X"
    model_name: str = ""
    reading: ReadOptions = field(default_factory=ReadOptions)
    is_as_read: bool = False
    options: CertifyOptions = field(default_factory=CertifyOptions)
    policy: PolicyOrigin | None = None
    model_use: ModelUse = field(default_factory=ModelUse)
    model_origin: ModelOrigin | None = None
    given_model: Estimator | None = None
    earlier: StoredRun | None = None


def name_of_column(column: Any) -> str | None:
    """Give the name of a pandas or polars column, and None for anything without one."""
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else None
