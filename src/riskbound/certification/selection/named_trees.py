"""The model `trees`. One run of boosting for each fold and depth scores every number of rounds."""

from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
from sklearn.base import clone

from riskbound.boosting.classifier import RobustBoostingClassifier, prepared
from riskbound.boosting.rounds import Boosting
from riskbound.certification.selection.search import Candidate
from riskbound.certification.selection.tuning import validation_folds
from riskbound.certification.splits import Sample
from riskbound.inputs import Array
from riskbound.parallel import run_tasks
from riskbound.threat import Attack, ThreatModel

_DEPTHS, _FOLDS = (6, 4, 2, 1), 3
_RATE, _MOST_ROUNDS = 0.1, 1000
# The final model has more rows than a fold's, and the error goes on falling after the loss.
_MORE_ROUNDS = 1.3
_PATIENCE, _LEAST_PROGRESS = 25, 5e-4
_CLEARLY_WORSE = 1.02
_MANY_FEATURES = 200
# Training faces the box around an L1 or L2 ball, which overstates the attack by an unknown factor.
_STRENGTHS_IN_A_BALL = (1.0, 0.5, 0.2)


def tuned_trees(
    sample: Sample, threat: ThreatModel, seed: int, n_jobs: int | None
) -> list[Candidate]:
    """One for each strength of the training attack."""
    is_box = threat.q == np.inf or not threat.is_active
    return [
        _tuned(sample[sample.is_weighted], threat, strength, seed, n_jobs)
        for strength in ((1.0,) if is_box else _STRENGTHS_IN_A_BALL)
    ]


def _tuned(
    sample: Sample, threat: ThreatModel, strength: float, seed: int, n_jobs: int | None
) -> Candidate:
    model = RobustBoostingClassifier(
        attack=Attack.enclosing_box(threat.scaled(strength)),
        learning_rate=_RATE,
        max_features=0.1 if len(threat.radii) > _MANY_FEATURES else 0.3,
        random_state=seed,
    )
    settings: dict[str, float] = {"max_depth": 1, "n_estimators": _PATIENCE}
    if folds := validation_folds(sample, _FOLDS):
        problem = prepared(clone(model), sample.X, sample.y, sample.weights)
        found = run_tasks([partial(_least_loss, d) for d in _DEPTHS[:2]], (problem, folds), n_jobs)
        # Shallow trees need the most rounds, so they are tried only while depth does not pay.
        for depth in _DEPTHS[2:]:
            if found[-1][0] <= _CLEARLY_WORSE * min(found)[0]:
                found.append(_least_loss(depth, problem, folds))
        _, depth, n_rounds = min(found)
        settings = {"max_depth": depth, "n_estimators": round(_MORE_ROUNDS * n_rounds)}
    model.set_params(**settings)
    return Candidate(model, settings | ({"training_attack": strength} if strength != 1 else {}))


def _least_loss(depth: int, problem: Boosting, folds: list[Array]) -> tuple[float, int, int]:
    """The validation loss of the worst leaves, with this depth and the rounds that it took."""
    runs = [replace(problem, depth=depth, weights=problem.weights * ~f).rounds() for f in folds]
    least, best, total = np.inf, 1, sum(problem.weights[fold].sum() for fold in folds)
    for n, rounds in enumerate(islice(zip(*runs, strict=True), _MOST_ROUNDS), 1):
        loss = sum(
            -problem.weights[fold] @ np.log(np.maximum(chances[fold], 1e-15))
            for fold, (_, chances) in zip(folds, rounds, strict=True)
        )
        if loss < least - _LEAST_PROGRESS * total:
            least, best = loss, n
        if n > 1.2 * best + _PATIENCE:
            break
    return least, depth, best
