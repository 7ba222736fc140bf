"""The model `trees`. One run of boosting for each fold and depth scores every number of rounds."""

from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn.base import clone

from riskbound.boosting.base import MOST_SAMPLES
from riskbound.boosting.classifier import RobustBoostingClassifier
from riskbound.boosting.rounds import Boosting
from riskbound.certification.selection.candidates import Candidate, WarmStartPath
from riskbound.certification.selection.tuning import Race
from riskbound.inputs import Array
from riskbound.stages import begin
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Tree
from riskbound.verification.model import VerifiableModel

# Deep trees on samples of the rows average out each other's noise. Under attack they do worse, as
# the rows that a tree has not seen reach its bad leaves.
_DEPTHS = 1, 2, 4, 10
_DEPTHS_UNDER_ATTACK = 1, 2, 4, 6
_SAMPLED_FROM_DEPTH = 4
_SAMPLED_SHARE = 0.4
_FEWEST_SAMPLED = 50
_LEAST_SAMPLED_CHILD = 0.3
# Tuning takes longer steps than the final model, and so fewer.
_RATE = 0.1
_TUNING_RATE = 0.25
_MOST_ROUNDS = 400
# The work of one run in tuning. A round has a tree for each class, so many classes get fewer.
_MOST_TREES = 6000
_FEWEST_ROUNDS = 30
# The final model has more rows than a fold's, and the error goes on falling after the loss.
_MORE_ROUNDS = 1.3
_PATIENCE = 12
_LEAST_PROGRESS = 5e-4
_ROWS_TO_CHOOSE_A_DEPTH = 400
_MANY_FEATURES = 200
_MANY_ROWS = 5000
# Training faces the box around an L1 or L2 ball, which overstates the attack by an unknown factor.
_STRENGTHS_IN_A_BALL = (1.0, 0.5, 0.2)


class _Growth(NamedTuple):
    """For each round, its trees and the summed validation loss of the worst leaves."""

    trees: list[list[Tree]]
    losses: Array


