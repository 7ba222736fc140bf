"""riskbound reproduce"""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from riskbound.cli.options import Json, text
from riskbound.options.groups import Cluster, Output, Seeded

_NAMES = "toy, limit, mnist-0v1, mnist-5v6, svhn-0v1, local, bias-variance or lobag"
_TOO_SMALL = "This is the quick version, and too small to judge the paper by."


def reproduce(
    name: Annotated[str, Argument(metavar="NAME", help=f"The experiment: {_NAMES}.")],
    *,
    data_dir: Annotated[
        Path | None,
        text("DIR", "The folder that holds the data sets. Default: fetch them from OpenML."),
    ] = None,
    quick: Annotated[
        bool,
        Option("--quick", help="Run a small version, which shows only that the experiment runs."),
    ] = False,
    seeded: Seeded,
    workers: Cluster,
    results: Output,
    as_json: Json = False,
) -> None:
    """Rerun an experiment from one of the two papers behind riskbound."""
    from riskbound.cli import output
    from riskbound.cli.long_run import long_run
    from riskbound.cli.progress import working
    from riskbound.records.origin import Origin
    from riskbound.records.studies import ReproductionRecord
    from riskbound.report import files, terminal
    from riskbound.reproductions import EXPERIMENTS, Setup
    from riskbound.runs.folder import new_folder, require_room

    if name not in EXPERIMENTS:
        raise ValueError(f"There is no experiment {name!r}. Choose {_NAMES}.")
    require_room(results.out, results.force, [data_dir])
    if name.startswith("svhn"):
        output.note("SVHN may be used for non-commercial purposes only.")
    with long_run(workers.scheduler):
        with working(f"Reproducing {name}") as advance:
            n_jobs = workers.n_jobs(0 if quick else math.inf)
            outcome = EXPERIMENTS[name](Setup(data_dir, quick, seeded.seed, n_jobs, advance))
        caveats = [_TOO_SMALL] if quick else []
        record = ReproductionRecord(
            name=name,
            quick=quick,
            summary=[outcome.title, *caveats, *outcome.notes],
            tables=outcome.tables,
            upper_bounds=outcome.upper_bounds,
            origin=Origin.of(seeded.seed),
        )
        if results.out is not None:
            with new_folder(results.out, results.force) as folder:
                frames = outcome.tables | outcome.details
                record = files.write_reproduction(folder, record, frames, outcome.figures)
    output.show(record, as_json, terminal.show_reproduction, results.out)
    if results.out is None:
        output.note("Add --out DIR for the figures and the full tables.")
