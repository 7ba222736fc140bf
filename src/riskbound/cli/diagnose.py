"""riskbound diagnose"""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from riskbound.cli.options import DataSource, Json, as_declared, text
from riskbound.options import option, parsers
from riskbound.options.attack import AttackOptions
from riskbound.options.groups import Assumed, Cluster, Columns, Layout, Output, Sampling, Seeded

if TYPE_CHECKING:
    from riskbound.data import Data
    from riskbound.data.source import ReadOptions

# About so many fits read each row, which decides whether more cores are worth starting.
_FITS = 200


def diagnose(
    data: DataSource,
    *,
    columns: Columns,
    model: Annotated[
        str | None,
        text("NAME", "svm, linear or trees. Default: svm, but trees for a number or an attack."),
    ] = None,
    task: Annotated[
        str | None, text("TASK", "classification or regression, if the label leaves that unclear.")
    ] = None,
    kernel: Annotated[str | None, text("rbf|poly|linear", "An SVM's kernel. Default: rbf.")] = None,
    costs: Annotated[
        str | None, Option("--C", metavar="C,C", help="The values of C, for svm or linear.")
    ] = None,
    gamma: Annotated[
        str | None, text("G,G", "The values of gamma, on the scaled features.")
    ] = None,
    degree: Annotated[str | None, text("D,D", "The degrees of a polynomial kernel.")] = None,
    max_depth: Annotated[str | None, text("D,D", "The depths of the trees.")] = None,
    n_estimators: Annotated[str | None, text("T,T", "The numbers of boosting rounds.")] = None,
    n: Annotated[
        int | None, Option("--n", metavar="N", help="Training rows. Default: half, at most 1,000.")
    ] = None,
    rounds: Annotated[
        int | None,
        text("M", "Bootstrap samples for each setting. Default: 100 for svm on classes, else 25."),
    ] = None,
    standardize: Annotated[
        bool | None,
        Option(help="Scale each feature. Default: unless they are pixels.", show_default=False),
    ] = None,
    attacker_options: AttackOptions,
    groups: Annotated[str | None, as_declared(Sampling, "groups")] = None,
    seeded: Seeded,
    assumed: Assumed,
    results: Output,
    as_json: Json = False,
    workers: Cluster,
    layout: Layout,
) -> None:
    """Split a model's error into bias and variance, and see what may lower it."""
    from riskbound.cli import output
    from riskbound.cli.long_run import long_run
    from riskbound.cli.progress import working
    from riskbound.records.diagnosis import DiagnosisRecord
    from riskbound.records.origin import DataSummary, Origin
    from riskbound.report import files, terminal
    from riskbound.runs.folder import new_folder, require_room
    from riskbound.runs.request import reading_from
    from riskbound.runs.typed_attack import attack_from, require_moves
    from riskbound.stages import remark_on_table
    from riskbound.studies import diagnose as studies
    from riskbound.studies.diagnosis.rows import is_regression_task

    typed = {
        "C": (costs, float),
        "gamma": (gamma, float),
        "degree": (degree, int),
        "max_depth": (max_depth, int),
        "n_estimators": (n_estimators, int),
    }
    grid = {
        name: parsers.numbers(name, values, kind)
        for name, (values, kind) in typed.items()
        if values
    }
    reading = replace(
        reading_from(columns, layout), groups=groups, is_regression=is_regression_task(task)
    )
    require_room(results.out, results.force, [data])
    with long_run(workers.scheduler):
        with working("Resampling") as advance:
            rows = _loaded(data, reading)
            remark_on_table(rows.notes)
            attack = attack_from(attacker_options, rows)
            attack = replace(attack, norm=attack.norm or "inf")
            require_moves(attack)
            diagnosis = studies.diagnose(
                rows,
                rows.y,
                model=model,
                kernel=kernel,
                param_grid=grid,
                attack=attack if attacker_options.is_attacked else None,
                train_size=n,
                n_rounds=rounds,
                standardize=rows.image_shape is None if standardize is None else standardize,
                assume=assumed.assume,
                random_state=seeded.seed,
                n_jobs=workers.n_jobs(len(rows) * _FITS),
                progress=advance,
            )
        biased = [(rows.numbers[i], rows.y[i]) for i in diagnosis.always_biased]
        summary = replace(
            DataSummary.of(rows, data),
            n_rows=len(rows) - diagnosis.n_copies,
            n_copies=diagnosis.n_copies,
        )
        record = DiagnosisRecord(diagnosis, biased, summary, Origin.of(seeded.seed))
        if results.out is not None:
            with new_folder(results.out, results.force) as folder:
                files.write_diagnosis(folder, record)
    output.show(record, as_json, terminal.show_diagnosis, results.out)


def _loaded(data: str, reading: "ReadOptions") -> "Data":
    """Read the table as `certify` does, and name this command's way to ask for a regression."""
    from riskbound.data import load

    theirs = option("interval", 0.9)
    ours = option("task", "regression")
    try:
        rows = load(data, reading)
    except ValueError as error:
        if theirs not in str(error):
            raise
        raise ValueError(str(error).replace(theirs, ours)) from error
    return replace(rows, notes=[note.replace(theirs, ours) for note in rows.notes])
