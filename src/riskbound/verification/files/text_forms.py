"""Find the form in which a model knows a column's text, where it does not list its categories."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from riskbound.inputs import Array, Estimator
from riskbound.preprocessing.as_fitted import AS_WRITTEN, FORMS, AsFitted
from riskbound.verification.files.onnx_model import OnnxModel
from riskbound.verification.scores import DECISION, PROBABILITY
from riskbound.wrappers import ask, unwrap

_ROWS_TRIED = 1000
_NEW = "~new value~"
# What fillna and astype(str) leave of a missing value, for a model that takes no NaN.
_MISSING_TEXTS = "", "nan", "None", "NA", "missing", "Missing", "unknown", "Unknown"
_FEWEST_TO_JUDGE = 20

Scoring = Callable[[AsFitted, pd.DataFrame], Array | None]


def with_known_forms(step: AsFitted, model: Estimator, X: pd.DataFrame) -> AsFitted:
    """Give each column the form in which most rows score otherwise than with a new category.

    It raises an error for a column that the model reads, and knows in no form.
    """
    method = next(each for each in (PROBABILITY, DECISION, "predict") if hasattr(model, each))
    has_missing = X.isna().any().to_numpy()
    X = pd.concat(
        [X.iloc[:: -(-len(X) // _ROWS_TRIED)], X[X.isna().any(axis=1)][:_FEWEST_TO_JUDGE]]
    )

    def scores(candidate: AsFitted, rows: pd.DataFrame) -> Array | None:
        """Score the rows behind this step, or give None if the model refuses them."""
        try:
            return ask(model, method, candidate.transform(rows)).reshape(len(rows), -1)
        except Exception:
            # Each library has its own error for a category that it does not know.
            return None

    unlisted = [
        j
        for j, categories in enumerate(step.categories)
        if categories and not len(categories.values)
    ]
    # CatBoost takes no NaN among categories, so training must have had some text in its place.
    lacking = [
        j
        for j in unlisted
        if has_missing[j] and hasattr(unwrap(model).core, "get_cat_feature_indices")
    ]
    for j in lacking:
        step = _with(step, j, gap_text=_NEW)
    for j in unlisted:
        known = X.iloc[:, j].dropna().unique()[:_ROWS_TRIED]
        # Forms that spell these cells alike need not all be tried.
        forms = {tuple(FORMS[form](str(e)) for e in known): form for form in reversed(FORMS)}
        options = [_with(step, j, form=form) for form in FORMS if form in forms.values()]
        step, n_known = _best(options, j, X, scores)
        is_foreign = n_known == 0 and X.iloc[:, j].count() >= _FEWEST_TO_JUDGE
        if is_foreign and _depends_on(model, step, j, known):
            raise ValueError(
                f"The model knows none of the values in {step.names[j]!r}, such as {known[0]!r}. "
                "Write them as they were in training."
            )
    for j in lacking:
        options = [_with(step, j, gap_text=text) for text in _MISSING_TEXTS]
        step = _best(options, j, X[X.iloc[:, j].isna()], scores)[0]
    return step


def _with(step: AsFitted, column: int, **changes: str) -> AsFitted:
    """Copy the step, with these changes to the categories of one column."""
    categories = list(step.categories)
    categories[column] = replace(categories[column], **changes)  # type: ignore[type-var]
    return replace(step, categories=categories)


def _best(
    options: list[AsFitted], column: int, X: pd.DataFrame, scores: Scoring
) -> tuple[AsFitted, int]:
    """Pick the step under which the model knows this column in most rows, and count those."""
    first = options[0]
    unknown = scores(_with(first, column, form=AS_WRITTEN), X.assign(**{first.names[column]: _NEW}))

    def n_known(step: AsFitted) -> int:
        """Count the rows that score otherwise than with a new category; -1 if refused."""
        if (step_scores := scores(step, X)) is None:
            return -1
        return len(X) if unknown is None else int(np.any(step_scores != unknown, axis=1).sum())

    counts = list(map(n_known, options))
    return options[int(np.argmax(counts))], max(counts)


def _depends_on(model: Estimator, step: AsFitted, column: int, cells: Array) -> bool:
    """Tell that a column which never changes the scores is misspelt, and not merely unused."""
    parts = unwrap(model)
    if isinstance(parts.core, OnnxModel):
        listed = parts.core.listed_categories
        return bool(listed) and not listed & set(map(str, cells))
    if parts.steps or not hasattr(parts.core, "get_cat_feature_indices"):
        return False
    weights = parts.core.get_feature_importance()
    # Of a weak column, even known values may all score as a new one does.
    return len(weights) == step.width and bool(weights[step.positions[column]] > 1)
