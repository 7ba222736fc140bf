"""An output folder that appears whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

# Not even --force removes any other file.
_OURS = {"certificate.json", "model.npz", "rows.npz", "report.html"} | {
    f"{name}.{kind}" for name in ("sweep", "diagnosis") for kind in ("json", "csv", "png")
}


@contextmanager
def new_folder(target: Path | None, force: bool) -> Iterator[Path | None]:
    """A folder to fill, which takes the name `target` if the block ends well.

    Entering checks that the place is free and writable, so enter before the work starts.
    """
    if target is None:
        yield None
        return
    target = target.resolve()
    _require_free(target, force)
    with _stage(target) as stage:
        (stage / "new").mkdir()
        yield stage / "new"
        _require_free(target, force)
        if target.exists():
            target.rename(stage / "old")
        try:
            (stage / "new").rename(target)
        finally:
            if (stage / "old").exists() and not target.exists():
                (stage / "old").rename(target)


@contextmanager
def new_file(target: Path | None, force: bool) -> Iterator[Path | None]:
    """The same for one file."""
    if target is None:
        yield None
        return
    if target.is_dir() or (target.exists() and not force):
        raise ValueError(f"{target} exists. Choose another --out, or add --force for a file.")
    with _stage(target) as stage:
        yield stage / "new"
        (stage / "new").replace(target)


def _stage(target: Path) -> AbstractContextManager[Path]:
    """Beside the target, since a rename is atomic only within one file system."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    except OSError as error:
        raise ValueError(
            f"Cannot write {target}: {error.strerror}. Choose another --out."
        ) from None
    return _removed_afterwards(stage)


@contextmanager
def _removed_afterwards(folder: Path) -> Iterator[Path]:
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def _require_free(target: Path, force: bool) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if not target.is_dir() or any(each.name not in _OURS for each in target.iterdir()):
        raise ValueError(f"{target} holds files that are not a run's. Choose another --out.")
    if not force:
        raise ValueError(f"{target} holds an earlier run. Choose another --out, or add --force.")
