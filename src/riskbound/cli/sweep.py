"""riskbound sweep"""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import typer
from typer import Option

from riskbound.cli.options import DataSource, Json, as_declared
from riskbound.options import parsers
from riskbound.options.attack import AttackOptions
from riskbound.options.groups import Cluster, Columns, Guarantee, Layout, Output

_MULTIPLES = "0.5,1,2"
_SHARES = "2%,5%,10%,20%"


def sweep(
    context: typer.Context,
    data: DataSource,
    *,
    columns: Columns,
    eps: Annotated[
        str | None,
        Option(
            metavar="E,E",
            help="Attack sizes: all in the file's units, in % or in sd. Default: chosen for the "
            f"table; with --model, {_SHARES}; with --move, the multiples {_MULTIPLES}.",
        ),
    ] = None,
    move: Annotated[list[str] | None, as_declared(AttackOptions, "move")] = None,
    attacker: Annotated[list[str] | None, as_declared(AttackOptions, "attacker")] = None,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="Train this model at each size, and certify it at all."),
    ] = None,
    radius: Annotated[
        str | None,
        Option(metavar="H,H", help="Limits on the weights' norm. Default: around the best one."),
    ] = None,
    local: Annotated[
        str | None,
        Option(
            metavar="R,R",
            help="Add the local complexity at these radii from 0 to 1, and on a small sample the "
            "VC entropies.",
        ),
    ] = None,
    n: Annotated[
        str | None, Option("--n", metavar="N,N", help="Sample sizes. Default: half, at most 1,000.")
    ] = None,
    norm: Annotated[str, Option(metavar="inf|2|1", help="The attack's norm.")] = "inf",
    fixed: Annotated[list[str] | None, as_declared(AttackOptions, "fixed")] = None,
    weight_norm: Annotated[int, Option(metavar="1|2", help="The norm of the weight ball.")] = 1,
    intercept: Annotated[
        bool | None,
        Option(help="Whether the models have an intercept. Default: unless a range is given."),
    ] = None,
    feature_range: Annotated[
        str | None, Option(metavar="LO,HI", help="Scale this range to 0..1. Default: standardise.")
    ] = None,
    balanced: Annotated[
        bool, Option("--balanced", help="Draw equally many rows of each class.")
    ] = False,
    draws: Annotated[int, Option(min=2, metavar="M", help="Draws of random signs.")] = 30,
    guarantee: Guarantee,
    results: Output,
    as_json: Json = False,
    workers: Cluster,
    layout: Layout,
) -> None:
    """Find out whether defence lowers the complexity, the bound and the error."""
    from riskbound.cli import output
    from riskbound.cli.long_run import long_run
    from riskbound.cli.progress import working
    from riskbound.data import load
    from riskbound.records.origin import DataSummary, Origin
    from riskbound.records.sweep import SweepRecord
    from riskbound.report import files, terminal
    from riskbound.runs.folder import new_folder, require_room
    from riskbound.runs.request import reading_from
    from riskbound.runs.typed_attack import attack_from
    from riskbound.stages import remark_on_table
    from riskbound.studies import defence
    from riskbound.studies import sweep as complexity

    if (move and model is None) or (attacker and not move):
        raise ValueError("In a sweep, --move needs --model, and --attacker needs --move.")
    if eps is None and model is not None:
        eps = _MULTIPLES if move else _SHARES
    amounts = None if eps is None else [parsers.radius("eps", size) for size in parsers.items(eps)]
    sizes = None if n is None else list(map(int, parsers.numbers("n", n, int)))
    attacker_options = AttackOptions(
        move=move,
        attacker=parsers.items(attacker),
        norm=norm,
        feature_range=feature_range,
        fixed=parsers.items(fixed),
    )
    study: Any
    if model is None:
        study = partial(
            complexity.sweep,
            radius=None if radius is None else parsers.numbers("radius", radius, float),
            local=None if local is None else parsers.numbers("local", local, float),
            n=sizes,
            weight_norm=weight_norm,
            fit_intercept=intercept,
            standardize=feature_range is None,
            balanced=balanced,
            n_draws=draws,
        )
    else:
        _refuse_the_papers_options(context, sizes)
        study = partial(defence.sweep_defence, model=model, n=sizes[0] if sizes else None)

    require_room(results.out, results.force, [data])
    with long_run(workers.scheduler):
        with working("Sweeping") as advance:
            rows = load(data, replace(reading_from(columns, layout), is_regression=False))
            remark_on_table(rows.notes)
            attack = attack_from(attacker_options, rows)
            if move:
                study = partial(study, attack=attack)
            else:
                study = partial(
                    study, attack_norm=norm, feature_range=attack.feature_range, fixed=attack.fixed
                )
            # The default grid has enough settings to be worth workers on a far smaller table.
            size = rows.X.size * (draws if model is None and radius is None else 1)
            result = study(
                rows,
                rows.y,
                eps=amounts,
                confidence_level=guarantee.confidence,
                random_state=guarantee.seed,
                n_jobs=workers.n_jobs(size),
                progress=advance,
                assume=guarantee.assume,
            )
        record = SweepRecord(result, DataSummary.of(rows, data), Origin.of(guarantee.seed))
        if results.out is not None:
            with new_folder(results.out, results.force) as folder:
                files.write_sweep(folder, record)
    output.show(record, as_json, terminal.show_sweep, results.out)


def _refuse_the_papers_options(context: typer.Context, sizes: list[int] | None) -> None:
    """Refuse, in a sweep of a named model, the options that shape the paper's linear models."""
    for name in ("radius", "local", "weight_norm", "intercept", "balanced", "draws"):
        if _is_given(context, name):
            raise ValueError(f"--{name.replace('_', '-')} does not go with --model.")
    if sizes and len(sizes) > 1:
        raise ValueError("With --model, --n takes one number: the rows that train.")


def _is_given(context: typer.Context, name: str) -> bool:
    """Tell whether an option was typed, even if with its default value."""
    return getattr(context.get_parameter_source(name), "name", None) == "COMMANDLINE"
