"""The settings to choose from: a user's grid, or those of a model given by name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid

from riskbound.certification.selection.candidates import Candidate, WarmStartPath
from riskbound.certification.selection.tuning import Race
from riskbound.inputs import Trainable


class Search(Protocol):
    """A way to propose candidates."""

    def paths(self) -> list[WarmStartPath]:
        """List the candidates, for a method that pays for choosing among them."""

    def race(self, race: Race) -> None:
        """Enter the candidates that are worth trying into the race."""

    def probe(self, race: Race) -> None:
        """Enter just enough candidates to show how well these rows can be learnt."""


@dataclass(frozen=True)
class Listed:
    """A search whose candidates are all known beforehand."""

    listed: list[WarmStartPath]

    def paths(self) -> list[WarmStartPath]:
        return self.listed

    def race(self, race: Race) -> None:
        if sum(map(len, self.listed)) > 1:
            race.enter(self.listed)

    def probe(self, race: Race) -> None:
        race.enter(self.listed)


def choose(search: Search, race: Race) -> tuple[Candidate, float | None]:
    """Pick the candidate to train, and give its validation error if there was a choice."""
    if race.folds:
        search.race(race)
    if not race.trials:
        path = search.paths()[0]
        return path[len(path) // 2], None
    best = min(race.trials, key=lambda trial: trial.score)
    return replace(best.candidate, fitted=()), best.validation_error


def grid_search(estimator: Trainable, param_grid: Any) -> Listed:
    """Build the search over an estimator's grid of settings."""
    refuse_frozen([estimator, param_grid])
    path = [
        Candidate(clone(estimator).set_params(**clone(params, safe=False)), params)
        for params in ParameterGrid(param_grid or {})
    ]
    return Listed([path])


def refuse_frozen(part: Any) -> None:
    """Refuse a `FrozenEstimator` anywhere within an estimator or a grid."""
    if isinstance(part, FrozenEstimator):
        raise ValueError(
            "A FrozenEstimator was fitted on rows that cannot be told from the counted ones. "
            "Pass it unfitted, or fit the whole model yourself and call certify on fresh rows."
        )
    if hasattr(part, "get_params") and not isinstance(part, type):
        part = part.get_params(deep=False)
    if isinstance(part, Mapping | list | tuple):
        for inner in part.values() if isinstance(part, Mapping) else part:
            refuse_frozen(inner)
