"""The three questions of a sweep, each answered in a sentence, and what qualifies the answers."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from riskbound.bounds.rounding import amount, percent_up
from riskbound.options import option
from riskbound.studies.rows import attack_in_words
from riskbound.studies.sweep_cells import BOUND_TERMS
from riskbound.studies.sweep_comparison import TIE, SweepComparison

Verdict = Literal["yes", "no", "within noise", "vacuous", "one answer", "not tried"]

QUESTIONS = (
    "Does defence lower the complexity?",
    "Does that tighten the bound on the clean error?",
    "Does it help on held-out rows?",
)
_FEW_DRAWS = 10
ALL_COLLAPSED = "No: every attack left a model that gives all rows one answer."


class Answer(NamedTuple):
    """A question, its verdict in a word or two, and the sentence that gives the figures."""

    question: str
    verdict: Verdict
    sentence: str

    def __str__(self) -> str:
        return f"{self.question} {self.sentence}"


def answers(comparison: SweepComparison) -> list[Answer]:
    """Answer the three questions in order."""
    if not comparison.table["eps"].any():
        return [Answer(question, "not tried", "No attack was tried.") for question in QUESTIONS]
    found = _on_complexity(comparison), _on_bound(comparison), _on_held_out(comparison)
    return [Answer(question, *answer) for question, answer in zip(QUESTIONS, found, strict=True)]


def as_printed(bound: float) -> float:
    """Round a bound up to the percentage that is printed."""
    return float(percent_up(bound).removesuffix("%"))


def is_gain(plain: float, attacked: float, guessing: float) -> bool:
    """Tell whether a defended model's bound prints lower than the plain one, and beats a guess."""
    return attacked < guessing and as_printed(attacked) < as_printed(plain)


def setting_in_words(setting: pd.Series, eps_unit: str) -> str:
    """Name a row of the table, as in "radius 3, attack 0.1sd"."""
    attack = (
        f"attack {attack_in_words(setting['eps'], eps_unit)}" if setting["eps"] else "no attack"
    )
    return f"radius {setting['radius']:g}, {attack}"


def _on_complexity(comparison: SweepComparison) -> tuple[Verdict, str]:
    """Say whether an attack lowers the complexity that the search finds."""
    curve = comparison.shown_curve
    signs = comparison.complexity_signs[curve.index]
    start = curve["lower"].iloc[0]
    place = f"at weight radius {comparison.shown_radius:g}"

    def change(settings: pd.DataFrame, verb: str) -> str:
        """Describe the largest change among these settings."""
        setting = settings.iloc[np.argmax(np.abs(settings["lower"] - start))]
        return (
            f"an attack of {attack_in_words(setting['eps'], comparison.eps_unit)} {verb} the "
            f"estimated complexity from {start:.3f} to {setting['lower']:.3f} "
            f"(standard error {setting['change_stderr']:.3f})"
        )

    lowered = curve[signs < 0]
    useful = lowered[~lowered["one_answer"]]
    if len(useful):
        best = comparison.by_error.undefended["radius"]
        but = "" if best == comparison.shown_radius else f", but not at the best radius ({best:g})"
        return "yes", f"Yes{but}: {place}, {change(useful, 'lowers')}."
    if len(lowered):
        return "one answer", (
            f"Only where the model collapses to one answer: {place}, {change(lowered, 'lowers')}."
        )
    if (signs > 0).any():
        return (
            "no",
            f"No: {place}, {change(curve[signs > 0], 'raises')}, and none clearly lowers it.",
        )
    return "within noise", (
        f"Not measurably: {place}, the estimated complexity is {start:.3f} without an attack, and "
        "no attack lowers it by more than noise."
    )


def _on_bound(comparison: SweepComparison) -> tuple[Verdict, str]:
    """Say what defence does to the best proven bound, and then to the paper's estimate."""
    undefended, defended = comparison.by_bound
    if defended is None:
        return "one answer", ALL_COLLAPSED
    before = undefended["clean_certificate"]
    after = defended["clean_certificate"]
    both = f"{percent_up(after)} with defence and {percent_up(before)} without"
    estimate = _on_papers_sum(comparison)
    if min(before, after) >= comparison.guessing:
        return "vacuous", f"Not provably: the best proven bounds, {both}, are vacuous; {estimate}."
    if not is_gain(before, after, comparison.guessing):
        return "no", f"No: the best proven bound is {both}; {estimate}."
    cause = max(BOUND_TERMS, key=lambda term: undefended[term] - defended[term])
    return "yes", (
        f"Yes: the best proven bound falls from {percent_up(before)} to {percent_up(after)}, "
        f"mostly in its {BOUND_TERMS[cause]} term; {estimate}."
    )


def _on_papers_sum(comparison: SweepComparison) -> str:
    """Write the clause on the paper's sum of training loss and complexity."""
    undefended, defended = comparison.by_sum
    assert defended is not None
    effect = {-1: "lower with defence", 0: "the same within noise", 1: "higher with defence"}
    return (
        f"the paper's sum, an estimate, is {effect[comparison.sum_difference().sign]} "
        f"({defended['paper_sum']:.3f} against {undefended['paper_sum']:.3f})"
    )


