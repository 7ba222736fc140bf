"""The two sides of the compare command, each a run, a model file or a column of predictions."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.certification.certificate import attack_of, within
from riskbound.certification.comparison import (
    CHALLENGER,
    CHAMPION,
    Contender,
    compared,
    on_more_columns,
    passed_by_both,
)
from riskbound.certification.intake import with_inherited
from riskbound.certification.release_gate import Bar, Comparison
from riskbound.data import Data, ReadOptions, load
from riskbound.data.source import GeneralNote, folded, listed
from riskbound.inputs import column_names
from riskbound.quantities.goal import Goal
from riskbound.runs.from_file import FromFile, with_pilot
from riskbound.runs.from_run import FromRun
from riskbound.runs.model_fit import require_best_order
from riskbound.runs.request import Request
from riskbound.runs.stored import StoredRun
from riskbound.runs.typed_attack import require_moves, typed_classes
from riskbound.threat import Attack

_MODEL_SUFFIXES = ".json", ".ubj", ".txt", ".cbm", ".skops", ".onnx", ".pkl", ".joblib"


@dataclass(frozen=True, eq=False)
class _Side:
    contender: Contender
    rows: Data
    run: StoredRun | None = None

    def checked(self, attack: Attack, joined: Data, request: Request, goal: Goal) -> Data:
        """Check the rows as this side has read them. The `attack` is on the `joined` columns."""
        if (names := column_names(joined.X)) and (own := self.rows.X).shape[1]:
            attack = attack.rearranged(names, own.columns.get_indexer(names), own.shape[1])
        if self.run is None:
            return self.contender.checked(self.rows, attack, request.assume, goal=goal)
        assume = with_inherited(request.assume, self.run.assume)
        # Rows on which the champion was merely counted gave the challenger no edge.
        seen = self.run.shaping_rows if self.contender.role == CHAMPION else self.run.known_rows
        return self.contender.checked(self.rows, attack, assume, goal=goal, seen=seen)


def compare_in(
    data: str, requests: tuple[Request, Request], reading: ReadOptions, is_as_certified: bool
) -> tuple[Comparison, Data, list[str]]:
    """Each request's `model` is one side. It also returns the rows, and the two sides' names."""
    if requests[0].model == requests[1].model:
        raise ValueError(f"Both sides are {requests[0].model}. Name a challenger and a champion.")
    is_file = [not (_is_column(each.model) or Path(each.model).is_dir()) for each in requests]
    if (use := requests[0].model_use).given and not any(is_file):
        raise ValueError(f"{use.as_options()} is for a model in a file.")
    reading, sides = _shared_reading(requests, reading), []
    columns = [each.model for each in requests if _is_column(each.model)]
    for role, request in zip((CHALLENGER, CHAMPION), requests, strict=True):
        sides.append(_side(role, data, request, reading, columns))
        reading = replace(reading, label=sides[0].rows.schema.label)
    first, second = (each.rows for each in sides)
    if list(map(folded, first.y)) != list(map(folded, second.y)):
        raise ValueError(
            f"The two sides read the labels in {reading.label!r} differently: as "
            f"{listed(np.unique(first.y))}, and as {listed(np.unique(second.y))}."
        )
    request, notes = requests[0], [*dict.fromkeys([*first.notes, *second.notes])]
    champion = sides[1].run
    is_silent = request.eps is None and not request.is_attacked
    is_as_certified |= bool(is_silent and champion and attack_of(champion.certificate).is_active)
    rows = replace(_joined(first, second, request.is_attacked or is_as_certified), notes=notes)
    attack = _certified(sides, rows, request) if is_as_certified else _typed(sides, rows, request)
    positive = None if request.positive is None else typed_classes([request.positive], second)[0]
    metric = next(iter(request.metrics), None)
    bar = Bar.of(None if champion is None else champion.goal, metric, positive, second.y)
    rows = passed_by_both(rows, *(each.checked(attack, rows, request, bar.goal) for each in sides))
    rows, pilot, _ = with_pilot(rows, attack, request.seed)
    counted = rows[np.setdiff1d(np.arange(len(rows)), [] if pilot is None else pilot.index)]
    new, old = (side.contender[counted.positions] for side in sides)
    measured_on = None if pilot is None else pilot.X
    found = compared(new, old, counted, attack, bar, request.confidence, measured_on)
    top = within(found.certificate, rows.kept_classes, rows.n_unlabelled > 0)
    return replace(found, certificate=top), rows, [new.name, old.name]


def _is_column(typed: str) -> bool:
    path = Path(typed)
    return not (path.exists() or path.suffix.casefold() in _MODEL_SUFFIXES)


def _shared_reading(requests: tuple[Request, Request], reading: ReadOptions) -> ReadOptions:
    """With the label and the classes of the runs, unless others are asked for."""
    runs = [StoredRun.open(Path(each.model)) for each in requests if Path(each.model).is_dir()]
    kept = {tuple(each.certificate.kept_classes or ()) for each in runs}
    if len(kept) > 1 and not reading.classes:
        raise ValueError(
            "The runs kept different classes. Name those to compare on, with --classes."
        )
    if not runs:
        return reading
    own = runs[0]
    label, classes = reading.label or own.schema.label, reading.classes or own.reading.classes
    return replace(reading, label=label, classes=classes)


def _side(
    role: str, data: str, request: Request, reading: ReadOptions, columns: list[str]
) -> _Side:
    is_run = Path(request.model).is_dir()
    others = replace(reading, drop=[*reading.drop, *(e for e in columns if e != request.model)])
    if request.model_classes and (is_run or _is_column(request.model)):
        raise ValueError(f"--{role}-classes is for a model in a file.")
    if _is_column(request.model):
        rows = load(data, replace(others, predictions=request.model))
        name = f"the predictions in {request.model!r}"
        return _Side(Contender.of(role, rows.predictions, None, rows.y, name), rows)
    if is_run:
        source = FromRun(request, reading)
        rows, run = source.read(data), source.run
        found = Contender.of(role, run.model, rows.X, rows.y, f"the run {request.model}")
        return _Side(found, rows, run)
    source_file = FromFile(request, others, f"--{role}-classes", is_one_of_two=True)
    model, assumptions, doubts = source_file.fitted(rows := source_file.read(data))
    found = Contender.of(role, model, rows.X, rows.y, source_file.name)
    if role == CHAMPION and source_file.file.are_classes_numbered:
        # A champion that is misread looks worse than it is, even if its numbers are the labels.
        require_best_order(found.answers, rows.y, source_file.model.classes_, "--champion-classes")
    return _Side(found.noting(assumptions, doubts), rows)


def _joined(first: Data, second: Data, is_attacked: bool) -> Data:
    """With the columns that either side reads."""
    if not first.X.shape[1] or not second.X.shape[1]:
        return first if first.X.shape[1] else second
    if sparse.issparse(first.X):
        if is_attacked and (first.X.shape != second.X.shape or (first.X != second.X).nnz):
            raise ValueError("One attack on both needs sparse rows that both read alike.")
        return first
    for name in first.X.columns.intersection(second.X.columns) if is_attacked else ():
        if not first.X[name].equals(second.X[name]):
            raise ValueError(
                f"The two sides read the column {name!r} differently, as numbers or as categories, "
                "so no one attack fits both. Compare them without an attack."
            )
    X = pd.concat([first.X, second.X.drop(columns=first.X.columns, errors="ignore")], axis=1)
    categorical = [*first.schema.categorical, *second.schema.categorical]
    schema = replace(first.schema, names=list(X), categorical=categorical, n_features=X.shape[1])
    return replace(first, X=X, schema=schema)


def _typed(sides: list[_Side], rows: Data, request: Request) -> Attack:
    if request.is_attacked and (lacking := [e for e in sides if e.contender.model is None]):
        role = lacking[0].contender.role
        raise ValueError(f"An attack needs the {role}'s model, and not its predictions alone.")
    require_moves(attack := request.attack_on(rows).filled_from(Attack(0.0)))
    if not attack.is_active and any(
        e.run and attack_of(e.run.certificate).is_active for e in sides
    ):
        note = "This compares without an attacker. For a run's own, pass --as-certified."
        rows.notes.append(GeneralNote(note))
    return attack


def _certified(sides: list[_Side], rows: Data, request: Request) -> Attack:
    """The champion's, which is the bar to clear, or else the challenger's."""
    if request.is_attacked or request.fixed or request.norm or request.feature_range:
        raise ValueError(
            "Give either the run's attack, as --as-certified does, or a whole one of your own."
        )
    for run in (each.run for each in sides[::-1] if each.run):
        if (attack := attack_of(run.certificate)).is_active:
            if run.schema.names is None:
                return attack
            order = rows.X.columns.get_indexer(run.schema.names)
            return on_more_columns(attack, order, rows.X.shape[1])
    raise ValueError("--as-certified needs a run that was certified under an attack.")
