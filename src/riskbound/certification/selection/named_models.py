"""The models that can be asked for by name, set up from rows that no bound counts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from scipy import sparse
from sklearn.svm import SVC

from riskbound.boosting.classifier import RobustBoostingClassifier
from riskbound.certification.selection.candidates import Candidate, Trial, WarmStartPath
from riskbound.certification.selection.coded_attack import scaled_attack
from riskbound.certification.selection.named_trees import TreeSearch
from riskbound.certification.selection.scalings import Preparation
from riskbound.certification.selection.tuning import Race, View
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
# With this much to learn from, the regularisation matters less, and every other level will do.
_MANY_ROWS, _MANY_CELLS = 1000, 2_000_000
_ROWS_TO_SCREEN = 200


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
    """First any `trees`, then the linear model's regularisation and scaling. Then trimming and a
    probe of a kernel, if there is something to gain, and last a grid of kernels if that leads."""

    def __init__(
        self,
        name: str,
        X: Rows,
        n_classes: int,
        threat: ThreatModel,
        n_training: int,
        with_kernels: bool,
        trees: TreeSearch | None = None,
    ) -> None:
        self._prepared = prepared = Preparation(X, threat)
        self._scalers, self._n_features = prepared.scalers, prepared.n_features
        self._max_iter, self._threat = iteration_cap(n_training), threat
        self._knob = "radius" if name == "sparse" else "C"
        self._levels = _RADII if name == "sparse" else [cost / n_training for cost in _TOTAL_COSTS]
        # Training ignores the range, and sets each class against all the others at once. Both
        # overstate what the attacker can do.
        is_overstated = threat.is_confined or n_classes > 2
        self._strengths = [1.0, 0.5] if threat.is_active and is_overstated else [1.0]
        self._only_kernel = name if name in _SHAPES else None
        self._with_kernels, self._trees = with_kernels and not sparse.issparse(X), trees

    def paths(self) -> list[WarmStartPath]:
        if self._only_kernel:
            return [path for each in self._scalers for path in self._grid(self._only_kernel, each)]
        return self._linear_paths(list(self._scalers), self._levels, self._strengths)

    def probe(self, race: Race) -> None:
        scalings = self._add_features(race)
        if kernel := self._only_kernel:
            race.enter([self._grid(kernel, each)[0][1:] for each in scalings])
            return
        if self._trees:
            self._trees.probe(race)
        race.enter(self._linear_paths(scalings, self._levels[3:6:2], self._strengths[-1:]))

    def race(self, race: Race) -> None:
        scalings = self._add_features(race)
        if kernel := self._only_kernel:
            race.enter([path for each in scalings for path in self._grid(kernel, each)])
            return
        if self._trees:
            self._trees.race(race, _HANDICAP_OF_TREES)
        levels = self._levels
        if len(race.sample) >= _MANY_ROWS or len(race.sample) * self._n_features > _MANY_CELLS:
            levels = [*levels[2:-1:2], levels[-1]]
        race.enter(self._linear_paths(scalings, levels, self._strengths))
        leader, linear = (_best(race, key) for key in (None, self._knob))
        params, paths = linear.candidate.params, []
        if linear.validation_error <= _WORTH_TRIMMING * leader.validation_error:
            # Trimming leaves fewer hinges to weigh, so it wants no more regularisation.
            looser = [level for level in levels if level >= params[self._knob]]
            strength, most = params.get("training_attack", 1.0), 3 if levels is self._levels else 1
            paths.append(
                [self._linear(params["scaling"], e, strength, _TRIMS) for e in looser[:most]]
            )
        if self._with_kernels:
            paths.append(
                [self._kernel("rbf", params["scaling"], _SHAPES["rbf"][0], _KERNEL_COSTS[1])]
            )
        race.enter(paths, _kernel_bar(race, leader, linear))
        if self._with_kernels:
            probe = _best(race, "kernel").validation_error
            if probe < min(_PROMISING * leader.validation_error, linear.validation_error):
                race.enter(
                    [path for each in _SHAPES for path in self._grid(each, params["scaling"])]
                )

    def _add_features(self, race: Race) -> list[str]:
        """Code and scale the rows once for all candidates. Returns the scalings that may pay."""
        prepared, threat = self._prepared, self._threat
        scalings = list(self._scalers)[: 2 if threat.is_active or prepared.has_one_unit else 1]
        # The box around a change of category is for training, and would overstate the error.
        for name in [] if threat.discrete else scalings:
            race.features[name] = View(*prepared.features(race.sample, name, threat.is_confined))
        return scalings

    def _linear_paths(
        self, scalings: Sequence[str], levels: Sequence[float], strengths: Sequence[float]
    ) -> list[WarmStartPath]:
        return [
            [self._linear(scaling, level, strength, trim=0) for level in levels]
            for scaling in scalings
            for strength in strengths
        ]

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
        pipeline, features = (
            self._prepared.pipeline(scaling, model),
            None if self._threat.discrete else scaling,
        )
        return Candidate(pipeline, settings | {"scaling": scaling}, features=features)


def _best(race: Race, setting: str | None) -> Trial:
    """Of the candidates that have this setting, or of all."""
    own = (each for each in race.trials if setting is None or setting in each.candidate.params)
    return min(own, key=lambda trial: trial.score)


def _kernel_bar(race: Race, leader: Trial, linear: Trial) -> float:
    """It must come near the leader, and beat the linear model."""
    if race.sizes[0] < _ROWS_TO_SCREEN:
        return 1.0
    lead, plane = (race.first_losses[each.candidate] for each in (leader, linear))
    return float(min(_PROMISING * lead + race.noise(lead, 1), plane - race.noise(plane, 1) / 2))
