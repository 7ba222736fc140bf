"""Which reader a source gets, and the readers of arrays and of named sets."""

import csv
import lzma
import re
import zipfile
import zlib
from dataclasses import replace
from itertools import chain
from math import isqrt, prod
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import sklearn
from python_calamine import CalamineError
from scipy import sparse

from riskbound.data.amounts import FRACTION, POINTS
from riskbound.data.arff import read_arff
from riskbound.data.arrow import read_feather, read_frame, read_parquet, read_parquet_parts
from riskbound.data.classes import NoLabelsError
from riskbound.data.containers import Format, format_of, opened, path_of
from riskbound.data.delimited import SAMPLE_LINES, read_delimited
from riskbound.data.footers import without_footer
from riskbound.data.json_rows import looks_like_json, read_json
from riskbound.data.libsvm import looks_like_libsvm, read_libsvm
from riskbound.data.numerals import decimal_mark, evident_mark, marked_cells, unclear_mark
from riskbound.data.schema import Schema
from riskbound.data.source import (
    MOST_BYTES,
    Cells,
    InMemory,
    ReadOptions,
    Source,
    find,
    folded,
    is_among,
    listed,
    numbered,
    require_within_limits,
)
from riskbound.data.text import decoded
from riskbound.data.workbook import read_workbook
from riskbound.options import option

# By their loaders' names, since scikit-learn imports its `datasets` only when they are used.
BUILT_IN = {"breast-cancer": "load_breast_cancer", "digits": "load_digits", "wine": "load_wine"}
_DAMAGED = (
    ValueError, OSError, EOFError, OverflowError, csv.Error, zipfile.BadZipFile, zlib.error,
    lzma.LZMAError, CalamineError,
)  # fmt: skip


def read(source: Source, reading: ReadOptions, earlier: Schema | None = None) -> Cells:
    """Read the table in a file, a folder, a frame, a built-in set or an OpenML set.

    `earlier` describes the file that a model was made from, if the table is for that model.
    """
    if reading.decimal not in (None, ".", ","):
        raise ValueError(f'{option("decimal")} takes "." or ","; got {reading.decimal!r}.')
    if reading.percent not in (None, POINTS, FRACTION):
        raise ValueError(
            f"{option('percent')} takes {POINTS} or {FRACTION}; got {reading.percent!r}."
        )
    if isinstance(source, InMemory):
        return _frame(source, reading, earlier)
    path = path_of(source)
    if source in BUILT_IN and not path.is_file():
        bunch = getattr(sklearn.datasets, BUILT_IN[source])(as_frame=True)
        frame = bunch.data.assign(**{"class": bunch.target_names[bunch.target]})
        return Cells(numbered(frame), image_shape=(8, 8) if source == "digits" else None)
    if not (path.is_file() or path.is_dir()):
        if source.startswith("openml:"):
            cells = _openml(source.removeprefix("openml:"), reading, earlier)
            return _with_decimal_mark(cells, reading, earlier)
        raise ValueError(f"There is no file {source}. The built-in sets are {', '.join(BUILT_IN)}.")
    try:
        cells = _with_decimal_mark(_file(path, reading, earlier), reading, earlier)
    except UnicodeError:
        usual = (earlier and earlier.dialect.get("encoding")) or "cp1252"
        examples = [
            name for name in dict.fromkeys([usual, "utf-16-le"]) if name != reading.encoding
        ]
        suggested = " or ".join([option("encoding", examples[0]), *examples[1:]])
        raise ValueError(
            f"{source} is not {reading.encoding or 'UTF-8'} text. Name its encoding, such as "
            f"{suggested}."
        ) from None
    except _DAMAGED as error:
        kind = NoLabelsError if isinstance(error, NoLabelsError) else ValueError
        raise kind(f"Cannot read {source}: {error}") from None
    return cells if reading.keep_footer else without_footer(cells)


def _frame(source: InMemory, reading: ReadOptions, earlier: Schema | None) -> Cells:
    """Read a frame, and say in any error that it is about the frame."""
    try:
        cells = _with_decimal_mark(read_frame(source.frame, reading, earlier), reading, earlier)
    except ValueError as error:
        raise ValueError(f"Cannot read {source}: {error}") from None
    return cells if reading.keep_footer else without_footer(cells)


def _with_decimal_mark(cells: Cells, reading: ReadOptions, earlier: Schema | None) -> Cells:
    """Settle the decimal mark for numbers that a format with typed columns holds as text."""
    if cells.dialect:
        return cells
    mark = reading.decimal
    notes = list(cells.notes)
    if not mark and earlier and earlier.dialect.get("decimal"):
        rows = marked_cells(cells.frame, SAMPLE_LINES)
        separator = earlier.dialect.get("separator", "")
        mark = decimal_mark(rows, list(cells.frame.columns), separator, earlier, True, notes)
    elif not (mark or earlier):
        unread = [*reading.categorical, *reading.drop]
        read = cells.frame.loc[:, [not is_among(name, unread) for name in cells.frame.columns]]
        shown, doubtful = evident_mark(chain.from_iterable(marked_cells(read, SAMPLE_LINES)))
        if doubtful and "," in doubtful:
            if shown is None:
                raise unclear_mark(doubtful)
            mark = shown
    is_given = reading.decimal is not None
    return replace(cells, decimal=mark or ".", is_decimal_given=is_given, notes=tuple(notes))


def _file(path: Path, reading: ReadOptions, earlier: Schema | None) -> Cells:
    """Read a file or a folder with the reader of its format."""
    if path.is_dir():
        return read_parquet_parts(path, reading, earlier)
    if path.suffix.lower() == ".joblib":
        raise ValueError(
            "a pickle can run code, so it is never opened. Save the table as CSV or Parquet."
        )
    readers = {
        Format.TEXT: _text_file,
        Format.WORKBOOK: read_workbook,
        Format.PARQUET: read_parquet,
        Format.FEATHER: read_feather,
        Format.NPZ: _npz,
    }
    return readers[format_of(path)](path, reading, earlier)


