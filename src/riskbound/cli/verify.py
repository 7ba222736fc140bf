"""riskbound verify"""

from typing import Annotated

import typer

from riskbound.cli.options import DataSource, Json, RunFolder, text
from riskbound.options.groups import Layout


def verify(
    run: RunFolder,
    data: DataSource,
    *,
    groups: Annotated[
        str | None, text("COL", "The column or file that now holds the groups. Default: the run's.")
    ] = None,
    layout: Layout,
    as_json: Json = False,
) -> None:
    """Recompute a run's guarantee from its model and the data. Exits with 1 unless it holds."""
    from riskbound.cli import output
    from riskbound.cli.progress import working
    from riskbound.report import terminal
    from riskbound.runs.stored import StoredRun
    from riskbound.runs.verify import verification_of

    with working("Verifying"):
        verification = verification_of(StoredRun.open(run), data, layout, groups)
    output.show(verification, as_json, terminal.show_verification)
    if not verification:
        raise typer.Exit(1)
