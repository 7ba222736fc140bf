"""Settle how production runs a model's file: by its own predictions, or by asking the user."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from scipy.stats import binomtest

from riskbound.data import Data
from riskbound.inputs import Array
from riskbound.options import option
from riskbound.runs.sources.production import Outputs, Production
from riskbound.verification.files.loading import LoadedModel
from riskbound.verification.files.questions import (
    Question,
    about_absent_values,
    are_alike,
    asking,
    combinations,
    further_guesses,
    joined,
    open_questions,
    those_that_matter,
)
from riskbound.verification.files.use import ModelUse

# Columns that are shifted by one make a model this clearly worse.
_SHIFT_LEVEL = 1e-3

# Gives the model's outputs for the file's rows under a use, or None if it then refuses them.
Trial = Callable[[ModelUse], Outputs | None]


def settled_use(
    model: LoadedModel, rows: Data, trial: Trial, production: Production | None
) -> ModelUse:
    """Return what must be added to the model's use. Raise an error where the user has to say."""
    known: dict[str, Outputs | None] = {}

    def outputs_of(use: ModelUse) -> Outputs | None:
        if (key := use.as_options()) not in known:
            known[key] = trial(use)
        return known[key]

    def scores_of(use: ModelUse) -> Array | None:
        if (outputs := outputs_of(use)) is None:
            return None
        return outputs.predictions if outputs.scores is None else outputs.scores

    def reproduces(use: ModelUse) -> bool:
        outputs = outputs_of(use)
        return bool(production and outputs and not production.differing(rows, outputs).any())

    questions = [
        *open_questions(model, rows.X),
        *about_absent_values(model, rows.X),
        *_about_first_index(model, rows, outputs_of),
    ]
    unsettled = those_that_matter(questions, scores_of)
    usual = joined(
        each.answers[0] for each in questions if each not in unsettled and each.is_needed
    )
    if production is None:
        if not unsettled:
            return usual
        raise ValueError(
            f"{asking(unsettled, is_command=True)} Or name a column of production's own "
            f"predictions with {option('predictions')} or {option('scores')}, and the reading that "
            "gives them is taken."
        )
    likely = [usual | use for use in combinations(unsettled)]
    if not (fitting := list(filter(reproduces, likely))):
        guesses = further_guesses(model, rows.X)
        fitting = list(filter(reproduces, [use | guess for use in likely for guess in guesses]))
    if not (fitting or unsettled):
        return usual
    if fitting and are_alike(list(map(scores_of, fitting))):
        return fitting[0]
    outcome = "Several readings reproduce" if fitting else "No reading that was tried reproduces"
    raise ValueError(f"{outcome} {production.column!r}. {asking(unsettled, is_command=True)}")


def _about_first_index(model: LoadedModel, rows: Data, outputs_of: Trial) -> Iterator[Question]:
    """Ask whether a LIBSVM file's feature 1 is the model's first column, if the rows leave it open.

    LightGBM and XGBoost read it as their second, and scikit-learn as its first.
    """
    X = rows.X
    is_libsvm = isinstance(X, sparse.csr_array) and not rows.schema.names_hash
    if not is_libsvm or rows.schema.first_index != 1 or model.use.first_index is not None:
        return
    if sparse.csr_array(X)[:, [-1]].nnz:
        return
    uses = [ModelUse(first_index=1), ModelUse(first_index=0)]
    from_one, from_zero = map(outputs_of, uses)
    if from_one is None or from_zero is None:
        return
    errors = [
        np.abs(each.predictions - rows.y) if rows.is_regression else each.predictions != rows.y
        for each in (from_one, from_zero)
    ]
    wins = [int(np.sum(errors[0] < errors[1])), int(np.sum(errors[1] < errors[0]))]
    if sum(wins) and binomtest(wins[0], sum(wins)).pvalue < _SHIFT_LEVEL:
        uses = [uses[int(np.argmax(wins))]]
    cause = "The rows have no feature 0 and fewer than the model, whose first may be 0 or 1."
    yield Question(cause, uses, is_needed=True)
