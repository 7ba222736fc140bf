"""A sweep's questions as sections, which its page and a notebook's output both show."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from riskbound.report import sweep_panels, sweep_tables
from riskbound.report.canvas import panels
from riskbound.report.cells import Table
from riskbound.report.study_pages import embedded_svg
from riskbound.studies import sweep_answers
from riskbound.studies.sweep_answers import Answer
from riskbound.studies.sweep_comparison import SweepComparison

_COMPLEXITY = (
    "The complexity says how well the models can fit random labels. Both curves estimate it from "
    "below, so the higher one is nearer the truth. Bars are standard errors of the change from no "
    "attack."
)
_BOUNDS = (
    "Each bar is the best of its kind in the grid. Solid bars bound the clean error, all at once "
    "with {confidence:.10g}% confidence, and are vacuous once they pass the error of guessing. "
    "Hatched bars are the paper's estimate for the ramp loss. They have no confidence term, and "
    "prove nothing."
)
_HELD_OUT = (
    "No model trained on these rows, and nobody attacks them. Bars are one standard error. The "
    "lowest point of a grid is a little optimistic."
)
_EQUIVALENCE = (
    "An attack asks for a wider margin, and so does a smaller radius. Each square is a defended "
    "model, placed at the radius that asks for the same margin. The line is training at those "
    "radii with no attack. Where a square is on the line, the attack has added nothing."
)
_BEST_DEFENCE = (
    "For each attack size, the undefended model is set beside the defended one with the least "
    "bound. All bounds hold at once, so picking the best is allowed."
)
_CLEAN_COST = (
    "Each bar is one model's bound when nobody attacks, as the sum of its two terms. A few lucky "
    "rows can lower a bound, so a small gap does not show that the true error is lower."
)


class Section(NamedTuple):
    """A heading, the sentence that answers it, a plot as a data URL, and how to read the plot."""

    heading: str
    sentence: str
    picture: str
    caption: str
    table: Table | None = None


def sweep_sections(
    comparison: SweepComparison, table: pd.DataFrame, local: Sequence[float]
) -> list[Section]:
    """List the three questions, then the attack's likeness to a radius, and any local values."""
    plots = [
        (sweep_panels.draw_complexity, _COMPLEXITY),
        (sweep_panels.draw_bounds, _BOUNDS.format(confidence=100 * (1 - comparison.delta))),
        (sweep_panels.draw_held_out, _HELD_OUT),
    ]
    sections = [
        Section(
            f"{number}. {answer.question}", answer.sentence, _picture(draw, comparison), caption
        )
        for number, (answer, (draw, caption)) in enumerate(
            zip(sweep_answers.answers(comparison), plots, strict=True), start=1
        )
    ]
    if sentence := sweep_answers.on_equivalent_radius(comparison):
        picture = _picture(sweep_panels.draw_equivalent_radius, comparison)
        sections.append(Section("An attack, or a smaller radius?", sentence, picture, _EQUIVALENCE))
    unit = comparison.eps_unit
    for curve in sweep_tables.local_curves(table, comparison) if local else []:
        picture = _picture(sweep_panels.draw_local, curve.settings, local, curve.column, unit)
        values = sweep_tables.local_table(curve, local, unit)
        sections.append(Section(curve.title, "", picture, sweep_tables.LOCAL_KEY, values))
    return sections


def defence_sections(
    table: pd.DataFrame, eps_unit: str, answers: Sequence[Answer]
) -> list[Section]:
    """List the two questions of a named model's sweep."""
    plots = (
        (sweep_panels.draw_best_defence, _BEST_DEFENCE),
        (sweep_panels.draw_clean_cost, _CLEAN_COST),
    )
    return [
        Section(
            f"{number}. {answer.question}",
            answer.sentence,
            _picture(draw, table, eps_unit),
            caption,
        )
        for number, (answer, (draw, caption)) in enumerate(
            zip(answers, plots, strict=True), start=1
        )
    ]


def _picture(draw: Callable[..., None], *values: Any) -> str:
    """Draw one plot on a figure of its own, and give that as a data URL."""
    figure, axes = panels((1, 1))
    draw(axes[0, 0], *values)
    return embedded_svg(figure)
