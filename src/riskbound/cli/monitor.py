"""riskbound monitor"""

from typing import Annotated

import typer

from riskbound.cli import options
from riskbound.cli.options import text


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
    assume: options.Assume = None,
    layout: options.Layout,
    as_json: options.Json = False,
) -> None:
    """Add a batch to a run's log. Exits with 1 once the batches show that it no longer holds."""
    from riskbound.cli import output
    from riskbound.cli.progress import working
    from riskbound.data import ReadOptions
    from riskbound.monitoring.from_file import read_batch
    from riskbound.monitoring.log import locked_log
    from riskbound.monitoring.record import record_of
    from riskbound.report import terminal
    from riskbound.report.files import history_page
    from riskbound.runs.folder import HISTORY, new_file
    from riskbound.runs.record import FORMAT, versions
    from riskbound.runs.stored import StoredRun

    with working("Checking the batch"):
        stored = StoredRun.open_unaltered(run)
        reading = ReadOptions(label, groups=groups, time=time, **layout.given())
        new = read_batch(stored, batch, reading, options.items(assume))
        with locked_log(stored) as log:
            entry, summary = new.after(log.batches)
            if entry is not None:
                log.add(entry)
        # Another writer may have come between, and the page must be that of the whole log.
        with locked_log(stored) as log, new_file(run / HISTORY) as page:
            record = {"format": FORMAT, **record_of(new.watch, log.batches), "run": str(run)}
            record |= {"command": options.command_line(context), "versions": versions()}
            page.write_text(history_page(record), encoding="utf-8")
    for each in new.notes:
        output.note(each)
    changes = list(new.batch.changes)
    record |= {
        "data": batch,
        "counted": entry is not None and entry.counts is not None,
        "summary": summary,
        "changes": changes,
        "notes": [*changes, *new.notes],
    }
    output.show(record, as_json, terminal.monitoring)
    output.note(f"The history is in {run / HISTORY}.")
    if record["alarm"] or record["violations"]:
        raise typer.Exit(1)
