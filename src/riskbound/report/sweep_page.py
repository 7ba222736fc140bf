"""The page of a sweep, whose figures take matplotlib."""

from riskbound.records.sweep import SweepRecord
from riskbound.report import studies, sweep_tables
from riskbound.report.canvas import drawn
from riskbound.report.pages import rendered
from riskbound.report.study_pages import embedded_svg
from riskbound.report.sweep_plots import DefenceDisplay, SweepDisplay
from riskbound.studies.defence import DefenceSweep


def sweep_page(record: SweepRecord) -> str:
    """Write the report of either kind of sweep."""
    sweep = record.sweep
    if isinstance(sweep, DefenceSweep):
        template = "defence"
        figures = [drawn(DefenceDisplay(sweep))]
    else:
        template = "sweep"
        settings = [setting for setting, _ in sweep_tables.sweep_curves(sweep.table)]
        figures = [drawn(SweepDisplay(sweep, only=setting)) for setting in settings]
    return rendered(
        template,
        record.data.data,
        record.origin,
        record.data.notes,
        record=record,
        studies=studies,
        tables=sweep_tables,
        figures=list(map(embedded_svg, figures)),
    )
