"""How the inner loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

from numba import njit
from numba.core import event

from riskbound.code_cache import name_on_disk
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
            remark("Compiling code for its first use. That takes some seconds, once.")

    def on_end(self, ended: event.Event) -> None:
        """Do nothing, since numba requires a listener to have this method."""
        pass


event.register("numba:compile", _FirstCompilation())  # type: ignore[no-untyped-call]


def compiled(loop: Loop, **options: bool) -> Loop:
    """Compile a loop to machine code, which is kept on disk if any folder can be written."""
    loop.__qualname__ = name_on_disk(loop.__qualname__)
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
