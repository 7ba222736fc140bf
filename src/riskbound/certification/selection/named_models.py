"""The models that can be asked for by name, set up from rows that no bound counts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from scipy import sparse
from sklearn.svm import SVC

from riskbound.boosting.classifier import RobustBoostingClassifier
from riskbound.certification.selection.coded_attack import scaled_attack
from riskbound.certification.selection.scalings import Preparation
from riskbound.certification.selection.search import Candidate, Trial, WarmStartPath
from riskbound.inputs import Estimator, Rows
from riskbound.models.norm_ball import RobustLinearClassifier
from riskbound.models.svc import RobustLinearSVC
from riskbound.resampling.lobag import LobagClassifier, default_grid
from riskbound.solvers.libsvm import iteration_cap
from riskbound.threat import ThreatModel

# Each name, with an estimator of the kind that it always tries.
MODELS: dict[str, Estimator] = {
    "auto": RobustLinearSVC(),
    "linear": RobustLinearSVC(),
    "sparse": RobustLinearClassifier(),
    "rbf": SVC(kernel="rbf"),
    "poly": SVC(kernel="poly", coef0=1.0),
    "trees": RobustBoostingClassifier(),
    "lobag": LobagClassifier(),
}

# For features of mean variance 1. C is divided by the number of rows, as it weighs their sum.
_TOTAL_COSTS = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 3000.0)
_RADII = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
_TRIMS = 5
# The error rate has settled long before the objective has.
_TOL = 1e-3
# A width is gamma times the number of features; a polynomial's shape is its degree.
_SHAPES = {"rbf": (0.3, 0.1, 1.0, 3.0), "poly": (2, 3)}
_KERNEL_COSTS = (0.3, 3.0, 30.0)
# How much worse than the leader a probe, or an untrimmed linear model, may be.
_PROMISING, _WORTH_TRIMMING = 1.15, 1.5
# Their depth and rounds were chosen on the same rows that they are compared on.
_HANDICAP_OF_TREES = 0.5


def scaled_lobag(X: Rows, threat: ThreatModel, seed: int, n_jobs: int | None) -> Estimator:
    """Lobag brings its own search."""
    prepared = Preparation(X, threat)
    vote = LobagClassifier(random_state=seed, n_jobs=n_jobs)
    model = prepared.pipeline(next(iter(prepared.scalers)), vote)
    if prepared.rows.shape != X.shape:
        # Lobag would measure its kernel's widths on the wild rows too.
        vote.set_params(param_grid=default_grid(SVC(), model[:-1].transform(prepared.rows)))
    return model


class NamedSearch:
    """First the regularisation and the scaling, a probe of each kernel, and any tuned `trees`.
    Then trimming for the best linear model and a grid for the best kernel, if they came close."""

    is_smooth = True

    def __init__(
        self,
        name: str,
        X: Rows,
        n_classes: int,
        threat: ThreatModel,
        n_training: int,
        with_kernels: bool,
        trees: Sequence[Candidate] = (),
    ) -> None:
        self._prepared = prepared = Preparation(X, threat)
        self._scalers, self._n_features = prepared.scalers, prepared.n_features
        self._max_iter = iteration_cap(n_training)
        self._knob = "radius" if name == "sparse" else "C"
        self._levels = _RADII if name == "sparse" else [cost / n_training for cost in _TOTAL_COSTS]
        # Training ignores the range, and sets each class against all the others at once. Both
        # overstate what the attacker can do.
        is_overstated = threat.is_confined or n_classes > 2
        self._strengths = [1.0, 0.5] if threat.is_active and is_overstated else [1.0]
        self._only_kernel = name if name in _SHAPES else None
        self._probes = with_kernels and not sparse.issparse(X)
        self._trees = [[replace(each, handicap=_HANDICAP_OF_TREES)] for each in trees]

    def paths(self) -> list[WarmStartPath]:
        if self._only_kernel:
            return [path for each in self._scalers for path in self._grid(self._only_kernel, each)]
        linear = [
            [self._linear(scaling, level, strength, trim=0) for level in self._levels]
            for scaling in self._scalers
            for strength in self._strengths
        ]
        probes = [
            [self._kernel(kernel, scaling, shapes[0], _KERNEL_COSTS[1])]
            for kernel, shapes in _SHAPES.items()
            for scaling in self._scalers
        ]
        return linear + (probes if self._probes else []) + self._trees

    def variations(self, trials: list[Trial]) -> list[WarmStartPath]:
        if self._only_kernel:
            return []
        ranked = sorted(trials, key=lambda trial: trial.score)
        probes = [each for each in ranked if "kernel" in each.candidate.params]
        leader, *_ = others = [each for each in ranked if "kernel" not in each.candidate.params]
        best, paths = next(each for each in others if self._knob in each.candidate.params), []
        if best.validation_error <= _WORTH_TRIMMING * leader.validation_error:
            params = best.candidate.params
            # Trimming leaves fewer hinges to weigh, so it wants no more regularisation.
            levels = [level for level in self._levels if level >= params[self._knob]][:3]
            strength = params.get("training_attack", 1.0)
            paths.append([self._linear(params["scaling"], e, strength, _TRIMS) for e in levels])
        if probes and probes[0].validation_error < _PROMISING * leader.validation_error:
            params = probes[0].candidate.params
            paths += self._grid(params["kernel"], params["scaling"])
        return paths

    def _grid(self, kernel: str, scaling: str) -> list[WarmStartPath]:
        return [
            [self._kernel(kernel, scaling, shape, C) for C in _KERNEL_COSTS]
            for shape in _SHAPES[kernel]
        ]

    def _kernel(self, kernel: str, scaling: str, shape: float, C: float) -> Candidate:
        settings: dict[str, Any] = {"kernel": kernel, "C": C, "gamma": shape / self._n_features}
        if kernel == "poly":
            settings |= {"gamma": 1 / self._n_features, "degree": shape, "coef0": 1.0}
        # Among so many candidates, a kernel would often beat a better linear model by luck.
        candidate = self._candidate(SVC(**settings, max_iter=self._max_iter), settings, scaling)
        return replace(candidate, handicap=0.0 if self._only_kernel else 1.0)

    def _linear(self, scaling: str, level: float, strength: float, trim: int) -> Candidate:
        kind = RobustLinearClassifier if self._knob == "radius" else RobustLinearSVC
        settings: dict[str, Any] = {self._knob: level, **({"trim": trim} if trim else {})}
        attack = scaled_attack(self._prepared.threat, self._scalers[scaling], strength)
        model = kind(attack=attack, tol=_TOL, **settings)
        if not attack.is_by_column and attack.classes is None:
            norm = self._prepared.threat.enclosing_ball().attack_norm
            model.set_params(attack=None, eps=attack.moves, attack_norm=norm)
        settings |= {"training_attack": strength} if strength != 1 else {}
        return self._candidate(model, settings, scaling)

    def _candidate(self, model: Estimator, settings: dict[str, Any], scaling: str) -> Candidate:
        return Candidate(self._prepared.pipeline(scaling, model), settings | {"scaling": scaling})
