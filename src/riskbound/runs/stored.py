"""The files of a run: writing and sealing them, and reading them in any format."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, reduce
from operator import getitem
from pathlib import Path
from typing import Any

import numpy as np

from riskbound.certification.certificate import Certificate, quantity_of
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.data import Data, ReadOptions, Schema
from riskbound.drift.profile import MOST_ROWS, Profile
from riskbound.inputs import Array, Estimator, take
from riskbound.quantities.goal import Goal
from riskbound.runs import format_1
from riskbound.runs.folder import set_aside
from riskbound.runs.hashes import (
    data_hash,
    file_hash,
    fingerprints_among,
    loose_fingerprints,
    row_fingerprints,
    seal,
)
from riskbound.runs.model_file import load_model, reading_like, save_model
from riskbound.runs.result import Result
from riskbound.seen import SeenRows
from riskbound.sketch import Sketch
from riskbound.threat import ThreatModel
from riskbound.verification.engine import predict
from riskbound.verification.files.loading import ANSWER_RULE
from riskbound.verification.registry import read_model

FORMAT = 2
RECORD, MODEL, ROWS, REPORT = "certificate.json", "model.npz", "rows.npz", "report.html"
_SKETCH = "sketch_"
DAMAGE = ValueError, OSError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error
NO_MODEL = (
    "was made from predictions or verdicts, so it holds no model. To store one, certify its file "
    "with --model."
)
_NEEDED = (
    "statement", "bound", "clean_bound", "confidence_level", "model", "seed", "versions", "n_rows",
    "n_counted_rows", "request.model", "request.fixed", "split.counted_rows", "hashes.data",
    "hashes.model", "hashes.rows", "seal",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class StoredRun:
    """`written` is certificate.json as it stands, and `record` the same in today's format."""

    folder: Path
    written: Mapping[str, Any]

    @classmethod
    def open(cls, folder: Path) -> "StoredRun":
        """It may have been altered, but its record is complete."""
        if not folder.exists() and (left := next(set_aside(folder), None)):
            raise ValueError(
                f"There is no {folder}: a command was stopped while it replaced that run. The old "
                f"one is whole in {left}. Rename that."
            )
        if not (folder / RECORD).is_file():
            raise ValueError(
                f"{folder} is not a run: it has no {RECORD}. Make one with certify --out."
            )
        with _readable(folder):
            run = cls(folder, dict(json.loads((folder / RECORD).read_text(encoding="utf-8-sig"))))
            is_newer = run.written["format"] > FORMAT
        if is_newer:
            raise ValueError(
                f"{folder} has format {run.written['format']}, from a later riskbound. Upgrade to "
                "open it."
            )
        with _readable(folder):
            for path in _NEEDED:
                reduce(getitem, path.split("."), run.record)
            repr((run.certificate, run.scorecard, run.schema, run.reading))
        return run

    @classmethod
    def open_unaltered(cls, folder: Path) -> "StoredRun":
        if changed := (run := cls.open(folder)).alterations():
            raise ValueError(f"In {folder}, {' '.join(changed)} Restore the run, or certify again.")
        return run

    @property
    def is_format_1(self) -> bool:
        return bool(self.written["format"] == 1)

    @cached_property
    def record(self) -> Mapping[str, Any]:
        return format_1.upgraded(self.written) if self.is_format_1 else self.written

    @property
    def own_certificates(self) -> list[Mapping[str, Any]]:
        """Of the method whose model was kept, the headline first."""
        return [
            each for each in self.record["certificates"] if each["method"] == self.record["method"]
        ]

    @cached_property
    def certificate(self) -> Certificate:
        headline, *companions = map(certificate_from, self.own_certificates)
        return replace(headline, companions=tuple(companions))

    @cached_property
    def scorecard(self) -> Scorecard:
        if "goal" not in self.record:
            return Scorecard((self.certificate,))
        return Scorecard(tuple(map(certificate_from, self.record["scorecard"])))

    @property
    def schema(self) -> Schema:
        return Schema(**self.record["columns"])

    @property
    def reading(self) -> ReadOptions:
        # A run that does not say was made from all of its file's rows.
        return ReadOptions(**{"keep_footer": True, **self.record["reading"]})

    @property
    def has_model(self) -> bool:
        return self.written["hashes"]["model"] is not None

    def require_model(self) -> None:
        if not self.has_model:
            raise ValueError(f"{self.folder} {NO_MODEL}")

    @cached_property
    def model(self) -> Estimator:
        """A `VerifiableModel`, or None."""
        if not self.has_model:
            return None
        if self.is_format_1:
            return reading_like(format_1.load_model(self.folder / MODEL), self.schema)
        stored = self.record.get("model_file", {}).get("assumptions", ())
        assumptions = tuple(part for each in stored for part in _one_a_sentence(each))
        return replace(load_model(self.folder / MODEL), assumptions=assumptions)

    def remembering_model(self) -> Estimator:
        """The model, able to tell the rows that shaped it."""
        return self.model and replace(self.model, seen_rows_=self.shaping_rows)

    def seen(self, name: str) -> SeenRows:
        """The rows that were `shaping` the model, or all that are `known` to the run."""
        keys = self.rows(name)
        return SeenRows(keys, partial(fingerprints_among, keys, self.schema), self.rows("groups"))

    @property
    def shaping_rows(self) -> SeenRows:
        """The rows that trained the model or chose its threshold, and any groups of those."""
        found = self.seen("shaping")
        return found if len(found.keys) else replace(found, groups=None)

    @cached_property
    def known_rows(self) -> SeenRows:
        """All rows and groups that the run was made from, with a sketch if it stores one."""
        with np.load(self.folder / ROWS, allow_pickle=False) as file:
            parts = {e.removeprefix(_SKETCH): file[e] for e in file if e.startswith(_SKETCH)}
        return replace(self.seen("known"), sketch=Sketch(**parts) if parts else None)

    @property
    def assume(self) -> list[str]:
        """The checks that were overruled when the run was made."""
        return list(self.record["request"].get("assume", ()))

    @cached_property
    def profile(self) -> Profile:
        if self.is_format_1:
            return format_1.profile(self.record, self.model)
        return Profile.from_json(self.rows("profile").item())

    def rows(self, name: str) -> Array:
        with np.load(self.folder / ROWS, allow_pickle=False) as file:
            arrays = format_1.row_arrays(self.record, file) if self.is_format_1 else file
            return np.asarray(arrays[name])

    def positions(self, name: str) -> Array:
        """The `copies` or the `extreme_rows`. A run that stores no such list has none."""
        with np.load(self.folder / ROWS, allow_pickle=False) as file:
            return np.asarray(file[name]) if name in file else np.zeros(0, dtype=int)

    @property
    def goal(self) -> Goal | None:
        """What the run was asked to prove beyond the error, if anything."""
        return Goal.of(**self.record["goal"]) if "goal" in self.record else None

    def alterations(self) -> list[str]:
        """How the files differ from what was written."""
        is_sealed = self.written["seal"] == seal(self.written)
        found = [] if is_sealed else [f"{RECORD} was changed after it was written."]
        for key, name in (("model", MODEL), ("rows", ROWS))[not self.has_model :]:
            if not (self.folder / name).is_file():
                found.append(f"{name} is missing.")
            elif file_hash(self.folder / name) != self.written["hashes"][key]:
                found.append(f"{name} is not the {key} file that was certified.")
        return found


