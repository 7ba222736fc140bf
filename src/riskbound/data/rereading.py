"""A further file for a model is read as the model's own file was, unless it clearly differs."""

import codecs
import lzma
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

from riskbound.data.readers import read
from riskbound.data.source import Cells, Precedent, Reading, Rereading, listed, opened
from riskbound.data.trained import Trained

_BYTES_EXAMINED = 10_000_000


def read_like(source: str, reading: Reading, precedent: Precedent, like: Trained) -> Cells:
    options = Rereading(**vars(reading), precedent=precedent)
    encoding, sheet = (precedent.dialect.get(name) for name in ("encoding", "sheet"))
    if encoding and not reading.encoding and not _is_clearly_utf8(Path(source), encoding):
        options = replace(options, encoding=encoding)
    try:
        cells = read(source, replace(options, sheet=reading.sheet or sheet), like)
    except ValueError as error:
        if reading.sheet or not sheet or f"no sheet {sheet!r}" not in str(error):
            raise
        cells = read(source, options, like)
    if cells.dialect.get("header") is False:
        return _named_by_position(cells, precedent, needs_label=reading.label is not None)
    return cells


def _is_clearly_utf8(path: Path, encoding: str) -> bool:
    """Whether the bytes are UTF-8, and would be other text in this encoding."""
    try:
        with opened(path) as stream:
            start = stream.read(_BYTES_EXAMINED)
        text = codecs.getincrementaldecoder("utf-8")().decode(start)
    except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError):
        # The reader says what is wrong with a damaged file.
        return False
    return "\0" not in text and text != start.decode(encoding, "replace")


def _named_by_position(cells: Cells, precedent: Precedent, needs_label: bool) -> Cells:
    """Columns without a header take the names of the model's, if they are as many."""
    features, label, columns = precedent.features, precedent.label, precedent.columns
    used = {*features, label} if needs_label else set(features)
    if used <= set(cells.frame.columns) and not precedent.dialect.get("header"):
        return cells
    layouts = [columns, [name for name in columns if name in used]]
    if not needs_label:
        layouts[1:] = [name for name in columns if name != label], features
    names = next((each for each in layouts if len(each) == cells.frame.shape[1]), None)
    if names is None:
        if not precedent.dialect.get("header"):
            return cells
        raise ValueError(
            f"The file has {cells.frame.shape[1]:,} columns and no header that names the model's: "
            f"{listed(features)}. Add one."
        )
    note = f"Took the columns to be, in this order, {listed(names)}."
    return replace(cells, frame=cells.frame.set_axis(names, axis=1), notes=(*cells.notes, note))
