"""riskbound compare"""

from dataclasses import replace
from typing import Annotated

import typer
from typer import Argument, Option

from riskbound.cli import options
from riskbound.cli.options import text

_SIDE = "a run, a model file, or a column of predictions."


def compare(
    context: typer.Context,
    data: options.DataSource,
    challenger: Annotated[str, Argument(metavar="CHALLENGER", help=f"The new model: {_SIDE}")],
    champion: Annotated[str, Argument(metavar="CHAMPION", help=f"The model in use: {_SIDE}")],
    *,
    margin: Annotated[
        str, text("X", "Also pass a challenger that is worse by at most this: 0.01 or 1%.")
    ] = "0",
    metric: Annotated[
        str | None,
        text(
            "NAME",
            "Judge by error, recall, fpr, specificity, balanced_error or cost. Default: what the "
            "champion's requirements leave open, or else the error.",
        ),
    ] = None,
    positive: Annotated[
        str | None, text("CLASS", "The class that the metric is about. Default: the champion's.")
    ] = None,
    attack: options.AttackOptions,
    as_certified: Annotated[
        bool,
        Option("--as-certified", help="If the champion's run has no attack, use the challenger's."),
    ] = False,
    challenger_classes: Annotated[
        list[str] | None, text("A,B", "The labels that its file's classes stand for, in order.")
    ] = None,
    champion_classes: Annotated[list[str] | None, text("A,B", "The same for the champion.")] = None,
    use: options.UseOptions,
    columns: options.Columns,
    groups: options.Groups = None,
    time: options.TimeOfRows = None,
    time_format: options.TimeFormat = None,
    confidence: options.Confidence = 0.95,
    seed: options.Seed = 0,
    assume: options.Assume = None,
    results: options.Output,
    layout: options.Layout,
) -> None:
    """Bound a challenger's error less a champion's. Exits with 0 only if it is proven to pass."""
    from riskbound.cli import output
    from riskbound.cli.progress import working
    from riskbound.report import terminal
    from riskbound.runs import record as records
    from riskbound.runs.contenders import compare_in
    from riskbound.runs.folder import new_folder, require_room
    from riskbound.runs.request import Request

    allowed = options.share("--margin", margin)
    first = Request(challenger, ["holdout"], confidence, seed, *attack.as_requested())
    named = [] if metric is None else [metric.casefold()]
    first = replace(first, assume=options.items(assume), metrics=named, positive=positive)
    first = replace(first, model_use=use.as_requested())
    requests = (
        replace(first, model_classes=options.items(challenger_classes)),
        replace(first, model=champion, model_classes=options.items(champion_classes)),
    )
    require_room(results.out, results.force, [data, challenger, champion, groups])
    with working("Comparing"):
        found, rows, names = compare_in(
            data,
            requests,
            columns.reading(layout, groups=groups, time=time, time_format=time_format),
            as_certified,
        )
    origin = records.about(output.noted(rows), data, options.command_line(context), seed)
    record = records.record_of_comparison(found, names, allowed, origin)
    if results.out is not None:
        from riskbound.report.files import write_comparison

        with new_folder(results.out, results.force) as folder:
            write_comparison(folder, records.for_outsiders(record, rows))
    output.show(record, results.as_json, terminal.comparison, results.out)
    if not record["passed"]:
        raise typer.Exit(1)
