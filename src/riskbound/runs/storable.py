"""Put any fitted model into a form that a run can store: plain arrays, or else a skops file."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from riskbound.inputs import Array, Estimator, Rows
from riskbound.options import option
from riskbound.preprocessing.step import Step
from riskbound.threat import ThreatModel
from riskbound.verification.families.intervals import IntervalModel, Intervals
from riskbound.verification.families.sets import Sets
from riskbound.verification.families.thresholded import Thresholded
from riskbound.verification.files.extras import library
from riskbound.verification.files.loading import IN_MEMORY, LoadedModel, opened, with_classes
from riskbound.verification.files.stored_form import ModelFile, plain_form, stored_form
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.model import Scorer, VerifiableModel
from riskbound.verification.probabilities import with_probability_link
from riskbound.verification.registry import read_model
from riskbound.verification.scores import PROBABILITY, score_name
from riskbound.verification.set_classifier import SetClassifier
from riskbound.verification.threshold_classifier import ThresholdClassifier, position_of
from riskbound.wrappers import Unwrapped, is_regressor, unwrap


def storable_model(
    model: Estimator,
    X: Rows,
    threat: ThreatModel,
    steps: tuple[Step, ...] = (),
    classes: Array | None = None,
) -> VerifiableModel:
    """Give a model that predicts on the rows X as this one does after these `steps`.

    With `classes`, it names those in place of its own.
    """
    if isinstance(model, VerifiableModel) and not steps and classes is None:
        return model
    if isinstance(model, ThresholdClassifier):
        positive = position_of(model.positive, model.scorer)
        scorer = _stored_scorer(model.scorer, X, threat, steps, classes, positive)
        core = Thresholded(cast(Scorer, scorer.core), positive, model.threshold)
        return replace(scorer, core=core)
    if isinstance(model, SetClassifier):
        scorer = _stored_scorer(model.scorer, X, threat, steps, classes, None)
        return replace(scorer, core=Sets(cast(Scorer, scorer.core), model.offsets, model.by_ratio))
    if isinstance(model, IntervalRegressor):
        return _with_intervals(model, X, threat, steps)
    own_classes = None if is_regressor(model) else np.asarray(model.classes_)
    classes = own_classes if classes is None else classes
    model, steps = _apart_from_steps(model, steps)
    if isinstance(model, VerifiableModel):
        is_renamed = classes is not None and not np.array_equal(classes, model.classes_)
        return read_model(Unwrapped(steps, Unwrapped((), model, classes) if is_renamed else model))
    plain = plain_form(steps, LoadedModel(model, classes, IN_MEMORY, ()), X, threat)
    if plain is not None and plain.stored is not None:
        return plain.stored
    return stored_form(steps, _as_skops_file(model, classes), X, threat)


def _with_intervals(
    model: IntervalRegressor, X: Rows, threat: ThreatModel, steps: tuple[Step, ...]
) -> VerifiableModel:
    """Store the regressors that make a model's intervals, each behind steps of its own."""

    def stored(member: Estimator | None) -> Any:
        return None if member is None else storable_model(member, X, threat, steps)

    point = stored(model.estimator_)
    members = stored(model.low), stored(model.high), stored(model.scale)
    return IntervalModel((), Intervals(point, model.offset, *members), point.feature_names_in_)


def _stored_scorer(
    scorer: Estimator,
    X: Rows,
    threat: ThreatModel,
    steps: tuple[Step, ...],
    classes: Array | None,
    positive: int | None,
) -> VerifiableModel:
    """Store the scores that a threshold, or the size of sets, was chosen on."""
    if isinstance(scorer, VerifiableModel):
        stored = storable_model(scorer, X, threat, steps, classes)
        if (fitted := scorer.library) is None:
            return stored
        return with_probability_link(stored, Unwrapped((*steps, *fitted.steps), fitted.core), X)
    # These are a library's own scores, which only that library gives to the last bit.
    name = score_name(scorer)
    library_model, steps = _apart_from_steps(scorer, steps)
    classes = np.asarray(scorer.classes_) if classes is None else classes
    loaded = _as_skops_file(library_model, classes)
    core = ModelFile(
        content=np.frombuffer(loaded.content, np.uint8),
        classes_=loaded.classes_,
        is_readable=False,
        score_name=name,
        probability_of=positive if name == PROBABILITY else None,
    )
    return VerifiableModel(steps, core, unwrap(Unwrapped(steps, loaded)).feature_names)


def _apart_from_steps(
    model: Estimator, steps: tuple[Step, ...]
) -> tuple[Estimator, tuple[Any, ...]]:
    """Part a user's estimator from any steps that prepare a table's cells for it, after `steps`."""
    if isinstance(model, Unwrapped) and isinstance(model.core, LoadedModel):
        return model.core.estimator, (*steps, *model.steps)
    return model, steps


def _as_skops_file(model: Estimator, classes: Array | None) -> LoadedModel:
    """Write an estimator in the skops format and open it again, as a stored run will."""
    try:
        loaded = opened(library("skops.io").dumps(model), "as a skops file")
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"This {type(unwrap(model).core).__name__} cannot be stored in a run, since plain "
            f"arrays do not reproduce it and nothing is pickled. {error} Its report can still be "
            f"written, and so can a run of its {option('predictions')}."
        ) from None
    return loaded if classes is None else with_classes(loaded, classes.tolist())
