"""Boosted regression trees. One run for each fold and depth scores every number of rounds."""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from riskbound.boosting.regressor import RobustBoostingRegressor
from riskbound.boosting.residual_rounds import BENDS, ResidualBoosting
from riskbound.certification.selection.candidates import Candidate
from riskbound.certification.selection.intervals.validation import Trial, Validation
from riskbound.certification.splits import Sample
from riskbound.inputs import Array
from riskbound.threat import Attack
from riskbound.verification.families.regression import Regression
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Tree
from riskbound.verification.model import VerifiableModel

MOST_ROWS = 150_000
_DEPTHS = 2, 4, 6
_DEEPEST = 8
_DEPTH_OF_A_BAND = 4
_DEPTH_OF_A_SCALE = 3
_PENALTY = 5.0
_PENALTY_OF_A_SCALE = 20.0
# Tuning takes longer steps than the final model, and so fewer.
_TUNING_RATE = 0.2
_MOST_TUNING_ROUNDS = 150
_PATIENCE = 8
_LEAST_PROGRESS = 1e-3
_RATE = 0.07
_FASTEST_RATE = 0.12
# The best number of rounds grows as this power of the training rows.
_GROWTH_OF_ROUNDS = 0.35
# A final model gets as many rounds as this work allows, in rows times rounds, within these ends.
_WORK = 3e6
_ROUNDS_ALLOWED = 220, 500
# A round costs over twice as much under attack, which also leaves less to learn.
_ROUNDS_ALLOWED_UNDER_ATTACK = 120, 500
# With so many rows there is little noise to resist, and each node may choose from more columns.
_MANY_ROWS = 30_000
_MORE_COLUMNS = 1.75
# Training faces the box around an L1 or L2 ball, which overstates the attack by an unknown factor.
_STRENGTHS_IN_A_BALL = 1.0, 0.5, 0.2

# Scores held-out rows by how far their targets lie above their lowest ends, and below the highest.
_Loss = Callable[[Array, Array], float]


class _Growth(NamedTuple):
    """Each compared fold's trees up to the best round, and the held-out loss there."""

    settings: dict[str, Any]
    models: list[VerifiableModel]
    n_rounds: int
    loss: float


