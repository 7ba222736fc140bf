"""A stored run: a certificate and the model that it speaks of."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from riskbound.certification.certificate import Certificate
from riskbound.data.labelled import Labelled, Schema
from riskbound.inputs import Array, Estimator, Rows, as_rows, dense, numbers
from riskbound.robustness.audit import Audit, predict
from riskbound.runs.hashes import data_hash, file_hash, group_fingerprints, row_fingerprints, seal
from riskbound.runs.model_file import load_model, save_model
from riskbound.threat import Attack

FORMAT = 1
RECORD, MODEL, ROWS = "certificate.json", "model.npz", "rows.npz"
DAMAGE = ValueError, OSError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What `riskbound certify --out` wrote.

    Attributes
    ----------
    certificate : the headline guarantee, with its companions.
    model : the model with its preprocessing. `certify` and `robust_error` take it.
    record : the content of certificate.json.
    """

    record: Mapping[str, Any]
    model: Estimator
    folder: Path

    @property
    def certificate(self) -> Certificate:
        own = [
            each for each in self.record["certificates"] if each["method"] == self.record["method"]
        ]
        headline, *companions = map(_certificate, own)
        return replace(headline, companions=tuple(companions))

    def predict(self, X: Any) -> Array:
        """Each row's class. A DataFrame's columns are matched by name."""
        return predict(self.model, as_rows(X)).astype(self.model.classes_.dtype)

    def stable(self, X: Any) -> Array:
        """Whether each answer is proven to stay the same under the certified attack."""
        X = self.model.aligned(as_rows(X))
        return Audit(self.model, X, self.predict(X), self._attack(X)).proven

    def outside_range(self, X: Any) -> Array:
        """Whether each row has a value outside the declared range. It is used as it is."""
        X = self.model.aligned(as_rows(X))
        attack = self._attack(X)
        if not attack.is_confined:
            return np.zeros(X.shape[0], dtype=bool)
        values = dense(numbers(X))
        return np.asarray(((values < attack.low) | (values > attack.high)).any(axis=1))

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}: {self.certificate!r})"

    @property
    def _schema(self) -> Schema:
        return Schema(**self.record["columns"])

    def _attack(self, X: Rows) -> Attack:
        found = self.certificate
        return Attack.of(X, found.eps, found.attack_norm, found.feature_range)

    def _seen(self, kind: str) -> Array:
        with np.load(self.folder / ROWS, allow_pickle=False) as arrays:
            return np.asarray(arrays[kind])


def _certificate(stored: Mapping[str, Any]) -> Certificate:
    values = {
        field.name: stored[field.name] for field in fields(Certificate) if field.name in stored
    }

    def numeric(value: Any) -> Any:
        return np.array(value, dtype=float) if isinstance(value, list) else float(value)

    limits = values["feature_range"] and tuple(map(numeric, values["feature_range"]))
    converted = {
        "eps": numeric(values["eps"]),
        "feature_range": limits,
        "assumptions": tuple(values["assumptions"]),
    }
    return Certificate(**values | converted)


def save_run(
    folder: Path, record: Mapping[str, Any], model: Estimator, rows: Labelled, earlier: Run | None
) -> None:
    """`earlier` is the run that the model came from, whose rows it has seen too."""
    own = {"fingerprints": row_fingerprints(rows.X), "groups": group_fingerprints(rows)}
    seen = own
    if earlier is not None:
        seen = {
            kind: np.append(new, np.setdiff1d(earlier._seen(kind), new))
            for kind, new in own.items()
        }
    save_model(model, folder / MODEL)
    np.savez_compressed(folder / ROWS, allow_pickle=False, **seen)
    hashes = {
        "data": data_hash(rows, own["fingerprints"]),
        "model": file_hash(folder / MODEL),
        "rows": file_hash(folder / ROWS),
    }
    stored = {**record, "hashes": hashes}
    text = json.dumps({**stored, "seal": seal(stored)}, indent=1, allow_nan=False)
    (folder / RECORD).write_text(text, encoding="utf-8")


def read_record(folder: Path) -> dict[str, Any]:
    if not (folder / RECORD).is_file():
        raise ValueError(f"{folder} is not a run: it has no {RECORD}. Make one with certify --out.")
    try:
        record = dict(json.loads((folder / RECORD).read_text(encoding="utf-8-sig")))
        is_newer = record["format"] > FORMAT
    except DAMAGE as error:
        raise ValueError(
            f"{folder / RECORD} is damaged ({error}). Restore it from a copy."
        ) from None
    if is_newer:
        raise ValueError(
            f"{folder} has format {record['format']}, from a later riskbound. Upgrade to open it."
        )
    return record


def alterations(folder: Path, record: Mapping[str, Any]) -> list[str]:
    """How the files differ from what was written."""
    found = [f"{RECORD} was changed after it was written."] * (record.get("seal") != seal(record))
    for key, name in (("model", MODEL), ("rows", ROWS)):
        if not (folder / name).is_file():
            found.append(f"{name} is missing.")
        elif file_hash(folder / name) != record.get("hashes", {}).get(key):
            found.append(f"{name} is not the {key} file that was certified.")
    return found


def load_run(folder: str | PathLike[str]) -> Run:
    """Open a run. Nothing in it is unpickled, and one that was altered is refused."""
    path = Path(folder)
    record = read_record(path)
    if changed := alterations(path, record):
        raise ValueError(f"In {path}, {' '.join(changed)} Restore the run, or certify again.")
    return Run(record, load_model(path / MODEL), path)
