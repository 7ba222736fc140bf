"""A run's files, read in any format. docs/formats.md describes them."""

import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from riskbound.certification.certificate import Certificate
from riskbound.certification.decisions.evaluation import Conventions
from riskbound.data import ReadOptions, Schema
from riskbound.drift.profile import Profile
from riskbound.inputs import Array
from riskbound.options import option
from riskbound.records.certification import CertificationRecord
from riskbound.runs.folder import set_aside
from riskbound.runs.hashes import fingerprints_among, seal, sha256
from riskbound.runs.migrations import format_1, format_2
from riskbound.runs.model_file import model_from_bytes, reading_like
from riskbound.seen import KINDS_OF_KEYS, SeenRows
from riskbound.sketch import Sketch
from riskbound.verification.model import VerifiableModel

FORMAT = 2
RECORD = "certificate.json"
MODEL = "model.npz"
ROWS = "rows.npz"
REPORT = "report.html"
SKETCH_PREFIX = "sketch_"
# What reading a damaged file can raise.
DAMAGE = ValueError, OSError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error

_Section = TypeVar("_Section")


@dataclass(frozen=True)
class Asked:
    """Those of the options that a run was made with which later commands depend on."""

    model: str
    eps: float | str | None
    fixed: Sequence[str]
    assume: Sequence[str] = ()
    tries: Annotated[int, msgspec.Meta(ge=1)] = 1


@dataclass(frozen=True)
class Split:
    """The positions of the counted rows, and the columns in which left-out copies may differ."""

    counted_rows: list[int]
    ignored_in_copies: Sequence[str] = ()


@dataclass(frozen=True)
class Hashes:
    """The SHA-256 of the rows that were certified, and of the run's other files."""

    data: str
    model: str | None
    rows: str
    report: str | None = None


