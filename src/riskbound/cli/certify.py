"""riskbound certify"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from riskbound.cli import options
from riskbound.cli.options import text


def certify(
    context: typer.Context,
    data: options.Data,
    label: options.Label = None,
    classes: options.Classes = None,
    eps: Annotated[
        str | None,
        text(
            "E",
            "The attack's radius: 0.05 in the file's units, 5% of each feature's range, or 0.1sd "
            "in standard deviations. Default: no attack.",
        ),
    ] = None,
    norm: Annotated[str | None, text("inf|2|1", "The attack's norm. Default: inf.")] = None,
    feature_range: Annotated[
        str | None,
        text("LO,HI", "Where features lie. It fixes the scaling and confines the attacker."),
    ] = None,
    fixed: options.Fixed = None,
    model: Annotated[
        str, Option(metavar="NAME", help="auto, linear, sparse, rbf, poly, lobag, or a stored run.")
    ] = "auto",
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="holdout, rademacher, local-rademacher, vc, margin, pac-bayes, compression, "
            "pick-to-learn, pick-to-learn-cold or out-of-bag; several, with commas; or all.",
        ),
    ] = "holdout",
    groups: Annotated[
        str | None, text("COL", "The column, or a file, that says which rows belong together.")
    ] = None,
    predictions: Annotated[
        str | None, text("COL", "Train nothing: bound the error of these held-out predictions.")
    ] = None,
    confidence: options.Confidence = 0.95,
    test: Annotated[str | None, text("FILE", "Also measure the error on these rows.")] = None,
    max_error: Annotated[
        float | None, text("X", "Exit with status 1 if the bound is above this.")
    ] = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
    jobs: options.Jobs = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    keep_case: options.KeepCase = False,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
) -> None:
    """Train a robust classifier and prove a bound on its error."""
    from dataclasses import replace

    from riskbound.certification.named_models import MODELS
    from riskbound.cli import output
    from riskbound.cli.long_run import long_run
    from riskbound.data import Reading, load, load_like
    from riskbound.report import terminal
    from riskbound.runs import record as records
    from riskbound.runs import request as answers
    from riskbound.runs.folder import new_folder, require_room
    from riskbound.runs.run import MODEL, load_run, save_run

    if max_error is not None and not 0 <= max_error <= 1:
        raise ValueError(f"--max-error is a rate from 0 to 1, such as 0.05; got {max_error:g}.")
    if predictions and (out or test):
        raise ValueError("With --predictions there is no model for --out or --test. Use --json.")
    request = answers.Request(
        model=model,
        methods=options.items(method),
        eps=None if eps is None else options.radius(eps),
        norm=norm,
        feature_range=options.limits(feature_range),
        fixed=options.items(fixed),
        confidence=confidence,
        seed=seed,
    )
    reading = Reading(**options.reading(context.params))
    run = load_run(model) if model not in MODELS and Path(model).exists() else None
    if run is not None:
        old = run.record["reading"]
        if old["groups"] and not groups:
            raise ValueError(
                "The run was made from groups of rows. Name them here too, with --groups."
            )
        reading = replace(
            reading, classes=reading.classes or old["classes"], keep_case=old["keep_case"]
        )

    require_room(out, force, [data, test, groups, None if run is None else model])
    with long_run():
        rows = output.noted(
            load(data, reading) if run is None else load_like(data, reading, run._schema)
        )
        test_rows = None
        if test is not None:
            test_rows = output.noted(load_like(test, replace(reading, groups=None), rows.schema))
        with output.working("Tuning, training and certifying"):
            if predictions:
                result = answers.judge_predictions(rows, request)
            elif run is not None:
                result = answers.certify_again(run, rows, request)
            else:
                result = answers.train(rows, request, options.workers(jobs, rows.X.size))
            result = result.of_kept_rows(rows, reading)
            origin = records.about(rows, data, options.command_line(context), seed)
            record = records.record_of(result, origin, test_rows, max_error)
        if out is not None:
            from riskbound.report.files import write_certification
            from riskbound.runs.exhibits import exhibits_of
            from riskbound.runs.model_file import save_model
            from riskbound.runs.verify import require_faithful

            with output.working("Writing the run and its report"), new_folder(out, force) as folder:
                save_model(result.model, folder / MODEL)
                require_faithful(folder, result, rows)
                write_certification(folder, record, exhibits_of(result, rows))
                stored = records.for_storage(record, result, rows, reading, request)
                save_run(folder, stored, rows, run)
    output.show(record, as_json, terminal.certification, out)
    if not record.get("meets_max_error", True):
        raise typer.Exit(1)
