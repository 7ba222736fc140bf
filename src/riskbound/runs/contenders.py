"""Compare two sides on a table, each of them a run, a model's file or a column of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from riskbound.certification.comparison.contender import (
    CHALLENGER,
    CHAMPION,
    Contender,
    mixed_tasks,
    passed_by_both,
    require_agreed_order,
)
from riskbound.certification.comparison.judging import Measure, bar_for, compared, margin_in
from riskbound.certification.comparison.pairing import on_more_columns
from riskbound.certification.decisions.certified_slices import rows_by_slice, slice_columns
from riskbound.certification.intake import with_inherited
from riskbound.certification.spec import Spec
from riskbound.data import Data, ReadOptions, Source, load
from riskbound.data.source import GeneralNote, folded, listed
from riskbound.inputs import Rows
from riskbound.options import option
from riskbound.options.groups import CertifyOptions
from riskbound.quantities.goal import Goal
from riskbound.records.comparison import ComparisonRecord
from riskbound.records.origin import DataSummary, Origin
from riskbound.runs.hashes import row_fingerprints
from riskbound.runs.request import Request, reading_from
from riskbound.runs.sources.from_file import FromFile
from riskbound.runs.sources.from_run import FromRun
from riskbound.runs.sources.model_fit import require_best_order
from riskbound.runs.stored import StoredRun
from riskbound.runs.typed_attack import require_moves, typed_classes
from riskbound.threat import Attack

_MODEL_SUFFIXES = ".json", ".ubj", ".txt", ".cbm", ".skops", ".onnx", ".pkl", ".joblib"


@dataclass(frozen=True)
class Named:
    """One side as the user named it, with the labels that its file's classes stand for."""

    role: str
    model: str
    classes: Sequence[str] = ()

    @property
    def is_run(self) -> bool:
        """Tell whether it names a run's folder."""
        return Path(self.model).is_dir()

    @property
    def is_column(self) -> bool:
        """Tell whether it names a column of predictions, and no file that is or could be there."""
        path = Path(self.model)
        return not (path.exists() or path.suffix.casefold() in _MODEL_SUFFIXES)


@dataclass(frozen=True, eq=False)
class _Side:
    """A contender, the table as it was read for that one, and its run if it has one."""

    contender: Contender
    rows: Data
    run: StoredRun | None = None

    @property
    def certified_attack(self) -> Attack:
        """Give the attack that its run was certified under. Without a run there is none."""
        return Attack(0.0) if self.run is None else Attack.from_threat(self.run.certificate.threat)

    def checked(self, attack: Attack, joined: Data, assume: Sequence[str], goal: Goal) -> Data:
        """Check the rows as this side has read them. The `attack` is on the `joined` columns."""
        own = self.rows.X
        if isinstance(joined.X, pd.DataFrame) and isinstance(own, pd.DataFrame) and own.shape[1]:
            order = own.columns.get_indexer(joined.X.columns)
            attack = attack.rearranged(list(joined.X.columns), order, own.shape[1])
        if self.run is None:
            return self.contender.checked(self.rows, attack, assume, goal=goal)
        assume = with_inherited(assume, self.run.asked.assume)
        # Rows on which the champion was merely counted gave the challenger no edge.
        seen = (
            self.run.training_fingerprints
            if self.contender.role == CHAMPION
            else self.run.known_rows
        )
        return self.contender.checked(self.rows, attack, assume, goal=goal, seen=seen)


def compare_on_table(
    table: Source,
    sides: tuple[Named, Named],
    options: CertifyOptions,
    *,
    metric: str | None,
    margin: str,
    as_certified: bool,
) -> ComparisonRecord:
    """Judge the first side, the challenger, against the second. The `options` are for both.

    With `as_certified`, the attack is that of the champion's run, or else of the challenger's.
    """
    request = Request(options)
    measure = Measure(metric, tolerance=options.tolerance, cap=options.cap)
    challenger, champion = _read_sides(table, sides, request, measure)
    is_left_open = options.eps is None and not request.is_attacked
    as_certified |= is_left_open and champion.certified_attack.is_active
    rows = _joined(challenger.rows, champion.rows, request.is_attacked or as_certified)
    notes = list(dict.fromkeys([*challenger.rows.notes, *champion.rows.notes]))
    if as_certified:
        attack = _certified_attack(challenger, champion, rows, request)
    else:
        attack = _typed_attack(challenger, champion, rows, request)
    has_own_attack = challenger.certified_attack.is_active or champion.certified_attack.is_active
    if has_own_attack and not attack.is_active:
        advice = f"For a run's own, pass {option('as_certified', True)}."
        notes.append(GeneralNote(f"This compares without an attacker. {advice}"))

    positive = options.positive
    if positive is not None and not rows.is_regression:
        (positive,) = typed_classes([positive], champion.rows)
    goal = None if champion.run is None else champion.run.record.decision.goal
    measure = measure._replace(positive=positive)
    bar = bar_for(measure, challenger.contender, champion.contender, goal, rows)
    allowed = margin_in(margin, bar.metric)
    checked = passed_by_both(
        replace(rows, notes=notes),
        challenger.checked(attack, rows, options.assume, bar.goal),
        champion.checked(attack, rows, options.assume, bar.goal),
    )
    if champion.run is not None:
        _require_champions_slices(champion.run, checked)
    spec = Spec(attack=attack, confidence_level=options.confidence, seed=options.seed)
    comparison = compared(challenger.contender, champion.contender, checked, spec, bar)
    comparison.require_telling(allowed)
    return ComparisonRecord(
        comparison=comparison,
        challenger=challenger.contender.name,
        champion=champion.contender.name,
        margin=allowed,
        data=DataSummary.of(checked, table),
        origin=Origin.of(options.seed),
    )


