"""One call of `CertifiedClassifier.fit`, as the methods see it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from riskbound.certification.certificate import Certificate
from riskbound.certification.claim import Claim, limits_of_attack
from riskbound.certification.named_models import MODELS, NamedSearch, scaled_lobag
from riskbound.certification.sample import Sample
from riskbound.certification.search import Candidate, GridSearch, Search
from riskbound.inputs import Array, Estimator
from riskbound.resampling.lobag import LobagClassifier
from riskbound.robustness.scores import is_svm
from riskbound.robustness.unwrap import unwrap
from riskbound.threat import Attack, RelativeRadius

Value = TypeVar("Value")

_PILOT_SHARE = 0.1
_PILOT_LIMITS = 30, 2000
# Training a kernel SVM takes time quadratic in the rows, so "auto" stops trying somewhere.
_MOST_KERNEL_WORK = 3e10


def learns_its_kernel(core: Estimator) -> bool:
    if isinstance(core, LobagClassifier):
        models = [
            clone(core._base()).set_params(**each) for each in ParameterGrid(core.param_grid or {})
        ]
        return any(map(learns_its_kernel, models)) or (
            core.param_grid is None and is_svm(core._base())
        )
    return is_svm(core) and core.kernel != "linear" and core.gamma == "scale"


class NotApplicableError(ValueError):
    """A method's theorem does not cover this model or these rows."""


@dataclass(frozen=True)
class Outcome:
    """What a method trained and proved. The rows are positions in the caller's X."""

    estimator: Estimator
    candidate: Candidate
    certificate: Certificate
    training_rows: Array
    counted_rows: Array


@dataclass(frozen=True)
class Job:
    sample: Sample
    estimator: Estimator
    param_grid: Any
    eps: Any
    attack_norm: Any
    feature_range: Any
    movable: Array
    confidence_level: float
    delta: float
    grouped: bool
    rng: np.random.Generator
    n_jobs: int | None
    warnings: tuple[str, ...]
    # Methods that are compared must face one attack, so they all measure it on the pilot rows.
    shares_attack: bool = False
    _remembered: dict[str, Any] = field(default_factory=dict)

    def remember(self, name: str, compute: Callable[[], Value]) -> Value:
        """Work that several methods need is done once."""
        if name not in self._remembered:
            self._remembered[name] = compute()
        return cast(Value, self._remembered[name])

    @property
    def is_named(self) -> bool:
        return isinstance(self.estimator, str)

    @property
    def measures_attack(self) -> bool:
        relative = RelativeRadius.parse(self.eps)
        return relative is not None and relative.needs_rows(self.feature_range)

    def candidates(self) -> list[Candidate]:
        """A user's estimator at each point of the grid."""
        if self.is_named:
            return []
        return self.remember("grid", lambda: GridSearch(self.estimator, self.param_grid)).paths()[0]

    def cores(self) -> list[Estimator]:
        """The kinds of classifier that may be trained."""
        if self.is_named:
            return [MODELS[self.estimator]]
        return [unwrap(each.estimator).core for each in self.candidates()]

    def pilot(self) -> tuple[Sample, Sample]:
        """Rows set aside for whatever must be learnt first, and the rows left to count."""
        preprocesses = any(unwrap(each.estimator).steps for each in self.candidates())
        preprocesses |= any(map(learns_its_kernel, self.cores()))
        if not (self.is_named or self.measures_attack or preprocesses):
            return self.sample.split(0)
        n = self.sample.n_units
        return self.split(min(int(np.clip(_PILOT_SHARE * n, *_PILOT_LIMITS)), n // 4))

    def split(self, n_first: int) -> tuple[Sample, Sample]:
        """At least `n_first` draws that a model can be trained on, and the rest."""
        first, rest = self.sample.split(max(n_first, self.sample.units_until_two_classes()))
        if len(rest) == 0:
            raise ValueError(
                "Too few rows outside the largest class: training needs two rows each of two "
                "classes, and that leaves none to certify on. Add rows of the rarer classes."
            )
        return first, rest

    def claim(self, uncounted: Sample) -> Claim:
        """What to prove. Radii such as "0.1sd" are measured on rows that are never counted."""
        relative, eps = RelativeRadius.parse(self.eps), self.eps
        assumptions: tuple[str, ...] = ()
        if self.measures_attack:
            assert relative is not None
            measured = self.pilot()[0] if self.shares_attack else uncounted
            eps = relative.measure(measured.X)
            assumptions += (
                f"The attack's radii were measured on {len(measured):,} rows that the bound does "
                "not count. The statement is about those radii, which the certificate records.",
            )
        if self.sample.weights is not None:
            assumptions += (
                "No row's weight depends on another row. The weights shaped training only: "
                "the bound weighs rows equally.",
            )
        attack = Attack.of(self.sample.source, eps, self.attack_norm, self.feature_range)
        attack = replace(attack, radii=attack.radii * self.movable)
        assumptions += limits_of_attack(self.sample.source, attack)
        return Claim(
            attack,
            self.confidence_level,
            self.delta,
            relative,
            assumptions,
            self.grouped,
            self.warnings,
        )

    def search(
        self,
        uncounted: Sample,
        attack: Attack,
        n_training: int,
        with_kernels: bool = True,
        n_tuning: int | None = None,
    ) -> Search:
        if not self.is_named:
            return GridSearch(self.estimator, self.param_grid)
        if self.estimator == "lobag":
            seed = self.remember("seed", lambda: int(self.rng.integers(2**31)))
            return GridSearch(scaled_lobag(uncounted.X, attack, seed, self.n_jobs), None)
        n_classes = len(np.unique(uncounted.y))
        with_kernels &= n_training**2 * max(uncounted.source.shape[1], 100) <= _MOST_KERNEL_WORK
        n_rows = n_tuning or n_training
        return NamedSearch(self.estimator, uncounted.X, n_classes, attack, n_rows, with_kernels)
