"""From duels to a classifier's answer: by the highest score, by pairs, or by a vote of members.

A contest is about rows that all have the same true class.
"""

from collections.abc import Callable, Iterator
from itertools import combinations, islice
from typing import Protocol

import joblib
import numpy as np
from scipy.special import logsumexp
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

from riskbound.inputs import Array, Estimator, class_index, dense
from riskbound.robustness import scores
from riskbound.robustness.duels import Duel, PlaneDuel, duel
from riskbound.robustness.moves import best_moves
from riskbound.robustness.scores import Score
from riskbound.robustness.slopes import UnverifiableError
from riskbound.robustness.support_model import SupportModel, lost_a_class
from riskbound.robustness.transparent import HardVote
from riskbound.robustness.unwrap import unwrap
from riskbound.robustness.view import View

_RIVALS_TRIED = 3
_MEMBERS_TRIED = 10


class Contest(Protocol):
    # Positive only where the true class is proven to win. Lower means nearer to defeat.
    floors: Array

    def attempts(self, rows: Array) -> Iterator[Array]:
        """Changes to try on these rows, the most promising first."""

    def slopes(self) -> Array:
        """For each row, the direction in which its lead over the nearest rival grows."""


def contest(model: Estimator, view: View, own: int) -> Contest:
    """Whether `model` must answer with its class number `own`."""
    parts = unwrap(model)
    core, view = parts.core, view.through(parts)
    if type(core) is BaggingClassifier or isinstance(core, HardVote):
        return _Vote(core, view, own)
    if type(core) is OneVsOneClassifier:
        members = dict(
            zip(combinations(range(len(core.classes_)), 2), core.estimators_, strict=True)
        )
        return _Pairs(lambda i, j: _member_duel(members[i, j], view), len(core.classes_), view, own)
    if scores.is_svm(core) or isinstance(core, SupportModel):
        pairs = scores.pair_scores(core)
        return _Pairs(lambda i, j: (pairs[i, j], view), len(core.classes_), view, own)
    if type(core) is OneVsRestClassifier:
        if len({joblib.hash(unwrap(each).steps) for each in core.estimators_}) > 1:
            raise UnverifiableError(
                "Each class of this OneVsRestClassifier preprocesses in its own way. Put the "
                "steps before the OneVsRestClassifier instead."
            )
        each_class = [scores.two_class_score(unwrap(each).core) for each in core.estimators_]
        return _HighestScore(each_class, view.through(unwrap(core.estimators_[0])), own)
    if scores.is_linear(core):
        return _HighestScore(list(scores.planes(core)), view, own)
    raise scores.refusal(core)


def exact_distances(found: Contest) -> Array | float:
    """The multiple of the attack at which each row falls, or NaN where there is no formula."""
    if not isinstance(found, _Rivals) or found.view.attack.is_confined:
        return np.nan
    planes = [each for each in found.duels if isinstance(each, PlaneDuel)]
    if len(planes) < len(found.duels) or (isinstance(found, _Pairs) and len(planes) > 1):
        return np.nan
    return np.asarray(np.min([each.distances() for each in planes], axis=0))


def _member_duel(member: Estimator, view: View) -> tuple[Score, View]:
    parts = unwrap(member)
    return -scores.two_class_score(parts.core), view.through(parts)


class _Rivals:
    """The true class against each of the others."""

    def __init__(self, duels: list[Duel], view: View) -> None:
        self.duels, self.view = duels, view
        self.leads = np.column_stack([each.floors for each in duels])
        self.floors: Array = self.leads.min(axis=1)

    def attempts(self, rows: Array) -> Iterator[Array]:
        total = np.zeros((len(rows), self.view.raw.shape[1]))
        for rank, rivals in enumerate(np.argsort(self.leads[rows], axis=1).T[:_RIVALS_TRIED]):
            moves = np.zeros(total.shape)
            for rival in np.unique(rivals):
                moves[rivals == rival] = self.duels[rival].moves(rows[rivals == rival])
            yield moves
            total += moves
            if rank:
                yield _along(total, self.view, rows)

    def slopes(self) -> Array:
        slopes, nearest = np.zeros(self.view.raw.shape), self.leads.argmin(axis=1)
        for rival in np.unique(nearest):
            slopes[nearest == rival] = self.duels[rival].slopes(np.flatnonzero(nearest == rival))
        return slopes


