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
    """Tells the user, once, that code is being compiled.

    numba starts this event only for code that it does not find on disk.
    """

    has_begun = False

    def on_start(self, started: event.Event) -> None:
        """Remark on the wait, the first time that one of our loops is compiled."""
        if not self.has_begun and started.data["dispatcher"].__module__.startswith("riskbound."):
            self.has_begun = True
            remark("Compiling code for its first use. That takes up to half a minute, once.")

    def on_end(self, ended: event.Event) -> None:
        """Do nothing, since numba requires a listener to have this method."""
        pass


event.register("numba:compile", _FirstCompilation())  # type: ignore[no-untyped-call]


def compiled_sources() -> list[Path]:
    """List the files of each folder that has compiled code, which may take constants from them."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    folders = {file.parent for file in files if __name__.encode() in file.read_bytes()}
    return [file for file in files if file.parent in folders]


@cache
def _digest_of_compiled_sources() -> str:
    """Hash the source files that compiled code may depend on."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, compiled_sources()))).hexdigest()[:12]


def compiled(loop: Loop, **options: bool) -> Loop:
    """Compile a loop to machine code, which is kept on disk if any folder can be written."""
    # numba names a cache after the function, and checks only that function's own file for changes.
    loop.__qualname__ += f"_{_digest_of_compiled_sources()}"
    try:
        return cast(Loop, _jit(cache=True, **options)(loop))
    except RuntimeError:
        return cast(Loop, _jit(cache=False, **options)(loop))


def subroutine(loop: Loop, **options: bool) -> Loop:
    """Compile a loop that only compiled code calls.

    Without a way in from Python, it compiles in far less time.
    """
    return cast(Loop, _jit(no_cpython_wrapper=True, **options)(loop))


def compiled_in_place(loop: Loop) -> Loop:
    """Compile a loop that allocates no array, and returns none.

    It then needs no counting of references, which takes most of the time to compile others.
    """
    return compiled(loop, _nrt=False)


def subroutine_in_place(loop: Loop) -> Loop:
    """Compile a subroutine that allocates no array, for loops that are `compiled_in_place`."""
    return subroutine(loop, _nrt=False)


@subroutine
def copy_into(target: Array, source: Array) -> None:
    """Copy `source` into the start of `target`.

    Assigning to a slice would take seconds to compile, for the sake of its error message.
    """
    for i in range(len(source)):
        target[i] = source[i]
