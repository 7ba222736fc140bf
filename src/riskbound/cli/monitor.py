"""riskbound monitor"""

from typing import Annotated

import typer

from riskbound.cli.options import Json, RunFolder, as_declared, text
from riskbound.options.groups import Assumed, Layout, Sampling


def monitor(
    run: RunFolder,
    batch: Annotated[
        str, typer.Argument(metavar="BATCH", help="A file of later rows, with labels or without.")
    ],
    *,
    label: Annotated[str | None, text("COL", "The label column. Default: the run's.")] = None,
    groups: Annotated[
        str | None,
        text("COL", "The column or file that holds the groups. Default: the run's column."),
    ] = None,
    time: Annotated[
        str | None,
        text("COL", "A column of dates or numbers, along which the error rate must not rise."),
    ] = None,
    time_format: Annotated[str | None, as_declared(Sampling, "time_format")] = None,
    assumed: Assumed,
    withdraw: Annotated[
        bool,
        typer.Option(
            "--withdraw",
            help="Take a batch back instead of adding one. BATCH is then its file name or its "
            "number. The log records the withdrawal.",
        ),
    ] = False,
    layout: Layout,
    as_json: Json = False,
) -> None:
    """Test a run's bounds on later rows. Exits with 1 once they show that one no longer holds."""
    from riskbound.cli import output
    from riskbound.cli.progress import working
    from riskbound.data import ReadOptions
    from riskbound.monitoring.logged import LoggedRun
    from riskbound.report import terminal
    from riskbound.runs.folder import HISTORY

    reading = ReadOptions(
        label=label, groups=groups, time=time, time_format=time_format, **layout.given()
    )
    with working("Checking the batch"):
        logged = LoggedRun(run)
        update = logged.withdraw(batch) if withdraw else logged.add(batch, reading, assumed.assume)
        failure = logged.write_page()
    for note in update.notes:
        output.note(note)
    output.show(update, as_json, terminal.show_monitoring)
    output.note(failure or f"The history is in {run / HISTORY}.")
    if update.state.alarms or update.state.certificate.violations:
        raise typer.Exit(1)
    if failure:
        raise typer.Exit(2)
