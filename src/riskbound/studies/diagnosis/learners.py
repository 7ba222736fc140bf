"""The models that can be diagnosed: the grid of each, and how it is fitted to a resample."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from riskbound.boosting.classifier import RobustBoostingClassifier
from riskbound.boosting.regressor import RobustBoostingRegressor
from riskbound.certification.selection.coded_attack import scaled_attack
from riskbound.certification.selection.scalings import Preparation
from riskbound.inputs import Array, Estimator, LibraryModel, Matrix, Rows, check_int, take, to_float
from riskbound.models.regressor import RobustLinearRegressor
from riskbound.models.svc import RobustLinearSVC
from riskbound.preprocessing.affine import FixedScaler
from riskbound.preprocessing.table_coder import TableCoder
from riskbound.resampling.lobag import default_grid
from riskbound.resampling.members import predictions_of
from riskbound.resampling.shared_kernel import SharedKernel, can_share
from riskbound.solvers.libsvm import capped, fit_interruptibly
from riskbound.studies.diagnosis.rows import Part
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.families.kernel.kernels import gamma_of
from riskbound.verification.families.regression import Regression
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.votes import Constant
from riskbound.verification.model import VerifiableModel

Grid = Mapping[str, Sequence[Any]]

_DEPTHS = [1, 2, 4, 6]
_BOOSTING_ROUNDS = [3, 10, 30, 100, 300]
# A round has a tree for each class, so many classes get fewer rounds.
_MOST_TREES = 800
_LINEAR_COSTS = [0.001, 0.01, 0.1, 1.0, 10.0]
# For a regression, C and the tube are multiples of the target's standard deviation.
_SVR_COSTS = [0.3, 3.0, 30.0]
_SVR_WIDTHS = [1 / 4, 1.0, 4.0]
_SVR_TUBE = 0.1
# The error has settled long before the objective has.
_TOL = 1e-3


class Learner(ABC):
    """A kind of model with a grid of settings. It knows the training rows, and no others.

    `n_classes` is None in a regression.
    """

    # What sentences call one such model.
    noun: ClassVar[str]
    # An odd number of models cannot tie between two classes.
    default_rounds: ClassVar[int] = 25
    # Whether its fits run outside the interpreter, so that threads can share them.
    suits_threads: ClassVar[bool] = False

    def __init__(self, training: Part, n_classes: int | None, base: LibraryModel, grid: Grid):
        if unknown := [name for name in grid if name not in base.get_params()]:
            raise ValueError(f"The {self.noun} has no setting {unknown[0]!r}.")
        self.training = training
        self.n_classes = n_classes
        self.settings: list[dict[str, Any]] = list(ParameterGrid(dict(grid)))
        self.estimators = [clone(base).set_params(**setting) for setting in self.settings]

    def fit(self, resample: Array, seed: int) -> Sequence[Estimator]:
        """Fit one model for each setting on the training rows at these positions."""
        labels = np.unique(self.training.y[resample])
        if self.n_classes is not None and len(labels) == 1:
            return [VerifiableModel((), Constant(labels))] * len(self.settings)
        return self._fit(resample, seed)

    @abstractmethod
    def _fit(self, resample: Array, seed: int) -> Sequence[Estimator]:
        """Fit one model for each setting, on a resample that has more than one class."""

    def predict(self, members: Sequence[Estimator], X: Rows) -> Array:
        """Collect each member's prediction for each of these rows."""
        return np.stack([member.predict(X) for member in members])

    def predict_training(self, members: Sequence[Estimator]) -> Array:
        """Collect each member's prediction for each training row."""
        return self.predict(members, self.training.X)


class _Features:
    """The coding and the scaling in front of an SVM, as learnt from the training rows."""

    def __init__(self, X: Rows, standardize: bool) -> None:
        self._coder = None if sparse.issparse(X) else TableCoder.learn(X)
        self._scaler = None
        if standardize:
            self._scaler = StandardScaler(with_mean=not sparse.issparse(X)).fit(self(X))

    def __call__(self, X: Rows) -> Matrix:
        values = to_float(X) if self._coder is None else self._coder.transform(X)
        return values if self._scaler is None else to_float(self._scaler.transform(values))


