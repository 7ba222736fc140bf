"""riskbound monitor"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from riskbound.cli import options
from riskbound.cli.options import text

if TYPE_CHECKING:
    from riskbound.data import ReadOptions
    from riskbound.monitoring.batches import Batch
    from riskbound.monitoring.watch import Watch
    from riskbound.runs.stored import StoredRun


def monitor(
    context: typer.Context,
    run: options.Run,
    batch: Annotated[
        str, typer.Argument(metavar="BATCH", help="A file of later rows, with labels or without.")
    ],
    *,
    label: Annotated[str | None, text("COL", "The label column. Default: the run's.")] = None,
    groups: Annotated[
        str | None, text("COL", "Where the groups are. Default: as for the run.")
    ] = None,
    time: options.TimeOfRows = None,
    time_format: options.TimeFormat = None,
    assume: options.Assume = None,
    withdraw: Annotated[
        bool,
        typer.Option(
            "--withdraw", help="Take back the batch of that name or number. The log says so."
        ),
    ] = False,
    layout: options.Layout,
    as_json: options.Json = False,
) -> None:
    """Add a batch to a run's log. Exits with 1 once the batches show that it no longer holds."""
    from riskbound.cli import output
    from riskbound.cli.progress import working
    from riskbound.data import ReadOptions
    from riskbound.monitoring.record import record_of
    from riskbound.report import terminal
    from riskbound.runs.folder import HISTORY
    from riskbound.runs.record import FORMAT, versions
    from riskbound.runs.stored import StoredRun

    with working("Checking the batch"):
        stored = StoredRun.open_unaltered(run)
        reading = ReadOptions(
            label, groups=groups, time=time, time_format=time_format, **layout.given()
        )
        if withdraw:
            step = _withdraw(stored, batch)
        else:
            step = _add(stored, batch, reading, options.items(assume))
        origin = {"run": str(run), "command": options.command_line(context), "versions": versions()}
        failure = _write_page(stored, step.watch, origin)
    for each in step.notes:
        output.note(each)
    record = {
        "format": FORMAT,
        **record_of(step.watch, step.batches),
        **origin,
        "data": batch,
        "counted": step.is_counted,
        "summary": step.summary,
        "changes": step.changes,
        "notes": [*step.changes, *step.notes],
    }
    output.show(record, as_json, terminal.monitoring)
    output.note(failure or f"The history is in {run / HISTORY}.")
    if record["alarm"] or record["violations"]:
        raise typer.Exit(1)
    if failure:
        raise typer.Exit(2)


class _Step(NamedTuple):
    """The log after this command, and what the command did to it."""

    watch: "Watch"
    batches: "list[Batch]"
    summary: str
    is_counted: bool = False
    changes: Sequence[str] = ()
    notes: Sequence[str] = ()


def _add(run: "StoredRun", source: str, reading: "ReadOptions", assume: list[str]) -> _Step:
    from riskbound.checks.use import as_assumptions
    from riskbound.monitoring.from_file import read_batch
    from riskbound.monitoring.log import locked_log

    new = read_batch(run, source, reading, as_assumptions(assume))
    with locked_log(run) as log:
        entry, summary = new.after(log.batches)
        if entry is not None:
            log.add(entry)
    is_counted = entry is not None and entry.counts is not None
    return _Step(new.watch, log.batches, summary, is_counted, list(new.batch.changes), new.notes)


def _withdraw(run: "StoredRun", name: str) -> _Step:
    from riskbound.monitoring.from_file import now, position_of
    from riskbound.monitoring.log import locked_log
    from riskbound.monitoring.update import without_batch
    from riskbound.monitoring.watch import Watch

    watch = Watch.of_run(run)
    with locked_log(run) as log:
        position = position_of(name, log.batches)
        log.amend(without_batch(watch, log.batches, position, now()))
    return _Step(watch, log.batches, f"Withdrew {log.batches[position].name}. The log says so.")


def _write_page(run: "StoredRun", watch: "Watch", origin: dict[str, Any]) -> str | None:
    """Draw the history. It returns why that failed, since an alarm must be shown all the same."""
    from riskbound.monitoring.log import locked_log
    from riskbound.monitoring.record import record_of
    from riskbound.report.files import history_page
    from riskbound.runs.folder import HISTORY, new_file

    try:
        # Another writer may have come between, and the page must be that of the whole log.
        with locked_log(run) as log, new_file(run.folder / HISTORY) as page:
            page.write_text(history_page(record_of(watch, log.batches) | origin), encoding="utf-8")
    except Exception as error:
        cause = str(error).removesuffix(" Choose another --out.")
        return f"The log is up to date, but its page is not. {cause}"
    return None
