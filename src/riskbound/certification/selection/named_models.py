"""The models that can be asked for by name, set up from rows that no bound counts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from riskbound.boosting.classifier import RobustBoostingClassifier
from riskbound.certification.selection.candidates import Candidate, Trial, WarmStartPath
from riskbound.certification.selection.coded_attack import scaled_attack
from riskbound.certification.selection.fallback import constant_error
from riskbound.certification.selection.named_trees import TreeSearch
from riskbound.certification.selection.scalings import Preparation
from riskbound.certification.selection.tuning import Race, View
from riskbound.certification.selection.work import Work
from riskbound.inputs import Rows, Trainable
from riskbound.models.norm_ball import RobustLinearClassifier
from riskbound.models.svc import RobustLinearSVC
from riskbound.resampling.lobag import LobagClassifier, default_grid
from riskbound.solvers.libsvm import iteration_cap
from riskbound.threat import ThreatModel

# Each name, with an estimator of the kind that it always tries.
MODELS: dict[str, Trainable] = {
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
# The widths and values of C that "auto" tries, with the likeliest to win first.
_RBF_ORDER = (0.3, 3.0), (1.0, 30.0), (1.0, 3.0), (0.1, 3.0), (3.0, 30.0), (0.3, 30.0)
_KERNEL_PROBES = 2
# How much worse than the leader a probe, or an untrimmed linear model, may be.
_PROMISING = 1.15
_WORTH_TRIMMING = 1.5
# Where they are costly, no further linear models follow one that errs so much more than the trees.
_HOPELESS = 2.0
# With this much to learn from, the regularisation matters less, and every other level will do.
_MANY_ROWS = 1000
_MANY_CELLS = 2_000_000
_ROWS_PER_FEATURE_TO_SAVE_WORK = 20
_ROWS_PER_FEATURE_FOR_ONE_LEVEL = 1000
# A probe tries two levels where the budget pays for so many linear fits, and else one.
_FITS_TO_PROBE_TWO_LEVELS = 20
_ROWS_TO_SCREEN = 200


class _Prior(NamedTuple):
    """By how many standard errors each family must beat the linear model to replace it."""

    trees: float
    kernels: float


# Where validation cannot tell the families apart, a kernel tends to be best on few rows, and trees
# on more. A kernel is not trained to resist an attack.
_PRIOR_ON_FEW_ROWS = _Prior(trees=0.5, kernels=0.2)
_PRIOR_ON_MORE_ROWS = _Prior(trees=0.0, kernels=0.5)
_PRIOR_UNDER_ATTACK = _Prior(trees=0.5, kernels=1.0)
_FEW_ROWS = 800


def scaled_lobag(X: Rows, threat: ThreatModel, seed: int, n_jobs: int | None) -> Pipeline:
    """Build a Lobag behind coding and scaling that are learnt from these rows.

    Lobag brings its own search.
    """
    prepared = Preparation(X, threat)
    vote = LobagClassifier(random_state=seed, n_jobs=n_jobs)
    model = prepared.pipeline(next(iter(prepared.scalers)), vote)
    if prepared.rows.shape != X.shape:
        # Lobag would measure its kernel's widths on the wild rows too.
        vote.set_params(param_grid=default_grid(SVC(), model[:-1].transform(prepared.rows)))
    return model


class NamedSearch:
    """The search behind every name but "trees" and "lobag".

    First any `trees`, then the linear model's regularisation, scaling and trimming, and last the
    kernels. Each of these families has a budget of work.
    """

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
        self._scalers = prepared.scalers
        self._n_features = prepared.n_features
        self._max_iter = iteration_cap(n_training)
        self._threat = threat
        self._knob = "radius" if name == "sparse" else "C"
        self._levels = _RADII if name == "sparse" else [cost / n_training for cost in _TOTAL_COSTS]
        # Training ignores the range, and sets each class against all the others at once. Both
        # overstate what the attacker can do.
        is_overstated = threat.is_confined or n_classes > 2
        self._strengths = [1.0, 0.5] if threat.is_active and is_overstated else [1.0]
        self._only_kernel = name if name in _SHAPES else None
        self._with_kernels = with_kernels and not sparse.issparse(X)
        self._trees = trees
        prior = _PRIOR_ON_FEW_ROWS if n_training < _FEW_ROWS else _PRIOR_ON_MORE_ROWS
        self._prior = _PRIOR_UNDER_ATTACK if threat.is_active else prior
        self._work = Work(X.shape[0], X.shape[1], self._n_features, n_classes, threat.is_active)

    def paths(self) -> list[WarmStartPath]:
        """List the candidates for a method that pays for them: one kernel's, or the linear ones."""
        if self._only_kernel:
            return [
                path for scaling in self._scalers for path in self._grid(self._only_kernel, scaling)
            ]
        return self._linear_paths(list(self._scalers), self._levels, self._strengths)

    def probe(self, race: Race) -> None:
        """Enter a few middling candidates, to show how well these rows can be learnt."""
        scalings = self._add_features(race)
        if kernel := self._only_kernel:
            race.enter([self._grid(kernel, scaling)[0][1:] for scaling in scalings])
            return
        if self._trees:
            self._trees.probe(race)
        is_cheap = self._work.linear_fits() >= _FITS_TO_PROBE_TWO_LEVELS
        levels = self._levels[3:6:2] if is_cheap else self._levels[5:6]
        race.enter(self._linear_paths(scalings, levels, self._strengths[-1:]))

    def race(self, race: Race) -> None:
        """Enter the candidates in stages, each chosen by how the earlier ones did."""
        scalings = self._add_features(race)
        if kernel := self._only_kernel:
            race.enter([path for scaling in scalings for path in self._grid(kernel, scaling)])
            return
        if self._trees:
            self._trees.race(race, self._prior.trees)
        self._race_linear(race, scalings)
        if self._with_kernels:
            self._race_kernels(race)

    def _race_linear(self, race: Race, scalings: list[str]) -> None:
        """Enter linear models, and then the best of them with trimming if that may win."""
        n_paths = len(scalings) * len(self._strengths)
        levels = self._levels_to_try(race, n_paths)
        n_spare_fits = self._work.linear_fits() - n_paths * len(levels)
        # Under attack, one plane for each class costs much, and often lags far behind.
        has_many_classes = self._work.n_classes > 2
        has_costly_planes = has_many_classes and self._threat.is_active
        is_costly = n_spare_fits < 0 or (has_costly_planes and len(race.sample) >= _MANY_ROWS)
        if race.trials and is_costly and self._is_linear_hopeless(race, scalings, levels):
            return
        n_finalists = int(max(1, n_spare_fits / max(1, len(race.folds) - 1)))
        race.enter(self._linear_paths(scalings, levels, self._strengths), n_finalists=n_finalists)

        leader = _best(race, None)
        linear = _best(race, self._knob)
        is_affordable = n_spare_fits > _TRIMS * len(race.folds)
        may_gain_much = self._threat.is_active and not has_many_classes
        reach = _WORTH_TRIMMING if is_affordable and may_gain_much else _PROMISING
        if linear.validation_error > reach * leader.validation_error:
            return
        if _is_as_good_as_constant(linear, race):
            # Trimming would drop rows of the rarer classes alone, which cannot help.
            return
        params = linear.candidate.params
        # Trimming leaves fewer hinges to weigh, so it wants no more regularisation.
        looser = [level for level in levels if level >= params[self._knob]]
        looser = looser[: 2 if len(levels) == len(self._levels) else 1]
        strength = params.get("training_attack", 1.0)
        race.enter([[self._linear(params["scaling"], level, strength, _TRIMS) for level in looser]])

    def _is_linear_hopeless(self, race: Race, scalings: list[str], levels: Sequence[float]) -> bool:
        """Enter one linear model for each scaling, and tell whether all lag far behind."""
        level = levels[len(levels) // 2]
        race.enter(self._linear_paths(scalings, [level], self._strengths[-1:]), n_finalists=1)
        linear = _best(race, self._knob)
        return linear.validation_error > _HOPELESS * _best(race, None).validation_error

    def _levels_to_try(self, race: Race, n_paths: int) -> Sequence[float]:
        """Thin out the levels of regularisation, as far as many rows make them matter less."""
        levels = self._levels
        n_rows = len(race.sample)
        rows_per_feature = n_rows / self._n_features
        n_affordable = self._work.linear_fits() / n_paths
        is_tall = rows_per_feature >= _ROWS_PER_FEATURE_TO_SAVE_WORK
        is_small = n_rows < _MANY_ROWS and n_rows * self._n_features <= _MANY_CELLS
        if is_small and not (is_tall and n_affordable < len(levels) * len(race.folds)):
            return levels
        levels = [*levels[2:-1:2], levels[-1]]
        if rows_per_feature >= _ROWS_PER_FEATURE_FOR_ONE_LEVEL:
            return levels[-1:]
        if is_tall and n_affordable < 2 * len(levels):
            return levels[1::2]
        return levels

    def _race_kernels(self, race: Race) -> None:
        """Enter as many RBF kernels as the budget pays for: two probes, and more if one leads."""
        leader = _best(race, None)
        linear = _best(race, self._knob)
        scaling = linear.candidate.params["scaling"]
        n_affordable = int(self._work.kernel_fits(leader.validation_error) / len(race.folds))
        paths = [[self._kernel("rbf", scaling, *each)] for each in _RBF_ORDER[:n_affordable]]
        bar = _kernel_bar(race, leader, linear)
        race.enter(paths[:_KERNEL_PROBES], bar)
        # Under attack the width matters more, so a probe that comes near is reason enough.
        reach = _PROMISING if self._threat.is_active else 1
        to_beat = min(reach * leader.validation_error, linear.validation_error)
        if paths and _best(race, "kernel").validation_error < to_beat:
            race.enter(paths[_KERNEL_PROBES:], bar)

    def _add_features(self, race: Race) -> list[str]:
        """Code and scale the rows once for all candidates, and list the scalings that may pay."""
        prepared = self._prepared
        threat = self._threat
        scalings = list(self._scalers)[: 2 if threat.is_active or prepared.has_one_unit else 1]
        # The box around a change of category is for training, and would overstate the error.
        for name in [] if threat.discrete else scalings:
            race.features[name] = View(*prepared.features(race.sample, name, threat.is_confined))
        return scalings

    def _linear_paths(
        self, scalings: Sequence[str], levels: Sequence[float], strengths: Sequence[float]
    ) -> list[WarmStartPath]:
        """Build a path over the levels of regularisation, for each scaling and attack strength."""
        return [
            [self._linear(scaling, level, strength, trim=0) for level in levels]
            for scaling in scalings
            for strength in strengths
        ]

    def _grid(self, kernel: str, scaling: str) -> list[WarmStartPath]:
        """Build a path over the values of C, for each shape of this kernel."""
        return [
            [self._kernel(kernel, scaling, shape, C) for C in _KERNEL_COSTS]
            for shape in _SHAPES[kernel]
        ]

    def _kernel(self, kernel: str, scaling: str, shape: float, C: float) -> Candidate:
        """Build the candidate of one kernel SVM."""
        settings: dict[str, Any] = {"kernel": kernel, "C": C, "gamma": shape / self._n_features}
        if kernel == "poly":
            settings |= {"gamma": 1 / self._n_features, "degree": shape, "coef0": 1.0}
        candidate = self._candidate(SVC(**settings, max_iter=self._max_iter), settings, scaling)
        return replace(candidate, handicap=0.0 if self._only_kernel else self._prior.kernels)

    def _linear(self, scaling: str, level: float, strength: float, trim: int) -> Candidate:
        """Build the candidate of one robust linear model, with `level` as its C or its radius."""
        kind = RobustLinearClassifier if self._knob == "radius" else RobustLinearSVC
        settings: dict[str, Any] = {self._knob: level, **({"trim": trim} if trim else {})}
        attack = scaled_attack(self._prepared.threat, self._scalers[scaling], strength)
        model = kind(attack=attack, tol=_TOL, **settings)
        if not attack.is_by_column and attack.classes is None:
            norm = self._prepared.threat.enclosing_ball().attack_norm
            model.set_params(attack=None, eps=attack.moves, attack_norm=norm)
        settings |= {"training_attack": strength} if strength != 1 else {}
        return self._candidate(model, settings, scaling)

    def _candidate(self, model: Trainable, settings: dict[str, Any], scaling: str) -> Candidate:
        """Put a classifier behind the coding and this scaling, as a candidate."""
        pipeline = self._prepared.pipeline(scaling, model)
        features = None if self._threat.discrete else scaling
        return Candidate(pipeline, settings | {"scaling": scaling}, features=features)


def _best(race: Race, setting: str | None) -> Trial:
    """Find the best trial among the candidates that have this setting, or among all."""
    eligible = (
        trial for trial in race.trials if setting is None or setting in trial.candidate.params
    )
    return min(eligible, key=lambda trial: trial.score)


def _is_as_good_as_constant(trial: Trial, race: Race) -> bool:
    """Tell whether a trial's error is that of always naming the commonest class."""
    if race.criterion.has_threshold:
        return False
    error = constant_error(race.sample)
    return bool(abs(trial.validation_error - error) <= race.noise(error) / 10)


def _kernel_bar(race: Race, leader: Trial, linear: Trial) -> float:
    """Give the first-fold loss above which a kernel leaves the race.

    It must come near the leader, and do as well as the linear model.
    """
    if race.sizes[0] < _ROWS_TO_SCREEN:
        return 1.0
    leaders_loss, linear_loss = (race.first_losses[trial.candidate] for trial in (leader, linear))
    near_the_leader = _PROMISING * leaders_loss + race.noise(leaders_loss, 1)
    return min(float(near_the_leader), linear_loss)
