"""A challenger against a champion, as plain text."""

from riskbound.certification.certificate import Certificate
from riskbound.certification.scope import confidence_in_words
from riskbound.records.comparison import ComparisonRecord
from riskbound.report.cells import Table


def differences(headline: Certificate) -> Table:
    """Tabulate the bounds on the difference, which for a share is in percentage points."""
    metric = headline.bounded.metric
    rows = []
    for certificate in (headline, *headline.companions):
        who = "all rows" if certificate.label is None else f"class {certificate.label}"
        limit = metric.rounded(certificate.bound).removesuffix("%")
        observed = metric.shown(certificate.empirical).removesuffix("%")
        rows.append(
            [
                f"{who}, {'attacked' if certificate.bounded.attacked else 'no attack'}",
                _signed(limit),
                _signed(observed),
                metric.shown(certificate.parameters["challenger_error"]),
                metric.shown(certificate.parameters["champion_error"]),
                f"{certificate.n:,}",
            ]
        )
    unit = headline.bounded.population.unit
    return Table(["", "at most", "observed", "challenger", "champion", f"{unit}s"], rows)


def _signed(figure: str) -> str:
    """Put a plus before a figure that is not negative."""
    return figure if figure.startswith("-") else f"+{figure}"


def differences_heading(headline: Certificate) -> str:
    """Say how the table of differences divides the rows."""
    views = ["by class"] if headline.per_class else []
    if headline.bounded.attacked:
        views.append("without the attacker" if views else "with and without the attacker")
    return f"The difference, {' and '.join(views)}" if views else "The difference"


def differences_key(headline: Certificate) -> str:
    """Say what the table of differences shows, and which of its bounds hold together."""
    metric = headline.bounded.metric
    unit = "the label's units" if metric.is_in_units else "classes"
    together = ", the classes' together" if headline.per_class else ""
    return (
        f"The challenger's {metric.title}, in {'percentage points' if metric.is_share else unit}. "
        f"Each bound holds with {confidence_in_words(headline.confidence_level)} "
        f"confidence{together}."
    )


def facts(record: ComparisonRecord) -> dict[str, str]:
    """Describe the two sides, the data, and the rows on which they differ, by heading."""
    headline = record.comparison.certificate
    of_challenger = f"{headline.parameters['challenger_only']:,} rows"
    of_champion = f"{headline.parameters['champion_only']:,}"
    differing = f"{of_challenger} where the challenger does worse, and {of_champion} where better"
    if headline.bounded.metric.is_share:
        differing = (
            f"{of_challenger} that only the challenger fails, and {of_champion} that only the "
            "champion does"
        )
    return {
        "Challenger": record.challenger,
        "Champion": record.champion,
        "Data": str(record.data),
        "Differ on": differing,
    }
