"""Fingerprints that depend on values alone, and not on a file's layout or a library's version."""

import hashlib
import json
import operator
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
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
    """Hash each row's exact values into 8 bytes."""
    return _fingerprints(_as_bytes(X))


def loose_fingerprints(X: Rows) -> Array:
    """Hash each row so that rounding to float32 or respelling a category changes nothing."""
    with np.errstate(over="ignore"):
        if sparse.issparse(X):
            return row_fingerprints(X.astype(np.float32))
        texts = np.flatnonzero(~numeric_columns(X)).tolist()
        table = pd.DataFrame(to_float(X).astype(np.float32), copy=False)
    return row_fingerprints(table.assign(**{f"text {j}": spellings(X, j) for j in texts}))


def fingerprints_among(seen: Array, schema: Schema, X: Rows) -> Array:
    """Hash rows as a file would give them, for looking them up among the `seen` fingerprints.

    The hashes are loose, except where the exact one was seen, as runs of format 1 store those.
    """
    if schema.names is None:
        kept = np.isin(np.arange(X.shape[1]), schema.emptied, invert=True)
        X = sparse.csr_array(to_float(X)) @ sparse.diags_array(1.0 * kept)
    else:
        table = (
            X if isinstance(X, pd.DataFrame) else pd.DataFrame(dense(X), columns=[*schema.names])
        )
        X = table.assign(**{name: as_text(table[name]) for name in schema.categorical})
    exact = row_fingerprints(X)
    return np.where(np.isin(exact, seen), exact, loose_fingerprints(X))


def _fingerprints(contents: Iterator[bytes]) -> Array:
    """Hash each of these contents into a number of 8 bytes."""
    digests = [hashlib.blake2b(each, digest_size=8).digest() for each in contents]
    return np.frombuffer(b"".join(digests), dtype="<u8")


def _as_bytes(X: Rows) -> Iterator[bytes]:
    """Yield each row in the bytes that docs/formats.md describes."""
    if sparse.issparse(X):
        X = X.sorted_indices()
        X.eliminate_zeros()
        for start, end in pairwise(X.indptr.tolist()):
            indices = X.indices[start:end].astype("<i8")
            yield indices.tobytes() + X.data[start:end].astype("<f8").tobytes()
        return
    if not X.shape[1]:
        yield from [b""] * len(X)
        return
    is_text = ~numeric_columns(X)
    for block in blocks(*X.shape):
        rows = take(X, block)
        # Adding 0 turns -0 into 0, and infinity, which no cell may hold, stands for a blank.
        values = np.add(to_float(rows), 0.0, order="C")
        if not np.isfinite(values).all():
            values = np.nan_to_num(values, nan=np.inf)
        numbers = values.astype("<f8", copy=False).view(f"V{8 * X.shape[1]}").ravel().tolist()
        yield from map(operator.add, numbers, _texts_as_json(pd.DataFrame(rows).loc[:, is_text]))


def _texts_as_json(texts: pd.DataFrame) -> Iterable[bytes]:
    """Write each row of text as a JSON list, with "" for a missing value."""
    if not texts.shape[1]:
        return [b"[]"] * len(texts)
    rows = texts.astype(object).fillna("").to_numpy().tolist()
    return (json.dumps(row).encode() for row in rows)


def data_hash(rows: Data, fingerprints: Array) -> str:
    """Hash a whole table: its rows' fingerprints, and every column that has a role."""
    columns = [rows.y.tolist(), None if rows.groups is None else rows.groups.tolist()]
    if rows.slices is not None:
        columns += [as_text(column).fillna("").tolist() for _, column in rows.slices.items()]
    columns += [each.tolist() for each in (rows.predictions, rows.proven) if each is not None]
    if rows.times is not None:
        columns.append(rows.times.ranks.tolist())
    return sha256(fingerprints.tobytes() + json.dumps(columns).encode())


def sha256(content: bytes) -> str:
    """Hash bytes into hexadecimal digits."""
    return hashlib.sha256(content).hexdigest()


def file_hash(path: Path) -> str:
    """Hash a file without holding it in memory."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def text_hashes(content: bytes) -> list[str]:
    """Hash a text with either kind of line end, since git may have converted them."""
    unix = content.replace(b"\r\n", b"\n")
    return [sha256(form) for form in (content, unix, unix.replace(b"\n", b"\r\n"))]


def seal(record: Mapping[str, Any]) -> str:
    """Hash a record, so that edits show. It is no signature: whoever edits can also reseal."""
    content = {key: value for key, value in record.items() if key != "seal"}
    return sha256(json.dumps(content, sort_keys=True).encode())
