"""Refuse a feature that gives the label away, such as one filled in after the outcome."""

from typing import NoReturn

import numpy as np

from riskbound.checks.columns import Column
from riskbound.checks.inspection import Inspection
from riskbound.checks.target_leaks import follows_target, formula_of_target
from riskbound.checks.use import FEATURE
from riskbound.inputs import Array

_FEWEST_ROWS = 60
_FEWEST_IN_CLASS = 15
# Balanced errors from one column alone. The best of an ordinary table is above 0.07.
_GIVES_AWAY_AS_NUMBER = 0.01
_GIVES_AWAY = 0.03
_STRONG = 0.2
_CLOSE = 0.05
_MOST_BINS = 64
_MOST_SIMULATED = 5
_MOST_MARKING = 4


def refuse_leaks(inspection: Inspection) -> None:
    """Raise an error if a feature tells the classes apart, or was made from the target."""
    features = [feature for feature in inspection.columns if feature.is_feature]
    if inspection.assumes("no-leak") or not features:
        return
    if inspection.data.is_regression:
        _refuse_leaks_of_target(inspection, features)
    else:
        _refuse_leaks_of_class(inspection, features)


def _refuse_leaks_of_target(inspection: Inspection, features: list[Column]) -> None:
    """Raise an error if a feature follows the target exactly, or a few make it up together."""
    targets = inspection.data.y[inspection.sampled_rows]
    if len(targets) < _FEWEST_ROWS or _is_simulation(inspection, features):
        return
    inspection.looks_for("leaks")
    for column in features:
        if not inspection.is_vouched_for(column) and (cause := follows_target(column, targets)):
            _stop(inspection, column, cause)
    if found := formula_of_target(features, targets):
        terms, formula = found
        if not any(map(inspection.is_vouched_for, terms)):
            inspection.stop(
                f"The label is {formula}, but for a constant and rounding. If one of these columns "
                f"is made from it, or known only with it, {inspection.use.result} will not hold "
                "for new rows.",
                "Do without that column.",
                overruled_by=f"{FEATURE}{terms[0].name}",
            )


def _refuse_leaks_of_class(inspection: Inspection, features: list[Column]) -> None:
    """Raise an error if one feature alone tells the classes apart, by its values or their lack."""
    classes = inspection.labels[inspection.sampled_rows]
    sizes = np.bincount(classes)
    is_judged = (sizes >= _FEWEST_IN_CLASS)[classes]
    if is_judged.sum() < _FEWEST_ROWS or np.sum(sizes >= _FEWEST_IN_CLASS) < 2:
        return
    inspection.looks_for("leaks")
    _, firsts, classes = np.unique(classes[is_judged], return_index=True, return_inverse=True)
    labels = inspection.data.y[inspection.sampled_rows][is_judged][firsts]
    errors = [
        _balanced_error(feature.codes[is_judged], feature.is_numeric, classes)
        for feature in features
    ]
    # In an easy task, such as telling a 0 from a 1, many honest columns come close.
    rivals = [error for error in errors if _GIVES_AWAY_AS_NUMBER < error < _STRONG]
    runner_up = sorted([*errors, np.inf])[1]
    is_simulation = _is_simulation(inspection, features)

    marks = [
        _by_usual_value(feature, feature.codes[is_judged], classes, labels) for feature in features
    ]
    # So do the pixels that only one digit ever covers.
    marks = marks if sum(map(bool, marks)) <= _MOST_MARKING else [None] * len(marks)

    for j in np.argsort(errors, kind="stable"):
        column = features[j]
        error = errors[j]
        if inspection.is_vouched_for(column):
            continue
        cause = _by_missing_values(column.codes[is_judged], classes, labels)
        is_close = runner_up < error + _CLOSE
        is_easy = is_close and len(rivals) >= 2 + (_GIVES_AWAY_AS_NUMBER < error < _STRONG)
        if cause is None and not (is_easy or is_simulation):
            cause = _by_all_values(column, error, len(labels)) or marks[j]
        if cause is not None:
            _stop(inspection, column, cause)


