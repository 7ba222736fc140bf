"""One reader for each kind of source."""

import csv
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import isqrt, prod
from pathlib import Path
from typing import IO

import arff
import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook
from scipy import sparse
from sklearn import datasets

from riskbound.data.delimited import in_memory, read_delimited
from riskbound.data.source import (
    COMPRESSED,
    MOST_CELLS,
    MOST_SPARSE_COLUMNS,
    Cells,
    Reading,
    find,
    numbered,
    opened,
    require_within_limits,
)

BUILT_IN = {
    "breast-cancer": datasets.load_breast_cancer,
    "digits": datasets.load_digits,
    "wine": datasets.load_wine,
}
_LIBSVM_LINE = re.compile(rb"^\s*[-+]?[\d.]+([ \t]+(qid|\d+):[-+\d.eE]+)+\s*(#.*)?$", re.MULTILINE)
_DAMAGED = (
    ValueError, OSError, EOFError, OverflowError, csv.Error, zipfile.BadZipFile, zlib.error,
    lzma.LZMAError, arff.ArffException, CalamineError,
)  # fmt: skip


def read(source: str, reading: Reading) -> Cells:
    """The table in a file, a built-in set or an OpenML set."""
    path = Path(source)
    if reading.decimal not in (None, ".", ","):
        raise ValueError(f'--decimal takes "." or ","; got {reading.decimal!r}.')
    if not path.is_file():
        if source in BUILT_IN:
            bunch = BUILT_IN[source](as_frame=True)
            frame = bunch.data.assign(**{"class": bunch.target_names[bunch.target]})
            return Cells(numbered(frame), image_shape=(8, 8) if source == "digits" else None)
        if source.startswith("openml:"):
            return _openml(source.removeprefix("openml:"))
        raise ValueError(f"There is no file {source}. The built-in sets are {', '.join(BUILT_IN)}.")
    name = path.with_suffix("") if path.suffix.lower() in COMPRESSED else path
    try:
        return _BY_SUFFIX.get(name.suffix.lower(), _text)(path, reading)
    except UnicodeError:
        raise ValueError(
            f"{source} is not {reading.encoding or 'UTF-8'} text. Name its encoding, such as "
            "--encoding cp1252 or --encoding utf-16."
        ) from None
    except _DAMAGED as error:
        raise ValueError(f"Cannot read {source}: {error}") from None


@contextmanager
def _decoded(path: Path, reading: Reading) -> Iterator[IO[str]]:
    with opened(path) as stream:
        try:
            text = io.TextIOWrapper(stream, reading.encoding or "utf-8-sig")
        except LookupError:
            raise ValueError(f"--encoding {reading.encoding} names no known encoding.") from None
        yield text


def _text(path: Path, reading: Reading) -> Cells:
    with opened(path) as stream:
        start = stream.read(100_000).removeprefix(b"\xef\xbb\xbf")
    if _LIBSVM_LINE.search(start):
        return _libsvm(path, reading)
    if re.search(rb"^\s*@relation\s", start, re.IGNORECASE | re.MULTILINE):
        return _arff(path, reading)
    return read_delimited(lambda: _decoded(path, reading), reading)


def _libsvm(path: Path, reading: Reading) -> Cells:
    with _decoded(path, reading) as stream:
        X, y = datasets.load_svmlight_file(io.BytesIO(stream.read().encode()), zero_based=True)
    if X.shape[1] > MOST_SPARSE_COLUMNS + 1:
        raise ValueError(
            f"feature index {X.shape[1] - 1:,} is over the limit of {MOST_SPARSE_COLUMNS:,}. "
            "Number the features in use consecutively."
        )
    require_within_limits(len(y), 1)
    first = int(0 not in X.indices)
    frame = numbered(pd.DataFrame({"label": y}))
    return Cells(frame, sparse=sparse.csr_array(X)[:, first:], first_index=first)


def _arff(path: Path, reading: Reading) -> Cells:
    with _decoded(path, reading) as stream:
        content, rows = arff.load(stream, return_type=arff.DENSE_GEN), []
        for row in content["data"]:
            rows.append(row)
            require_within_limits(len(rows), len(row))
    frame = pd.DataFrame(rows, columns=[name for name, _ in content["attributes"]])
    nominal = {name: "category" for name, kind in content["attributes"] if isinstance(kind, list)}
    return Cells(numbered(frame.astype(nominal)), "Data row")


