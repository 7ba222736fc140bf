"""riskbound reproduce"""

import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from riskbound.cli import options

_NAMES = "toy, limit, mnist-0v1, mnist-5v6, svhn-0v1, local, bias-variance or lobag"


def reproduce(
    context: typer.Context,
    name: Annotated[str, Argument(metavar="NAME", help=f"{_NAMES}.")],
    *,
    data_dir: Annotated[
        Path | None,
        options.text("DIR", "Where the data sets are. Default: fetch them from OpenML."),
    ] = None,
    quick: Annotated[bool, Option("--quick", help="A small version, to see that it runs.")] = False,
    seed: options.Seed = 0,
    workers: options.Cluster,
    results: options.Output,
) -> None:
    """Rerun an experiment from one of the two papers behind riskbound."""
    from riskbound.cli import output
    from riskbound.cli.long_run import long_run
    from riskbound.cli.progress import working
    from riskbound.report import files, terminal
    from riskbound.reproductions import EXPERIMENTS, Setup
    from riskbound.runs.folder import new_folder, require_room
    from riskbound.runs.record import origin_of, record_of_reproduction

    if name not in EXPERIMENTS:
        raise ValueError(f"There is no experiment {name!r}. Choose {_NAMES}.")
    require_room(results.out, results.force, [data_dir])
    if name.startswith("svhn"):
        output.note("SVHN may be used for non-commercial purposes only.")
    with long_run(workers.scheduler):
        with working(f"Reproducing {name}") as advance:
            n_jobs = workers.count(0 if quick else math.inf)
            found = EXPERIMENTS[name](Setup(data_dir, quick, seed, n_jobs, advance))
        origin = {"name": name, "quick": quick, **origin_of(options.command_line(context), seed)}
        notes = ["This is the quick version, and too small to judge the paper by."] if quick else []
        record = record_of_reproduction([found.title, *notes, *found.notes], found.tables, origin)
        record["upper_bounds"] = found.upper_bounds
        if results.out is not None:
            with new_folder(results.out, results.force) as folder:
                record = files.write_reproduction(
                    folder, record, found.tables | found.details, found.figures
                )
    output.show(record, results.as_json, terminal.reproduction, results.out)
    if results.out is None:
        output.note("Add --out DIR for the figures and the full tables.")
