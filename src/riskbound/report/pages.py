"""Records as self-contained pages, which need no other file and no network."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from riskbound.bounds.rounding import amount, percent_up
from riskbound.certification.decisions.verdict import scope_in_words
from riskbound.certification.scope import confidence_in_words
from riskbound.records.certification import CertificationRecord
from riskbound.records.comparison import ComparisonRecord
from riskbound.records.monitoring import MonitorRecord
from riskbound.records.origin import Origin
from riskbound.report import (
    certification,
    charts,
    comparison,
    coverage,
    coverage_charts,
    diagnosis,
    fairness,
    history,
    intervals,
    overview,
    scorecard,
)
from riskbound.report.illustrations import Illustrations
from riskbound.report.pictures import picture
from riskbound.report.wording import Wording, capitalised


def certification_page(record: CertificationRecord, shown: Illustrations) -> str:
    """Write a run's report."""
    data = record.data
    return rendered(
        "certify",
        data.data,
        record.origin,
        data.notes,
        record=record,
        shown=shown,
        words=Wording(data.label, data.classes),
        picture=picture,
    )


def comparison_page(record: ComparisonRecord) -> str:
    """Write the report of a comparison."""
    return rendered("compare", record.data.data, record.origin, record.data.notes, record=record)


def history_page(
    record: MonitorRecord, run: CertificationRecord, link: str | None, origin: Origin
) -> str:
    """Write the page of a run's monitoring log, with a `link` to its report if it has one."""
    words = Wording(run.data.label, run.data.classes)
    record = history.without_repeats(record, len(run.data.classes))
    return rendered(
        "monitor", run.data.data, origin, record=record, run=run, link=link, words=words
    )


def rendered(
    template: str, subject: str, origin: Origin, notes: Sequence[str] = (), **values: Any
) -> str:
    """Fill a template. Every page names its `subject`, and ends with the notes and its origin."""
    page = _templates().get_template(f"{template}.html")
    return page.render(subject=subject, origin=origin, notes=notes, **values)


@cache
def _templates() -> Environment:
    """Load the templates, with the functions that they may call."""
    environment = Environment(
        loader=PackageLoader("riskbound.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {
        "amount": amount,
        "capitalised": capitalised,
        "percent_up": percent_up,
        "as_confidence": confidence_in_words,
    }
    environment.globals |= {
        "certification": certification,
        "charts": charts,
        "comparison": comparison,
        "coverage": coverage,
        "coverage_charts": coverage_charts,
        "diagnosis": diagnosis,
        "fairness": fairness,
        "history": history,
        "intervals": intervals,
        "overview": overview,
        "scorecard": scorecard,
        "scope_in_words": scope_in_words,
    }
    return environment
