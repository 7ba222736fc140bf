"""A sweep's sentences for every outcome, on tables whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from riskbound.studies.sweep_answers import answers, cautions
from riskbound.studies.sweep_comparison import SweepComparison


def comparison(mistakes=None, **columns):
    """The radii 1, 3 and 10, each without an attack and with one. By default all are alike."""
    mistakes = np.tile(np.arange(400) < 40, (6, 1)) if mistakes is None else mistakes
    table = pd.DataFrame({"radius": np.repeat([1.0, 3, 10], 2), "eps": [0, 0.1] * 3}).assign(
        one_answer=False,
        empirical_risk=0.1,
        relaxation=0.1,
        lower=0.2,
        change_stderr=0.002,
        clean_loss_term=0.1,
        clean_complexity_term=0.1,
        clean_confidence_term=0.1,
        clean_holdout_error=mistakes.mean(axis=1),
    )
    table = table.assign(**columns)
    table["clean_certificate"] = table.filter(like="_term").sum(axis=1).clip(upper=1)
    table["paper_sum"] = table["empirical_risk"] + table["relaxation"]
    relaxed = table[["relaxation"]].to_numpy() + np.random.default_rng(0).normal(0, 0.01, (6, 30))
    return SweepComparison(table, relaxed, mistakes, 6, 0.05, 0.5, "standard deviations")


@pytest.mark.parametrize(
    ("columns", "verdict", "words"),
    [
        ({"lower": [0.2, 0.1] * 3}, "yes", "Yes: at weight radius 1, an attack of 0.1sd lowers"),
        ({"lower": [0.2] * 5 + [0.1]}, "yes", "not at the best radius (1): at weight radius 10"),
        ({"lower": [0.2, 0.196] * 3}, "within noise", "is 0.200 without an attack"),
        ({"lower": [0.2, 0.3] * 3}, "within noise", "no attack lowers it"),
        ({"lower": [0.2, 0.3] * 3, "relaxation": [0.1, 0.2] * 3}, "no", "from 0.200 to 0.300"),
        ({"lower": [0.2, 0.1] * 3, "one_answer": [False, True] * 3}, "one answer", "collapses"),
    ],
)
def test_the_answer_on_the_complexity(columns, verdict, words):
    answer = answers(comparison(**columns))[0]
    assert (answer.verdict, words in answer.sentence) == (verdict, True)


@pytest.mark.parametrize(
    ("columns", "verdict", "words"),
    [
        ({"clean_loss_term": [0.1011, 0.1009] * 3}, "yes", "30.2% to 30.1%, mostly in its train"),
        ({"clean_complexity_term": [0.4, 0.2] * 3}, "yes", "mostly in its complexity term"),
        ({"clean_loss_term": [0.1009, 0.1001] * 3}, "no", "30.1% with defence and 30.1% without"),
        # Defence wins at two radii, but not against the best radius.
        ({"clean_loss_term": [0.2, 0.15, 0.05, 0.1, 0.2, 0.15]}, "no", "No: "),
        ({"clean_loss_term": [0.9, 0.4] * 3}, "vacuous", "are vacuous"),
        ({"relaxation": [0.2, 0.1] * 3}, "no", "an estimate, is lower with defence"),
        ({"relaxation": [0.1, 0.2] * 3}, "no", "an estimate, is higher with defence"),
        ({"relaxation": [0.102, 0.1] * 3}, "no", "an estimate, is the same within noise"),
        ({"clean_loss_term": [0.2, 0] * 3, "one_answer": [False, True] * 3}, "one answer", "No"),
    ],
)
def test_the_answer_on_the_bound(columns, verdict, words):
    answer = answers(comparison(**columns))[1]
    assert (answer.verdict, words in answer.sentence) == (verdict, True)


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (7, 0), (8, 0), (30, 14), (30, 10), (10, 30)])
def test_the_answer_on_held_out_rows_is_mcnemars_test_shared_over_the_grid(wins, losses):
    rows = np.arange(400)
    undefended, defended = rows < wins, rows >= 400 - losses
    found = comparison(np.array([undefended, defended] * 3))
    is_clear = wins + losses == 0 or binomtest(wins, wins + losses).pvalue <= 0.05 / 6
    expected = ("yes" if wins > losses else "no") if is_clear else "within noise"
    assert answers(found)[2].verdict == expected
    variance = (wins + losses - (wins - losses) ** 2 / 400) / 399
    assert found.error_difference().stderr == pytest.approx(np.sqrt(variance / 400))


def test_the_best_of_many_equal_models_is_not_called_a_gain():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"eps": np.arange(41) / 100, "one_answer": False})
    empty = comparison()
    n_gains = n_naive_gains = 0
    for _ in range(60):
        mistakes = rng.random((41, 400)) < 0.2
        drawn = table.assign(clean_holdout_error=mistakes.mean(axis=1))
        difference = replace(
            empty, table=drawn, mistakes=mistakes, n_settings=41
        ).error_difference()
        n_gains += difference.sign < 0
        n_naive_gains += difference.value < -2 * difference.stderr
    assert n_gains <= 3 < 10 < n_naive_gains


@pytest.mark.parametrize(
    ("risks", "words"),
    [
        (
            [0.1, 0.2, 0.3],
            "The smallest radius in the grid, 1, is the best one for the paper's sum",
        ),
        ([0.3, 0.2, 0.1], "The largest radius in the grid, 10,"),
        ([0.3, 0.1, 0.2], None),
        ([0.3, 0.1, 0.1 - 1e-7], None),
    ],
)
def test_a_best_radius_at_the_edge_of_the_grid_is_pointed_out(risks, words):
    said = cautions(comparison(empirical_risk=np.repeat(risks, 2)), False, False)
    assert [words in sentence for sentence in said] == ([True] if words else [])


def test_models_that_lose_to_a_guess_are_pointed_out():
    (said,) = cautions(replace(comparison(), guessing=0.05), True, False)
    assert said.endswith("about 5.0%. Try fit_intercept=True or balanced=True.")
