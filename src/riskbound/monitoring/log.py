"""A run's batches in SQLite, whose transactions survive a crash and keep writers apart."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np

from riskbound.monitoring.batches import Batch
from riskbound.runs.folder import LOG
from riskbound.runs.stored import StoredRun

FORMAT = 1
_ARRAYS = "keys", "contents", "groups"


class Log:
    def __init__(self, connection: sqlite3.Connection, seal: str) -> None:
        self._connection, self._seal = connection, seal
        if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise sqlite3.DatabaseError(f"it has format {version}, from a later riskbound")
        if not version:
            connection.execute(
                "CREATE TABLE batches (id INTEGER PRIMARY KEY, seal TEXT, entry TEXT, "
                "row_keys BLOB, contents BLOB, group_keys BLOB)"
            )
            connection.execute(f"PRAGMA user_version = {FORMAT}")
        self.batches: list[Batch] = []
        query = "SELECT seal, entry, row_keys, contents, group_keys FROM batches ORDER BY id"
        for own, entry, *blobs in connection.execute(query):
            if own != seal:
                raise sqlite3.DatabaseError("it belongs to another run")
            arrays = {name: np.frombuffer(e, "<u8") for name, e in zip(_ARRAYS, blobs, strict=True)}
            self.batches.append(Batch(**json.loads(entry) | arrays))

    def add(self, batch: Batch) -> None:
        entry = {name: value for name, value in vars(batch).items() if name not in _ARRAYS}
        blobs = (getattr(batch, name).astype("<u8").tobytes() for name in _ARRAYS)
        self._connection.execute(
            "INSERT INTO batches VALUES (NULL, ?, ?, ?, ?, ?)",
            (self._seal, json.dumps(entry), *blobs),
        )
        self.batches.append(batch)


@contextmanager
def locked_log(run: StoredRun) -> Iterator[Log]:
    """Nobody else writes meanwhile. What is added is kept if the block ends well."""
    path = run.folder / LOG
    try:
        with closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as connection:
            _patiently(connection, "BEGIN IMMEDIATE")
            yield Log(connection, run.written["seal"])
            _patiently(connection, "COMMIT")
    except (sqlite3.Error, json.JSONDecodeError) as error:
        raise ValueError(f"Cannot use the log {path}: {error}. It was left as it is.") from None


def _patiently(connection: sqlite3.Connection, statement: str) -> None:
    """In short waits, so that Ctrl-C is heard."""
    while True:
        try:
            connection.execute(statement)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
        else:
            return
