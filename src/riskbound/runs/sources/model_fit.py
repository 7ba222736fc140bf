"""What was guessed about a model from elsewhere must fit its predictions."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from riskbound.bounds.guessing import beats_guessing
from riskbound.data.source import listed
from riskbound.inputs import Array, class_index
from riskbound.options import option

_LEVEL = 0.025
# What a regressor is often trained on in place of the label, and what undoes that.
_TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    "log({})": np.exp,
    "log(1 + {})": np.expm1,
    "log10({})": lambda values: 10.0**values,
    "log2({})": np.exp2,
    "sqrt({})": np.square,
}


def require_best_order(predictions: Array, y: Array, classes: Array, classes_option: str) -> None:
    """Refuse an order of the classes if another makes more predictions right, and name that one."""
    predicted = class_index(classes, predictions)
    true = class_index(classes, y)
    is_known = (predicted >= 0) & (true >= 0)
    confusion = np.zeros((len(classes), len(classes)))
    np.add.at(confusion, (predicted[is_known], true[is_known]), 1)
    places, best = linear_sum_assignment(-confusion)
    if confusion[places, best].sum() > np.trace(confusion):
        better = option(classes_option, ",".join(map(str, classes[best])))
        raise ValueError(
            f"The model knows its classes only by number. As {listed(classes)} it is right on "
            f"{np.trace(confusion) / len(y):.0%} of the rows, and another order fits better: pass "
            f"{better}, or whichever order it was trained with."
        )


def require_fitting_columns(predictions: Array, y: Array, is_regression: bool) -> None:
    """Refuse columns that were matched by position, if the model then does not beat a guess."""
    if is_regression:
        # A model of a quantile is off by a constant, which the variance leaves out.
        is_useful = np.var(y - predictions) < np.var(y)
        is_useful &= beats_guessing(_is_high(predictions), _is_high(y), None, _LEVEL)
    else:
        is_useful = beats_guessing(predictions, y, None, _LEVEL)
    if not is_useful:
        raise ValueError(
            "The model's columns were matched by position, and it does hardly better than "
            f"guessing. Check their order. If it is right, pass {option('assume', 'column-order')}."
        )


def _is_high(values: Array) -> Array:
    """Mark the upper half of the values, as nearly as ties at the median allow."""
    middle = np.median(values)
    halves = values > middle, values >= middle
    return np.asarray(min(halves, key=lambda half: abs(half.mean() - 0.5)))


def is_off_scale(predictions: Array, y: Array) -> bool:
    """Tell whether a regressor does worse than a constant, and mostly where few labels lie."""
    low, middle, high = np.quantile(y, [0.05, 0.5, 0.95])
    is_apart = not low <= np.median(predictions) <= high
    return is_apart and _mean_error(predictions, y) > _mean_error(middle, y)


def require_same_scale(predictions: Array, y: Array, label: str) -> None:
    """Refuse a regressor that is off the label's scale, and fits once a usual transform is undone.

    A bound on how far an attacker moves it would be in other units than the user means.
    """
    if not is_off_scale(predictions, y):
        return
    with np.errstate(over="ignore"):
        errors = {name: _mean_error(undo(predictions), y) for name, undo in _TRANSFORMS.items()}
    best = min(errors, key=errors.__getitem__)
    own_error = _mean_error(predictions, y)
    if errors[best] < min(own_error / 2, _mean_error(np.median(y), y)):
        transformed = best.format(label)
        raise ValueError(
            f"The model seems to predict {transformed}, and not {label!r}: its mean error is "
            f"{own_error:.4g}, and {errors[best]:.4g} once that is undone. Name a column that "
            f"holds {transformed} in {option('label')}, or give a model that undoes it itself, as "
            "a TransformedTargetRegressor does."
        )


def _mean_error(predictions: Array | float, y: Array) -> float:
    return float(np.mean(np.abs(predictions - y)))
