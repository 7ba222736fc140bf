"""The pages of sweeps, diagnoses and reproductions, whose figures take matplotlib."""

import base64
import io
from collections.abc import Mapping
from typing import Any

from matplotlib import rc_context

from riskbound.records.diagnosis import DiagnosisRecord
from riskbound.records.studies import ReproductionRecord, SweepRecord
from riskbound.report import studies
from riskbound.report.canvas import drawn, panels
from riskbound.report.diagnosis_plots import DiagnosisDisplay
from riskbound.report.pages import rendered
from riskbound.report.plots import DefenceDisplay, SweepDisplay
from riskbound.studies.defence import DefenceSweep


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
    return _study_page(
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
    return _study_page(
        "diagnose", data.data, record.origin, data.notes, record=record, figures=figures
    )


def reproduction_page(record: ReproductionRecord, figures: Mapping[str, Any]) -> str:
    """Write the report of one of the papers' experiments."""
    embedded = {name: _embedded(figure) for name, figure in figures.items()}
    return _study_page("reproduce", record.name, record.origin, record=record, figures=embedded)


def _study_page(*page: Any, **values: Any) -> str:
    """Fill a template that may call the functions of `studies`."""
    return rendered(*page, studies=studies, **values)


def _embedded(figure: Any) -> str:
    """Turn a figure into a data URL of an SVG, without metadata or ids that would vary."""
    buffer = io.BytesIO()
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    with rc_context({"svg.hashsalt": "riskbound"}):
        figure.savefig(buffer, format="svg", metadata=no_metadata)
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
