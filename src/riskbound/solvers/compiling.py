"""How the inner loops are compiled, and the helpers that keep that quick."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TypeVar, cast

from numba import njit
from numba.core import event

from riskbound.inputs import Array
from riskbound.stages import remark

Loop = TypeVar("Loop", bound=Callable[..., object])

_jit = partial(
    njit, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy", no_cfunc_wrapper=True
)


class _FirstCompilation(event.Listener):
    """numba starts this event only for code that it does not find on disk."""

    has_begun = False

    def on_start(self, started: event.Event) -> None:
        if not self.has_begun and started.data["dispatcher"].__module__.startswith("riskbound."):
            self.has_begun = True
            remark("Compiling code for its first use. That takes up to half a minute, once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompilation())  # type: ignore[no-untyped-call]


def compiled_sources() -> list[Path]:
    """List the files of each folder that has compiled code, which may take constants from them."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    folders = {each.parent for each in files if __name__.encode() in each.read_bytes()}
    return [each for each in files if each.parent in folders]


@cache
def _digest_of_compiled_sources() -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, compiled_sources()))).hexdigest()[:12]


def compiled(loop: Loop) -> Loop:
    """The loop as machine code, which is kept on disk if any folder can be written."""
    # numba names a cache after the function, and checks only that function's own file for changes.
    loop.__qualname__ += f"_{_digest_of_compiled_sources()}"
    try:
        return cast(Loop, _jit(cache=True)(loop))
    except RuntimeError:
        return cast(Loop, _jit(cache=False)(loop))


def subroutine(loop: Loop) -> Loop:
    """For compiled callers only. Without a way in from Python, it compiles in far less time."""
    return cast(Loop, _jit(no_cpython_wrapper=True)(loop))


@subroutine
def copy_into(target: Array, source: Array) -> None:
    """Assigning to a slice would take seconds to compile, for the sake of its error message."""
    for i in range(len(source)):
        target[i] = source[i]
