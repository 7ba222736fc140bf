"""The one use of joblib, so that a caller's own back end governs all parallel work."""

from riskbound.parallel.tasks import Progress, preferring_threads, run_in_threads, run_tasks, threads_for

__all__ = ["Progress", "preferring_threads", "run_in_threads", "run_tasks", "threads_for"]
