"""What compiled code is called on disk. It imports little, so that a command can ask early."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

from numba import njit

_IMPORT_OF_THE_COMPILER = b"\nfrom riskbound.solvers.compiling import"


def compiled_sources() -> list[Path]:
    """List the files of each folder that has compiled code, which may take constants from them."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    folders = {
        file.parent for file in files if _IMPORT_OF_THE_COMPILER in b"\n" + file.read_bytes()
    }
    return [file for file in files if file.parent in folders]


@cache
def _digest_of_compiled_sources() -> str:
    """Hash the source files that compiled code may depend on."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, compiled_sources()))).hexdigest()[:12]


def name_on_disk(name: str) -> str:
    """Extend a loop's name, so that a change in any compiled file gives it a new cache.

    numba names a cache after the function, and checks only that function's own file for changes.
    """
    return f"{name}_{_digest_of_compiled_sources()}"


def is_yet_to_be_cached(name: str, neighbour: Callable[..., object]) -> bool:
    """Tell whether the loop of this name is missing from a cache that can be written.

    `neighbour` is any function of the same folder, which spares importing the loop itself.
    """
    try:
        folder = njit(cache=True)(neighbour).stats.cache_path
    except (RuntimeError, AttributeError):
        # No folder can be written, or the user has turned the compiler off.
        return False
    return folder is not None and not any(Path(folder).glob(f"*.{name_on_disk(name)}-*.nbc"))
