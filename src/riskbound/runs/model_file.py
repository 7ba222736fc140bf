"""Any model that can be verified, as plain arrays in an npz file. See docs/formats.md."""

from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np

from riskbound.data import Schema
from riskbound.inputs import Estimator
from riskbound.preprocessing.affine import FixedScaler
from riskbound.serialization import from_arrays, to_arrays
from riskbound.verification.families.intervals import IntervalModel
from riskbound.verification.families.sets import Sets  # noqa: F401 (a kind to load)
from riskbound.verification.files.stored_form import ModelFile  # noqa: F401 (a kind to load)
from riskbound.verification.model import VerifiableModel
from riskbound.verification.registry import read_model


def npz_bytes(arrays: dict[str, Any]) -> bytes:
    """Compress arrays into the content of an npz file, without any pickle."""
    buffer = BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def model_to_bytes(model: Estimator) -> bytes:
    """Write a fitted model as the content of a run's model.npz."""
    return npz_bytes(to_arrays(model if isinstance(model, IntervalModel) else read_model(model)))


def model_from_bytes(content: bytes) -> VerifiableModel:
    """Read the model that `model_to_bytes` wrote."""
    with np.load(BytesIO(content), allow_pickle=False) as file:
        model = from_arrays(dict(file))
    if not isinstance(model, VerifiableModel):
        raise ValueError("its file holds no model")
    return model


def reading_like(model: VerifiableModel, schema: Schema) -> VerifiableModel:
    """Make a model ignore the sparse columns that the reader emptied for it."""
    if not len(schema.emptied):
        return model
    scale = np.where(np.isin(np.arange(schema.n_features), schema.emptied), np.inf, 1.0)
    return replace(model, steps=(FixedScaler(0.0, scale), *model.steps))
