"""Notice a model that is nearly flawless on rows from which nothing of the kind can be learnt."""

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from riskbound.checks.inspection import Inspection
from riskbound.inputs import Array, Rows, row_hashes, take
from riskbound.verification.engine import predict

_FEWEST_ROWS = 300
_MOST_ROWS = 2000
# With more classes or columns, a model that had many more rows may well be that much better.
_MOST_CLASSES = 3
_MOST_COLUMNS = 100
_NEARLY_FLAWLESS = 0.015
_HARD = 0.12
_TIMES_WORSE = 12
# In a regression, hard rows leave a learner this share of a constant answer's error.
_HARD_TO_REGRESS = 0.25
# A prediction meets a target exactly if it is within this share of the targets' spread.
_EXACT = 1e-5
_FEWEST_EXACT = 10
_EXACT_SHARE = 0.08


def too_good_to_be_new(inspection: Inspection) -> str | None:
    """Say so if models that learn from these rows err many times as often as the model does."""
    data = inspection.data
    features = [feature for feature in inspection.columns if feature.is_feature]
    has_few_classes = data.is_regression or inspection.labels.max() < _MOST_CLASSES
    is_plain = has_few_classes and 0 < len(features) <= _MOST_COLUMNS
    # A forest can make nothing of free text, from which the model may have learnt much.
    has_text = any(feature.kind is not None and not feature.is_numeric for feature in features)
    can_learn = len(data) >= _FEWEST_ROWS and data.X.ndim == 2 and is_plain and not has_text
    if not (can_learn or data.is_regression):
        return None
    chosen = np.random.default_rng(0).permutation(len(inspection.sampled_rows))[:_MOST_ROWS]
    rows = inspection.sampled_rows[chosen]
    assert inspection.use.model is not None
    predictions = predict(inspection.use.model, take(data.X, rows))
    if data.is_regression and (
        sign := known_by_heart(take(data.X, rows), data.y[rows], predictions)
    ):
        return sign
    if not can_learn:
        return None
    X = np.column_stack([feature.codes[chosen] for feature in features])
    if data.is_regression:
        return _too_near(X, data.y[rows], predictions)
    return _too_often_right(X, inspection.labels[rows], np.mean(predictions != data.y[rows]))


def known_by_heart(X: Rows, y: Array, predictions: Array) -> str | None:
    """Say so if a regressor meets some targets exactly, and is well off most of the others.

    Rows or targets that repeat may be met by nature, so only those that stand alone count.
    """
    values, places, counts = np.unique(y, return_inverse=True, return_counts=True)
    tolerance = _EXACT * np.abs(y - np.median(y)).mean()
    is_alone = (counts[places] <= 2) & ~pd.Series(row_hashes(X)).duplicated(keep=False).to_numpy()
    errors = np.abs(predictions - y)[is_alone]
    is_exact = errors <= tolerance
    if is_exact.all() or np.median(errors[~is_exact]) < 1000 * tolerance:
        return None
    # A tree answers with a training target, and meets the next value as often as a row's own.
    n_by_chance = sum(
        np.sum(np.abs(predictions - values[(places + step) % len(values)])[is_alone] <= tolerance)
        for step in (-1, 1)
    )
    if is_exact.sum() < max(_FEWEST_EXACT, _EXACT_SHARE * len(errors)) + 3 * n_by_chance:
        return None
    return f"it meets {is_exact.mean():.0%} of their targets exactly, and is well off the others"


def _too_near(X: Array, y: Array, predictions: Array) -> str | None:
    """Say so if regressors that learn from these rows are many times as far off as the model."""
    spread = np.abs(y - np.median(y)).mean()
    error = np.abs(predictions - y).mean()
    if _TIMES_WORSE * error >= spread:
        return None
    forest = ExtraTreesRegressor(20, max_features=0.5, random_state=0)
    plane = make_pipeline(StandardScaler(), Ridge())
    usual = min(
        np.abs(cross_val_predict(learner, X, y, cv=KFold(3)) - y).mean()
        for learner in (forest, plane)
    )
    if usual < max(_HARD_TO_REGRESS * spread, _TIMES_WORSE * error):
        return None
    return (
        f"it is off by {error:.2g} on average, where a model that has not seen them is off by "
        f"{usual:.2g}"
    )


def _too_often_right(X: Array, y: Array, error: float) -> str | None:
    """Say so if classifiers that learn from these rows err far more often than the model does."""
    if error > _NEARLY_FLAWLESS:
        return None
    forest = ExtraTreesClassifier(20, max_features=0.5, random_state=0)
    # Where a plane parts the classes, trees are slow to find it.
    plane = make_pipeline(StandardScaler(), RidgeClassifier())
    usual = min(
        np.mean(cross_val_predict(learner, X, y, cv=KFold(3)) != y) for learner in (forest, plane)
    )
    if usual < max(_HARD, _TIMES_WORSE * error):
        return None
    return (
        f"it errs on {error:.1%} of them, where a model that has not seen them errs on {usual:.0%}"
    )