def _require_champions_slices(champion: StoredRun, rows: Data) -> None:
    """Refuse rows that lack a slice on which the champion has a requirement."""
    masks = rows_by_slice(champion.record.decision.scorecard, rows.slices)
    columns = [
        each.name for each in slice_columns(champion.record.decision.scorecard) if not each.edges
    ]
    for (by, value), is_inside in masks.items():
        if by in columns and not is_inside.any() and "new-slices" not in rows.assume:
            raise ValueError(
                f"The champion has a requirement on its slices, and no row has {by} {value}. Add "
                f"such rows. If the slices have changed, pass {option('assume', 'new-slices')}."
            )


def _read_sides(
    table: Source, named: tuple[Named, Named], request: Request, measure: Measure
) -> tuple[_Side, _Side]:
    """Read the table once for each side, and refuse labels that the two read differently."""
    if named[0].model == named[1].model:
        raise ValueError(f"Both sides are {named[0].model}. Name a challenger and a champion.")
    if request.model_use.given and all(side.is_column or side.is_run for side in named):
        raise ValueError(f"{request.model_use.as_options()} is for a model in a file.")
    reading = _shared_reading(named, reading_from(request.options))
    if measure.regression_options and all(side.is_column for side in named):
        reading = replace(reading, is_regression=True)
    sides: dict[str, _Side] = {}
    # A model says what the task is, and a column of predictions is read for that.
    for side, other in sorted([named, named[::-1]], key=lambda pair: pair[0].is_column):
        sides[side.role] = _read_side(table, side, other, request, reading)
        schema = sides[side.role].rows.schema
        reading = replace(reading, label=schema.label, is_regression=schema.is_regression)
    challenger = sides[CHALLENGER]
    champion = sides[CHAMPION]
    if not _have_same_labels(challenger.rows, champion.rows):
        raise ValueError(
            f"The two sides read the labels in {reading.label!r} differently: as "
            f"{listed(np.unique(challenger.rows.y))}, and as {listed(np.unique(champion.rows.y))}."
        )
    for one, another in (challenger, champion), (champion, challenger):
        if one.rows.is_by_position:
            columns, others = (each.rows.schema.names or () for each in (one, another))
            require_agreed_order(one.contender.role, columns, others, request.options.assume)
    return challenger, champion


def _have_same_labels(first: Data, second: Data) -> bool:
    """Tell whether two readings of a table have the same labels, but for their spelling."""
    if first.is_regression:
        return np.array_equal(first.y, second.y)
    return list(map(folded, first.y)) == list(map(folded, second.y))


def _shared_reading(named: Sequence[Named], reading: ReadOptions) -> ReadOptions:
    """Take the task, label and classes from the sides' runs unless given, and any slices."""
    runs = [StoredRun.open(Path(side.model)) for side in named if side.is_run]
    if not runs:
        return reading
    if runs[0].schema.is_regression != runs[-1].schema.is_regression:
        raise mixed_tasks(CHALLENGER if runs[0].schema.is_regression else CHAMPION)
    if len({run.certificate.kept_classes for run in runs}) > 1 and not reading.classes:
        raise ValueError(
            f"The runs kept different classes. Name those to compare on, with {option('classes')}."
        )
    champion = runs[-1] if named[-1].is_run else None
    goal = None if champion is None else champion.record.decision.goal
    if champion and goal and any(each.needs_slices for each in goal.requirements):
        reading = replace(reading, by=champion.reading.by)
    return replace(
        reading,
        label=reading.label or runs[0].schema.label,
        classes=reading.classes or runs[0].reading.classes,
        is_regression=runs[0].schema.is_regression,
    )