class StoredRun:
    """The content of a run's files, which may have been altered. `folder` is None if unsaved.

    Attributes
    ----------
    files : each file's bytes, by its name.
    written, values : certificate.json as it stands, and the same in today's format.
    record, schema, reading, asked, split, hashes, conventions : the parts of that, typed.
    """

    def __init__(self, files: Mapping[str, bytes], folder: Path | None = None) -> None:
        self.files = files
        self.folder = folder
        try:
            self.written: dict[str, Any] = dict(json.loads(files[RECORD].decode("utf-8-sig")))
            is_newer = self.written["format"] > FORMAT
            if not is_newer:
                self._read_record()
        except (*DAMAGE, msgspec.ValidationError) as error:
            cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{Path(folder or '', RECORD)} is damaged ({cause}). Restore it from a copy."
            ) from None
        if is_newer:
            raise ValueError(
                f"{self} has format {self.written['format']}, from a later riskbound. Upgrade to "
                "open it."
            )

    def _read_record(self) -> None:
        """Bring certificate.json up to date, and validate each of its parts."""
        in_format_2 = format_1.upgraded(self.written) if self.is_format_1 else self.written
        self.values = format_2.upgraded(in_format_2)
        for key in ("statement", "bound", "clean_bound", "confidence_level", "model", "seal"):
            if key not in self.values:
                raise KeyError(key)
        self.schema = self._section("columns", Schema)
        self.reading = self._section("reading", ReadOptions)
        self.asked = self._section("request", Asked)
        self.split = self._section("split", Split)
        self.hashes = self._section("hashes", Hashes)
        self.conventions = self._section("conventions", Conventions)
        self.record = CertificationRecord.from_dict(self.values)

    def _section(self, key: str, kind: type[_Section]) -> _Section:
        return msgspec.convert(self.values[key], kind)

    @classmethod
    def open(cls, folder: Path) -> "StoredRun":
        """Read the run in a folder, without checking whether it was altered."""
        if not folder.exists() and (left := next(set_aside(folder), None)):
            raise ValueError(
                f"There is no {folder}: a command was stopped while it replaced that run. The old "
                f"one is whole in {left}. Rename that."
            )
        if not (folder / RECORD).is_file():
            raise ValueError(
                f"{folder} is not a run: it has no {RECORD}. Make one by certifying with "
                f"{option('out')}."
            )
        paths = (folder / name for name in (RECORD, MODEL, ROWS, REPORT))
        return cls({path.name: path.read_bytes() for path in paths if path.is_file()}, folder)

    @classmethod
    def open_unaltered(cls, folder: Path) -> "StoredRun":
        """Read the run in a folder, and refuse one that was changed after it was written."""
        run = cls.open(folder)
        if changes := run.alterations():
            raise ValueError(f"In {folder}, {' '.join(changes)} Restore the run, or certify again.")
        return run

    def __reduce__(self) -> tuple[Any, ...]:
        # All else is read from the files.
        return StoredRun, (self.files, self.folder)

    def __str__(self) -> str:
        return "This run" if self.folder is None else str(self.folder)

    def alterations(self) -> list[str]:
        """Say how the record, the model and the rows' file differ from what was written."""
        changes = []
        if self.written["seal"] != seal(self.written):
            changes.append(f"{RECORD} was changed after it was written.")
        expected = {MODEL: ("model", self.hashes.model), ROWS: ("rows", self.hashes.rows)}
        for name, (content, digest) in expected.items():
            if digest is None:
                continue
            if name not in self.files:
                changes.append(f"{name} is missing.")
            elif sha256(self.files[name]) != digest:
                changes.append(f"{name} is not the {content} file that was certified.")
        return changes

    @property
    def is_format_1(self) -> bool:
        """Tell whether the run was written in the first format."""
        return bool(self.written["format"] == 1)

    @property
    def certificate(self) -> Certificate:
        """Give the least bound on the error."""
        return self.record.certificate

    @cached_property
    def model(self) -> VerifiableModel | None:
        """Read the model. None if the run was made from predictions or verdicts alone."""
        if self.hashes.model is None:
            return None
        if self.is_format_1:
            return reading_like(format_1.model_from_bytes(self.files[MODEL]), self.schema)
        origin = self.record.model_origin
        assumptions = () if origin is None else tuple(origin.assumptions)
        return replace(model_from_bytes(self.files[MODEL]), assumptions=assumptions)

    def required_model(self) -> VerifiableModel:
        """Give the model, or raise an error if the run holds none."""
        if self.model is None:
            raise without_model(self)
        return self.model

    @cached_property
    def row_arrays(self) -> Mapping[str, Array]:
        """Read what the run keeps of its rows, by the names in docs/formats.md."""
        with np.load(BytesIO(self.files[ROWS]), allow_pickle=False) as file:
            arrays = format_1.row_arrays(self.values, file) if self.is_format_1 else dict(file)
        # The first runs left out no copies, and moved no rows forward.
        none = np.zeros(0, dtype=int)
        return {"copies": none, "extreme_rows": none, **arrays}

    @property
    def training_fingerprints(self) -> SeenRows:
        """Give the rows that trained the model or chose its threshold, and any groups of those."""
        seen = seen_rows(self.row_arrays, "shaping", self.schema)
        return replace(seen, sketch=None, groups=seen.groups if len(seen.keys) else None)

    @cached_property
    def known_rows(self) -> SeenRows:
        """Give all rows and groups that the run, or any before it, was made from."""
        return seen_rows(self.row_arrays, "known", self.schema)

    @cached_property
    def profile(self) -> Profile:
        """Give the summary of the certified rows' columns, to notice changes against."""
        if self.is_format_1:
            return format_1.profile(self.values, self.required_model())
        return Profile.from_json(self.row_arrays["profile"].item())


def seen_rows(arrays: Mapping[str, Array], name: str, schema: Schema) -> SeenRows:
    """Make what recognises the rows whose fingerprints a run stores under this name."""
    sketched: dict[str, Any] = {
        key.removeprefix(SKETCH_PREFIX): array
        for key, array in arrays.items()
        if key.startswith(SKETCH_PREFIX)
    }
    return SeenRows(
        keys=arrays[name],
        keys_of=partial(fingerprints_among, arrays[name], schema),
        groups=arrays["groups"],
        sketch=Sketch(**sketched) if sketched else None,
        earlier=tuple(
            SeenRows(arrays[kind], keys_of)
            for kind, keys_of in KINDS_OF_KEYS.items()
            if kind in arrays
        ),
    )


def without_model(run: object) -> ValueError:
    """Make the error for asking a run that holds no model to predict."""
    return ValueError(
        f"{run} was made from predictions or verdicts, so it holds no model. To store one, certify "
        f"its file with {option('model')}."
    )