def _text_file(path: Path, reading: ReadOptions, earlier: Schema | None) -> Cells:
    """Read text as JSON, ARFF, LIBSVM or delimited rows, whichever its start looks like.

    The suffix decides only for a damaged file, which that format's reader can explain best.
    """
    with decoded(path, reading) as stream:
        start = stream.read(100_000)
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    is_fenced = start.startswith(("```", "//", "/*", "#")) and suffixes & {".json", ".jsonl"}
    if looks_like_json(start) or is_fenced:
        return read_json(path, reading, earlier)
    if re.search(r"^[ \t]*@relation\s", start, re.IGNORECASE | re.MULTILINE):
        return read_arff(path, reading, earlier)
    if looks_like_libsvm(start):
        return read_libsvm(path, reading, earlier)
    is_delimited = re.search(r"^[^\n:%@#]*[,;\t][^\n:]*$", start.partition("\n")[0])
    if ".arff" in suffixes and not is_delimited:
        return read_arff(path, reading, earlier)
    if suffixes & {".svm", ".libsvm"} and not is_delimited:
        return read_libsvm(path, reading, earlier)
    return read_delimited(lambda: decoded(path, reading), reading, earlier)


def _npz(path: Path, reading: ReadOptions, earlier: Schema | None) -> Cells:
    """Read the array X of an npz file, and those of its other arrays that have a role."""
    with opened(path) as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
        if "X" not in file:
            raise ValueError(
                f"it has no array 'X', only {', '.join(file.files)}. Store the rows as X."
            )
        assert file.zip is not None
        if sum(member.file_size for member in file.zip.infolist()) > MOST_BYTES:
            raise ValueError(f"it is over the limit of {MOST_BYTES:,} bytes unpacked.")
        # Other arrays, such as a split or an index, are features of nothing unless asked for.
        label = reading.label or ("y" if "y" in file else None)
        if earlier and label == "y" and label not in file:
            raise NoLabelsError("it has no array 'y' of labels.")
        # Slices, scores and times may also be columns of X.
        optional = [
            role
            for role in (reading.scores, *reading.by, reading.time)
            if role and is_among(role, file.files)
        ]
        asked = [reading.groups, reading.predictions, reading.proven, *optional, label]
        keys = [find(key, file.files, "array") for key in asked if key and not Path(key).is_file()]
        X = file["X"]
        columns = {key: file[key].ravel() for key in keys}
    if X.ndim == 0 or not X.size or any(len(column) != len(X) for column in columns.values()):
        raise ValueError(
            f"X has shape {X.shape}, and {' and '.join(keys)} must hold one value a row."
        )
    require_within_limits(len(X), prod(X.shape[1:]))
    frame = pd.DataFrame(X.reshape(len(X), -1), copy=False).add_prefix("x")
    known_names = set(map(folded, earlier.columns)) if earlier and earlier.names else set()
    if known_names and (extra := [name for name in frame if name not in known_names]):
        raise ValueError(
            f"X has {frame.shape[1]:,} columns, of which the model's file lacked {listed(extra)}. "
            "They are matched by position, so store just those that it had, in its order."
        )
    shape = X.shape[1:] if X.ndim == 3 or X.shape[3:] == (3,) else _square(frame.shape[1])
    frame = numbered(frame.assign(**columns))
    return Cells(frame, image_shape=shape, has_label=bool(label), is_array=True)


def _square(n_pixels: int) -> tuple[int, ...] | None:
    """Give the shape of a square picture with this many values, grey or in colour, if any."""
    shapes = (isqrt(n_pixels),) * 2, (isqrt(n_pixels // 3),) * 2 + (3,)
    return next((shape for shape in shapes if shape[0] >= 8 and prod(shape) == n_pixels), None)


def _openml(identifier: str, reading: ReadOptions, earlier: Schema | None) -> Cells:
    """Fetch a data set from OpenML by its number, and leave out targets that have no role."""
    if not identifier.isdecimal():
        raise ValueError(f"openml: takes a data set's number, as in openml:44; got {identifier!r}.")
    try:
        bunch = sklearn.datasets.fetch_openml(data_id=int(identifier), n_retries=0)
    except OSError as error:
        raise ValueError(
            f"Cannot fetch data set {identifier} from OpenML ({error}). If you are offline, "
            "download it elsewhere and pass the file."
        ) from None
    targets = list(bunch.target_names)
    if len(targets) != 1 and not (reading.label or earlier):
        has = f"the targets {listed(targets)}" if targets else "no target"
        raise ValueError(
            f"Data set {identifier} on OpenML has {has}. Name the label with {option('label')}."
        )
    target = pd.DataFrame(bunch.target if targets else None, index=range(bunch.data.shape[0]))
    target = target.set_axis(targets, axis="columns")
    notes = []
    if len(targets) > 1:
        asked = *reading.roles, *reading.drop
        others = [name for name in targets if not is_among(name, asked)]
        target = target.drop(columns=others)
        if others:
            notes.append(f"Left out {listed(others)}: a target is not a feature.")
    if sparse.issparse(bunch.data):
        rows = sparse.csr_array(cast(sparse.csr_matrix, bunch.data))
        return Cells(numbered(target), notes=tuple(notes), sparse=rows)
    is_image = str(bunch.data.columns[0]).startswith("pixel")
    shape = _square(bunch.data.shape[1]) if is_image else None
    frame = numbered(pd.concat([bunch.data, target], axis=1))
    return Cells(frame, notes=tuple(notes), image_shape=shape)
