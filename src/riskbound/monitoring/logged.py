"""Monitor a saved run, with its log and its page in the run's folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from riskbound.checks.use import as_assumptions
from riskbound.data import ReadOptions
from riskbound.data.source import listed
from riskbound.monitoring.batches import Batch, labelled, now
from riskbound.monitoring.from_file import read_batch
from riskbound.monitoring.log import locked_log
from riskbound.monitoring.monitored import Monitored
from riskbound.monitoring.record import record_of
from riskbound.monitoring.update import without_batch
from riskbound.records.monitoring import MonitorUpdate
from riskbound.records.origin import Origin
from riskbound.report import pages
from riskbound.runs.folder import HISTORY, UnwritableError, new_file
from riskbound.runs.stored import REPORT, StoredRun


class LoggedRun:
    """The run in a folder, and the batches that its log holds."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.run = StoredRun.open_unaltered(folder)
        self.monitored = Monitored.of_run(self.run)
        self.origin = Origin.of(None)

    def add(self, source: str, reading: ReadOptions, assume: Sequence[str] = ()) -> MonitorUpdate:
        """Add a file's rows to the log, unless they have been counted before."""
        new = read_batch(self.run, self.monitored, source, reading, as_assumptions(assume))
        with locked_log(self.run) as log:
            entry, summary = new.after(log.batches)
            if entry is not None:
                log.add(entry)
        return replace(
            self._update(log.batches, source, summary),
            is_counted=entry is not None and entry.counts is not None,
            changes=list(new.batch.changes),
            notes=new.notes,
        )

    def withdraw(self, name: str) -> MonitorUpdate:
        """Take back the batch of this name or number, and the alarms that depended on it."""
        with locked_log(self.run) as log:
            position = _position_of(name, log.batches)
            log.amend(without_batch(self.monitored, log.batches, position, now()))
        summary = f"Withdrew {log.batches[position].name}. The log says so."
        return self._update(log.batches, name, summary)

    def write_page(self) -> str | None:
        """Draw the history. It returns any failure in words, so that no alarm goes unshown."""
        try:
            # Another writer may have come between, and the page must be that of the whole log.
            with locked_log(self.run) as log, new_file(self.folder / HISTORY) as page:
                state = record_of(self.monitored, log.batches)
                link = REPORT if REPORT in self.run.files else None
                text = pages.history_page(state, self.run.record, link, self.origin)
                page.write_text(text, encoding="utf-8")
        except Exception as error:
            cause = error.cause if isinstance(error, UnwritableError) else error
            return f"The log is up to date, but its page is not. {cause}"
        return None

    def _update(self, batches: Sequence[Batch], data: str, summary: str) -> MonitorUpdate:
        """Describe the log's state after a change that the `summary` puts into words."""
        state = record_of(self.monitored, batches)
        return MonitorUpdate(
            state=state, run=str(self.folder), data=data, origin=self.origin, summary=summary
        )


def _position_of(name: str, batches: Sequence[Batch]) -> int:
    """Find the batch to withdraw: the latest from a file of that name, or that of that number."""
    current = [batch for batch in batches if not batch.withdrawn]
    same_path = [batch for batch in current if Path(batch.name) == Path(name)]
    if same_path:
        return batches.index(same_path[-1])
    same_file_name = [batch for batch in current if Path(batch.name).name == name]
    if len(same_file_name) == 1:
        return batches.index(same_file_name[0])
    for number, batch in enumerate(labelled(batches), 1):
        if str(number) == name:
            return batches.index(batch)
    known = listed(batch.name for batch in current) or "none"
    raise ValueError(f"The log has no batch {name} to withdraw. It has {known}.")
