"""Which of its columns a model reads as categories, and which categories it knows."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from riskbound.inputs import Array, Estimator
from riskbound.preprocessing.as_fitted import Categories
from riskbound.sklearn_internals import boosted_categories, input_positions
from riskbound.verification.readers import boosters
from riskbound.wrappers import flattened, members_of, unwrap

_UNLISTED = Categories(np.zeros(0, dtype=object))


def width_of(model: Estimator) -> int:
    parts = unwrap(model)
    if names := parts.feature_names:
        return len(names)
    first = next(flattened(parts.steps), None)
    if first is None and (members := members_of(parts.core)):
        return width_of(members[0])
    own = parts.core if first is None else first
    # CatBoost counts 0 features once it is loaded.
    if not (width := getattr(own, "n_features_in_", 0) or len(getattr(own, "feature_names_", ()))):
        raise ValueError(
            f"The model's {type(own).__name__} does not take a table. Certify it in Python, or put "
            "its answers into a column and pass --predictions."
        )
    return int(width)


def categories_of(model: Estimator) -> dict[int, Categories]:
    """By position. Numbers count as categories only if nothing reads them as numbers too."""
    uses: dict[int, list[Categories | None]] = {}
    for column, own in _uses(model, list(range(width_of(model)))):
        uses.setdefault(column, []).append(own)
    found = {}
    for column, each in uses.items():
        if listed := [own for own in each if own is not None]:
            values = np.array([*dict.fromkeys(e for own in listed for e in own.values)], object)
            joined = Categories(values, listed[0].is_dtype)
            if len(listed) == len(each) or not joined.are_numbers:
                found[column] = listed[0] if listed[0].is_dtype else joined
    return found


def _uses(model: Estimator, columns: list[int]) -> Iterator[tuple[int, Categories | None]]:
    parts = unwrap(model)
    if steps := list(flattened(parts.steps)):
        yield from _through(steps, columns)
    elif members := members_of(parts.core):
        for each in members:
            yield from _uses(each, columns)
    else:
        own = _of_classifier(parts.core)
        yield from ((column, own.get(j)) for j, column in enumerate(columns))


def _through(
    steps: Sequence[Estimator], columns: list[int]
) -> Iterator[tuple[int, Categories | None]]:
    first: Estimator = steps[0] if steps else "passthrough"
    markers = []
    if type(first) is ColumnTransformer:
        for name, inner, _ in first.transformers_:
            if inner != "drop":
                own = [columns[j] for j in input_positions(first)[name]]
                yield from _through(list(flattened([inner])), own)
        return
    if type(first) is SimpleImputer and len(steps) > 1:
        markers = [first.missing_values] if isinstance(first.missing_values, str) else []
        first = steps[1]
    is_encoder = type(first) in (OneHotEncoder, OrdinalEncoder, TargetEncoder)
    if not is_encoder or len(first.categories_) < len(columns):
        yield from ((column, None) for column in columns)
        return
    for column, known in zip(columns, first.categories_, strict=False):
        yield column, Categories(np.array([*known.tolist(), *markers], dtype=object))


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
        return dict.fromkeys(texts, _UNLISTED)
    if type(core) is HistGradientBoostingClassifier and core.is_categorical_ is not None:
        pairs = zip(np.flatnonzero(core.is_categorical_), boosted_categories(core), strict=True)
        return {int(j): Categories(each.astype(object)) for j, each in pairs}
    return dict.fromkeys(getattr(core, "text_columns", ()), _UNLISTED)


def _of_frame(tables: Sequence[Array | None]) -> dict[int, Categories]:
    return {j: Categories(each, is_dtype=True) for j, each in enumerate(tables) if each is not None}
