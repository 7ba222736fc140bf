"""What the long commands share: they resume, and they may run on a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from riskbound.cli import output
from riskbound.parallel.cells import resumable
from riskbound.parallel.cluster import on_cluster


@contextmanager
def long_run(scheduler: str | None = None) -> Iterator[None]:
    """Keep finished work on disk within this block, and send tasks to any Dask `scheduler`."""
    try:
        with nullcontext() if scheduler is None else on_cluster(scheduler), resumable(_resumed):
            yield
    except KeyboardInterrupt:
        output.note("Stopped. The same command resumes from the tasks that were finished.")
        raise


def _resumed(finished: int, total: int) -> None:
    output.note(f"Resuming: {finished:,} of this stage's {total:,} tasks were finished before.")