def _one_a_sentence(assumption: str) -> list[str]:
    """Part XGBoost's rule for answering from what some runs store in the same sentence."""
    if not assumption.startswith(ANSWER_RULE):
        return [assumption]
    return (
        assumption.replace(", from its first", ".\nThe model answers from its first")
        .replace(", and takes only NaN", ".\nThe model takes only NaN")
        .split("\n")
    )


def certificate_from(stored: Mapping[str, Any]) -> Certificate:
    def numeric(value: Any) -> Any:
        return np.array(value, dtype=float) if isinstance(value, list) else float(value)

    values = {
        field.name: stored[field.name] for field in fields(Certificate) if field.name in stored
    }
    values = {
        name: tuple(each) if isinstance(each, list) else each for name, each in values.items()
    }
    values["eps"] = numeric(stored["eps"])
    values["feature_range"] = stored["feature_range"] and tuple(
        map(numeric, stored["feature_range"])
    )
    values["costs"] = tuple(map(tuple, stored.get("costs") or ())) or None
    found = Certificate(**values)
    if "clean" in stored:
        return replace(found, companions=(certificate_from(stored["clean"]),))
    if found.label is None or not (quantity := quantity_of(found)).attacked:
        return found
    clean = replace(
        found,
        quantity=replace(quantity, attacked=False).name,
        remarks=("The run holds this class's figures under attack only, which are no smaller.",),
        **ThreatModel.none(float(found.attack_norm)).to_dict(),
    )
    return replace(found, companions=(clean,))


