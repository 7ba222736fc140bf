"""Compile the tree search in a second process, while a command's first run does its other work.

That process only fills the cache on disk. If it fails, the command compiles the search itself.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock

from riskbound.code_cache import is_yet_to_be_cached

# With -P, no file in the user's folder can stand in for a module.
_COMMAND = sys.executable, "-P", "-m", f"{__package__}.rehearsal"


class _Compiler:
    """A process that prints a line for each form of the search that it has compiled."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._n_compiled = 0
        self._lock = Lock()

    def wait_for(self, n_forms: int) -> None:
        """Return once so many forms are on disk, or the process has ended."""
        assert self._process.stdout is not None
        while self._n_compiled < n_forms:
            with self._lock:
                if self._n_compiled < n_forms:
                    self._process.stdout.readline()
                    self._n_compiled += 1


_RUNNING: list[_Compiler] = []


@contextmanager
def compiling_search(is_box: bool) -> Iterator[None]:
    """Compile the search on another core during this block, unless it is on disk already.

    It is the search for an L∞ attack if `is_box`, and else that for the other norms.
    """
    with ExitStack() as stack:
        if is_yet_to_be_cached("settle", wait_for_search) and _has_second_core():
            with suppress(OSError):
                process = stack.enter_context(_started("inf" if is_box else "2"))
                stack.callback(process.kill)
                _RUNNING.append(_Compiler(process))
                stack.callback(_RUNNING.pop)
        yield


def wait_for_search(with_multipliers: bool) -> None:
    """Wait for any process that is compiling this form of the search, as it is further along."""
    for compiler in _RUNNING:
        compiler.wait_for(2 if with_multipliers else 1)


def _has_second_core() -> bool:
    """Tell whether this process is allowed more than one core."""
    # Only a first run gets here, and the others need not wait for the import.
    from joblib import cpu_count

    return bool(cpu_count() > 1)


def _started(norm: str) -> subprocess.Popen[bytes]:
    """Start the process, with no way to the user's terminal."""
    nowhere = subprocess.DEVNULL
    return subprocess.Popen(
        [*_COMMAND, norm], stdin=nowhere, stdout=subprocess.PIPE, stderr=nowhere
    )