def _on_held_out(comparison: SweepComparison) -> tuple[Verdict, str]:
    """Say whether the best defended model makes fewer mistakes than the best undefended one."""
    if comparison.n_held_out < 2:
        return "not tried", f"Too few rows are left to hold out: lower {option('n')}."
    undefended, defended = comparison.by_error
    if defended is None:
        return "one answer", ALL_COLLAPSED
    difference = comparison.error_difference()
    if difference.value == difference.stderr == 0:
        return "no", (
            "No: the best defended model and the best undefended one make the same mistakes, on "
            f"{defended['clean_holdout_error']:.1%} of {comparison.n_held_out:,} rows."
        )
    figures = (
        f"the best defended model errs on {defended['clean_holdout_error']:.1%} of "
        f"{comparison.n_held_out:,} rows and the best undefended one on "
        f"{undefended['clean_holdout_error']:.1%}, a difference "
        f"(standard error {100 * difference.stderr:.1f} points)"
    )
    if difference.sign == 0:
        return "within noise", (
            f"Not measurably: {figures} that is within noise for the best of a grid."
        )
    beyond_noise = f"{figures} that is beyond noise even for the best of a grid."
    return ("yes", f"Yes: {beyond_noise}") if difference.sign < 0 else ("no", f"No: {beyond_noise}")


def on_equivalent_radius(comparison: SweepComparison) -> str:
    """Say what a smaller radius achieves in place of the best defended model's attack."""
    defended = comparison.by_error.defended
    if defended is None or np.isnan(defended["equivalent_holdout_error"]):
        return ""
    error = defended["clean_holdout_error"]
    without = defended["equivalent_holdout_error"]
    opening = (
        "A smaller radius does as well: the" if round(without, 3) <= round(error, 3) else "The"
    )
    return (
        f"{opening} best defended model ({setting_in_words(defended, comparison.eps_unit)}) errs "
        f"on {error:.1%} of the held-out rows, and one trained with no attack at radius "
        f"{amount(defended['equivalent_radius'], 3)} on {without:.1%}."
    )


def cautions(comparison: SweepComparison, is_default_grid: bool, fit_intercept: bool) -> list[str]:
    """List what may make the comparison unfair or beside the point, each with its remedy."""
    sentences = _on_edges(comparison, is_default_grid)
    if comparison.relaxed.shape[1] < _FEW_DRAWS:
        sentences.append(
            f"With fewer than {_FEW_DRAWS} draws of signs, only a large change of the complexity "
            f"can be told from noise. The paper takes {option('draws', 30)}."
        )
    if comparison.table["clean_holdout_error"].min() >= comparison.guessing:
        remedies = [] if fit_intercept else [option("intercept", True)]
        if comparison.guessing < 0.5:
            remedies.append(option("balanced", True))
        sentences.append(
            "On the held-out rows, no model here beats always answering the larger class, which "
            f"errs on about {comparison.guessing:.1%}."
            + (f" Try {' or '.join(remedies)}." if remedies else "")
        )
    return sentences


def _on_edges(comparison: SweepComparison, is_default_grid: bool) -> list[str]:
    """Say where a radius beyond the grid might do better than the best one in it."""
    radii = comparison.table["radius"].unique()
    remedy = "" if is_default_grid else " Leave the radii out, and the sweep brackets the best one."
    if len(radii) == 1:
        return [f"One weight radius was tried, and another may do better without defence.{remedy}"]
    measures = {"paper_sum": "the paper's sum", "clean_holdout_error": "the held-out error"}
    if comparison.table["clean_certificate"].min() < comparison.guessing:
        measures = {"clean_certificate": "the proven bound", **measures}
    # The default grid is built around the undefended models, which are the ones to be fair to.
    sides = [comparison.undefended] + ([] if is_default_grid else [comparison.defended])
    sentences = []
    for edge, word, beyond in ((radii[0], "smallest", "smaller"), (radii[-1], "largest", "larger")):
        at_edge = [
            name
            for column, name in measures.items()
            if any(_is_best_only_at(edge, settings, column) for settings in sides)
        ]
        if at_edge and is_default_grid and edge == radii[0]:
            sentences.append(
                f"The smallest radius, {edge:g}, is the best one for {' and '.join(at_edge)}. "
                "Models there have almost no weights, so more rows may be needed to see a gain."
            )
        elif at_edge:
            sentences.append(
                f"The {word} radius in the grid, {edge:g}, is the best one for "
                f"{' and '.join(at_edge)}, so a {beyond} one may do better.{remedy}"
            )
    return sentences


def _is_best_only_at(radius: float, settings: pd.DataFrame, column: str) -> bool:
    """Tell whether this radius gives a lower value than every other does, beyond rounding."""
    is_there = settings["radius"] == radius
    return bool(settings[column][is_there].min() < settings[column][~is_there].min() - TIE)
