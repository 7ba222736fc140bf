"""riskbound predict"""

import io
import sys
from pathlib import Path
from typing import Annotated

from riskbound.cli.options import DataSource, RunFolder, as_declared, text
from riskbound.options.groups import Cluster, Layout, Output
from riskbound.options.parsers import items


def predict(
    run: RunFolder,
    data: DataSource,
    *,
    out: Annotated[Path | None, text("FILE", "Write the CSV here. Default: print it.")] = None,
    keep: Annotated[
        list[str] | None,
        text("COLS", "Columns to copy into the output. Identifiers and groups are always copied."),
    ] = None,
    force: Annotated[bool, as_declared(Output, "force")] = False,
    workers: Cluster,
    layout: Layout,
) -> None:
    """Predict new rows with a run's model. Each gets an interval, or a class and its stability."""
    from riskbound.cli.progress import working
    from riskbound.parallel import using_workers
    from riskbound.report.text import as_csv
    from riskbound.runs.folder import new_file, require_room_for_predictions
    from riskbound.runs.predictions import predictions_for
    from riskbound.runs.request import reading_from
    from riskbound.runs.stored import StoredRun

    stored = StoredRun.open_unaltered(run)
    stored.required_model()
    if out is not None:
        require_room_for_predictions(out, force, [data])
    n_jobs = -1 if workers.jobs is None else workers.jobs
    with using_workers(n_jobs, workers.scheduler), working("Reading the data"):
        table = as_csv(predictions_for(stored, data, reading_from(layout), items(keep or [])))
    if out is None:
        _print_csv(table)
        return
    with new_file(out) as target:
        target.write_text(table, encoding="utf-8")


def _print_csv(table: str) -> None:
    """Print a CSV: harmlessly on a terminal, and into a pipe just as --out would write it."""
    from riskbound.report.text import printable

    lines = table.splitlines(keepends=True)
    if sys.stdout.isatty():
        lines = [f"{printable(line[:-1])}\n" for line in lines]
    elif isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    sys.stdout.writelines(lines)
