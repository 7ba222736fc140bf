"""riskbound sweep"""

from functools import partial
from typing import Annotated, Any

import typer
from typer import Option

from riskbound.cli import options

_MULTIPLES = "0.5,1,2"


def sweep(
    context: typer.Context,
    data: options.DataSource,
    *,
    columns: options.Columns,
    eps: Annotated[
        str,
        Option(
            metavar="E,E",
            help="Attack sizes: all in the file's units, in % or in sd. With --move, multiples "
            f"of it, by default {_MULTIPLES}.",
        ),
    ] = "0,2%,5%,10%,20%",
    move: options.Moves = None,
    attacker: options.Attacker = None,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="Train this model at each size, and certify it at all."),
    ] = None,
    radius: Annotated[str, Option(metavar="H,H", help="Radii of the weight ball.")] = "10",
    n: Annotated[
        str | None, Option("--n", metavar="N,N", help="Sample sizes. Default: half, at most 1,000.")
    ] = None,
    norm: Annotated[str, Option(metavar="inf|2|1", help="The attack's norm.")] = "inf",
    fixed: options.Fixed = None,
    weight_norm: Annotated[int, Option(metavar="1|2", help="The norm of the weight ball.")] = 1,
    intercept: Annotated[bool, Option(help="Whether the models have a free intercept.")] = False,
    feature_range: Annotated[
        str | None, Option(metavar="LO,HI", help="Scale this range to 0..1. Default: standardise.")
    ] = None,
    balanced: Annotated[
        bool, Option("--balanced", help="Draw equally many rows of each class.")
    ] = False,
    draws: Annotated[int, Option(min=2, metavar="M", help="Draws of random signs.")] = 30,
    confidence: options.Confidence = 0.95,
    seed: options.Seed = 0,
    assume: options.Assume = None,
    results: options.Output,
    workers: options.Cluster,
    layout: options.Layout,
) -> None:
    """Risk, complexity and bounds as the attack grows; or how much defence to buy."""
    from dataclasses import replace

    from riskbound.cli import output
    from riskbound.cli.long_run import long_run
    from riskbound.cli.progress import working
    from riskbound.data import load
    from riskbound.report import files, terminal
    from riskbound.runs.folder import new_folder, require_room
    from riskbound.runs.record import about, record_of_defence, record_of_sweep
    from riskbound.runs.result import of_kept_rows
    from riskbound.runs.typed_attack import typed_classes, typed_moves
    from riskbound.studies import defence
    from riskbound.studies import sweep as papers
    from riskbound.threat import Attack, Position

    sizes: Any = None if n is None else options.numbers("--n", n, int)
    if (move and model is None) or (attacker and not move):
        raise ValueError("In a sweep, --move needs --model, and --attacker needs --move.")
    eps = _MULTIPLES if move and not _is_given(context, "eps") else eps
    if model is None:
        study: Any = partial(
            papers.sweep,
            radius=options.numbers("--radius", radius, float),
            n=sizes,
            weight_norm=weight_norm,
            fit_intercept=intercept,
            standardize=feature_range is None,
            balanced=balanced,
            n_draws=draws,
        )
        steps: Any = record_of_sweep, files.write_sweep, terminal.sweep
    else:
        _refuse_the_papers_options(context, sizes)
        study = partial(defence.sweep_defence, model=model, n=sizes[0] if sizes else None)
        steps = record_of_defence, files.write_defence, terminal.defence
    record_of, write, draw = steps

    require_room(results.out, results.force, [data])
    with long_run(workers.scheduler):
        rows = output.noted(load(data, columns.reading(layout)))
        limits = options.limits(feature_range)
        pinned = list(map(Position, rows.schema.positions(options.items(fixed))))
        attack: dict[str, Any] = {"attack_norm": norm, "feature_range": limits, "fixed": pinned}
        if move:
            moves, classes = typed_moves(move, rows), typed_classes(options.items(attacker), rows)
            given = Attack(
                moves, norm=norm, feature_range=limits, classes=classes or None, fixed=pinned
            )
            attack = {"attack": given}
        with working("Sweeping") as advance:
            result = study(
                rows,
                rows.y,
                eps=[options.radius(each) for each in options.items(eps)],
                **attack,
                confidence_level=confidence,
                random_state=seed,
                n_jobs=workers.count(rows.X.size),
                progress=advance,
                assume=options.items(assume),
            )
        kept = [of_kept_rows(each, rows) for each in result.certificates]
        result = replace(result, certificates=kept)
        record = record_of(result, about(rows, data, options.command_line(context), seed))
        if results.out is not None:
            with new_folder(results.out, results.force) as folder:
                write(folder, result, record)
    output.show(record, results.as_json, draw, results.out)


def _refuse_the_papers_options(context: typer.Context, sizes: list[int] | None) -> None:
    for name in ("radius", "weight_norm", "intercept", "balanced", "draws"):
        if _is_given(context, name):
            raise ValueError(f"--{name.replace('_', '-')} does not go with --model.")
    if sizes and len(sizes) > 1:
        raise ValueError("With --model, --n takes one number: the rows that train.")


def _is_given(context: typer.Context, name: str) -> bool:
    return getattr(context.get_parameter_source(name), "name", None) == "COMMANDLINE"
