"""How the solvers' inner loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

from numba import njit

Loop = TypeVar("Loop", bound=Callable[..., object])


def compiled(loop: Loop) -> Loop:
    """The loop as machine code, which is kept on disk if any folder can be written."""
    jit = partial(njit, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
    try:
        return cast(Loop, jit(cache=True)(loop))
    except RuntimeError:
        return cast(Loop, jit(cache=False)(loop))
