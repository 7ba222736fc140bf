"""Any model that can be verified, as plain arrays in an npz file. docs/runs.md has the format."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from riskbound.data import Schema
from riskbound.inputs import Estimator
from riskbound.plain import from_arrays, to_arrays
from riskbound.preprocessing.affine import FixedScaler
from riskbound.verification.files.stored_form import ModelFile  # noqa: F401 (a kind to load)
from riskbound.verification.model import VerifiableModel
from riskbound.verification.registry import read_model


def save_model(model: Estimator, path: Path) -> None:
    np.savez_compressed(path, allow_pickle=False, **to_arrays(read_model(model)))


def load_model(path: Path) -> VerifiableModel:
    with np.load(path, allow_pickle=False) as file:
        model = from_arrays(dict(file))
    if not isinstance(model, VerifiableModel):
        raise ValueError(f"{path} holds no model")
    return model


def reading_like(model: VerifiableModel, schema: Schema) -> VerifiableModel:
    """The model, made to ignore the sparse columns that the file reader emptied for it."""
    if not len(schema.emptied):
        return model
    scale = np.where(np.isin(np.arange(schema.n_features), schema.emptied), np.inf, 1.0)
    return replace(model, steps=(FixedScaler(0.0, scale), *model.steps))
