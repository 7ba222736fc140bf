"""Refuse to certify at the end of a pipeline whose earlier steps have learnt from the labels.

Such a step has seen the rows that the bound will count. Selecting 20 of 5,000 columns of noise in
this way is enough to "prove" an error far below that of guessing.
"""

import inspect
from collections.abc import Iterator

from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from riskbound.checks.inspection import UnfitRowsError


def refuse_supervised_steps_before(certified: BaseEstimator) -> None:
    """Raise an error if a pipeline is fitting this estimator after a step that reads the labels."""
    for step in _steps_fitted_before(certified):
        if (supervised := next(_supervised_parts(step), None)) is not None:
            name = type(certified).__name__
            raise UnfitRowsError(
                f"{type(supervised).__name__} comes before {name} in a pipeline, so it has learnt "
                "from the labels of the rows that the bound would count. Put the pipeline inside "
                f"instead: {name}(make_pipeline(step, model))."
            )


def _steps_fitted_before(certified: BaseEstimator) -> list[object]:
    """List the earlier steps of each pipeline whose `fit` has led to that of this estimator."""
    # scikit-learn tells a step nothing of its pipeline, so only the call stack shows it.
    callers: list[object] = [certified]
    steps = []
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == "fit":
            caller = frame.f_locals.get("self")
            if isinstance(caller, Pipeline) and any(caller[-1] is each for each in callers):
                steps += [step for _, step in caller.steps[:-1]]
            callers.append(caller)
        frame = frame.f_back
    return steps


def _supervised_parts(step: object) -> Iterator[BaseEstimator]:
    """Yield the estimators within a step that select, encode or resample by the labels."""
    if isinstance(step, list | tuple):
        for part in step:
            yield from _supervised_parts(part)
    elif isinstance(step, BaseEstimator) and not isinstance(step, FrozenEstimator):
        is_selector = isinstance(step, SelectorMixin) and not isinstance(step, VarianceThreshold)
        if is_selector or hasattr(step, "fit_resample") or get_tags(step).target_tags.required:
            yield step
        elif _is_composite(step):
            yield from _supervised_parts(list(step.get_params(deep=False).values()))


def _is_composite(step: BaseEstimator) -> bool:
    """Tell whether a step hands the labels on to others: a pipeline, union or ColumnTransformer."""
    return any(hasattr(step, name) for name in ("steps", "transformer_list", "transformers"))
