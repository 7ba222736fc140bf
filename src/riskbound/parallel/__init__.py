"""All parallel work, so that a caller's own joblib back end governs it."""

from riskbound.parallel.spreading import in_threads, spread, using_workers
from riskbound.parallel.tasks import (
    Progress,
    preferring_threads,
    run_in_threads,
    run_tasks,
    threads_for,
)

__all__ = [
    "Progress",
    "in_threads",
    "preferring_threads",
    "run_in_threads",
    "run_tasks",
    "spread",
    "threads_for",
    "using_workers",
]