def _is_simulation(inspection: Inspection, features: list[Column]) -> bool:
    """Tell whether the features are a few nameless numbers, which may well settle the label."""
    return inspection.data.schema.names is None and len(features) <= _MOST_SIMULATED


def _stop(inspection: Inspection, column: Column, cause: str) -> NoReturn:
    """Refuse the rows because a column gives the label away, for this cause."""
    inspection.stop(
        f"Column {column.name!r} gives the label away: {cause}. If it is filled in after "
        f"the outcome, or made from it, {inspection.use.result} will not hold for new rows.",
        inspection.how_to_drop(column),
        overruled_by=f"{FEATURE}{column.name}",
    )


def _by_missing_values(codes: Array, classes: Array, labels: Array) -> str | None:
    """Say so if being missing, or being filled, marks most of one class and hardly another row."""
    is_missing = codes < 0
    if not is_missing.any():
        return None
    for state, is_marked in (("filled", ~is_missing), ("blank", is_missing)):
        in_class, others = _shares(is_marked, classes)
        is_sign = (in_class >= 0.5) & (others <= 0.01)
        is_sign |= in_class - others >= 1 - 4 * _GIVES_AWAY
        for code in np.flatnonzero(is_sign):
            return (
                f"it is {state} in {in_class[code]:.0%} of the rows of class {labels[code]}, and "
                f"in {others[code]:.1%} of the others"
            )
    return None


def _by_all_values(column: Column, error: float, n_classes: int) -> str | None:
    """Say so if the column's values tell all classes apart."""
    is_measurement = column.is_numeric and column.n_values > n_classes
    if error > (_GIVES_AWAY_AS_NUMBER if is_measurement else _GIVES_AWAY):
        return None
    return f"it alone tells the classes apart, with a balanced error of {error:.1%}"


def _by_usual_value(column: Column, codes: Array, classes: Array, labels: Array) -> str | None:
    """Say so if leaving the usual value, such as 0, marks most of a class and few other rows."""
    usual = column.counts.argmax()
    in_class, others = _shares(codes != usual, classes)
    is_sign = ((in_class >= 0.5) & (others <= 0.002)) | ((in_class >= 0.85) & (others <= 0.02))
    for code in np.flatnonzero(is_sign):
        value = column.sample[column.codes == usual].tolist()[0]
        return (
            f"it is other than {value!r} in {in_class[code]:.0%} of the rows of class "
            f"{labels[code]}, and in {others[code]:.1%} of the others"
        )
    return None


def _shares(is_marked: Array, classes: Array) -> tuple[Array, Array]:
    """Give, for each class, the share of its rows that are marked and that of the other rows."""
    marked = np.bincount(classes, is_marked)
    sizes = np.bincount(classes)
    return marked / sizes, (marked.sum() - marked) / (sizes.sum() - sizes)


def _balanced_error(codes: Array, is_numeric: bool, classes: Array) -> float:
    """Give the balanced error of the best rule on one column, with missing as one more value.

    A row is judged by the other rows of its value or, for many numbers, by the next row in order.
    """
    sizes = np.bincount(classes)
    n_values = int(codes.max()) + 2
    if is_numeric and n_values > min(_MOST_BINS, len(codes) / 5):
        shuffled = np.random.default_rng(0).permutation(len(codes))
        order = shuffled[np.argsort(codes[shuffled], kind="stable")]
        changes = np.flatnonzero(np.diff(classes[order]))
        # One change of class for each further class is just the boundary between them.
        n_wrong = max(0, len(changes) - len(sizes) - int(codes.min() < 0) + 1)
        # A stray row makes two changes, and weighs most if it is of the smallest class.
        return float(min(0.5, n_wrong / 2 / sizes.min() / len(sizes)))
    table = np.zeros((n_values, len(sizes)))
    np.add.at(table, (codes + 1, classes), 1)
    shares = table / sizes
    # A value that occurs once predicts nothing, though it fits its own row.
    right = shares.max(axis=1) * (table.sum(axis=1) > 1)
    return float(1 - right.sum() / len(sizes))