def _read_side(
    table: Source, side: Named, other: Named, request: Request, reading: ReadOptions
) -> _Side:
    """Read the table for one side, to which the `other` side's column is no feature."""
    classes_option = f"{side.role}_classes"
    if side.classes and (side.is_run or side.is_column):
        raise ValueError(f"{option(classes_option)} is for a model in a file.")
    request = Request(replace(request.options, model=side.model, model_classes=side.classes))
    if side.is_run:
        from_run = FromRun(request, reading, keeps_slices=False)
        rows = from_run.read(table)
        name = f"the run in {side.model!r}"
        contender = Contender.of(side.role, from_run.model, rows, name, from_run.run.certificate)
        return _Side(contender, rows, from_run.run)

    if other.is_column:
        reading = replace(reading, drop=[*reading.drop, other.model])
    if side.is_column:
        rows = load(table, replace(reading, predictions=side.model))
        name = f"the predictions in {side.model!r}"
        return _Side(Contender.of(side.role, rows.predictions, rows, name), rows)

    from_file = FromFile(request, reading, classes_option, is_one_of_two=True)
    if reading.is_regression not in (None, from_file.loaded.predicts_numbers):
        raise mixed_tasks(other.role if reading.is_regression else side.role)
    rows = from_file.read(table)
    fitted = from_file.predictor()
    contender = Contender.of(side.role, fitted.model, rows, fitted.name)
    if side.role == CHAMPION and from_file.matched.are_classes_numbered:
        # A champion that is misread looks worse than it is, even if its numbers are the labels.
        require_best_order(contender.predictions, rows.y, fitted.model.classes_, classes_option)
    return _Side(contender.noting(fitted.premises.assumptions, fitted.premises.warnings), rows)


def _joined(first: Data, second: Data, is_attacked: bool) -> Data:
    """Give the rows with the columns that either side reads."""
    if not first.X.shape[1] or not second.X.shape[1]:
        return first if first.X.shape[1] else second
    if not (isinstance(first.X, pd.DataFrame) and isinstance(second.X, pd.DataFrame)):
        if is_attacked and not _are_equal(first.X, second.X):
            raise ValueError("One attack on both needs sparse rows that both read alike.")
        return first
    shared = first.X.columns.intersection(second.X.columns)
    for name in shared if is_attacked else ():
        if not first.X[name].equals(second.X[name]):
            raise ValueError(
                f"The two sides read the column {name!r} differently, as numbers or as categories, "
                "so no one attack fits both. Compare them without an attack."
            )
    X = pd.concat([first.X, second.X.drop(columns=shared)], axis="columns")
    schema = replace(
        first.schema,
        names=list(X.columns),
        categorical=[*first.schema.categorical, *second.schema.categorical],
        n_features=X.shape[1],
    )
    return replace(first, X=X, schema=schema)


def _are_equal(first: Rows, second: Rows) -> bool:
    is_same_shape = first.shape == second.shape
    return is_same_shape and np.array_equal(row_fingerprints(first), row_fingerprints(second))


def _typed_attack(challenger: _Side, champion: _Side, rows: Data, request: Request) -> Attack:
    """Make the attack that the options describe, which needs both sides' models."""
    for side in (challenger.contender, champion.contender):
        if request.is_attacked and side.model is None:
            raise ValueError(
                f"An attack needs the {side.role}'s model, and not its predictions alone."
            )
    attack = request.attack_on(rows).filled_from(Attack(0.0))
    require_moves(attack)
    return attack


def _certified_attack(challenger: _Side, champion: _Side, rows: Data, request: Request) -> Attack:
    """Give the attack of the champion's run, the bar to clear, or else the challenger's."""
    options = request.options
    as_certified = option("as_certified", True)
    narrows = options.fixed or options.feature_range or options.whole or options.limits
    if request.is_attacked or options.norm or narrows:
        raise ValueError(
            f"Give either the run's attack, as {as_certified} does, or a whole one of your own."
        )
    for side in (champion, challenger):
        attack = side.certified_attack
        if side.run is None or not attack.is_active:
            continue
        attack = replace(attack, effort=options.effort or attack.effort)
        if side.run.schema.names is None or not isinstance(rows.X, pd.DataFrame):
            return attack
        order = rows.X.columns.get_indexer(pd.Index(side.run.schema.names))
        return on_more_columns(attack, order, rows.X.shape[1])
    raise ValueError(f"{as_certified} needs a run that was certified under an attack.")
