"""Which of its columns a model reads as categories, and which categories it knows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from riskbound.inputs import MISSING, Array, Estimator, LibraryModel
from riskbound.options import option
from riskbound.preprocessing.as_fitted import Categories, CategoryTables, as_read
from riskbound.preprocessing.step import UnverifiableError
from riskbound.sklearn_internals import boosted_categories, input_positions
from riskbound.verification.readers import boosters
from riskbound.wrappers import catboost_columns, flattened, members_of, unwrap

UNLISTED = Categories(np.zeros(0, dtype=object))
_HISTOGRAM_BOOSTING = HistGradientBoostingClassifier, HistGradientBoostingRegressor


class _Copy(NamedTuple):
    """A copy of one of the model's columns, in which an imputer took the `markers` for missing."""

    column: int
    markers: tuple[str, ...] = ()


_Sources = list[_Copy | None]
_Use = tuple[int, Categories | None]


def width_of(model: Estimator) -> int:
    """Count the columns that the model takes, and refuse one that takes no table."""
    parts = unwrap(model)
    if names := parts.feature_names:
        return len(names)
    first = next(flattened(parts.steps), None)
    if first is None and (members := members_of(parts.core)):
        return width_of(members[0])
    entry = parts.core if first is None else first
    # CatBoost counts 0 features once it is loaded.
    if not (
        width := getattr(entry, "n_features_in_", 0) or 1 + max(catboost_columns(entry), default=-1)
    ):
        raise ValueError(
            f"The model's {type(entry).__name__} does not take a table. Certify it in Python, or "
            f"put its answers into a column and pass {option('predictions')}."
        )
    return int(width)


def categories_of(model: Estimator) -> dict[int, Categories]:
    """Give the categories of each column that the model reads as such, by its position.

    Numbers count as categories only if nothing reads them as numbers too.
    """
    uses: dict[int, list[Categories | None]] = {}
    for column, known in _uses(model, list(map(_Copy, range(width_of(model))))):
        uses.setdefault(column, []).append(known)
    by_column = {}
    for column, readings in uses.items():
        if listed := [known for known in readings if known is not None]:
            values = np.array([*dict.fromkeys(e for known in listed for e in known.values)], object)
            joined = Categories(values, listed[0].is_dtype)
            if len(listed) == len(readings) or not joined.are_numbers:
                by_column[column] = next((known for known in listed if known.is_dtype), joined)
    return by_column


def _uses(model: Estimator, sources: _Sources) -> Iterator[_Use]:
    """Yield each use that the model makes of a column, with its categories or None for numbers."""
    parts = unwrap(model)
    step_uses = list[_Use]()
    sources = _through(list(flattened(parts.steps)), sources, step_uses)
    core = parts.core
    yield from step_uses
    inner = members_of(core) or getattr(core, "estimators_", None)
    if isinstance(inner, list):
        subsets = getattr(core, "estimators_features_", [range(len(sources))] * len(inner))
        for member, subset in zip(inner, subsets, strict=True):
            yield from _uses(member, [_source(sources, j) for j in subset])
    else:
        categories = _of_core(core)
        yield from _read([_source(sources, j) for j in categories], list(categories.values()))
        yield from _read([e for j, e in enumerate(sources) if j not in categories])


def _through(steps: Sequence[LibraryModel], sources: _Sources, uses: list[_Use]) -> _Sources:
    """Trace which outputs of these steps are still copies of the model's columns.

    Each use that a step makes of a column is added to `uses`.
    """
    for step in steps:
        if type(step) is ColumnTransformer:
            outputs: _Sources = []
            for name, inner, _ in step.transformers_:
                if inner != "drop":
                    part_sources = [_source(sources, j) for j in input_positions(step)[name]]
                    part_sources = _through(list(flattened([inner])), part_sources, uses)
                    place = step.output_indices_[name]
                    outputs += [_source(part_sources, j) for j in range(place.stop - place.start)]
            sources = outputs
        elif type(step) is SimpleImputer:
            if isinstance(marker := step.missing_values, str):
                sources = [e and e._replace(markers=(*e.markers, marker)) for e in sources]
            is_kept = step.keep_empty_features | pd.notna(step.statistics_)
            sources = [_source(sources, j) for j in np.flatnonzero(is_kept).tolist()]
        elif type(step) is CategoryTables:
            coded = step.categorical.tolist()
            tables = [Categories(each) for each in step.categories if each is not None]
            uses += _read([_source(sources, j) for j in coded], tables)
            sources = [None if j in coded else each for j, each in enumerate(sources)]
        elif type(step) in (OneHotEncoder, OrdinalEncoder, TargetEncoder):
            known = [Categories(each.astype(object)) for each in step.categories_]
            uses += _read([_source(sources, j) for j in range(len(known))], known)
            sources = []
        else:
            uses += _read(sources)
            sources = []
    return sources


def _source(sources: _Sources, position: int) -> _Copy | None:
    """Give the column that the feature at this position is a copy of, or None."""
    return sources[position] if position < len(sources) else None


def _read(sources: _Sources, known: Sequence[Categories] = ()) -> Iterator[_Use]:
    """Yield a use of each source: as these categories, or else as numbers.

    It refuses categories that a file could spell otherwise, if their column is not known.
    """
    for source, categories in zip_longest(sources, known):
        if source is not None:
            yield (
                source.column,
                categories
                and replace(
                    categories, values=np.array([*categories.values, *source.markers], object)
                ),
            )
        elif categories and any(
            isinstance(e, str) and (e != as_read(e) or e in MISSING) for e in categories.values
        ):
            raise UnverifiableError(
                f"It knows categories such as {categories.values[0]!r} behind a step that hides "
                "which column they come from, and a file's cells could be spelled otherwise."
            )


def _of_core(core: LibraryModel) -> dict[int, Categories]:
    """Give the categories of each feature that the model after all steps reads as such."""
    name = type(core).__name__
    if name in ("XGBClassifier", "XGBRFClassifier", "XGBRegressor", "XGBRFRegressor"):
        return _of_frame(boosters.xgboost_categories(core))
    if name in ("LGBMClassifier", "LightGBMClassifier", "LGBMRegressor", "LightGBMRegressor"):
        described = list(core.booster_.dump_model(num_iteration=1)["feature_infos"].items())
        names = core.booster_.feature_name()
        codes = {k: v["values"] for k, v in described}
        return _of_frame(boosters.lightgbm_categories(core)) or {
            j: Categories(np.array([e for e in codes[names[j]] if e >= 0], dtype=object))
            for j in boosters.lightgbm_columns(core)
            if names[j] in codes
        }
    if name in ("CatBoostClassifier", "CatBoostRegressor"):
        texts = *core.get_cat_feature_indices(), *core.get_text_feature_indices()
        return dict.fromkeys(texts, UNLISTED)
    if type(core) in _HISTOGRAM_BOOSTING and core.is_categorical_ is not None:
        pairs = zip(np.flatnonzero(core.is_categorical_), boosted_categories(core), strict=True)
        return {int(j): Categories(each.astype(object)) for j, each in pairs}
    return dict.fromkeys(getattr(core, "text_columns", ()), UNLISTED)


def _of_frame(tables: Sequence[Array | None]) -> dict[int, Categories]:
    """Give, by position, the categories of the columns that were pandas Categoricals."""
    return {j: Categories(each, is_dtype=True) for j, each in enumerate(tables) if each is not None}