class SvmClassifiers(Learner):
    """SVMs for classes, which share one matrix of distances or products."""

    noun = "SVM"
    default_rounds = 100
    suits_threads = True

    def __init__(self, training: Part, n_classes: int, grid: Grid, kernel: str, standardize: bool):
        self._features = _Features(training.X, standardize)
        values = self._features(training.X)
        base = SVC(kernel=kernel, coef0=1.0)
        base.set_params(gamma=gamma_of(base, values))
        super().__init__(training, n_classes, base, {**default_grid(base, values), **grid})
        if not can_share(self.estimators, {}):
            raise ValueError("The grid cannot mix an RBF kernel with others, or set break_ties.")
        self._shared = SharedKernel(self.estimators, values, training.y, None, True, len(training))

    def _fit(self, resample: Array, seed: int) -> Sequence[Estimator]:
        return self._shared.fit(resample)

    def predict(self, members: Sequence[Estimator], X: Rows) -> Array:
        return predictions_of(list(map(self._shared.adopt, members)), self._features(X))

    def predict_training(self, members: Sequence[Estimator]) -> Array:
        shared = self._shared
        return predictions_of(list(map(shared.adopt, members)), shared.X, shared.base)


class SvmRegressors(Learner):
    """Support vector regressors."""

    noun = "SVM"
    suits_threads = True

    def __init__(self, training: Part, grid: Grid, kernel: str, standardize: bool):
        self._features = _Features(training.X, standardize)
        self._values = self._features(training.X)
        unit = _unit_of(training.y)
        gamma = gamma_of(SVC(), self._values)
        base = SVR(kernel=kernel, coef0=1.0, gamma=gamma, epsilon=_SVR_TUBE * unit)
        usual: dict[str, list[Any]] = {"C": _in_units(_SVR_COSTS, unit)}
        if kernel == "rbf":
            usual["gamma"] = [gamma * width for width in _SVR_WIDTHS]
        elif kernel == "poly":
            usual = {"C": _in_units(_SVR_COSTS, unit / 10), "degree": [1, 2, 3]}
        else:
            usual["C"] = _in_units(_SVR_COSTS, unit / 100)
        super().__init__(training, None, base, {**usual, **grid})

    def _fit(self, resample: Array, seed: int) -> Sequence[Estimator]:
        rows, counts = np.unique(resample, return_counts=True)
        members = [capped(clone(estimator), len(resample)) for estimator in self.estimators]
        for member in members:
            y = self.training.y[rows]
            fit_interruptibly(member, self._values[rows], y, sample_weight=counts)
        return members

    def predict(self, members: Sequence[Estimator], X: Rows) -> Array:
        return super().predict(members, self._features(X))


class LinearModels(Learner):
    """Linear models that train against the attack, behind the coding that `certify` gives them."""

    noun = "linear model"

    def __init__(
        self,
        training: Part,
        n_classes: int | None,
        grid: Grid,
        threat: ThreatModel,
        standardize: bool,
    ):
        prepared = Preparation(training.X, threat)
        scaler = next(iter(prepared.scalers.values())) if standardize else FixedScaler()
        coding = [] if prepared.coder is None else [("code", prepared.coder)]
        self._steps = [*coding, ("scale", scaler)]
        self._values = Pipeline(self._steps).fit_transform(training.X)
        attack = scaled_attack(prepared.threat, scaler, 1.0) if threat.is_active else None
        base: LibraryModel = RobustLinearSVC(attack=attack, tol=_TOL)
        costs = _LINEAR_COSTS
        if n_classes is None:
            base = RobustLinearRegressor(attack=attack, tol=_TOL)
            costs = _in_units(costs, _unit_of(training.y))
        super().__init__(training, n_classes, base, {"C": costs, **grid})

    def _fit(self, resample: Array, seed: int) -> Sequence[Estimator]:
        rows, counts = np.unique(resample, return_counts=True)
        X = self._values[rows]
        y = self.training.y[rows]
        fitted = (clone(each).fit(X, y, sample_weight=counts) for each in self.estimators)
        return [Pipeline([*self._steps, ("model", model)]) for model in fitted]