class _HighestScore(_Rivals):
    def __init__(self, each_class: list[Score], view: View, own: int) -> None:
        if len(each_class) == 1:
            leads = [each_class[0] if own else -each_class[0]]
        else:
            leads = [each_class[own] - each for k, each in enumerate(each_class) if k != own]
        super().__init__([duel(lead, view) for lead in leads], view)


class _Pairs(_Rivals):
    """Each pair of classes casts a vote. `pair(i, j)`, for i < j, is positive where i gets it."""

    def __init__(
        self, pair: Callable[[int, int], tuple[Score, View]], n_classes: int, view: View, own: int
    ) -> None:
        others = [k for k in range(n_classes) if k != own]
        duels = []
        for other in others:
            score, seen = pair(min(own, other), max(own, other))
            duels.append(duel(score if own < other else -score, seen))
        super().__init__(duels, view)

        # A lost duel need not lose the vote: the rival may be bound to lose as many.
        wins = (self.leads > 0).sum(axis=1)
        rows = np.flatnonzero((self.floors <= 0) & (wins > (n_classes - 1) / 2))
        most_votes = n_classes - 1 - (self.leads[rows] > 0)
        for (a, i), (b, j) in combinations(enumerate(others), 2) if len(rows) else ():
            score, seen = pair(i, j)
            prefers_first = score(seen.features[rows]) > 0
            for side, kept, loser in ((prefers_first, score, b), (~prefers_first, -score, a)):
                if (matters := side & (most_votes[:, loser] >= wins[rows])).any():
                    most_votes[matters, loser] -= duel(kept, seen.rows(rows[matters])).floors > 0
        self.floors[rows[most_votes.max(axis=1) < wins[rows]]] = np.finfo(float).tiny


class _Vote:
    """The true class wins if it is sure of more than half of the votes, or of the probability."""

    def __init__(self, core: Estimator, view: View, own: int) -> None:
        self.view, self.members = view, []
        is_bagging, sure = type(core) is BaggingClassifier, np.zeros(view.raw.shape[0])
        for number, member in enumerate(core.estimators_):
            # Members know the classes by their numbers, and a resample may lack some.
            (place,) = class_index(member.classes_, np.array([own]))
            inner = unwrap(member).core
            if place < 0 or (scores.is_svm(inner) and lost_a_class(inner)):
                continue
            if len(member.classes_) == 1:
                sure += 1
                continue
            seen = view.columns(core.estimators_features_[number]) if is_bagging else view
            self.members.append(found := contest(member, seen, place))
            is_soft = is_bagging and hasattr(member, "predict_proba")
            sure += _least_probability(member, found) if is_soft else found.floors > 0
        self.floors: Array = sure / len(core.estimators_) - 0.5 - 1e-9

    def attempts(self, rows: Array) -> Iterator[Array]:
        if self.members:
            total = sum(next(member.attempts(rows)) for member in self.members)
            yield _along(np.asarray(total), self.view, rows)
        for member in islice(self.members, _MEMBERS_TRIED):
            yield next(member.attempts(rows))

    def slopes(self) -> Array:
        return sum((member.slopes() for member in self.members), np.zeros(self.view.raw.shape))


def _least_probability(member: Estimator, found: Contest) -> Array:
    core = unwrap(member).core
    if type(core) not in (LogisticRegression, LinearDiscriminantAnalysis):
        raise UnverifiableError(
            f"This BaggingClassifier averages the probabilities of {type(core).__name__}, which "
            "cannot be bounded. These work: members without predict_proba, LogisticRegression and "
            "LinearDiscriminantAnalysis."
        )
    assert isinstance(found, _Rivals)
    return np.asarray(np.exp(-logsumexp(np.pad(-found.leads, [(0, 0), (0, 1)]), axis=1)))


def _along(direction: Array, view: View, rows: Array) -> Array:
    """The allowed move that goes furthest in each direction, measured in radii."""
    radii = np.where(view.attack.radii > 0, view.attack.radii, 1)
    return best_moves(view.attack, dense(view.raw[rows]), -direction / radii**2)
