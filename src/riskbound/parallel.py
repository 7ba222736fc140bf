"""The one use of joblib, so that a caller's own back end governs all parallel work."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
Progress = Callable[[int, int], None]


def run_tasks(
    tasks: Sequence[Callable[[], Result]],
    n_jobs: int | None,
    progress: Progress | None = None,
    stage: tuple[int, int] | None = None,
) -> list[Result]:
    """Each task's result, in order. `stage` is the tasks done before these, and their total."""
    done, total = stage or (0, len(tasks))
    results: list[Result] = []
    report = progress or (lambda done, total: None)
    report(done, total)
    for result in Parallel(n_jobs=n_jobs, return_as="generator")(delayed(task)() for task in tasks):
        results.append(result)
        report(done + len(results), total)
    return results


def threads_for(operations: int) -> AbstractContextManager[Any]:
    """Keeps BLAS to one thread where its products are so small that more would slow it down."""
    return _pools().limit(limits=1, user_api="blas") if operations < 5e9 else nullcontext()


@cache
def _pools() -> Any:
    return ThreadpoolController()
