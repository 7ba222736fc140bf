"""Fill the output folder of a study: JSON, CSV, pictures and the page."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from riskbound.records.diagnosis import DiagnosisRecord
from riskbound.records.studies import ReproductionRecord
from riskbound.records.sweep import SweepRecord
from riskbound.report import study_pages
from riskbound.report.canvas import drawn
from riskbound.report.diagnosis_plots import DiagnosisDisplay
from riskbound.report.sweep_page import sweep_page
from riskbound.report.sweep_plots import DefenceDisplay, SweepDisplay
from riskbound.report.text import as_csv
from riskbound.studies.defence import DefenceSweep

_PAGE = "report.html"
_DPI = 150


def write_sweep(folder: Path, record: SweepRecord) -> None:
    """Write a sweep's JSON, table, picture and page."""
    sweep = record.sweep
    _write(folder / "sweep.json", json.dumps(record.to_dict(), indent=2))
    _write(folder / "sweep.csv", as_csv(sweep.table))
    display = DefenceDisplay(sweep) if isinstance(sweep, DefenceSweep) else SweepDisplay(sweep)
    drawn(display).savefig(folder / "sweep.png", dpi=_DPI)
    _write(folder / _PAGE, sweep_page(record))


def write_diagnosis(folder: Path, record: DiagnosisRecord) -> None:
    """Write a diagnosis's JSON, table, picture and page."""
    _write(folder / "diagnosis.json", json.dumps(record.to_dict(), indent=2))
    _write(folder / "diagnosis.csv", as_csv(record.diagnosis.to_frame()))
    drawn(DiagnosisDisplay(record.diagnosis)).savefig(folder / "diagnosis.png", dpi=_DPI)
    _write(folder / _PAGE, study_pages.diagnosis_page(record))


def write_reproduction(
    folder: Path,
    record: ReproductionRecord,
    frames: Mapping[str, pd.DataFrame],
    figures: Mapping[str, Any],
) -> ReproductionRecord:
    """Write an experiment's tables, figures, page and JSON, and give the record that lists them.

    That list is how a later run that replaces the folder knows these files to be ours.
    """
    for name, frame in frames.items():
        _write(folder / f"reproduction-{name}.csv", as_csv(frame))
    for name, figure in figures.items():
        figure.savefig(folder / f"reproduction-{name}.png", dpi=_DPI)
    _write(folder / _PAGE, study_pages.reproduction_page(record, figures))
    listed = replace(record, files=sorted(path.name for path in folder.iterdir()))
    _write(folder / "reproduction.json", json.dumps(listed.to_dict(), indent=2))
    return listed


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")