class TreeLearner:
    """Tunes boosted trees for a prediction, for an end of a band, or for a scale."""

    def __init__(
        self, validation: Validation, training: Sample, seed: int, n_jobs: int | None
    ) -> None:
        self._validation = validation
        self._n_training = min(len(training), MOST_ROWS)
        self._model = RobustBoostingRegressor(
            learning_rate=_TUNING_RATE,
            max_features=float(np.clip(20 / training.source.shape[1], 0.1, 0.4)),
            l2_regularization=_PENALTY,
            random_state=seed,
            n_jobs=n_jobs,
        )
        self._problems: dict[float, tuple[RobustBoostingRegressor, ResidualBoosting]] = {}
        threat = validation.threat
        is_box = threat.q == np.inf or not threat.is_active
        self._strengths = (1.0,) if is_box else _STRENGTHS_IN_A_BALL
        self._strength = self._strengths[len(self._strengths) // 2]

    def untuned(self) -> Candidate:
        """Give a small model of stumps, for when there are too few rows to tune on."""
        settings = {"max_depth": 1, "n_estimators": 20}
        return Candidate(self._against(self._strength).set_params(**settings), settings)

    def predictions(self) -> list[Trial]:
        """Tune the depth and the rounds, and try those against attacks of each strength, and none.

        Bands and scales are then trained against the strength that did best.
        """
        validation = self._validation
        y = validation.sample.y
        loss = partial(_trimmed_size, (1 + validation.level) / 2)
        grow = partial(self._grow, y, loss, self._strength)
        shallow, middle, deep = _DEPTHS
        growths = [grow(max_depth=shallow), grow(max_depth=middle)]
        if growths[1].loss < growths[0].loss:
            growths.append(grow(max_depth=deep))
        best = min(growths, key=lambda growth: growth.loss)

        def against(strength: float) -> Trial:
            is_grown = strength == self._strength
            growth = best if is_grown else self._grow(y, loss, strength, **best.settings)
            return self._trial(growth, strength, self._n_training)

        defended = {strength: against(strength) for strength in self._strengths}
        undefended = [against(0.0)] if validation.threat.is_active else []
        self._strength = min(defended, key=lambda key: validation.half_width(defended[key]))
        return [*defended.values(), *undefended]

    def quantile(self, level: float) -> Trial:
        """Tune the rounds of a model of this quantile of the target."""
        growth = self._grow(
            self._validation.sample.y,
            partial(_pinball, level),
            self._strength,
            max_depth=_DEPTH_OF_A_BAND,
            loss="absolute_error",
            quantile=level,
        )
        return self._trial(growth, self._strength, self._n_training)

    def log_scale(self, targets: Array) -> Trial:
        """Tune the rounds of a model of these targets, which the validation's rows alone have."""
        growth = self._grow(
            targets,
            partial(_trimmed_size, 1.0),
            self._strength,
            max_depth=_DEPTH_OF_A_SCALE,
            l2_regularization=_PENALTY_OF_A_SCALE,
        )
        return self._trial(growth, self._strength, len(targets))

    def _against(self, strength: float) -> RobustBoostingRegressor:
        """Make an unfitted model that trains against this share of the attack."""
        model: RobustBoostingRegressor = clone(self._model)
        if strength and self._validation.threat.is_active:
            model.attack = Attack.enclosing_box(self._validation.threat.scaled(strength))
        return model

    def _grow(self, y: Array, loss: _Loss, strength: float, /, **settings: Any) -> _Growth:
        """Boost without each of the compared folds, until the loss on them stops falling."""
        sample = self._validation.sample
        folds = self._validation.compared
        if strength not in self._problems:
            model = self._against(strength)
            self._problems[strength] = model, model.prepared(sample.X, sample.y, sample.weights)
        model, problem = self._problems[strength]
        wanted = model.get_params(deep=False) | settings
        problem = replace(
            problem,
            y=y,
            settings=replace(problem.settings, max_depth=wanted["max_depth"]),
            bend=BENDS[wanted["loss"]],
            quantile=wanted["quantile"],
            penalty=wanted["l2_regularization"],
        )
        problems = [replace(problem, weights=problem.weights * ~fold) for fold in folds]
        trees, least = _until_no_progress(problems, folds, loss)
        models = [
            VerifiableModel(
                (model.coder_,), Regression(Trees.of(grown, 0, 0.0, model), (each.link,))
            )
            for grown, each in zip(trees, problems, strict=True)
        ]
        return _Growth(settings, models, len(trees[0]), least)

    def _trial(self, growth: _Growth, strength: float, n_rows: int) -> Trial:
        """Verify the folds' models, and carry their settings over to a model of so many rows."""
        validation = self._validation
        stand_in = self._against(strength)
        stand_in.set_params(n_estimators=growth.n_rounds, **growth.settings)

        more_rows = n_rows / np.sum(~validation.folds[0])
        distance = _TUNING_RATE * growth.n_rounds * more_rows**_GROWTH_OF_ROUNDS
        ends = _ROUNDS_ALLOWED if stand_in.attack is None else _ROUNDS_ALLOWED_UNDER_ATTACK
        allowed = int(np.clip(_WORK / n_rows, *ends))
        n_rounds = min(math.ceil(distance / _RATE), allowed)
        # Four times the rows fill one more level.
        depth = min(stand_in.max_depth + int(math.log(more_rows, 4)), _DEEPEST)
        settings = {"max_depth": depth, "n_estimators": n_rounds}
        rate = min(round(distance / n_rounds, 3), _FASTEST_RATE)
        final = clone(stand_in).set_params(learning_rate=rate, **settings)
        if n_rows > _MANY_ROWS:
            final.max_features *= _MORE_COLUMNS
        shown = settings | ({"training_attack": strength} if strength != 1 else {})
        ranges = validation.ranges(growth.models, validation.compared)
        return Trial(Candidate(final, shown), stand_in, ranges)


def _until_no_progress(
    problems: list[ResidualBoosting], folds: list[Array], loss: _Loss
) -> tuple[list[list[Tree]], float]:
    """Boost the folds' problems in step, and give their trees up to the best round and its loss."""
    y = np.concatenate([problems[0].y[fold] for fold in folds])
    trees: list[list[Tree]] = [[] for _ in folds]
    least = np.inf
    best = 1
    with ExitStack() as stack:
        runs = [stack.enter_context(closing(problem.rounds())) for problem in problems]
        for n, rounds in enumerate(islice(zip(*runs, strict=True), _MOST_TUNING_ROUNDS), 1):
            ends = []
            for grown, latest, fold in zip(trees, rounds, folds, strict=True):
                grown.append(latest.tree)
                ends.append((latest.lowest[fold], latest.highest[fold]))
            lowest, highest = np.hstack(ends)
            if (now := loss(y - lowest, highest - y)) < least * (1 - _LEAST_PROGRESS):
                least = now
                best = n
            if n > 1.2 * best + _PATIENCE:
                break
    return [grown[:best] for grown in trees], least


def _trimmed_size(share: float, too_low: Array, too_high: Array) -> float:
    """Give the root mean square of this share of the worst errors, without the largest."""
    errors = np.sort(np.maximum(too_low, too_high))[: math.ceil(share * len(too_low))]
    largest = errors[-1] or 1.0
    return float(largest * np.sqrt(np.mean((errors / largest) ** 2)))


def _pinball(level: float, too_low: Array, too_high: Array) -> float:
    """Give the mean pinball loss of a quantile, under the attack on each side."""
    # A wild target adds the same to every round's loss, and would hide their progress.
    errors = level * too_low.clip(min=0) + (1 - level) * too_high.clip(min=0)
    return float(errors.clip(max=np.quantile(errors, 0.995)).mean())
