"""An output folder that appears whole or not at all, and takes the place of nothing foreign."""

import glob
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

from riskbound.options import option, speaks_in_flags

LOG = "monitor.sqlite"
HISTORY = "monitor.html"
_LEAST_ROOM = 2_000_000
_SET_ASIDE = ".replaced-"
# File managers leave these in any folder that they show.
_CLUTTER = ".DS_Store", "._*", "Thumbs.db", "desktop.ini", ".directory"
# Each command's record, and what it writes beside it unless the record lists its `files`.
_WRITTEN = {
    "certificate.json": ["model.npz", "rows.npz"],
    "comparison.json": [],
    "sweep.json": ["sweep.csv", "sweep.png"],
    "diagnosis.json": ["diagnosis.csv", "diagnosis.png"],
    "reproduction.json": ["reproduction-*.csv", "reproduction-*.png"],
}
_PREDICTIONS_START = b"row,class,stable", b"row,prediction,lower"
_PAGE_MARK = b'<meta name="generator" content="riskbound">'

# What a command reads. Any that is no existing path is ignored.
Inputs = Iterable[object]


class UnwritableError(ValueError):
    """A file or folder cannot be written. `cause` says why, without the remedy."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} {_choose_another()}.")
        self.cause = cause


def require_room(target: str | Path | None, force: bool, inputs: Inputs = ()) -> None:
    """Check, before the work starts, that `new_folder` is likely to succeed after it."""
    if target is None:
        return
    target = Path(target).resolve()
    _require_apart(target, inputs)
    _require_free(target, force)
    with _stage(target) as stage:
        (stage / "probe").write_bytes(os.urandom(_LEAST_ROOM))


def require_room_for_predictions(target: Path, force: bool, inputs: Inputs) -> None:
    """Refuse to write predictions over an input, over part of a run, or unasked over any file."""
    target = target.resolve()
    _require_apart(target, inputs)
    if not target.exists():
        return
    if not (force and target.is_file()):
        raise ValueError(
            f"{target} exists. {_choose_another()}, or add {option('force', True)} for a file."
        )
    is_in_run = bool(_written_by_us(target.parent)) or target.name == LOG
    if is_in_run and not _start_of(target).startswith(_PREDICTIONS_START):
        raise UnwritableError(f"{target} is part of a run.")


def require_room_for_page(target: Path) -> None:
    """Refuse to write a report over anything but a report that stands on its own."""
    target = target.resolve()
    if not target.exists():
        return
    if target in _written_by_us(target.parent) or target.name == HISTORY:
        raise UnwritableError(f"{target} is part of a run.")
    if not (target.is_file() and _PAGE_MARK in _start_of(target)):
        raise UnwritableError(f"{target} exists, and is not a report of riskbound.")


@contextmanager
def new_folder(target: str | Path, force: bool) -> Iterator[Path]:
    """Give a folder to fill, which takes the name `target` if the block ends well."""
    target = Path(target).resolve()
    with _stage(target) as stage:
        new = stage / "new"
        new.mkdir()
        yield new
        _require_free(target, force)
        # Between the two renames the old run stays in sight, in case the process is killed.
        old = target.with_name(f"{target.name}{_SET_ASIDE}{stage.name.rpartition('.')[2]}")
        if target.exists():
            target.rename(old)
        try:
            new.rename(target)
        finally:
            if old.exists():
                old.rename(stage / "old" if target.exists() else target)


@contextmanager
def new_file(target: Path) -> Iterator[Path]:
    """Give a path to write to, whose file takes the name `target` if the block ends well."""
    with _stage(target.resolve()) as stage:
        yield stage / "new"
        (stage / "new").replace(target.resolve())


def set_aside(target: Path) -> Iterator[Path]:
    """Find the old runs that a killed command left beside `target`."""
    return target.parent.glob(f"{glob.escape(target.name)}{_SET_ASIDE}*")


@contextmanager
def _stage(target: Path) -> Iterator[Path]:
    """Give a temporary folder beside the target: a rename is atomic only within a file system."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as stage:
            yield Path(stage)
    except OSError as error:
        raise UnwritableError(f"Cannot write {target}: {error.strerror}.") from None


def _choose_another() -> str:
    return f"Choose another {option('out') if speaks_in_flags() else 'path'}"


def _require_apart(target: Path, inputs: Inputs) -> None:
    """Refuse a target that is one of the inputs, or a folder around one."""
    paths = [Path(each) for each in inputs if isinstance(each, str | Path) and os.path.exists(each)]
    for path in paths if target.exists() else ():
        if any(map(target.samefile, (path.resolve(), *path.resolve().parents))):
            raise UnwritableError(
                f"{option('out', str(target))} would replace {path}, which this command reads and "
                "which is not a run's to remove."
            )


def _written_by_us(folder: Path) -> list[Path]:
    """List a folder's files that a command wrote, going by its record and not by names alone."""
    for name, others in _WRITTEN.items():
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads((folder / name).read_text(encoding="utf-8-sig"))
            if "riskbound" in record["versions"]:
                patterns = [name, "report.html", *record.get("files", others)]
                files = (path for path in folder.iterdir() if path.is_file())
                return [path for path in files if _matches(path, patterns)]
    return []


def _matches(path: Path, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(path.name, pattern) for pattern in patterns)


def _start_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(500)


def _require_free(target: Path, force: bool) -> None:
    """Refuse a target that holds anything but an earlier run, and that too unless it is forced."""
    if not target.exists():
        return
    content = {target}
    if target.is_dir():
        content = {path for path in target.iterdir() if not _matches(path, _CLUTTER)}
    if not content:
        return
    foreign = content - set(_written_by_us(target))
    if LOG in {path.name for path in foreign}:
        raise UnwritableError(f"{target} holds a run's monitoring log, {LOG}.")
    if foreign:
        raise UnwritableError(
            f"{target} holds files that are not a run's, such as {min(foreign).name}."
        )
    if not force:
        raise ValueError(
            f"{target} holds an earlier run. {_choose_another()}, or add {option('force', True)}."
        )