class TreeSearch:
    """The search for the depth, the rounds and the training attack of boosted trees."""

    def __init__(self, threat: ThreatModel, seed: int, n_jobs: int | None) -> None:
        self._is_attacked = threat.is_active
        self._n_jobs = n_jobs
        is_box = threat.q == np.inf or not threat.is_active
        self._models = {
            strength: RobustBoostingClassifier(
                attack=Attack.enclosing_box(threat.scaled(strength)),
                learning_rate=_RATE,
                max_features=0.1 if len(threat.radii) > _MANY_FEATURES else 0.3,
                random_state=seed,
                n_jobs=n_jobs,
            )
            for strength in ((1.0,) if is_box else _STRENGTHS_IN_A_BALL)
        }

    def paths(self) -> list[WarmStartPath]:
        """Give one small model of stumps, for when there are too few rows to tune on."""
        return [[self._candidate(1.0, {"max_depth": 1}, 2 * _PATIENCE)]]

    def race(self, race: Race, handicap: float = 0.0) -> None:
        """Tune a model for each strength of the training attack, and enter them all."""
        depths = _DEPTHS_UNDER_ATTACK if self._is_attacked else _DEPTHS
        tuned = [self._tuned(race, strength, depths) for strength in self._models]
        race.enter([[replace(candidate, handicap=handicap)] for candidate in tuned])

    def probe(self, race: Race) -> None:
        """Enter one model of depth 4, to show how well these rows can be learnt."""
        race.enter([[self._tuned(race, list(self._models)[len(self._models) // 2], (4,))]])

    def _shape(self, depth: int, n_rows: int) -> dict[str, Any]:
        """Give the parameters that go with trees of this depth, on so many rows."""
        if self._is_attacked or depth < _SAMPLED_FROM_DEPTH:
            return {"max_depth": depth}
        n_sampled = int(np.clip(_SAMPLED_SHARE * n_rows, _FEWEST_SAMPLED, MOST_SAMPLES))
        return {
            "max_depth": depth,
            "max_samples": n_sampled,
            "min_child_weight": _LEAST_SAMPLED_CHILD,
        }

    def _candidate(self, strength: float, shape: dict[str, Any], n_rounds: int) -> Candidate:
        """Build the unfitted candidate that has so many rounds of trees of this shape."""
        model = clone(self._models[strength]).set_params(n_estimators=n_rounds, **shape)
        settings = {"max_depth": shape["max_depth"], "n_estimators": n_rounds}
        return Candidate(model, settings | ({"training_attack": strength} if strength != 1 else {}))

    def _tuned(self, race: Race, strength: float, depths: tuple[int, ...]) -> Candidate:
        """Choose a depth and a number of rounds by the validation loss on the race's folds.

        The candidate comes with each fold's model, so that the race need not fit it again.
        """
        sample = race.sample[race.sample.is_weighted]
        is_weighted = race.sample.is_weighted
        model = clone(self._models[strength]).set_params(learning_rate=_TUNING_RATE)
        problem = model.prepared(sample.X, sample.y, sample.weights)
        folds = [fold[is_weighted] for fold in race.folds]
        grown = dict[tuple[int, int], _Growth]()

        def growths(depths: tuple[int, ...], n_folds: int) -> list[list[_Growth]]:
            """Give each depth's runs on the first `n_folds` folds, growing those not yet grown."""
            new = [(d, k) for d in depths for k in range(n_folds) if (d, k) not in grown]
            begin(f"Growing trees of depth up to {max(depths)} on {len(sample):,} rows")
            # Several runs share the cores among them, and a lone one has them all.
            n_threads = joblib.effective_n_jobs(self._n_jobs) if len(new) == 1 else 1
            tasks = [
                partial(_grow, self._shape(d, len(sample)), folds[k], n_threads) for d, k in new
            ]
            grown.update(zip(new, race.run(tasks, problem), strict=True))
            return [[grown[depth, k] for k in range(n_folds)] for depth in depths]

        n_first = min(
            1 + int(np.searchsorted(np.cumsum(race.sizes), _ROWS_TO_CHOOSE_A_DEPTH)), len(folds)
        )
        # Two depths to start with, and then the next wherever the best is at an end.
        is_hard = problem.n_classes > 2 or len(sample) > _MANY_ROWS
        low = min(2 if is_hard else 1, len(depths) - 1)
        tried = depths[low : low + 2]
        while True:
            losses = [_summed(at_depth).min() for at_depth in growths(tried, n_first)]
            place = depths.index(depth := tried[int(np.argmin(losses))])
            if set(near := depths[max(0, place - 1) : place + 2]) <= set(tried):
                break
            tried = tuple(sorted({*tried, *near}))
        (at_best_depth,) = growths((depth,), len(folds))
        weight = sum(problem.weights[fold].sum() for fold in folds)
        total = _summed(at_best_depth)
        n_rounds = 1 + int(np.argmax(total <= total.min() + _LEAST_PROGRESS * weight))
        n_final_rounds = round(_MORE_ROUNDS * n_rounds * _TUNING_RATE / _RATE)
        candidate = self._candidate(strength, self._shape(depth, len(sample)), n_final_rounds)
        return replace(
            candidate,
            fitted=tuple(
                _as_model(growth.trees[:n_rounds], model, problem, fold)
                for growth, fold in zip(at_best_depth, folds, strict=True)
            ),
        )


def _without(fold: Array, problem: Boosting) -> Boosting:
    """Take a fold out of training, by giving its rows the weight 0."""
    return replace(problem, weights=problem.weights * ~fold)


def _grow(shape: dict[str, Any], fold: Array, n_threads: int, problem: Boosting) -> _Growth:
    """Boost without a fold until the loss on that fold stops falling."""
    settings = replace(problem.settings, **shape)
    rounds = replace(_without(fold, problem), settings=settings).rounds(n_threads)
    weights = problem.weights[fold]
    trees = []
    losses = []
    least = np.inf
    best = 1
    n_rounds = min(_MOST_ROUNDS, max(_FEWEST_ROUNDS, _MOST_TREES // problem.n_classes))
    for n, (grown, probabilities) in enumerate(islice(rounds, n_rounds), 1):
        trees.append(list(grown))
        losses.append(float(weights @ _loss(probabilities[fold], problem.is_attacked)))
        if losses[-1] < least - _LEAST_PROGRESS * weights.sum():
            least = losses[-1]
            best = n
        if n > 1.2 * best + _PATIENCE:
            break
    rounds.close()
    return _Growth(trees, np.array(losses))


def _loss(probabilities: Array, is_attacked: bool) -> Array:
    """Score the chances that rows' own classes were given, on the scale of the logistic loss.

    Without an attack it is Brier's square, whose minimum lies nearer to that of the error.
    """
    if is_attacked:
        return np.asarray(-np.log(np.maximum(probabilities, 1e-15)))
    return np.asarray(3 * (1 - probabilities) ** 2)


def _summed(growths: list[_Growth]) -> Array:
    """Sum the folds' losses for each round.

    A fold that stopped early stays at its last loss.
    """
    longest = max(len(growth.losses) for growth in growths)
    padded = [
        np.pad(growth.losses, (0, longest - len(growth.losses)), "edge") for growth in growths
    ]
    return np.asarray(np.sum(padded, axis=0))


def _as_model(
    rounds: list[list[Tree]], model: RobustBoostingClassifier, problem: Boosting, fold: Array
) -> VerifiableModel:
    """Assemble the rounds that were grown without a fold into a model that can be verified."""
    trees = [tree for of_round in rounds for tree in of_round]
    base = _without(fold, problem).base
    return VerifiableModel(
        (model.coder_,), Trees.of(trees, np.arange(len(trees)) % len(base), base, model)
    )
