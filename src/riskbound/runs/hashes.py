"""Fingerprints that depend on values alone, and not on a file's layout or a library's version."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.data import Data
from riskbound.data.schema import Schema
from riskbound.data.values import as_text
from riskbound.inputs import Array, Rows, blocks, dense, numeric_columns, take, to_float
from riskbound.preprocessing.table_coder import spellings


def row_fingerprints(X: Rows) -> Array:
    return _fingerprints(_as_bytes(X))


def loose_fingerprints(X: Rows) -> Array:
    """The same for a row in float32, and with its categories spelled otherwise."""
    with np.errstate(over="ignore"):
        if sparse.issparse(X):
            return row_fingerprints(X.astype(np.float32))
        texts = np.flatnonzero(~numeric_columns(X)).tolist()
        table = pd.DataFrame(to_float(X).astype(np.float32))
    return row_fingerprints(table.assign(**{f"text {j}": spellings(X, j) for j in texts}))


def fingerprints_among(seen: Array, schema: Schema, X: Rows) -> Array:
    """Loose ones, of rows as a file would give them; but exact ones where those were `seen`."""
    if schema.names is None:
        kept = np.isin(np.arange(X.shape[1]), schema.emptied, invert=True)
        X = sparse.csr_array(to_float(X)) @ sparse.diags_array(1.0 * kept)
    else:
        X = pd.DataFrame(dense(X), columns=schema.names) if sparse.issparse(X) else X
        X = X.assign(**{name: as_text(X[name]) for name in schema.categorical})
    exact = row_fingerprints(X)
    return np.where(np.isin(exact, seen), exact, loose_fingerprints(X))


def _fingerprints(contents: Iterator[bytes]) -> Array:
    digests = (hashlib.blake2b(each, digest_size=8).digest() for each in contents)
    return np.frombuffer(b"".join(digests), dtype="<u8")


def _as_bytes(X: Rows) -> Iterator[bytes]:
    if sparse.issparse(X):
        X = X.sorted_indices()
        X.eliminate_zeros()
        for indices, data in zip(
            *(np.split(each, X.indptr[1:-1]) for each in (X.indices, X.data)), strict=True
        ):
            yield indices.astype("<i8").tobytes() + data.astype("<f8").tobytes()
        return
    if not X.shape[1]:
        yield from [b""] * len(X)
        return
    texts = X.loc[:, ~numeric_columns(X)].astype(object).fillna("").to_numpy().tolist()
    for block in blocks(*X.shape):
        # Adding 0 turns -0 into 0, and infinity, which no cell may hold, stands for a gap.
        values = np.nan_to_num(to_float(take(X, block)) + 0.0, nan=np.inf).astype("<f8")
        for row, words in zip(values, texts[block], strict=True):
            yield row.tobytes() + json.dumps(words).encode()


def data_hash(rows: Data, fingerprints: Array) -> str:
    groups = None if rows.groups is None else rows.groups.tolist()
    slices = [] if rows.slices is None else [as_text(rows.slices).fillna("").tolist()]
    reported = [each.tolist() for each in (rows.predictions, rows.proven) if each is not None]
    times = [] if rows.times is None else [rows.times.ranks.tolist()]
    labels = json.dumps([rows.y.tolist(), groups, *slices, *reported, *times])
    return hashlib.sha256(fingerprints.tobytes() + labels.encode()).hexdigest()


def file_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def text_hashes(path: Path) -> list[str]:
    """Hash a text file with either kind of line end, since git may have converted them."""
    unix = path.read_bytes().replace(b"\r\n", b"\n")
    forms = path.read_bytes(), unix, unix.replace(b"\n", b"\r\n")
    return [hashlib.sha256(each).hexdigest() for each in forms]


def seal(record: Mapping[str, Any]) -> str:
    """Shows that a record was edited. It is no signature: whoever edits can also reseal."""
    content = {key: value for key, value in record.items() if key != "seal"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
