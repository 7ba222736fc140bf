"""riskbound diagnose"""

from typing import Annotated

import typer
from typer import Option

from riskbound.cli import options
from riskbound.cli.options import text


def diagnose(
    context: typer.Context,
    data: options.DataSource,
    *,
    columns: options.Columns,
    kernel: Annotated[str, Option(metavar="rbf|poly|linear", help="The SVM's kernel.")] = "rbf",
    costs: Annotated[
        str | None, Option("--C", metavar="C,C", help="The values of C to try.")
    ] = None,
    gamma: Annotated[
        str | None, text("G,G", "The values of gamma, on the scaled features.")
    ] = None,
    degree: Annotated[str | None, text("D,D", "The degrees of a polynomial kernel.")] = None,
    n: Annotated[
        int | None, Option("--n", metavar="N", help="Training rows. Default: half, at most 1,000.")
    ] = None,
    rounds: Annotated[int, Option(metavar="M", help="Bootstrap samples for each setting.")] = 100,
    standardize: Annotated[
        bool | None,
        Option(help="Scale each feature. Default: unless they are pixels.", show_default=False),
    ] = None,
    seed: options.Seed = 0,
    results: options.Output,
    workers: options.Cluster,
    layout: options.Layout,
) -> None:
    """Split an SVM's error into bias and variance, and see whether bagging helps."""
    from riskbound.cli import output
    from riskbound.cli.long_run import long_run
    from riskbound.cli.progress import working
    from riskbound.data import load
    from riskbound.report import files, terminal
    from riskbound.runs.folder import new_folder, require_room
    from riskbound.runs.record import about, record_of_diagnosis
    from riskbound.studies import diagnose as studies

    typed = {"C": (costs, float), "gamma": (gamma, float), "degree": (degree, int)}
    grid = {
        name: options.numbers(f"--{name}", each, kind)
        for name, (each, kind) in typed.items()
        if each
    }
    require_room(results.out, results.force, [data])
    with long_run(workers.scheduler):
        rows = output.noted(load(data, columns.reading(layout)))
        with working("Resampling") as advance:
            result = studies.diagnose(
                rows.X,
                rows.y,
                kernel=kernel,
                param_grid=grid,
                train_size=n,
                n_rounds=rounds,
                standardize=rows.image_shape is None if standardize is None else standardize,
                random_state=seed,
                n_jobs=workers.count(rows.X.shape[0] * rounds * 2),
                progress=advance,
            )
        record = record_of_diagnosis(
            result, rows, about(rows, data, options.command_line(context), seed)
        )
        if results.out is not None:
            with new_folder(results.out, results.force) as folder:
                files.write_diagnosis(folder, result, record)
    output.show(record, results.as_json, terminal.diagnosis, results.out)
