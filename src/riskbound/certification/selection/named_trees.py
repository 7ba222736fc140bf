"""The model `trees`. One run of boosting for each fold and depth scores every number of rounds."""

from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from riskbound.boosting.classifier import RobustBoostingClassifier, prepared
from riskbound.boosting.rounds import Boosting
from riskbound.certification.selection.candidates import Candidate, WarmStartPath
from riskbound.certification.selection.tuning import Race
from riskbound.inputs import Array
from riskbound.stages import begin
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Tree
from riskbound.verification.model import VerifiableModel

_DEPTHS = 1, 2, 4, 6
# Tuning takes longer steps than the final model, and so fewer.
_RATE, _TUNING_RATE, _MOST_ROUNDS = 0.1, 0.25, 400
# The final model has more rows than a fold's, and the error goes on falling after the loss.
_MORE_ROUNDS = 1.3
_PATIENCE, _LEAST_PROGRESS = 12, 5e-4
_ROWS_TO_CHOOSE_A_DEPTH = 400
_MANY_FEATURES, _MANY_ROWS = 200, 5000
# Training faces the box around an L1 or L2 ball, which overstates the attack by an unknown factor.
_STRENGTHS_IN_A_BALL = (1.0, 0.5, 0.2)


class _Growth(NamedTuple):
    """For each round, its trees and the summed validation loss of the worst leaves."""

    trees: list[list[Tree]]
    losses: Array


class TreeSearch:
    def __init__(self, threat: ThreatModel, seed: int, n_jobs: int | None) -> None:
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
        """For too few rows to tune on."""
        return [[self._candidate(1.0, 1, 2 * _PATIENCE)]]

    def race(self, race: Race, handicap: float = 0.0) -> None:
        race.enter([[replace(self._tuned(race, e), handicap=handicap)] for e in self._models])

    def probe(self, race: Race) -> None:
        race.enter([[self._tuned(race, list(self._models)[len(self._models) // 2], (4,))]])

    def _candidate(self, strength: float, depth: int, n_rounds: int) -> Candidate:
        settings = {"max_depth": depth, "n_estimators": n_rounds}
        model = clone(self._models[strength]).set_params(**settings)
        return Candidate(model, settings | ({"training_attack": strength} if strength != 1 else {}))

    def _tuned(self, race: Race, strength: float, depths: tuple[int, ...] = _DEPTHS) -> Candidate:
        sample, is_weighted = race.sample[race.sample.is_weighted], race.sample.is_weighted
        model = clone(self._models[strength]).set_params(learning_rate=_TUNING_RATE)
        problem = prepared(model, sample.X, sample.y, sample.weights)
        folds, grown = [each[is_weighted] for each in race.folds], dict[tuple[int, int], _Growth]()

        def growths(depths: tuple[int, ...], n_folds: int) -> list[list[_Growth]]:
            new = [(d, k) for d in depths for k in range(n_folds) if (d, k) not in grown]
            begin(f"Growing trees of depth up to {max(depths)} on {len(sample):,} rows")
            tasks = [partial(_grow, depth, folds[k]) for depth, k in new]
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
            losses = [_summed(each).min() for each in growths(tried, n_first)]
            place = depths.index(depth := tried[int(np.argmin(losses))])
            if set(near := depths[max(0, place - 1) : place + 2]) <= set(tried):
                break
            tried = tuple(sorted({*tried, *near}))
        (own,) = growths((depth,), len(folds))
        weight = sum(problem.weights[fold].sum() for fold in folds)
        total = _summed(own)
        n_rounds = 1 + int(np.argmax(total <= total.min() + _LEAST_PROGRESS * weight))
        found = self._candidate(
            strength, depth, round(_MORE_ROUNDS * n_rounds * _TUNING_RATE / _RATE)
        )
        return replace(
            found,
            fitted=tuple(
                _as_model(e.trees[:n_rounds], model, problem, fold)
                for e, fold in zip(own, folds, strict=True)
            ),
        )


def _without(fold: Array, problem: Boosting) -> Boosting:
    return replace(problem, weights=problem.weights * ~fold)


def _grow(depth: int, fold: Array, problem: Boosting) -> _Growth:
    rounds, weights = replace(_without(fold, problem), depth=depth).rounds(), problem.weights[fold]
    trees, losses, least, best = [], [], np.inf, 1
    for n, (grown, chances) in enumerate(islice(rounds, _MOST_ROUNDS), 1):
        trees.append(list(grown))
        losses.append(float(-weights @ np.log(np.maximum(chances[fold], 1e-15))))
        if losses[-1] < least - _LEAST_PROGRESS * weights.sum():
            least, best = losses[-1], n
        if n > 1.2 * best + _PATIENCE:
            break
    return _Growth(trees, np.array(losses))


def _summed(growths: list[_Growth]) -> Array:
    """A fold that stopped early stays at its last loss."""
    longest = max(len(each.losses) for each in growths)
    padded = [np.pad(each.losses, (0, longest - len(each.losses)), "edge") for each in growths]
    return np.asarray(np.sum(padded, axis=0))


def _as_model(
    rounds: list[list[Tree]], model: RobustBoostingClassifier, problem: Boosting, fold: Array
) -> VerifiableModel:
    trees, base = [tree for each in rounds for tree in each], _without(fold, problem).base
    return VerifiableModel(
        (model.coder_,), Trees.of(trees, np.arange(len(trees)) % len(base), base, model)
    )