def save_run(
    folder: Path,
    record: Mapping[str, Any],
    result: Result,
    rows: Data,
    earlier: StoredRun | None,
) -> StoredRun:
    """Complete a folder that holds the report.

    `earlier` is the run that the model came from, whose rows it has seen too.
    """
    model, training = result.model, result.training_rows
    if model is not None:
        plain = read_model(model)
        save_model(plain if earlier else reading_like(plain, rows.schema), folder / MODEL)
    exact, loose = row_fingerprints(rows.X), loose_fingerprints(rows.X)
    shaping = np.arange(len(rows)) if record.get("threshold_chosen_here") else training
    # Copies count again, so that rows which repeat by nature can be told from reused ones.
    seen = {
        "known": np.repeat(loose, rows.multiplicity),
        "shaping": np.repeat(loose[shaping], rows.multiplicity[shaping]),
        "groups": rows.group_fingerprints,
    }
    if earlier is not None:
        seen = {
            kind: np.append(earlier.rows(kind), new[~np.isin(new, earlier.rows(kind))])
            for kind, new in seen.items()
        }
    profile = np.array(_profile(model, rows, np.array(record["split"]["counted_rows"])).to_json())
    np.savez_compressed(
        folder / ROWS,
        allow_pickle=False,
        fingerprints=exact,
        training=training,
        copies=rows.copies,
        extreme_rows=np.array(result.extreme_rows, dtype=int),
        profile=profile,
        **seen,
        **_sketch_arrays(rows, earlier),
    )
    hashes = {
        "data": data_hash(rows, exact),
        "model": None if model is None else file_hash(folder / MODEL),
        "rows": file_hash(folder / ROWS),
        "report": file_hash(folder / REPORT),
    }
    stored = {**record, "format": FORMAT, "hashes": hashes}
    text = json.dumps({**stored, "seal": seal(stored)}, indent=1, allow_nan=False)
    (folder / RECORD).write_text(text, encoding="utf-8")
    return StoredRun.open(folder)


def _sketch_arrays(rows: Data, earlier: StoredRun | None) -> dict[str, Any]:
    """Sketch these rows, on top of those that an earlier run has sketched."""
    old = earlier and earlier.known_rows.sketch
    sketch = old.adding(rows.X, rows.multiplicity) if old else Sketch.of(rows.X, rows.multiplicity)
    return {_SKETCH + name: each for name, each in vars(sketch).items()} if sketch else {}


def _profile(model: Estimator, rows: Data, counted: Array) -> Profile:
    """Of the rows that new ones are meant to be like, and of the answers to the counted ones."""
    some = np.sort(np.random.default_rng(0).permutation(counted)[:MOST_ROWS])
    answers = rows.predictions if model is None else predict(model, take(rows.X, some))
    names = list(map(rows.schema.name, range(rows.X.shape[1])))
    return Profile.of(take(rows.X, some) if rows.times else rows.X, answers, rows.groups, names)


@contextmanager
def _readable(folder: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{folder / RECORD} is damaged ({cause}). Restore it from a copy."
        ) from None
