"""Lobag, bagging and one SVM: Table 4 of Valentini and Dietterich (2004), for the RBF kernel."""

from functools import partial
from itertools import product
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from riskbound import diagnose
from riskbound.inputs import Array
from riskbound.report.canvas import BLUE, ORANGE, as_percentages, panels
from riskbound.reproductions.setup import Reproduction, Setup
from riskbound.reproductions.six_sets import (
    COSTS,
    SETS,
    TRAINING_ROWS,
    WIDTHS,
    shuffled_sets,
    test_size,
)

_MODELS = ["Lobag", "bagging", "one SVM"]
_SIGNIFICANT = 0.05


def run(setup: Setup) -> Reproduction:
    """Compare Lobag, bagging and one SVM over several splits of the six data sets."""
    n_splits = setup.size(10, 2)
    step = setup.size(1, 4)
    grid = {"C": COSTS[::step], "gamma": [1 / sigma**2 for sigma in WIDTHS[::step]]}
    tasks = [
        partial(_split, name, split, grid, setup.size(100, 5), test_size(name, setup), setup.seed)
        for name, split in product(SETS, range(n_splits))
    ]
    table = pd.concat(setup.cells(tasks, shuffled_sets(setup)))
    errors = []
    contests = []
    for name, part in table.groupby("data", sort=False):
        ours = part.pivot(index="split", columns="model", values="test_error")[_MODELS]
        errors += [(name, "theirs", *SETS[cast(str, name)].errors), (name, "ours", *ours.mean())]
        for rival in _MODELS[1:]:
            advantage = (ours[rival] - ours["Lobag"]).to_numpy()
            is_clear = part.loc[part["model"] == rival, "p_value"].to_numpy() < _SIGNIFICANT
            counts = (
                np.sum(is_clear & (advantage > 0)),
                np.sum(~is_clear),
                np.sum(is_clear & (advantage < 0)),
            )
            contests.append((name, rival, advantage.mean(), pd.Series(advantage).sem(), *counts))
    columns = ["data", "against", "Lobag's lead", "stderr", "wins", "ties", "losses"]
    return Reproduction(
        "Lobag against bagging and one SVM: Table 4 of Valentini and Dietterich",
        [
            f"RBF kernels, and mean test errors over {n_splits} splits with {TRAINING_ROWS} "
            "training rows. The single SVM is chosen by five folds. A win or a loss is one "
            f"split's McNemar test at p < {_SIGNIFICANT}."
        ],
        {
            "table-4": pd.DataFrame(errors, columns=["data", "whose", *_MODELS]),
            "contests": pd.DataFrame(contests, columns=columns),
        },
        {"errors": _figure(table)},
        {"all": table},
    )


def _split(
    name: str,
    split: int,
    grid: Any,
    n_bags: int,
    n_test: int,
    seed: int,
    sets: dict[str, tuple[Array, Array]],
) -> pd.DataFrame:
    """Tabulate the three models' test errors and chosen settings on one random split."""
    X, y = sets[name]
    rng = np.random.default_rng([seed, split])
    rows = rng.permutation(len(y))[: TRAINING_ROWS + n_test]
    diagnosis = diagnose(
        X[rows],
        y[rows],
        param_grid=grid,
        train_size=TRAINING_ROWS,
        n_rounds=n_bags,
        # The paper splits the rows at random, with their copies and whatever their molecule.
        assume=["distinct-rows", "independent-rows", "real-rows"],
        random_state=rng,
    )
    table = diagnosis.comparison.rename_axis("model").reset_index()
    chosen = pd.DataFrame(table.pop("params").tolist())
    return table.assign(data=name, split=split, C=chosen["C"], sigma=chosen["gamma"] ** -0.5)


def _figure(table: pd.DataFrame) -> Figure:
    """Plot our test errors beside the published ones, with a panel for each data set."""
    figure, axes = panels((2, 3))
    for ax, (name, part) in zip(axes.flat, table.groupby("data", sort=False), strict=True):
        ours = part.pivot(index="split", columns="model", values="test_error")[_MODELS]
        ax.plot(_MODELS, ours.T, color=BLUE, alpha=0.25, lw=1)
        ax.plot(_MODELS, ours.mean(), "o-", color=BLUE, label="ours: the mean, and each split")
        ax.plot(_MODELS, SETS[cast(str, name)].errors, "s--", color=ORANGE, label="theirs")
        ax.set(title=name, ylabel="test error")
        as_percentages(ax.yaxis)
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    return figure
