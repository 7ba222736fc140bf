"""riskbound verify"""

from typing import Annotated

import typer

from riskbound.cli import options


def verify(
    run: options.Run,
    data: options.DataSource,
    *,
    groups: Annotated[
        str | None, options.text("COL", "Where the groups are now, if they moved.")
    ] = None,
    layout: options.Layout,
    as_json: options.Json = False,
) -> None:
    """Recompute a run's guarantee from its model and the data. Exits with 1 unless it holds."""
    from riskbound.cli import output
    from riskbound.cli.progress import working
    from riskbound.report import terminal
    from riskbound.runs import format_1
    from riskbound.runs import verify as checks
    from riskbound.runs.record import FORMAT
    from riskbound.runs.reported import trusted_verifier
    from riskbound.runs.stored import StoredRun
    from riskbound.runs.verify_sentences import goal_in_todays_words

    with working("Verifying"):
        stored, given = StoredRun.open(run), layout.given() | ({"groups": groups} if groups else {})
        differences = checks.differences(stored, data, given)
    result = {"format": FORMAT, "verified": not differences, "differences": differences}
    if not differences:
        top = stored.certificate.to_dict()
        names = "statement", "assumptions", "violations", "warnings", "remarks"
        result |= {name: top[name] for name in names}
        if "goal" in stored.record:
            result |= goal_in_todays_words(stored)
        if "max_error" in stored.record:
            result |= {name: stored.record[name] for name in ("max_error", "meets_max_error")}
        if column := stored.reading.proven:
            result["trusted"] = [trusted_verifier(column)]
        if stored.is_format_1:
            result["remarks"] = [*top["remarks"], format_1.LIMITS]
    output.show(result, as_json, terminal.verification)
    if differences or stored.certificate.violations:
        raise typer.Exit(1)
