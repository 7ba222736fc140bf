"""Spread chunks of rows over threads, or over a Dask cluster, from wherever they are verified.

The functions that users call say which workers to use, and the code far below them uses those.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from numbers import Integral
from typing import Any, TypeVar

import joblib
from sklearn import config_context, get_config

from riskbound.options import option
from riskbound.parallel.cluster import Parcel, active_client, connected, sent_to
from riskbound.parallel.tasks import threads_for
from riskbound.serialization import with_stored_fields_only

# While a cluster's thread works on one chunk, its next is on the way.
_CHUNKS_PER_THREAD = 2

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")


@dataclass(frozen=True)
class _Workers:
    """A number of threads, as joblib counts them, and the client of any cluster."""

    n_jobs: int | None = None
    client: Any = None


_WORKERS: ContextVar[_Workers | None] = ContextVar("workers", default=None)


@contextmanager
def using_workers(n_jobs: int | None, scheduler: str | None = None) -> Iterator[None]:
    """Verify the rows of this block in `n_jobs` threads, or on the cluster of a Dask `scheduler`.

    With neither, the choice of an outer block stands, or else that of `joblib.parallel_config`.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"{option('jobs')} takes a number of cores, or -1; got {n_jobs!r}.")
    with ExitStack() as stack:
        if n_jobs is not None or scheduler is not None:
            client = None if scheduler is None else stack.enter_context(connected(scheduler))
            stack.callback(_WORKERS.reset, _WORKERS.set(_Workers(n_jobs, client)))
        yield


@contextmanager
def in_threads(
    work: Callable[[Chunk], Result], chunks: Sequence[Chunk], n_threads: int | None = None
) -> Iterator[Iterator[Result]]:
    """Start the work on each chunk on this machine, and give an iterator over the results.

    Results and errors come in the chunks' order. The block may do other work before it reads them.
    """
    if len(chunks) < 2:
        yield map(work, chunks)
        return
    n_threads = n_threads or joblib.effective_n_jobs((_WORKERS.get() or _Workers()).n_jobs)
    context = copy_context()
    context.run(_WORKERS.set, _Workers(n_jobs=1))
    settings = get_config()

    def as_the_caller(chunk: Chunk) -> Result:
        """Work with the caller's settings, which a thread does not inherit."""
        with config_context(**settings):
            return context.copy().run(work, chunk)

    # The number of BLAS's threads changes how it rounds, and results must not depend on ours.
    with threads_for(0):
        if n_threads == 1:
            yield map(work, chunks)
            return
        # Threads share the filters of warnings, and restore them out of turn.
        with warnings.catch_warnings(), ThreadPool(min(n_threads, len(chunks))) as pool:
            yield pool.imap(as_the_caller, chunks)


@contextmanager
def spread(
    work: Callable[..., Result],
    model: Any,
    arguments_of: Callable[[Chunk], tuple[Any, ...]],
    chunks: Sequence[Chunk],
) -> Iterator[Iterator[Result]]:
    """Start `work(model, *arguments_of(chunk))` for each chunk, as `in_threads` does.

    With a cluster, the arguments are made here and the work is done there. Each of its workers gets
    the model once, and only its own chunks.
    """
    workers = _WORKERS.get() or _Workers()
    client = workers.client or (None if workers.n_jobs == 1 else active_client())
    if client is None or len(chunks) < 2:
        with in_threads(lambda chunk: work(model, *arguments_of(chunk)), chunks) as results:
            yield results
        return
    handle = sent_to(client, Parcel((with_stored_fields_only(model),)))

    def on_the_cluster(chunk: Chunk) -> Result:
        """Send one chunk, and wait for its result."""
        arguments = Parcel(arguments_of(chunk))
        future = client.submit(_unpacked, work, handle, arguments, get_config(), pure=False)
        result: Result = future.result()
        return result

    n_threads = _CHUNKS_PER_THREAD * max(1, sum(client.nthreads().values()))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        with in_threads(on_the_cluster, chunks, n_threads) as results:
            yield results


def _unpacked(
    work: Callable[..., Result], model: Parcel, arguments: Parcel, settings: dict[str, Any]
) -> Result:
    """Do one chunk's work on a cluster's worker, as it would be done on the caller's machine."""
    with threads_for(0), config_context(**settings):
        return work(*model.contents, *arguments.contents)
