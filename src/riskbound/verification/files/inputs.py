"""Which of its columns a model reads as categories, and which categories it knows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from riskbound.inputs import MISSING, Array, Estimator
from riskbound.preprocessing.as_fitted import Categories, CategoryTables, as_read
from riskbound.preprocessing.step import UnverifiableError
from riskbound.sklearn_internals import boosted_categories, input_positions
from riskbound.verification.readers import boosters
from riskbound.wrappers import catboost_columns, flattened, members_of, unwrap

UNLISTED = Categories(np.zeros(0, dtype=object))


class _Copy(NamedTuple):
    """Of one of the model's columns, in which an imputer has taken the `markers` for gaps."""

    column: int
    markers: tuple[str, ...] = ()


_Sources = list[_Copy | None]
_Use = tuple[int, Categories | None]


def width_of(model: Estimator) -> int:
    parts = unwrap(model)
    if names := parts.feature_names:
        return len(names)
    first = next(flattened(parts.steps), None)
    if first is None and (members := members_of(parts.core)):
        return width_of(members[0])
    own = parts.core if first is None else first
    # CatBoost counts 0 features once it is loaded.
    if not (
        width := getattr(own, "n_features_in_", 0) or 1 + max(catboost_columns(own), default=-1)
    ):
        raise ValueError(
            f"The model's {type(own).__name__} does not take a table. Certify it in Python, or put "
            "its answers into a column and pass --predictions."
        )
    return int(width)


def categories_of(model: Estimator) -> dict[int, Categories]:
    """By position. Numbers count as categories only if nothing reads them as numbers too."""
    uses: dict[int, list[Categories | None]] = {}
    for column, own in _uses(model, list(map(_Copy, range(width_of(model))))):
        uses.setdefault(column, []).append(own)
    found = {}
    for column, each in uses.items():
        if listed := [own for own in each if own is not None]:
            values = np.array([*dict.fromkeys(e for own in listed for e in own.values)], object)
            joined = Categories(values, listed[0].is_dtype)
            if len(listed) == len(each) or not joined.are_numbers:
                found[column] = next((own for own in listed if own.is_dtype), joined)
    return found


def _uses(model: Estimator, sources: _Sources) -> Iterator[_Use]:
    parts, found = unwrap(model), list[_Use]()
    sources, core = _through(list(flattened(parts.steps)), sources, found), parts.core
    yield from found
    inner = members_of(core) or getattr(core, "estimators_", None)
    if isinstance(inner, list):
        subsets = getattr(core, "estimators_features_", [range(len(sources))] * len(inner))
        for each, subset in zip(inner, subsets, strict=True):
            yield from _uses(each, [_source(sources, j) for j in subset])
    else:
        own = _of_classifier(core)
        yield from _read([_source(sources, j) for j in own], list(own.values()))
        yield from _read([e for j, e in enumerate(sources) if j not in own])


def _through(steps: Sequence[Estimator], sources: _Sources, found: list[_Use]) -> _Sources:
    """The outputs that are still copies of the model's columns. `found` gets each use."""
    for step in steps:
        if type(step) is ColumnTransformer:
            outputs: _Sources = []
            for name, inner, _ in step.transformers_:
                if inner != "drop":
                    own = [_source(sources, j) for j in input_positions(step)[name]]
                    own, place = (
                        _through(list(flattened([inner])), own, found),
                        step.output_indices_[name],
                    )
                    outputs += [_source(own, j) for j in range(place.stop - place.start)]
            sources = outputs
        elif type(step) is SimpleImputer:
            if isinstance(marker := step.missing_values, str):
                sources = [e and e._replace(markers=(*e.markers, marker)) for e in sources]
            is_kept = step.keep_empty_features | pd.notna(step.statistics_)
            sources = [_source(sources, j) for j in np.flatnonzero(is_kept).tolist()]
        elif type(step) is CategoryTables:
            coded = step.categorical.tolist()
            tables = [Categories(each) for each in step.categories if each is not None]
            found += _read([_source(sources, j) for j in coded], tables)
            sources = [None if j in coded else each for j, each in enumerate(sources)]
        elif type(step) in (OneHotEncoder, OrdinalEncoder, TargetEncoder):
            known = [Categories(each.astype(object)) for each in step.categories_]
            found += _read([_source(sources, j) for j in range(len(known))], known)
            sources = []
        else:
            found += _read(sources)
            sources = []
    return sources


def _source(sources: _Sources, position: int) -> _Copy | None:
    return sources[position] if position < len(sources) else None


def _read(sources: _Sources, known: Sequence[Categories] = ()) -> Iterator[_Use]:
    """As these categories, or else as numbers."""
    for source, own in zip_longest(sources, known):
        if source is not None:
            yield (
                source.column,
                own and replace(own, values=np.array([*own.values, *source.markers], object)),
            )
        elif own and any(
            isinstance(e, str) and (e != as_read(e) or e in MISSING) for e in own.values
        ):
            raise UnverifiableError(
                f"It knows categories such as {own.values[0]!r} behind a step that hides which "
                "column they come from, and a file's cells could be spelled otherwise."
            )


def _of_classifier(core: Estimator) -> dict[int, Categories]:
    name = type(core).__name__
    if name in ("XGBClassifier", "XGBRFClassifier"):
        return _of_frame(boosters.xgboost_categories(core))
    if name in ("LGBMClassifier", "LightGBMClassifier"):
        described = list(core.booster_.dump_model(num_iteration=1)["feature_infos"].items())
        names, codes = core.booster_.feature_name(), {k: v["values"] for k, v in described}
        return _of_frame(boosters.lightgbm_categories(core)) or {
            j: Categories(np.array([e for e in codes[names[j]] if e >= 0], dtype=object))
            for j in boosters.lightgbm_columns(core)
            if names[j] in codes
        }
    if name == "CatBoostClassifier":
        texts = *core.get_cat_feature_indices(), *core.get_text_feature_indices()
        return dict.fromkeys(texts, UNLISTED)
    if type(core) is HistGradientBoostingClassifier and core.is_categorical_ is not None:
        pairs = zip(np.flatnonzero(core.is_categorical_), boosted_categories(core), strict=True)
        return {int(j): Categories(each.astype(object)) for j, each in pairs}
    return dict.fromkeys(getattr(core, "text_columns", ()), UNLISTED)


def _of_frame(tables: Sequence[Array | None]) -> dict[int, Categories]:
    return {j: Categories(each, is_dtype=True) for j, each in enumerate(tables) if each is not None}
