"""riskbound verify"""

from typing import Annotated

import typer

from riskbound.cli import options


def verify(
    context: typer.Context,
    run: options.Run,
    data: options.Data,
    groups: Annotated[
        str | None, options.text("COL", "Where the groups are now, if they moved.")
    ] = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    as_json: options.Json = False,
) -> None:
    """Recompute a run's guarantee from its model and the data. Exits with 1 if anything differs."""
    from riskbound.cli import output
    from riskbound.report import terminal
    from riskbound.runs import verify as checks
    from riskbound.runs.run import FORMAT, Run

    with output.working("Verifying"):
        differences, record = checks.verify(run, data, options.reading(context.params))
    result = {"format": FORMAT, "verified": not differences, "differences": differences}
    if not differences:
        top = Run(record, None, run).certificate
        result |= {
            "statement": top.statement,
            "assumptions": top.assumptions,
            "warnings": top.warnings,
            "remarks": top.remarks,
        }
    output.show(result, as_json, terminal.verification)
    if differences:
        raise typer.Exit(1)
