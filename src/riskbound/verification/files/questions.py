"""What a booster's file leaves open, as far as it could matter on some rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.data.source import listed
from riskbound.inputs import Array, Rows
from riskbound.verification.files.lightgbm_tables import columns_of_tables
from riskbound.verification.files.loading import LIGHTGBM, XGBOOST, LoadedModel
from riskbound.verification.files.missing_codes import (
    commonest_numbers,
    likely_codes,
    was_trained_with_gaps,
)
from riskbound.verification.files.use import (
    ALL_ROUNDS,
    BEST_ROUNDS,
    CODES,
    MISSING_VALUE,
    STORED,
    ZERO,
    ModelUse,
    column_names,
    said_positions,
)
from riskbound.verification.readers.boosters import lightgbm_columns, xgboost_categories


class Question(NamedTuple):
    """Something that the file does not say, and the likely answers, the usual one first.

    If it `is_needed`, the model cannot be read without an answer, even where any would do.
    """

    cause: str
    answers: list[ModelUse]
    is_needed: bool = False


# Gives the rows' scores under a use, or None if the model then refuses the rows.
Scoring = Callable[[ModelUse], Array | None]


def open_questions(model: LoadedModel, X: Rows) -> list[Question]:
    """List what is open for these rows, whose columns are the model's own, in its order."""
    if model.format == LIGHTGBM and not sparse.issparse(X):
        return list(_about_tables(model, pd.DataFrame(X)))
    if model.format != XGBOOST:
        return []
    return [*about_rounds(model), *_about_missing(model, X), *_about_codes(model, X)]


def those_that_matter(questions: Sequence[Question], scores_of: Scoring) -> list[Question]:
    """Keep the questions whose answers do not all give the same scores."""
    kept = []
    for question in questions:
        others = [each for each in questions if each is not question]
        # Another question's first answer may be one under which the model refuses every row.
        bases = [joined(e.answers[end] for e in others) for end in (0, -1)[: 1 + bool(others)]]
        if not all(are_alike([scores_of(base | e) for e in question.answers]) for base in bases):
            kept.append(question)
    return kept


def are_alike(scores: Sequence[Array | None]) -> bool:
    """Tell whether several readings give the same scores, or all fail."""
    if any(each is None for each in scores):
        return all(each is None for each in scores)
    return all(np.array_equal(np.asarray(each), np.asarray(scores[0])) for each in scores[1:])


def joined(uses: Iterable[ModelUse]) -> ModelUse:
    """Put several partial answers together."""
    whole = ModelUse()
    for each in uses:
        whole |= each
    return whole


def combinations(questions: Sequence[Question]) -> list[ModelUse]:
    """List every way of answering all these questions."""
    return [joined(each) for each in product(*(question.answers for question in questions))]


def asking(questions: Sequence[Question], is_command: bool) -> str:
    """Write the questions as a message that says what to pass, as options or to `load_model`."""
    sentences = []
    for cause, answers, _ in questions:
        if is_command:
            remedy = "Pass " + ", or ".join(each.as_options() for each in answers)
        else:
            remedy = "Give load_model " + ", or ".join(each.as_arguments() for each in answers)
        sentences.append(f"{cause} {remedy}, as it is in production.")
    return " ".join(sentences)


def about_rounds(model: LoadedModel) -> Iterator[Question]:
    """Ask which rounds answer, of an XGBoost model that stopped early as a bare Booster."""
    core = model.estimator
    if model.format != XGBOOST or model.use.rounds is not None or core.booster == "gblinear":
        return
    # XGBClassifier and XGBRegressor sign their files, and always predict from the best rounds.
    if not hasattr(core, "best_iteration") or b"_estimator_type" in model.content:
        return
    n_best, n_all = core.best_iteration + 1, core.get_booster().num_boosted_rounds()
    if n_best < n_all:
        cause = (
            f"The model was stopped early, and its file does not say which rounds are in use: "
            f"Booster.predict takes all {n_all:,}, and {type(core).__name__} the best {n_best:,}."
        )
        yield Question(cause, [ModelUse(rounds=ALL_ROUNDS), ModelUse(rounds=BEST_ROUNDS)])


def about_absent_values(model: LoadedModel, X: Rows) -> Iterator[Question]:
    """Ask what stands for a value that sparse rows lack, if XGBoost was trained on dense ones."""
    is_open = model.format == XGBOOST and sparse.issparse(X) and model.use.absent is None
    if is_open and not was_trained_with_gaps(model.estimator):
        cause = (
            "XGBoost takes a value that a sparse row lacks for a missing one, and this model "
            "seems to have been trained on dense rows, which have 0 there."
        )
        yield Question(cause, [ModelUse(absent=ZERO), ModelUse(absent=MISSING_VALUE)])


def further_guesses(model: LoadedModel, X: Rows) -> list[ModelUse]:
    """List less likely readings, to try once the likely ones fail to reproduce production."""
    if model.format != XGBOOST:
        return []
    guesses = []
    if model.use.rounds is None and hasattr(model.estimator, "best_iteration"):
        guesses.append(ModelUse(rounds=ALL_ROUNDS))
    if model.use.missing is None and not sparse.issparse(X):
        guesses += [ModelUse(missing=each) for each in commonest_numbers(pd.DataFrame(X))]
    return guesses


def _about_missing(model: LoadedModel, X: Rows) -> Iterator[Question]:
    if model.use.missing is not None:
        return
    if codes := likely_codes(model.estimator, X):
        shown = listed([f"{code:.10g}" for code in codes])
        cause = (
            f"The rows hold {shown}, which may stand for a missing value, and XGBoost's file does "
            "not keep its `missing`."
        )
        yield Question(cause, [ModelUse(missing=each) for each in (np.nan, *codes)])


def _about_codes(model: LoadedModel, X: Rows) -> Iterator[Question]:
    """Before version 3.1, XGBoost keeps which columns are categories, but not their codes."""
    core = model.estimator
    if sparse.issparse(X) or xgboost_categories(core):
        return
    table, names, said = pd.DataFrame(X), column_names(core), said_positions(core, model.use)
    values = {}
    for j, kind in enumerate(core.get_booster().feature_types or ()):
        # A column of pandas categories brings its own codes.
        if kind == "c" and j not in said and table.dtypes.iloc[j] != "category":
            distinct = table.iloc[:, j].dropna().unique().tolist()
            values[names[j]] = sorted(_as_whole(each) for each in distinct)
    if values:
        cause = (
            f"The model reads {listed(list(values))} as categories, and its file has no table of "
            "their codes. List all that training had, in the order of their codes, or say that "
            "the numbers are codes."
        )
        as_codes = ModelUse(categories=[(name, CODES) for name in values])
        yield Question(cause, [as_codes, ModelUse(categories=list(values.items()))])


def _as_whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _about_tables(model: LoadedModel, table: pd.DataFrame) -> Iterator[Question]:
    core = model.estimator
    if not core.stored_tables or said_positions(core, model.use):
        return
    names, possible = column_names(core), columns_of_tables(core, table)
    if possible and possible != [tuple(sorted(lightgbm_columns(core)))]:
        cause = "LightGBM's file has tables of categories, and does not say for which columns."
        answers = [[(names[j], STORED) for j in columns] for columns in possible]
        yield Question(cause, [ModelUse(categories=each) for each in answers], is_needed=True)
