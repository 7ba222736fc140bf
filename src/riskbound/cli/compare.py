"""riskbound compare"""

from typing import Annotated

import typer
from typer import Argument, Option

from riskbound.cli.options import DataSource, Json, text
from riskbound.options import parsers
from riskbound.options.attack import AttackOptions
from riskbound.options.groups import (
    CertifyOptions,
    Columns,
    Guarantee,
    Layout,
    ModelUseOptions,
    Output,
    Sampling,
)

_SIDE = "a run, a model file, or a column of predictions."


def compare(
    data: DataSource,
    challenger: Annotated[str, Argument(metavar="CHALLENGER", help=f"The new model: {_SIDE}")],
    champion: Annotated[str, Argument(metavar="CHAMPION", help=f"The model in use: {_SIDE}")],
    *,
    margin: Annotated[
        str,
        text(
            "X",
            "Also pass a challenger that is proven to be worse by no more than this, such as "
            "0.01 or 1%. For cost it is in the costs' units, for mae in the label's, and for "
            "set_size in classes.",
        ),
    ] = "0",
    metric: Annotated[
        str | None,
        text(
            "NAME",
            "The metric to compare on: error, recall, fpr, specificity, balanced_error or "
            "cost. For regressors: mae or within_tolerance. For sets: set_size. Default: "
            "what the champion was optimised for, or else the error.",
        ),
    ] = None,
    positive: Annotated[
        str | None, text("CLASS", "The class that the metric is about. Default: the champion's.")
    ] = None,
    tolerance: Annotated[
        str | None,
        text(
            "X",
            "Compare regressors on the share of rows whose prediction is within X of the "
            "true value. X is in the label's units, or a percentage such as 10%.",
        ),
    ] = None,
    cap: Annotated[
        float | None,
        Option(
            metavar="X",
            help="Compare regressors on the mean absolute error, where no row's error counts for "
            "more than X. Default: the champion's cap, or 3 times its intervals' half-width.",
            show_default=False,
        ),
    ] = None,
    attack: AttackOptions,
    as_certified: Annotated[
        bool,
        Option(
            "--as-certified",
            help="Compare under the attack of the challenger's run, if the champion has none.",
        ),
    ] = False,
    challenger_classes: Annotated[
        list[str] | None,
        text("A,B", "The labels that the classes of the challenger's file stand for, in order."),
    ] = None,
    champion_classes: Annotated[
        list[str] | None,
        text("A,B", "The labels that the classes of the champion's file stand for, in order."),
    ] = None,
    use: ModelUseOptions,
    columns: Columns,
    sampling: Sampling,
    guarantee: Guarantee,
    results: Output,
    as_json: Json = False,
    layout: Layout,
) -> None:
    """Test whether a new model beats the one in use. Exits with 1 unless it is proven to pass."""
    from riskbound.certification.comparison.contender import CHALLENGER, CHAMPION
    from riskbound.cli import output
    from riskbound.cli.progress import working
    from riskbound.report import terminal
    from riskbound.runs.contenders import Named, compare_on_table
    from riskbound.runs.folder import new_folder, require_room
    from riskbound.stages import remark_on_table

    groups = attack, use, columns, sampling, guarantee, layout
    given = {name: value for group in groups for name, value in group.given().items()}
    options = CertifyOptions(positive=positive, tolerance=tolerance, cap=cap, **given)
    sides = (
        Named(CHALLENGER, challenger, parsers.items(challenger_classes)),
        Named(CHAMPION, champion, parsers.items(champion_classes)),
    )
    require_room(results.out, results.force, [data, challenger, champion, sampling.groups])
    with working("Comparing"):
        record = compare_on_table(
            data,
            sides,
            options,
            metric=metric and metric.casefold(),
            margin=margin,
            as_certified=as_certified,
        )
        remark_on_table(record.data.notes)
    if results.out is not None:
        from riskbound.report.comparison_files import write_comparison

        with new_folder(results.out, results.force) as folder:
            write_comparison(folder, record.for_outsiders())
    output.show(record, as_json, terminal.show_comparison, results.out)
    if not record.passed:
        raise typer.Exit(1)
