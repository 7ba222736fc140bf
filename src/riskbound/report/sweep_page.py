"""The page of a sweep, whose figures take matplotlib."""

from riskbound.records.sweep import SweepRecord
from riskbound.report import studies, sweep_tables
from riskbound.report.pages import rendered
from riskbound.report.sweep_sections import defence_sections, sweep_sections
from riskbound.studies.defence import DefenceSweep


def sweep_page(record: SweepRecord) -> str:
    """Write the report of either kind of sweep."""
    sweep = record.sweep
    if isinstance(sweep, DefenceSweep):
        template = "defence"
        sections = defence_sections(sweep.table, sweep.eps_unit, sweep.answers)
    else:
        template = "sweep"
        sections = sweep_sections(sweep.comparison, sweep.table, sweep.local)
    return rendered(
        template,
        record.data.data,
        record.origin,
        record.data.notes,
        record=record,
        sweep=sweep,
        sections=sections,
        no_reuse=studies.NO_REUSE,
        tables=sweep_tables,
    )
