"""The one use of joblib, so that a caller's own back end governs all parallel work."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


def run_each(
    task: Callable[..., Result], arguments: Iterable[tuple[Any, ...]], n_jobs: int | None
) -> Iterator[Result]:
    """`task(*each)` for each tuple of arguments, in their order."""
    results: Iterator[Result] = Parallel(n_jobs=n_jobs, return_as="generator")(
        delayed(task)(*each) for each in arguments
    )
    return results


def threads_for(operations: int) -> AbstractContextManager[Any]:
    """Keeps BLAS to one thread where its products are so small that more would slow it down."""
    return _pools().limit(limits=1, user_api="blas") if operations < 5e9 else nullcontext()


@cache
def _pools() -> Any:
    return ThreadpoolController()
