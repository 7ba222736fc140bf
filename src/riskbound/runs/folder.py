"""An output folder that appears whole or not at all, and takes the place of nothing foreign."""

import glob
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

LOG, HISTORY = "monitor.sqlite", "monitor.html"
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
Inputs = Iterable[str | Path | None]


def require_room(target: Path | None, force: bool, inputs: Inputs) -> None:
    """Check, before the work starts, that `new_folder` is likely to succeed after it."""
    if target is not None:
        _require_apart(target := target.resolve(), inputs)
        _require_free(target, force)
        with _stage(target) as stage:
            (stage / "probe").write_bytes(os.urandom(_LEAST_ROOM))


def require_room_for_file(target: Path, force: bool, inputs: Inputs) -> None:
    _require_apart(target := target.resolve(), inputs)
    if target.exists() and not (force and target.is_file()):
        raise ValueError(f"{target} exists. Choose another --out, or add --force for a file.")
    is_in_run = bool(_written_by_us(target.parent)) or target.name == LOG
    if is_in_run and target.exists() and not _holds_predictions(target):
        raise ValueError(f"{target} is part of a run. Choose another --out.")


@contextmanager
def new_folder(target: Path, force: bool) -> Iterator[Path]:
    """A folder to fill, which takes the name `target` if the block ends well."""
    target = target.resolve()
    with _stage(target) as stage:
        (stage / "new").mkdir()
        yield stage / "new"
        _require_free(target, force)
        # Between the two renames the old run stays in sight, in case the process is killed.
        old = target.with_name(f"{target.name}{_SET_ASIDE}{stage.name.rpartition('.')[2]}")
        if target.exists():
            target.rename(old)
        try:
            (stage / "new").rename(target)
        finally:
            if old.exists():
                old.rename(stage / "old" if target.exists() else target)


def set_aside(target: Path) -> Iterator[Path]:
    """Find the old runs that a killed command left beside `target`."""
    return target.parent.glob(f"{glob.escape(target.name)}{_SET_ASIDE}*")


@contextmanager
def new_file(target: Path) -> Iterator[Path]:
    """The same for one file."""
    with _stage(target.resolve()) as stage:
        yield stage / "new"
        (stage / "new").replace(target.resolve())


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


def _require_apart(target: Path, inputs: Inputs) -> None:
    for path in (Path(each) for each in inputs if each is not None and os.path.exists(each)):
        places = path.resolve(), *path.resolve().parents
        if target.exists() and any(target.samefile(place) for place in places):
            raise ValueError(
                f"--out {target} would replace {path}, which this command reads and which is "
                "not a run's to remove. Choose another --out."
            )


def _written_by_us(folder: Path) -> list[Path]:
    """A name alone proves nothing, so the folder must hold the record of a command."""
    for name, others in _WRITTEN.items():
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads((folder / name).read_text(encoding="utf-8-sig"))
            if "riskbound" in record["versions"]:
                patterns = [name, "report.html", *record.get("files", others)]
                files = (each for each in folder.iterdir() if each.is_file())
                return [f for f in files if any(fnmatchcase(f.name, each) for each in patterns)]
    return []


def _holds_predictions(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(16) == b"row,class,stable"


def _require_free(target: Path, force: bool) -> None:
    if not target.exists():
        return
    content = {target}
    if target.is_dir():
        content = {e for e in target.iterdir() if not any(fnmatchcase(e.name, c) for c in _CLUTTER)}
    if not content:
        return
    foreign = content - set(_written_by_us(target))
    if LOG in {each.name for each in foreign}:
        raise ValueError(f"{target} holds a run's monitoring log, {LOG}. Choose another --out.")
    if foreign:
        raise ValueError(
            f"{target} holds files that are not a run's, such as {min(foreign).name}. Choose "
            "another --out."
        )
    if not force:
        raise ValueError(f"{target} holds an earlier run. Choose another --out, or add --force.")
