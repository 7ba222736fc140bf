"""Refuse a model from a file while these rows leave in doubt how production runs it."""

from contextlib import suppress

from riskbound.checks.inspection import Inspection, UnfitRowsError
from riskbound.inputs import Array, LibraryModel
from riskbound.verification.files.loading import XGBOOST, LoadedModel, opened
from riskbound.verification.files.questions import asking, open_questions, those_that_matter
from riskbound.verification.files.use import ModelUse
from riskbound.wrappers import Unwrapped, layers


def refuse_unclear_use(inspection: Inspection) -> None:
    """Stop if XGBoost scores the rows otherwise with another `missing`, or other category codes.

    The command settles that as it reads the file. In Python, LightGBM sees from a frame's types
    which columns are categories.
    """
    if inspection.data.is_from_file or inspection.use.model is None:
        return
    for layer in layers(inspection.use.model):
        if isinstance(layer.core, LoadedModel) and layer.core.format == XGBOOST:
            _require_one_reading(layer.core, layer, inspection)


def _require_one_reading(model: LoadedModel, layer: Unwrapped, inspection: Inspection) -> None:
    """Refuse the rows if an open question about the model changes their scores."""
    X = layer.transform(inspection.data.X) if layer.steps else inspection.data.X
    X = model.estimator_.aligned(X)
    booster: LibraryModel = model.estimator
    if X.shape[1:] != (booster.n_features_in_,):
        return

    def scores_of(use: ModelUse) -> Array | None:
        """Score the rows with the model used in this way, or return None if it cannot be."""
        with suppress(ValueError):
            other = opened(model.content, "", use=model.use | use)
            return other.predict(X) if other.predicts_numbers else other.predict_proba(X)
        return None

    if questions := those_that_matter(open_questions(model, X), scores_of):
        raise UnfitRowsError(asking(questions, is_command=False))