class BoostedTrees(Learner):
    """Boosted trees that train against the attack. One fit serves every number of rounds."""

    noun = "tree ensemble"

    def __init__(self, training: Part, n_classes: int | None, grid: Grid, threat: ThreatModel):
        attack = Attack.enclosing_box(threat) if threat.is_active else None
        base: LibraryModel = RobustBoostingClassifier(attack=attack)
        if n_classes is None:
            base = RobustBoostingRegressor(attack=attack, loss="squared_error", learning_rate=0.2)
        trees_in_round = n_classes if n_classes is not None and n_classes > 2 else 1
        affordable = [each for each in _BOOSTING_ROUNDS if each * trees_in_round <= _MOST_TREES]
        rounds = affordable[-4:] if len(affordable) > 1 else _BOOSTING_ROUNDS[:2]
        usual = {"max_depth": _DEPTHS, "n_estimators": rounds}
        super().__init__(training, n_classes, base, {**usual, **grid})
        for setting in self.settings:
            check_int("n_estimators", setting["n_estimators"])

    def _fit(self, resample: Array, seed: int) -> Sequence[Estimator]:
        rows, counts = np.unique(resample, return_counts=True)
        X = take(self.training.X, rows)
        y = self.training.y[rows]
        by_shape: dict[str, list[int]] = {}
        for number, setting in enumerate(self.settings):
            by_shape.setdefault(repr(setting | {"n_estimators": None}), []).append(number)
        members: dict[int, Estimator] = {}
        for numbers in by_shape.values():
            model = clone(self.estimators[numbers[0]]).set_params(random_state=seed)
            lengths = [self.settings[number]["n_estimators"] for number in numbers]
            grow = _classifiers if self.n_classes else _regressors
            members.update(zip(numbers, grow(model, X, y, counts, lengths), strict=True))
        return [members[number] for number in range(len(self.settings))]


def _classifiers(
    model: RobustBoostingClassifier, X: Rows, y: Array, weights: Array, lengths: list[int]
) -> list[VerifiableModel]:
    """Boost once, and give the classifier after each of these numbers of rounds."""
    boosting = model.prepared(X, y, weights)
    with closing(boosting.rounds()) as rounds:
        trees = [tree for grown, _ in islice(rounds, max(lengths)) for tree in grown]
    n_scores = len(boosting.base)
    outputs = np.arange(len(trees)) % n_scores
    ends = [length * n_scores for length in lengths]
    sums = [Trees.of(trees[:end], outputs[:end], boosting.base, model) for end in ends]
    return [VerifiableModel((model.coder_,), each) for each in sums]


def _regressors(
    model: RobustBoostingRegressor, X: Rows, y: Array, weights: Array, lengths: list[int]
) -> list[VerifiableModel]:
    """Boost once, and give the regressor after each of these numbers of rounds."""
    boosting = model.prepared(X, y, weights)
    with closing(boosting.rounds()) as rounds:
        trees = [tree for tree, _, _ in islice(rounds, max(lengths))]
    sums = [Trees.of(trees[:length], 0, 0.0, model) for length in lengths]
    return [VerifiableModel((model.coder_,), Regression(each, (boosting.link,))) for each in sums]


def _unit_of(targets: Array) -> float:
    """Give the targets' standard deviation, or 1 if they are all the same."""
    return float(targets.std()) or 1.0


def _in_units(costs: Sequence[float], unit: float) -> list[float]:
    """Multiply values of C by a unit of the target, and keep two digits."""
    return [float(f"{cost * unit:.2g}") for cost in costs]
