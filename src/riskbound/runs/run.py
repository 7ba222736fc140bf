"""A stored run: a certificate and the model that it speaks of."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, reduce
from operator import getitem
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from riskbound.certification.certificate import Certificate, within
from riskbound.certification.overlap import announced
from riskbound.data import Reading
from riskbound.data.labelled import Labelled, Schema
from riskbound.inputs import Array, Estimator, Rows, as_rows, dense, numbers
from riskbound.robustness.audit import Audit, predict
from riskbound.robustness.categories import unknown_categories
from riskbound.runs.hashes import (
    data_hash,
    file_hash,
    fingerprints_like,
    group_fingerprints,
    row_fingerprints,
    seal,
)
from riskbound.runs.model_file import load_model
from riskbound.seen import SeenRows
from riskbound.threat import Attack

FORMAT = 1
RECORD, MODEL, ROWS, REPORT = "certificate.json", "model.npz", "rows.npz", "report.html"
_NEEDED = (
    "statement", "bound", "clean_bound", "confidence_level", "model", "seed", "versions",
    "classes", "n_rows", "n_counted_rows", "request.fixed", "reading.groups", "reading.classes",
    "reading.keep_case", "split.counted_rows", "hashes.data", "hashes.model", "hashes.rows", "seal",
)  # fmt: skip
_DIALECT = "separator", "decimal", "encoding", "header", "sheet"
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

    @cached_property
    def certificate(self) -> Certificate:
        record = self.record
        own = [each for each in record["certificates"] if each["method"] == record["method"]]
        headline, *companions = map(_certificate, own)
        found = replace(headline, companions=tuple(companions))
        if "kept_classes" in own[0]:
            return found
        # The first release did not record which rows it left out, but it did the option.
        return within(found, record["classes"] if record["reading"]["classes"] else None, False)

    def predict(self, X: Any) -> Array:
        """Each row's class. A DataFrame's columns are matched by name.

        It warns of categories that the model does not know.
        """
        X = as_rows(X)
        announced(unknown_categories(self.model, X), stacklevel=2)
        return predict(self.model, X).astype(self.model.classes_.dtype)

    def stable(self, X: Any) -> Array:
        """Whether each answer is proven to stay the same under the certified attack."""
        X = self.model.aligned(as_rows(X))
        return Audit(self.model, X, predict(self.model, X), self._attack(X)).proven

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
        given = {name: self.record["reading"][name] for name in _DIALECT}
        dialect = {name: value for name, value in given.items() if value is not None}
        return Schema(**{"dialect": dialect, **self.record["columns"]})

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
    tuples = {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
    found = Certificate(
        **values | tuples | {"eps": numeric(values["eps"]), "feature_range": limits}
    )
    if "clean" in stored:
        return replace(found, companions=(_certificate(stored["clean"]),))
    if found.quantity != "class_robust_error":
        return found
    clean = replace(
        found,
        quantity="class_error",
        eps=0.0,
        feature_range=None,
        attack="nothing is changed",
        remarks=("The run holds this class's figures under attack only, which are no smaller.",),
    )
    return replace(found, companions=(clean,))


def save_run(folder: Path, record: Mapping[str, Any], rows: Labelled, earlier: Run | None) -> None:
    """Seal a folder that holds the model and the report.

    `earlier` is the run that the model came from, whose rows it has seen too.
    """
    own = {"fingerprints": row_fingerprints(rows.X), "groups": group_fingerprints(rows)}
    seen = own
    if earlier is not None:
        seen = {
            kind: np.append(new, np.setdiff1d(earlier._seen(kind), new))
            for kind, new in own.items()
        }
    np.savez_compressed(folder / ROWS, allow_pickle=False, **seen)
    hashes = {
        "data": data_hash(rows, own["fingerprints"]),
        "model": file_hash(folder / MODEL),
        "rows": file_hash(folder / ROWS),
        "report": file_hash(folder / REPORT),
    }
    stored = {**record, "hashes": hashes}
    text = json.dumps({**stored, "seal": seal(stored)}, indent=1, allow_nan=False)
    (folder / RECORD).write_text(text, encoding="utf-8")


def read_record(folder: Path) -> dict[str, Any]:
    if not (folder / RECORD).is_file():
        raise ValueError(f"{folder} is not a run: it has no {RECORD}. Make one with certify --out.")
    with _readable(folder):
        record = dict(json.loads((folder / RECORD).read_text(encoding="utf-8-sig")))
        is_newer = record["format"] > FORMAT
    if is_newer:
        raise ValueError(
            f"{folder} has format {record['format']}, from a later riskbound. Upgrade to open it."
        )
    with _readable(folder):
        for path in _NEEDED:
            reduce(getitem, path.split("."), record)
        Reading(**record["reading"])
        repr(Run(record, None, folder)._schema)
        repr(Run(record, None, folder))
    return record


@contextmanager
def _readable(folder: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{folder / RECORD} is damaged ({cause}). Restore it from a copy."
        ) from None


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
    run = Run(record, load_model(path / MODEL, record["columns"].get("emptied", ())), path)
    seen = run._seen("fingerprints")
    if record["method"] == "holdout":
        seen = np.delete(seen, record["split"]["counted_rows"])
    remembered = SeenRows(seen, partial(fingerprints_like, run._schema)) if len(seen) else None
    return replace(run, model=replace(run.model, seen_rows_=remembered))
