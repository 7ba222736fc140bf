"""The pages of diagnoses and reproductions, whose figures take matplotlib."""

import base64
import io
from collections.abc import Mapping
from typing import Any

from matplotlib import rc_context

from riskbound.records.diagnosis import DiagnosisRecord
from riskbound.records.studies import ReproductionRecord
from riskbound.report import studies
from riskbound.report.canvas import panels
from riskbound.report.diagnosis_plots import DiagnosisDisplay
from riskbound.report.pages import rendered


def diagnosis_page(record: DiagnosisRecord) -> str:
    """Write the report of a diagnosis."""
    display = DiagnosisDisplay(record.diagnosis)
    figures = []
    for draw in [display.draw_held_out, *display.grid_panels()]:
        figure, axes = panels((1, 1))
        draw(axes[0, 0])
        figures.append(embedded_svg(figure))
    return _study_page(
        "diagnose",
        record.data.data,
        record.origin,
        record.data.notes,
        record=record,
        figure=figures[0],
        grid_figures=figures[1:],
    )


def reproduction_page(record: ReproductionRecord, figures: Mapping[str, Any]) -> str:
    """Write the report of one of the papers' experiments."""
    embedded = {name: embedded_svg(figure) for name, figure in figures.items()}
    return _study_page("reproduce", record.name, record.origin, record=record, figures=embedded)


def _study_page(*page: Any, **values: Any) -> str:
    """Fill a template that may call the functions of `studies`."""
    return rendered(*page, studies=studies, **values)


def embedded_svg(figure: Any) -> str:
    """Turn a figure into a data URL of an SVG, without metadata or ids that would vary."""
    buffer = io.BytesIO()
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    with rc_context({"svg.hashsalt": "riskbound"}):
        figure.savefig(buffer, format="svg", metadata=no_metadata)
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
