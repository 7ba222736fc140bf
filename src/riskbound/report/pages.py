"""Records as self-contained pages, which need no other file and no network."""

import base64
import io
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context

from riskbound.bounds.rounding import amount, percent_up
from riskbound.certification.decisions.verdict import scope_in_words
from riskbound.certification.scope import confidence_in_words
from riskbound.records.certification import CertificationRecord
from riskbound.records.comparison import ComparisonRecord
from riskbound.records.monitoring import MonitorRecord
from riskbound.records.origin import Origin
from riskbound.records.studies import DiagnosisRecord, ReproductionRecord, SweepRecord
from riskbound.report import (
    certification,
    charts,
    comparison,
    coverage,
    coverage_charts,
    fairness,
    history,
    intervals,
    overview,
    scorecard,
    studies,
)
from riskbound.report.canvas import drawn, panels
from riskbound.report.illustrations import Illustrations
from riskbound.report.pictures import picture
from riskbound.report.plots import (
    DefenceDisplay,
    DiagnosisDisplay,
    SweepDisplay,
)
from riskbound.report.wording import Wording, capitalised
from riskbound.studies.defence import DefenceSweep


def certification_page(record: CertificationRecord, shown: Illustrations) -> str:
    """Write a run's report."""
    data = record.data
    return _rendered(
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
    return _rendered("compare", record.data.data, record.origin, record.data.notes, record=record)


def history_page(
    record: MonitorRecord, run: CertificationRecord, link: str | None, origin: Origin
) -> str:
    """Write the page of a run's monitoring log, with a `link` to its report if it has one."""
    words = Wording(run.data.label, run.data.classes)
    record = history.without_repeats(record, len(run.data.classes))
    return _rendered(
        "monitor", run.data.data, origin, record=record, run=run, link=link, words=words
    )


def sweep_page(record: SweepRecord) -> str:
    """Write the report of either kind of sweep."""
    sweep = record.sweep
    if isinstance(sweep, DefenceSweep):
        template = "defence"
        figures = [drawn(DefenceDisplay(sweep))]
    else:
        template = "sweep"
        settings = [setting for setting, _ in studies.sweep_curves(sweep.table)]
        figures = [drawn(SweepDisplay(sweep, only=setting)) for setting in settings]
    return _rendered(
        template,
        record.data.data,
        record.origin,
        record.data.notes,
        record=record,
        figures=list(map(_embedded, figures)),
    )


def diagnosis_page(record: DiagnosisRecord) -> str:
    """Write the report of a diagnosis."""
    figures = []
    for draw in DiagnosisDisplay(record.diagnosis).parts():
        figure, axes = panels((1, 1))
        draw(axes[0, 0])
        figures.append(_embedded(figure))
    data = record.data
    return _rendered(
        "diagnose", data.data, record.origin, data.notes, record=record, figures=figures
    )


def reproduction_page(record: ReproductionRecord, figures: Mapping[str, Any]) -> str:
    """Write the report of one of the papers' experiments."""
    embedded = {name: _embedded(figure) for name, figure in figures.items()}
    return _rendered("reproduce", record.name, record.origin, record=record, figures=embedded)


def _rendered(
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
        "fairness": fairness,
        "history": history,
        "intervals": intervals,
        "overview": overview,
        "scorecard": scorecard,
        "studies": studies,
        "scope_in_words": scope_in_words,
    }
    return environment


def _embedded(figure: Any) -> str:
    """Turn a figure into a data URL of an SVG, without metadata or ids that would vary."""
    buffer = io.BytesIO()
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    with rc_context({"svg.hashsalt": "riskbound"}):
        figure.savefig(buffer, format="svg", metadata=no_metadata)
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
