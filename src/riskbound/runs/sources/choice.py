"""Tell from the options where the model comes from, and refuse those that do not go with that."""

from dataclasses import replace
from enum import Enum, auto
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from riskbound.certification.selection.named_models import MODELS
from riskbound.certification.spec import HOLDOUT
from riskbound.options import option
from riskbound.runs.request import Request, reading_from
from riskbound.runs.run import Run
from riskbound.runs.sources.columns import FromColumns
from riskbound.runs.sources.from_file import FromFile
from riskbound.runs.sources.from_object import FromObject
from riskbound.runs.sources.from_run import FromRun
from riskbound.runs.sources.source import ModelSource
from riskbound.runs.sources.trained import Trained
from riskbound.verification.files.loading import LoadedModel
from riskbound.wrappers import is_regressor


class _Kind(Enum):
    """What the option `model` holds."""

    UNTRAINED = auto()
    RUN = auto()
    FILE = auto()
    FITTED = auto()


def source_for(request: Request) -> ModelSource:
    """Choose the source of the model that a request is about."""
    options = request.options
    reading = replace(reading_from(options), is_regression=request.is_regression)
    kind = _kind_of(options.model)
    _require_consistent(request, kind)
    if reading.scores and kind not in (_Kind.FILE, _Kind.FITTED):
        _require_no_model(request, "scores")
        return FromColumns(request, replace(reading, positive=options.positive))
    if kind is _Kind.UNTRAINED and not (reading.predictions or reading.proven):
        return Trained(request, reading)
    if kind is _Kind.UNTRAINED:
        _require_no_model(request, "predictions" if reading.predictions else "proven")
        needs_features = bool(reading.proven) and request.names_columns
        return FromColumns(request, replace(reading, needs_features=needs_features))

    if list(options.method) != [HOLDOUT]:
        raise ValueError(
            f"A stored model is certified by counting its errors. Drop {option('method')}."
        )
    reading = replace(reading, needs_features=bool(reading.proven))
    if kind is _Kind.RUN:
        return FromRun(request, reading)
    return FromFile(request, reading) if kind is _Kind.FILE else FromObject(request, reading)


def _kind_of(model: Any) -> _Kind:
    """Tell what was given as the model. A text that is no path is taken for a model's name."""
    if isinstance(model, Run):
        return _Kind.RUN
    if isinstance(model, LoadedModel):
        return _Kind.FILE
    if not isinstance(model, str | PathLike):
        return _Kind.FITTED if _is_fitted(model) else _Kind.UNTRAINED
    path = Path(model)
    if model in MODELS:
        return _Kind.UNTRAINED
    if path.is_dir():
        return _Kind.RUN
    is_path = path.exists() or path.suffix or isinstance(model, PathLike)
    return _Kind.FILE if is_path else _Kind.UNTRAINED


def _is_fitted(model: Any) -> bool:
    """Tell whether an estimator is fitted. One that cannot be fitted is taken to be."""
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise TypeError(
            f"{option('model')} takes a name, an estimator, a model's file or a run; got {model!r}."
        )
    classes = getattr(model, "classes_", None)
    if not hasattr(model, "fit") or (classes is not None and len(classes)):
        return True
    # CatBoost's regressors list no classes, whether they are fitted or not.
    if (classes is not None and not is_regressor(model)) or not hasattr(model, "__sklearn_tags__"):
        return False
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _require_consistent(request: Request, kind: _Kind) -> None:
    """Refuse options that do not apply to this kind of model, or to each other."""
    options = request.options
    for_file = f"is for a model in a file. Give that with {option('model')}."
    if options.model_classes and kind not in (_Kind.FILE, _Kind.FITTED):
        raise ValueError(f"{option('model_classes')} {for_file}")
    if request.model_use.given and kind is not _Kind.FILE:
        raise ValueError(f"{request.model_use.as_options()} {for_file}")
    if options.scores and (options.predictions or options.proven):
        other = option("proven" if options.proven else "predictions")
        raise ValueError(f"Give either {other} or {option('scores')}.")
    if options.proven and options.test is not None:
        raise ValueError(
            f"{option('test')} would verify the model, which {option('proven')} leaves to another "
            "tool."
        )


def _require_no_model(request: Request, column: str) -> None:
    """Refuse options that need a model, where the option `column` stands in for one."""
    options = request.options
    is_default = isinstance(options.model, str) and options.model == "auto"
    if list(options.method) != [HOLDOUT] or not is_default:
        raise ValueError(
            f"{option(column)} is about a model that lives elsewhere. Drop {option('model')} and "
            f"{option('method')}."
        )
    if request.is_attacked and not options.proven:
        raise ValueError(
            f"{option(column)} bounds the clean error only, or other metrics without an attacker. "
            f"Drop {option('eps')}, {option('move')} and {option('attacker')}; or give the model's "
            f"file with {option('model')}, or an outside verifier's verdicts with "
            f"{option('proven')}."
        )
    if options.test is not None and not options.scores:
        raise ValueError(f"With {option(column)} there is no model for {option('test')}.")
