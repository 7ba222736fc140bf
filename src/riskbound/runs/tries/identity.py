"""What makes two tries the same: the model, the rows, and all that is stated of them."""

import json
import pickle
import uuid
from collections.abc import Mapping
from typing import Any

import joblib
import numpy as np
import pandas as pd

from riskbound.certification.certificate import with_companions
from riskbound.certification.training import Untrained
from riskbound.inputs import Array, take
from riskbound.runs.draft import Draft
from riskbound.runs.hashes import loose_fingerprints, sha256
from riskbound.runs.sources.source import Certifiable
from riskbound.serialization import as_json_value
from riskbound.verification.engine import predict

# These keys of a certificate only put the others into words, name a file, or say how
# long the search for them could be.
_PROSE = (
    "statement", "assumptions", "provisos", "violations", "warnings", "remarks", "model", "attack",
    "clean", "effort",
)  # fmt: skip


def digest(value: Any) -> str:
    """Hash plain values into a short name."""
    return sha256(json.dumps(as_json_value(value), sort_keys=True).encode())[:24]


def model_digest(prepared: Certifiable) -> str:
    """Name a model by its content, wherever its file lies. One to be trained goes by its recipe."""
    provenance = prepared.provenance
    model = provenance.options.model
    origin = provenance.model_origin
    if provenance.earlier is not None:
        return digest(provenance.earlier.hashes.model)
    if origin is not None and origin.sha256 is not None:
        return digest([origin.sha256, origin.classes, vars(provenance.model_use)])
    if isinstance(model, str):
        return digest(model if isinstance(prepared.model, Untrained) else "a column")
    try:
        return digest(joblib.hash(model, "sha1"))
    except (pickle.PicklingError, TypeError, AttributeError):
        # Nothing shows that it is the same as before, so each try of it counts.
        return digest(uuid.uuid4().hex)


def try_digest(draft: Draft, model: str, row_keys: pd.Series) -> str:
    """Name a try by its `model`, its rows and what it states, in whatever order the rows came.

    `row_keys` tell apart, by their numbers in the table, rows that have no features.
    """
    proof = draft.proof
    record = draft.record
    data = proof.data
    columns = {"X": loose_fingerprints(data.X), "y": data.y}
    if data.predictions is not None or data.proven is not None:
        columns["key"] = row_keys.loc[data.numbers].to_numpy()
    for name in ("predictions", "proven", "groups"):
        if getattr(data, name) is not None:
            columns[name] = getattr(data, name)
    rows = pd.DataFrame(columns)
    counted = rows.iloc[proof.counted_rows]
    if len(proof.training_rows) and proof.model is not None:
        # A recipe that draws random numbers of its own gives another model each time.
        counted = counted.assign(answer=predict(proof.model, take(data.X, proof.counted_rows)))
    certificates = with_companions(*record.by_method, *record.decision.metric_bounds)
    return digest(
        {
            "model": model,
            "rows": [_in_any_order(rows), _in_any_order(counted)],
            "seed": draft.spec.seed,
            "max_error": draft.spec.max_error,
            "requirements": sorted(str(each.requirement) for each in record.decision.verdicts),
            "certificates": sorted(digest(_figures(each.to_dict())) for each in certificates),
        }
    )


def _in_any_order(rows: pd.DataFrame) -> str:
    """Hash a table so that the order of its rows makes no difference."""
    hashes: Array = pd.util.hash_pandas_object(rows.astype(str), index=False).to_numpy()
    return sha256(np.sort(hashes).astype("<u8").tobytes())


def _figures(value: Any) -> Any:
    """Strip a stored certificate of its prose, its unused keys, and the last digits of numbers."""
    if isinstance(value, Mapping):
        used = (key for key in value if key not in _PROSE and value[key] is not None)
        return {key: _figures(value[key]) for key in used}
    if isinstance(value, list):
        return list(map(_figures, value))
    return f"{value:.6g}" if isinstance(value, float) else value
