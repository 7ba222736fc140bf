"""One reader for each kind of source. Each returns the cells, before any is given a meaning."""

import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

BUILT_IN = {
    "breast-cancer": datasets.load_breast_cancer,
    "digits": datasets.load_digits,
    "wine": datasets.load_wine,
}


def read(source: str, label: str | None) -> pd.DataFrame:
    """The table in a file or a built-in set. Its last column is the default label."""
    path = Path(source)
    if source in BUILT_IN and not path.is_file():
        bunch = BUILT_IN[source](as_frame=True)
        return bunch.data.assign(**{"class": bunch.target_names[bunch.target]})
    if not path.exists():
        raise ValueError(f"There is no file {source}. The built-in sets are {', '.join(BUILT_IN)}.")
    reader: Callable[[Path, str | None], pd.DataFrame]
    reader = _npz if path.suffix.lower() == ".npz" else _csv
    try:
        return reader(path, label)
    except UnicodeDecodeError:
        raise ValueError(f"{source} is not UTF-8 text. Save it as a UTF-8 CSV file.") from None
    except (
        pd.errors.ParserError,
        pd.errors.EmptyDataError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise ValueError(f"Cannot read {source}: {error}") from None


def _csv(path: Path, label: str | None) -> pd.DataFrame:
    cells = pd.read_csv(path, header=None, dtype=str, na_filter=False, skipinitialspace=True)
    return cells[1:].set_axis(cells.iloc[0].str.strip(), axis=1).reset_index(drop=True)


def _npz(path: Path, label: str | None) -> pd.DataFrame:
    label = label or "y"
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
        if missing := [key for key in ("X", label) if key not in file]:
            raise ValueError(
                f"{path} has no array {missing[0]!r}, only {', '.join(file.files)}. "
                "Store the rows as X and the labels as y, or name the labels with --label."
            )
        X, y = file["X"], file[label]
    if X.ndim == 0 or y.size != len(X) or not len(X):
        raise ValueError(
            f"{path} needs one label a row; X has shape {X.shape} and {label} {y.shape}."
        )
    frame = pd.DataFrame(X.reshape(len(X), -1), copy=False).add_prefix("x")
    return frame.assign(**{label: y.ravel()})
