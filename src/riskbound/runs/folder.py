"""An output folder that appears whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Each command's main file, by which a folder is known as ours.
_MARKS = "certificate.json", "sweep.json", "diagnosis.json"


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
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    except OSError as error:
        raise ValueError(
            f"Cannot write {target}: {error.strerror}. Choose another --out."
        ) from None
    try:
        (stage / "new").mkdir()
        yield stage / "new"
        _require_free(target, force)
        if target.exists():
            target.rename(stage / "old")
        (stage / "new").rename(target)
    finally:
        if (stage / "old").exists() and not target.exists():
            (stage / "old").rename(target)
        shutil.rmtree(stage)


def _require_free(target: Path, force: bool) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if not any((target / mark).is_file() for mark in _MARKS):
        raise ValueError(f"{target} exists and is not a riskbound run. Choose another --out.")
    if not force:
        raise ValueError(f"{target} holds an earlier run. Choose another --out, or add --force.")
