"""The settings to choose from: a user's grid, or those of a model given by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid

from riskbound.inputs import Estimator
from riskbound.wrappers import unwrap

if TYPE_CHECKING:
    from riskbound.certification.selection.tuning import Race


@dataclass(frozen=True, eq=False)
class Candidate:
    estimator: Estimator
    params: Mapping[str, Any]
    # How many standard errors better than the others it must be.
    handicap: float = 0.0
    # While tuning, its classifier alone is fitted, on the features that the race has by this name.
    features: str | None = None
    # For each fold, the model as it has been fitted already.
    fitted: tuple[Estimator, ...] = ()

    def __str__(self) -> str:
        settings = ", ".join(
            f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in self.params.items()
        )
        name = type(unwrap(self.estimator).core).__name__
        return f"{name} ({settings})" if settings else name


@dataclass(frozen=True)
class Trial:
    """A candidate's mean robust error, when trained on `n_training` draws.

    For one that left the race early, it is estimated from the first fold, and the score is above 1.
    """

    candidate: Candidate
    score: float
    validation_error: float
    training_error: float
    n_training: float


# Candidates in an order in which each one's solution is a good start for the next.
WarmStartPath = list[Candidate]


class Search(Protocol):
    def paths(self) -> list[WarmStartPath]:
        """Its candidates, for a method that pays for choosing among them."""

    def race(self, race: "Race") -> None:
        """Enter what is worth trying."""

    def probe(self, race: "Race") -> None:
        """Enter just enough to show how well these rows can be learnt."""


@dataclass(frozen=True)
class Listed:
    """A search whose candidates are all known beforehand."""

    listed: list[WarmStartPath]

    def paths(self) -> list[WarmStartPath]:
        return self.listed

    def race(self, race: "Race") -> None:
        if sum(map(len, self.listed)) > 1:
            race.enter(self.listed)

    def probe(self, race: "Race") -> None:
        race.enter(self.listed)


def grid_search(estimator: Estimator, param_grid: Any) -> Listed:
    _refuse_frozen([estimator, param_grid])
    path = [
        Candidate(clone(estimator).set_params(**clone(params, safe=False)), params)
        for params in ParameterGrid(param_grid or {})
    ]
    return Listed([path])


def _refuse_frozen(part: Any) -> None:
    if isinstance(part, FrozenEstimator):
        raise ValueError(
            "A FrozenEstimator was fitted on rows that cannot be told from the counted ones. "
            "Pass it unfitted, or fit the whole model yourself and call certify on fresh rows."
        )
    if hasattr(part, "get_params") and not isinstance(part, type):
        part = part.get_params(deep=False)
    if isinstance(part, Mapping | list | tuple):
        for inner in part.values() if isinstance(part, Mapping) else part:
            _refuse_frozen(inner)
