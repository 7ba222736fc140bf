"""Results as files: JSON, CSV, a picture, and one self-contained page."""

import base64
import io
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from riskbound.bounds.rounding import percent_up
from riskbound.report import history, scorecard, tables
from riskbound.report.canvas import drawn, panels
from riskbound.report.pictures import picture
from riskbound.report.plots import (
    DefenceDisplay,
    DiagnosisDisplay,
    SweepDisplay,
    draw_certified_curve,
    draw_history,
    draw_trade_off,
)
from riskbound.report.text import as_csv
from riskbound.runs.report_data import ReportData
from riskbound.studies.defence import DefenceSweep
from riskbound.studies.diagnose import Diagnosis
from riskbound.studies.sweep import Sweep


def write_certification(folder: Path, record: Mapping[str, Any], shown: ReportData) -> None:
    curve = trade_off = None
    if shown.curve is not None:
        figure, axes = panels((1, 1))
        draw_certified_curve(
            axes[0, 0], shown.curve, record["confidence_level"], "multiples of the attack above"
        )
        curve = _embedded(figure)
    if shown.trade_off is not None:
        figure, axes = panels((1, 1))
        marked = {name: scorecard.entries(record, name) for name in shown.trade_off}
        draw_trade_off(axes[0, 0], shown.trade_off, {k: e[0] for k, e in marked.items() if e})
        trade_off = _embedded(figure)
    plots = {"curve": curve, "trade_off": trade_off, "picture": picture}
    _page(folder, "certify", record, shown=shown, scorecard=scorecard, **plots)


def write_comparison(folder: Path, record: Mapping[str, Any]) -> None:
    (folder / "comparison.json").write_text(json.dumps(record, indent=2), encoding="utf-8")
    _page(folder, "compare", record)


def history_page(record: Mapping[str, Any]) -> str:
    figures = []
    for statement in history.plotted(record):
        figure, axes = panels((1, 1))
        draw_history(axes[0, 0], statement)
        figures.append((statement["name"], _embedded(figure)))
    return _rendered("monitor", record, figures=figures, history=history)


def write_sweep(folder: Path, result: Sweep, record: Mapping[str, Any]) -> None:
    _tables(folder, "sweep", result.table, record)
    drawn(SweepDisplay(result)).savefig(folder / "sweep.png", dpi=150)
    each = [drawn(SweepDisplay(result, only=key)) for key, _ in tables.sweep_curves(record)]
    _page(folder, "sweep", record, figures=[_embedded(figure) for figure in each])


def write_defence(folder: Path, result: DefenceSweep, record: Mapping[str, Any]) -> None:
    _tables(folder, "sweep", result.table, record)
    (figure := drawn(DefenceDisplay(result))).savefig(folder / "sweep.png", dpi=150)
    _page(folder, "defence", record, figure=_embedded(figure))


def write_diagnosis(folder: Path, result: Diagnosis, record: Mapping[str, Any]) -> None:
    _tables(folder, "diagnosis", result.to_frame(), record)
    display = DiagnosisDisplay(result)
    drawn(display).savefig(folder / "diagnosis.png", dpi=150)
    figures = []
    for draw in display.parts():
        figure, axes = panels((1, 1))
        draw(axes[0, 0])
        figures.append(_embedded(figure))
    _page(folder, "diagnose", record, figures=figures)


def write_reproduction(
    folder: Path,
    record: Mapping[str, Any],
    frames: Mapping[str, pd.DataFrame],
    figures: Mapping[str, Any],
) -> dict[str, Any]:
    """The record comes back with the names of the files, which is how --force knows them."""
    for name, table in frames.items():
        (folder / f"reproduction-{name}.csv").write_text(as_csv(table), encoding="utf-8")
    for name, figure in figures.items():
        figure.savefig(folder / f"reproduction-{name}.png", dpi=150)
    _page(
        folder,
        "reproduce",
        record,
        figures={name: _embedded(each) for name, each in figures.items()},
    )
    listed = {**record, "files": sorted(each.name for each in folder.iterdir())}
    (folder / "reproduction.json").write_text(json.dumps(listed, indent=2), encoding="utf-8")
    return listed


def _tables(folder: Path, name: str, table: pd.DataFrame, record: Mapping[str, Any]) -> None:
    (folder / f"{name}.json").write_text(json.dumps(record, indent=2), encoding="utf-8")
    (folder / f"{name}.csv").write_text(as_csv(table), encoding="utf-8")


def _page(folder: Path, template: str, record: Mapping[str, Any], **values: Any) -> None:
    (folder / "report.html").write_text(_rendered(template, record, **values), encoding="utf-8")


def _rendered(template: str, record: Mapping[str, Any], **values: Any) -> str:
    page = _templates().get_template(f"{template}.html")
    return page.render(record=record, tables=tables, **values)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("riskbound.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["percent_up"] = percent_up
    return environment


def _embedded(figure: Any) -> str:
    buffer = io.BytesIO()
    figure.savefig(
        buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
