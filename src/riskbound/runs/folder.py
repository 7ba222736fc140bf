"""An output folder that appears whole or not at all."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_LEAST_ROOM = 2_000_000
# Not even --force removes any other file.
_OURS = re.compile(
    r"certificate\.json|model\.npz|rows\.npz|report\.html"
    r"|(sweep|diagnosis|reproduction(-[\w-]+)?)\.(json|csv|png)"
)


def require_room(target: Path | None, force: bool) -> None:
    """Check, before the work starts, that `new_folder` is likely to succeed after it."""
    if target is not None:
        _require_free(target.resolve(), force)
        with _stage(target.resolve()) as stage:
            (stage / "probe").write_bytes(os.urandom(_LEAST_ROOM))


@contextmanager
def new_folder(target: Path, force: bool) -> Iterator[Path]:
    """A folder to fill, which takes the name `target` if the block ends well."""
    target = target.resolve()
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
def new_file(target: Path) -> Iterator[Path]:
    """The same for one file."""
    with _stage(target) as stage:
        yield stage / "new"
        (stage / "new").replace(target)


@contextmanager
def _stage(target: Path) -> Iterator[Path]:
    """Beside the target, since a rename is atomic only within one file system."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as stage:
            yield Path(stage)
    except OSError as error:
        raise ValueError(
            f"Cannot write {target}: {error.strerror}. Choose another --out."
        ) from None


def _require_free(target: Path, force: bool) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if not target.is_dir() or any(not _OURS.fullmatch(each.name) for each in target.iterdir()):
        raise ValueError(f"{target} holds files that are not a run's. Choose another --out.")
    if not force:
        raise ValueError(f"{target} holds an earlier run. Choose another --out, or add --force.")