def _spreadsheet(path: Path, reading: Reading) -> Cells:
    with opened(path) as stream:
        book = CalamineWorkbook.from_filelike(stream)
    names = book.sheet_names
    if reading.sheet is not None:
        names = [find(reading.sheet, names, "sheet")]
    sheet = max(map(book.get_sheet_by_name, names), key=lambda each: each.height * each.width)
    require_within_limits(sheet.height, sheet.width)
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(sheet.to_python(skip_empty_area=False))
    cells = read_delimited(in_memory(text.getvalue()), replace(reading, separator="\t"), "Row")
    notes = [f"Read the largest sheet, {sheet.name!r}. For another, pass --sheet."] * (
        len(names) > 1
    )
    return replace(cells, notes=(*notes, *cells.notes))


def _parquet(path: Path, reading: Reading) -> Cells:
    try:
        from pyarrow import parquet
    except ImportError:
        raise ValueError("Parquet needs pyarrow. Install riskbound's parquet extra.") from None
    with opened(path) as stream:
        file = parquet.ParquetFile(stream)
        require_within_limits(file.metadata.num_rows, file.metadata.num_columns)
        return Cells(numbered(file.read().to_pandas()))


def _npz(path: Path, reading: Reading) -> Cells:
    with opened(path) as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
        if "X" not in file:
            raise ValueError(
                f"it has no array 'X', only {', '.join(file.files)}. Store the rows as X."
            )
        assert file.zip is not None
        if sum(member.file_size for member in file.zip.infolist()) > 8 * MOST_CELLS:
            raise ValueError(f"it is over the limit of {8 * MOST_CELLS:,} bytes unpacked.")
        # Other arrays, such as a split or an index, are features of nothing unless asked for.
        asked = [
            reading.groups,
            reading.predictions,
            reading.label or ("y" if "y" in file else None),
        ]
        keys = [find(key, file.files, "array") for key in asked if key and not Path(key).is_file()]
        X, columns = file["X"], {key: file[key].ravel() for key in keys}
    if X.ndim == 0 or not X.size or any(len(each) != len(X) for each in columns.values()):
        raise ValueError(
            f"X has shape {X.shape}, and {' and '.join(keys)} must hold one value a row."
        )
    require_within_limits(len(X), prod(X.shape[1:]))
    frame = pd.DataFrame(X.reshape(len(X), -1), copy=False).add_prefix("x")
    shape = X.shape[1:] if X.ndim == 3 or X.shape[3:] == (3,) else _square(frame.shape[1])
    return Cells(numbered(frame.assign(**columns)), image_shape=shape, has_label=bool(asked[-1]))


def _square(n_pixels: int) -> tuple[int, ...] | None:
    """The shape of a square picture, grey or in colour, with this many values."""
    shapes = (isqrt(n_pixels),) * 2, (isqrt(n_pixels // 3),) * 2 + (3,)
    return next((shape for shape in shapes if shape[0] >= 8 and prod(shape) == n_pixels), None)


def _openml(identifier: str) -> Cells:
    if not identifier.isdecimal():
        raise ValueError(f"openml: takes a data set's number, as in openml:44; got {identifier!r}.")
    try:
        bunch = datasets.fetch_openml(data_id=int(identifier), n_retries=0)
    except OSError as error:
        raise ValueError(
            f"Cannot fetch data set {identifier} from OpenML ({error}). If you are offline, "
            "download it elsewhere and pass the file."
        ) from None
    target = pd.DataFrame(
        {bunch.target_names[0]: bunch.target} if len(bunch.target_names) == 1 else {}
    )
    if sparse.issparse(bunch.data):
        return Cells(numbered(target), sparse=sparse.csr_array(bunch.data))
    is_image = str(bunch.data.columns[0]).startswith("pixel")
    shape = _square(bunch.data.shape[1]) if is_image else None
    return Cells(numbered(pd.concat([bunch.data, target], axis=1)), image_shape=shape)


def _pickle(path: Path, reading: Reading) -> Cells:
    raise ValueError(
        "a pickle can run code, so it is never opened. Save the table as CSV or Parquet."
    )


_BY_SUFFIX: dict[str, Callable[[Path, Reading], Cells]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _spreadsheet),
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    **dict.fromkeys((".svm", ".libsvm"), _libsvm),
    **dict.fromkeys((".pkl", ".pickle", ".joblib"), _pickle),
    ".arff": _arff,
    ".npz": _npz,
}
