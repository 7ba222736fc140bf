"""riskbound compare"""

from contextlib import suppress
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
        str, text("X", "Also pass a challenger whose error is higher by at most this: 0.01 or 1%.")
    ] = "0",
    attack: options.AttackOptions,
    as_certified: Annotated[
        bool,
        Option(
            "--as-certified", help="Use the attack of the champion's run, or else the challenger's."
        ),
    ] = False,
    challenger_classes: Annotated[
        list[str] | None, text("A,B", "The labels that its file's classes stand for, in order.")
    ] = None,
    champion_classes: Annotated[list[str] | None, text("A,B", "The same for the champion.")] = None,
    columns: options.Columns,
    groups: options.Groups = None,
    time: options.TimeOfRows = None,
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

    allowed = _margin(margin)
    first = Request(challenger, ["holdout"], confidence, seed, *attack.as_requested())
    first = replace(first, assume=options.items(assume))
    requests = (
        replace(first, model_classes=options.items(challenger_classes)),
        replace(first, model=champion, model_classes=options.items(champion_classes)),
    )
    require_room(results.out, results.force, [data, challenger, champion, groups])
    with working("Comparing"):
        found, rows, names = compare_in(
            data, requests, columns.reading(layout, groups=groups, time=time), as_certified
        )
    origin = records.about(output.noted(rows), data, options.command_line(context), seed)
    record = records.record_of_comparison(found, names, allowed, origin)
    if results.out is not None:
        from riskbound.report.files import write_comparison

        with new_folder(results.out, results.force) as folder:
            write_comparison(folder, record)
    output.show(record, results.as_json, terminal.comparison, results.out)
    if not record["passed"]:
        raise typer.Exit(1)


def _margin(typed: str) -> float:
    with suppress(ValueError):
        if 0 <= (found := float(typed.removesuffix("%")) / (100 if "%" in typed else 1)) < 1:
            return found
    raise ValueError(f"--margin is a share of rows, such as 0.01 or 1%; got {typed!r}.")
