"""Restate a certification of the caller's own X and y as that of a table, which a run stores.

A stored run reads later files as its own table was read. So the rows pass through the reader once,
and the model gets the steps that turn those cells back into what it was fitted on.
"""

from collections.abc import Container, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.certification.certificate import Certificate, amended
from riskbound.certification.decisions.decision import Decision
from riskbound.data import Data, InMemory, ReadOptions, load
from riskbound.data.source import listed
from riskbound.inputs import Estimator, Rows, take, to_float
from riskbound.preprocessing.step import Step
from riskbound.records.origin import DataSummary
from riskbound.runs.draft import Draft
from riskbound.runs.sources.model_inputs import ModelInputs
from riskbound.runs.storable import storable_model
from riskbound.threat import Attack
from riskbound.verification.engine import predict
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.set_classifier import SetClassifier
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.wrappers import Unwrapped

_AS_THEY_ARE = ReadOptions(keep_case=True, keep_footer=True)
_ROWS_TRIED = 100


def tabulated(draft: Draft) -> Draft:
    """Give the same certification with its rows as the reader gives them, and a model for those."""
    proof = draft.proof
    provenance = draft.provenance
    model = proof.model
    assert model is not None
    reading = provenance.reading
    data = proof.data
    if not data.is_from_file:
        data, reading = _with_labels_as_read(data, reading)
    given = provenance.given_model
    data, steps = _with_features_as_read(data, model if given is None else given)
    _require_accepted(Unwrapped(steps, model), data.X)

    spelling = {}
    as_array = None
    if not data.is_regression:
        spelling = dict(zip(proof.data.y.tolist(), data.y.tolist(), strict=True))
        classes = [spelling.get(label, label) for label in np.asarray(model.classes_).tolist()]
        as_array = np.array(classes, dtype=object if isinstance(classes[0], str) else None)
    threat = Attack.from_threat(proof.certificate.threat).on(data.X)
    stored_model = storable_model(model, data.X, threat, steps, as_array)

    decision = _relabelled(proof.decision, spelling)
    relabel = partial(_relabelled_certificate, spelling=spelling)
    record = replace(
        draft.record,
        decision=decision,
        by_method=[amended(certificate, relabel) for certificate in draft.record.by_method],
        data=DataSummary.of(data, provenance.data_name),
    )
    return replace(
        draft,
        proof=replace(proof, data=data, model=stored_model, decision=decision),
        record=record,
        provenance=replace(provenance, reading=reading, is_as_read=True),
    )


def _with_labels_as_read(data: Data, reading: ReadOptions) -> tuple[Data, ReadOptions]:
    """Read the labels, groups and slices as columns of a table, and say which columns those are."""
    features = list(map(str, data.schema.names or ()))
    label = _unused(reading.label or "y", features)
    table = pd.DataFrame({label: data.y})
    groups = None
    if data.groups is not None:
        groups = _unused(reading.groups or "group", [*features, label])
        table[groups] = pd.Series(data.groups).infer_objects()
    by = []
    for name, column in () if data.slices is None else data.slices.items():
        by.append(_unused(str(name), table.columns))
        table[by[-1]] = column.infer_objects().to_numpy()
    time = None if data.times is None else data.times.name
    reading = replace(
        _AS_THEY_ARE, label=label, groups=groups, by=by, is_regression=data.is_regression
    )
    # The reader takes no table without a feature.
    table[_unused("feature", table.columns)] = np.arange(len(table))
    as_classes = [] if data.is_regression else [label]
    read = load(InMemory(table), replace(reading, categorical=as_classes))
    classes = pd.unique(data.y)
    if len(read) < len(data) or len(pd.unique(read.y)) < len(classes):
        raise ValueError(
            f"The classes {listed(map(repr, classes.tolist()))} cannot be stored: in a table, some "
            "would read alike or as missing. Rename them."
        )
    others = [name for name in (label, groups, *by, time) if name and name not in features]
    schema = replace(
        data.schema,
        label=label,
        classes=read.schema.classes,
        columns=[*features, *others],
        frame_labels=read.schema.frame_labels,
    )
    as_read = replace(data, y=read.y, groups=read.groups, slices=read.slices, schema=schema)
    return as_read, replace(reading, time=time)


def _with_features_as_read(data: Data, model: Estimator) -> tuple[Data, tuple[Step, ...]]:
    """Read the features as a table's cells, and give the steps that restore them for the model."""
    X = data.X
    if X.ndim != 2:
        raise ValueError("A run stores a model of a table, and X is not rows by features.")
    if sparse.issparse(X):
        return replace(data, X=sparse.csr_array(to_float(X))), ()
    while isinstance(model, ThresholdClassifier):
        model = model.estimator
    if isinstance(model, IntervalRegressor | SetClassifier):
        model = model.estimator_
    features = pd.DataFrame(X).infer_objects().reset_index(drop=True)
    # The model and its attack took these for the numbers 0 and 1.
    features = features.astype(dict.fromkeys(features.select_dtypes(["bool", "boolean"]), float))
    inputs = ModelInputs.fitted_on(model, features)
    label = _unused("label", list(map(str, features)))
    table = features.assign(**{label: np.arange(len(features)) % 2})
    read = load(InMemory(table), replace(_AS_THEY_ARE, label=label), inputs.columns)
    known = data.schema
    names = list(read.schema.names or ())
    columns = [*(name for name in names if name not in known.columns), *known.columns]
    schema = replace(
        read.schema,
        label=known.label,
        classes=known.classes,
        columns=columns,
        frame_labels=known.frame_labels,
        is_regression=known.is_regression,
    )
    return replace(data, X=read.X, schema=schema), (inputs.as_fitted(read),)


def _require_accepted(model: Unwrapped, X: Rows) -> None:
    """Refuse a model that fails on a table's cells, as one does that needs dates or lists."""
    try:
        predict(model, take(X, slice(_ROWS_TRIED)))
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(
            "This model cannot be stored in a run, which gives it numbers, categories and text "
            f"alone. On those it fails with: {error}. Its report can still be written."
        ) from None


def _unused(name: str, taken: Container[str]) -> str:
    """Add underscores to a column's name until no other column has it."""
    while name in taken:
        name += "_"
    return name


def _relabelled(decision: Decision, spelling: Mapping[Any, Any]) -> Decision:
    """Write the classes that a decision names as the reader spells them."""
    decision = decision.amended(partial(_relabelled_certificate, spelling=spelling))
    return replace(decision, goal=decision.goal and decision.goal.relabelled(spelling))


def _relabelled_certificate(certificate: Certificate, spelling: Mapping[Any, Any]) -> Certificate:
    """Write the classes that one certificate names as the reader spells them."""

    def spelled(label: Any) -> Any:
        return spelling.get(label, label)

    scope = certificate.scope
    costs = scope.costs and tuple((spelled(label), cost) for label, cost in scope.costs)
    attackers = certificate.threat.classes
    return replace(
        certificate,
        bounded=replace(certificate.bounded, label=spelled(certificate.label)),
        scope=replace(scope, positive=spelled(scope.positive), costs=costs),
        threat=replace(certificate.threat, classes=attackers and tuple(map(spelled, attackers))),
    )
