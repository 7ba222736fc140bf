"""riskbound diagnose"""

from dataclasses import replace
from typing import Annotated

from typer import Option

from riskbound.cli.options import DataSource, Json, text
from riskbound.options import parsers
from riskbound.options.groups import Cluster, Columns, Layout, Output, Seeded


def diagnose(
    data: DataSource,
    *,
    columns: Columns,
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
    seeded: Seeded,
    results: Output,
    as_json: Json = False,
    workers: Cluster,
    layout: Layout,
) -> None:
    """Split an SVM's error into bias and variance, and see whether bagging helps."""
    from riskbound.cli import output
    from riskbound.cli.long_run import long_run
    from riskbound.cli.progress import working
    from riskbound.data import load
    from riskbound.records.diagnosis import DiagnosisRecord
    from riskbound.records.origin import DataSummary, Origin
    from riskbound.report import files, terminal
    from riskbound.runs.folder import new_folder, require_room
    from riskbound.runs.request import reading_from
    from riskbound.stages import remark_on_table
    from riskbound.studies import diagnose as studies

    typed = {"C": (costs, float), "gamma": (gamma, float), "degree": (degree, int)}
    grid = {
        name: parsers.numbers(name, values, kind)
        for name, (values, kind) in typed.items()
        if values
    }
    require_room(results.out, results.force, [data])
    with long_run(workers.scheduler):
        with working("Resampling") as advance:
            rows = load(data, replace(reading_from(columns, layout), is_regression=False))
            remark_on_table(rows.notes)
            diagnosis = studies.diagnose(
                rows.X,
                rows.y,
                kernel=kernel,
                param_grid=grid,
                train_size=n,
                n_rounds=rounds,
                standardize=rows.image_shape is None if standardize is None else standardize,
                random_state=seeded.seed,
                n_jobs=workers.n_jobs(len(rows) * rounds * 2),
                progress=advance,
            )
        biased = [(rows.numbers[i], rows.y[i]) for i in diagnosis.always_biased]
        summary = DataSummary.of(rows, data)
        record = DiagnosisRecord(diagnosis, biased, summary, Origin.of(seeded.seed))
        if results.out is not None:
            with new_folder(results.out, results.force) as folder:
                files.write_diagnosis(folder, record)
    output.show(record, as_json, terminal.show_diagnosis, results.out)
