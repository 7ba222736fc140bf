"""riskbound sweep"""

from typing import Annotated

from typer import Option

from riskbound.cli import options


def sweep(
    data: options.Data,
    label: options.Label = None,
    classes: options.Classes = None,
    eps: Annotated[
        str, Option(metavar="E,E", help="Attack sizes: all in the file's units, in % or in sd.")
    ] = "0,2%,5%,10%,20%",
    radius: Annotated[str, Option(metavar="H,H", help="Radii of the weight ball.")] = "10",
    n: Annotated[
        str | None, Option("--n", metavar="N,N", help="Sample sizes. Default: half, at most 1,000.")
    ] = None,
    norm: options.Norm = "inf",
    weight_norm: Annotated[int, Option(metavar="1|2", help="The norm of the weight ball.")] = 1,
    intercept: Annotated[bool, Option(help="Whether the models have a free intercept.")] = False,
    feature_range: Annotated[
        str | None, Option(metavar="LO,HI", help="Scale this range to 0..1. Default: standardise.")
    ] = None,
    draws: Annotated[int, Option(min=2, metavar="M", help="Draws of random signs.")] = 30,
    confidence: options.Confidence = 0.95,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Risk, complexity and the certificate as the attack grows."""
    from riskbound.cli import output
    from riskbound.data import load
    from riskbound.report import files, terminal
    from riskbound.runs.folder import new_folder
    from riskbound.runs.record import record_of_sweep
    from riskbound.studies import sweep as studies

    rows = load(data, label, options.items(classes))
    with new_folder(out, force) as folder:
        with output.progress("Sweeping") as advance:
            result = studies.sweep(
                rows.X,
                rows.y,
                eps=[options.radius(each) for each in options.items(eps) or []],
                radius=options.numbers("--radius", radius, float),
                n=None if n is None else options.numbers("--n", n, int),
                attack_norm=norm,
                weight_norm=weight_norm,
                fit_intercept=intercept,
                feature_range=options.limits(feature_range),
                standardize=feature_range is None,
                n_draws=draws,
                confidence_level=confidence,
                random_state=seed,
                n_jobs=options.workers(jobs, rows.X.size),
                progress=advance,
            )
        record = record_of_sweep(result, rows, data, seed)
        if folder is not None:
            files.write_sweep(folder, result, record)
    output.show(record, as_json, terminal.sweep)
