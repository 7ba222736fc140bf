"""Run independent tasks on shared data."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from typing import Any, TypeVar

import joblib
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from riskbound.parallel.cells import open_store, using_store
from riskbound.parallel.cluster import Parcel, sent_once

_WORTH_STORING = 1_000_000

Result = TypeVar("Result")
Progress = Callable[[int, int], None]


def run_tasks(
    tasks: Sequence[Callable[..., Result]],
    shared: tuple[Any, ...],
    n_jobs: int | None,
    progress: Progress | None = None,
    stage: tuple[int, int] | None = None,
) -> list[Result]:
    """Run each `task(*shared)` on the workers, and return the results in order.

    `stage` is the tasks done before these, and their total. Large data belong in `shared`, which is
    hashed once and travels to a cluster's worker once.
    """
    done, total = stage or (0, len(tasks))
    report = progress or (lambda done, total: None)
    store = open_store()
    parcel = Parcel(shared)
    keys = [joblib.hash((parcel.digest, task)) for task in tasks] if store else []
    results = store.finished(keys) if store else {}
    report(done + len(results), total)
    if pending := [number for number in range(len(tasks)) if number not in results]:
        handle = sent_once(parcel, n_jobs)
        calls = [delayed(partial(_run, number, tasks[number]))(handle) for number in pending]
        # A stored cell stands for all the tasks within it.
        with using_store(None):
            for number, result in _parallel(n_jobs)(calls):
                results[number] = result
                if store:
                    store.keep(keys[number], result)
                report(done + len(results), total)
    return [results[number] for number in range(len(tasks))]


def run_in_threads(
    tasks: Sequence[Callable[..., Result]], shared: tuple[Any, ...], n_jobs: int | None, size: int
) -> list[Result]:
    """Run tasks as `run_tasks` does, but in threads unless the caller has chosen a back end.

    This suits tasks that mostly run compiled code: threads need no start and no copies. Unless the
    data have a large `size` in cells, storing them would take longer than redoing them.
    """
    storing = nullcontext() if size > _WORTH_STORING else using_store(None)
    with preferring_threads(), storing:
        return run_tasks(tasks, shared, n_jobs if len(tasks) > 1 else 1)


@contextmanager
def preferring_threads() -> Iterator[None]:
    """Run the tasks of this block in threads, unless the caller has chosen a back end."""
    is_open = _is_backend_open()
    # Threads share BLAS's limit and the filters of warnings, and restore them out of turn.
    with (
        threads_for(0),
        warnings.catch_warnings(),
        joblib.parallel_config("threading") if is_open else nullcontext(),
    ):
        yield


def _is_backend_open() -> bool:
    """Tell whether the caller has left the choice of joblib's back end to us."""
    return isinstance(joblib.parallel.get_active_backend()[0], joblib.parallel.LokyBackend)


def _parallel(n_jobs: int | None) -> Any:
    """Make a joblib runner that yields results as they finish, where the back end can."""
    streams = getattr(joblib.parallel.get_active_backend()[0], "supports_return_generator", False)
    return Parallel(n_jobs, return_as="generator_unordered" if streams else "list", batch_size=1)


def _run(number: int, task: Callable[..., Result], parcel: Parcel) -> tuple[int, Result]:
    """Run one task on one thread, and return its number with its result."""
    # The number of threads changes how BLAS rounds, and results must not depend on the workers.
    with threads_for(0), joblib.parallel_config("sequential"):
        return number, task(*parcel.contents)


def threads_for(operations: int) -> AbstractContextManager[Any]:
    """Keep BLAS to one thread within a block whose products are too small to gain from more."""
    return _pools().limit(limits=1, user_api="blas") if operations < 5e9 else nullcontext()


@cache
def _pools() -> Any:
    """Find the loaded libraries' thread pools, once."""
    return ThreadpoolController()
