"""A sweep as the output of a notebook's cell."""

from collections.abc import Sequence
from html import escape

import pandas as pd

from riskbound import notebook
from riskbound.report import sweep_tables
from riskbound.report.sweep_sections import Section, defence_sections, sweep_sections
from riskbound.studies.sweep_answers import Answer
from riskbound.studies.sweep_comparison import SweepComparison


def sweep_output(
    comparison: SweepComparison,
    table: pd.DataFrame,
    local: Sequence[float],
    cautions: Sequence[str],
    proven: Sequence[str],
) -> str:
    """Show the questions with their plots, then the cautions, and fold away what is `proven`."""
    return notebook.fragment(
        *map(_as_html, sweep_sections(comparison, table, local)),
        notebook.paragraphs(cautions),
        notebook.folded_list("What is proven, and what it assumes", proven),
    )


def defence_output(
    table: pd.DataFrame, eps_unit: str, answers: Sequence[Answer], proven: Sequence[str]
) -> str:
    """Show a named model's questions with their plots, and each defence against each attack."""
    return notebook.fragment(
        *map(_as_html, defence_sections(table, eps_unit, answers)),
        sweep_tables.defences(table, eps_unit).for_notebook(),
        notebook.folded_list("What is proven, and what it assumes", proven),
    )


def _as_html(section: Section) -> str:
    """Write a section's heading, sentence, plot, table and caption."""
    return (
        notebook.headline(section.heading)
        + notebook.paragraphs([section.sentence])
        + f'<img src="{section.picture}" alt="A plot for: {escape(section.heading)}">'
        + (section.table.for_notebook() if section.table else "")
        + f"<p><small>{escape(section.caption)}</small></p>"
    )
