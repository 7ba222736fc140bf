"""Attacks on any model, found by asking it. See docs/theory/worst-case.md."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.cells import as_held, cells_of
from riskbound.inputs import (
    Array,
    Estimator,
    Matrix,
    Rows,
    Seed,
    as_generator,
    as_given,
    as_labels,
    as_rows,
    blocks,
    class_index,
    dense,
    take,
    to_float,
)
from riskbound.preprocessing.step import UnverifiableError
from riskbound.threat import Attack, ThreatModel
from riskbound.threat.ball import norm
from riskbound.threat.radii import ranges
from riskbound.threat.whole_moves import moved
from riskbound.threat.worst_case import best_moves, room
from riskbound.verification.categories import threat_model_for
from riskbound.verification.engine import attackers_categories, predict, require_classifier
from riskbound.verification.options import Options, unseen
from riskbound.verification.replay import with_values
from riskbound.verification.scores import (
    PROBABILITY,
    NoScoresError,
    class_scores,
    score_name,
    scorer_of,
)
from riskbound.wrappers import unwrap

_AT_ONCE = 4
_DONORS = 16
_TINY = 1e-300


@dataclass(frozen=True, eq=False, repr=False)
class FoundAttacks:
    """The attacks that `find_attacks` found. It is an estimate from below, and no certificate.

    Attributes
    ----------
    lower : float
        The share of the rows that were fooled. A better search may raise it.
    clean_error : float
        The share of the rows that are misclassified without an attack.
    examples : array or frame
        `X`, with each fooled row replaced by an allowed input that the model gets wrong.
    fooled : ndarray of bool
        Marks the rows for which an attack was found. That includes rows that are misclassified as
        they are.
    n_queries : int
        How many changed copies of each row the model was shown.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from riskbound import Attack, find_attacks
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(200, random_state=0)
    >>> model = KNeighborsClassifier().fit(X[:100], y[:100])
    >>> found = find_attacks(model, X[100:], y[100:], attack=Attack(1.0), random_state=0)
    >>> bool((model.predict(found.examples) != y[100:])[found.fooled].all())
    True
    """

    examples: Rows
    fooled: Array
    clean_error: float
    n_queries: Array

    @property
    def lower(self) -> float:
        """Give the share of these rows that was fooled, which a better search may raise."""
        return float(np.mean(self.fooled))

    def __repr__(self) -> str:
        return (
            f"FoundAttacks(lower={self.lower:.4g}, clean_error={self.clean_error:.4g}, "
            f"n={len(self.fooled)}; an estimate, not a certificate)"
        )


def find_attacks(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    attack: Attack,
    n_queries: int = 1000,
    random_state: Seed = None,
) -> FoundAttacks:
    """Search for inputs that a model gets wrong, by querying it.

    Use it for a model that cannot be verified. Finding no attack proves nothing.

    Parameters
    ----------
    model : estimator
        Anything with `predict`. If it has `classes_` and scores, they guide the search. If not, the
        model is also asked about inputs between two rows, beyond the attack's reach.
    X : array, sparse matrix or frame of shape (n_rows, n_features)
        The rows.
    y : array of shape (n_rows,)
        The true class of each row.
    attack : Attack
        What the attacker may change. A move to "any" category tries those in `X`, a missing value
        and a new category.
    n_queries : int, default=1000
        The most changed copies of each row that the model is shown.
    random_state : int, optional
        Seeds the search.

    Returns
    -------
    FoundAttacks
        The attacks, and the share of the rows that they fool.

    References
    ----------
    docs/benchmarks.md shows how much it misses.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from riskbound import Attack, find_attacks
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(200, random_state=0)
    >>> model = KNeighborsClassifier().fit(X[:100], y[:100])
    >>> found = find_attacks(model, X[100:], y[100:], attack=Attack(1.0), random_state=0)
    >>> found.lower > found.clean_error
    True
    """
    if attack is None:
        raise TypeError("find_attacks needs an attack, such as attack=Attack(0.1).")
    if not (isinstance(n_queries, int | np.integer) and n_queries > 0):
        raise ValueError(f"n_queries must be a whole number above 0; got {n_queries!r}.")
    require_classifier(model)
    X, attack = as_rows(X), Attack.of(attack, None)
    y = as_labels(y, X.shape[0])
    try:
        threat = threat_model_for(model, X, y, attack)[0]
    except UnverifiableError:
        threat = attack.on(X, names=None if hasattr(X, "columns") else unwrap(model).feature_names)
        threat.require_classes(np.asarray(getattr(model, "classes_", y)), y)
    threat.require_whole_numbers(X)
    attacks = search_by_queries(model, X, y, threat, int(n_queries), as_generator(random_state))
    return replace(attacks, examples=as_given(attacks.examples))


def search_by_queries(
    model: Estimator,
    X: Rows,
    y: Array,
    threat: ThreatModel,
    n_queries: int,
    rng: np.random.Generator,
    is_row_by_row: bool = False,
) -> FoundAttacks:
    """Search for attacks on checked rows, with at most `n_queries` changed copies of each.

    If `is_row_by_row`, no search starts from another row, so the results are independent.
    """
    predictions = predict(model, X)
    fooled = predictions != y
    spent = np.zeros(len(y), dtype=int)
    examples = X.copy()
    clean_error = fooled.mean()
    open_ = np.flatnonzero(~fooled & threat.attacks(y) & threat.is_active)
    with attackers_categories():
        options = _options(model, X, threat)
        scorer = _scorer(model, X)
        for block in blocks(len(open_), _AT_ONCE * X.shape[1]):
            rows = open_[block]
            search = _Search(model, scorer, take(X, rows), y[rows], threat, options, n_queries, rng)
            if scorer is None:
                search.by_predictions(X, predictions, 0 if is_row_by_row else _DONORS // _AT_ONCE)
            else:
                search.by_scores()
            won = np.flatnonzero(search.is_won)
            spent[rows] = search.spent
            fooled[rows[won]] = True
            if len(won):
                examples = with_values(examples, rows[won], search.winning_values[won], threat)
                examples = options.applied(examples, rows[won], search.winning_picks[won])
    return FoundAttacks(examples, fooled, float(clean_error), spent)


class _Search:
    """Each row's best change so far: `steps` in radii for the columns that move, and `picks`."""

    def __init__(
        self,
        model: Estimator,
        scorer: Estimator | None,
        X: Rows,
        y: Array,
        threat: ThreatModel,
        options: Options,
        n_queries: int,
        rng: np.random.Generator,
    ) -> None:
        self.model = model
        self.scorer = scorer
        self.X = X
        self.y = y
        self.rng = rng
        self.threat = threat
        self.options = options
        self.n_queries = n_queries
        self.values = dense(to_float(X))
        self.moving = np.flatnonzero(threat.radii)
        movable = self.values[:, self.moving]
        self.lowest, self.highest = (
            -way * room(threat, movable, way, self.moving) for way in (1, -1)
        )
        self.sizes = np.array([len(each) + 1 for each in options.values.values()], dtype=int)
        self.steps = np.zeros(movable.shape)
        self.picks = np.zeros((len(y), len(self.sizes)), dtype=int)
        self.is_won = np.zeros(len(y), dtype=bool)
        self.spent = np.zeros(len(y), dtype=int)
        self.winning_values = self.values.copy()
        self.winning_picks = self.picks.copy()
        self.best = np.full(len(y), np.inf)

    def by_scores(self) -> None:
        """Search with the model's scores as a guide.

        It tries each column on its own, then all as if their effects added up, then a local search.
        """
        self.best = self._margins(self.X, self.y)
        if 2 * len(self.moving) + sum(self.sizes) < self.n_queries:
            self._add_up_effects(self.lowest, self.highest)
        elif len(self.moving) + sum(self.sizes) < self.n_queries:
            self._add_up_effects(np.where(self.highest > 0, self.highest, self.lowest))
        while len(rows := self._open_rows()):
            self._keep_better(rows, *self._neighbours(rows))

    def by_predictions(self, everyone: Rows, predictions: Array, n_starts: int) -> None:
        """Search with the model's predictions alone.

        It starts from rows with another prediction, and shrinks their distance while the prediction
        stays wrong.
        """
        # Far queries stay where the model is known to give a prediction.
        seen = to_float(everyone)
        lowest = np.fmin.reduce(
            dense(cast(Matrix, seen.min(axis=0))).reshape(1, -1) if sparse.issparse(seen) else seen
        )
        self.extent = lowest, lowest + ranges(seen)
        for _ in range(n_starts if len(self.moving) else 0):
            rows = self._open_rows()
            others = self.rng.integers(len(predictions), size=(len(rows), _DONORS))
            others = others[
                np.arange(len(rows)), (predictions[others] != self.y[rows, None]).argmax(1)
            ]
            change = (dense(to_float(take(everyone, others))) - self.values[rows])[:, self.moving]
            steps = np.nan_to_num(change / self.threat.radii[self.moving])
            steps *= np.where(steps > 0, self.highest[rows], self.lowest[rows]) != 0
            self._keep_nearer(rows, steps, self._neighbours(rows)[1])
        while len(rows := self._open_rows()):
            steps, picks = self._neighbours(rows)
            shrunk = self.best[rows] * (1 - 0.3 * self.rng.random(len(rows)) ** 3)
            is_within = np.isinf(shrunk) | (self.rng.random(len(rows)) < 0.1)
            scales = np.where(is_within, 1, np.maximum(shrunk, 1))
            self._keep_nearer(rows, steps * scales[:, None], picks)

    def _open_rows(self) -> Array:
        """List each row that is not yet fooled a few times, as far as its budget goes."""
        return np.repeat(
            np.arange(len(self.y)), np.minimum(_AT_ONCE, self.n_queries - self.spent) * ~self.is_won
        )

    def _add_up_effects(self, *ends: Array) -> None:
        """Try each column alone at these ends and options, and then the best of all together."""
        clean = self.best.copy()
        slopes = np.zeros(self.values.shape)
        gains = np.zeros(self.steps.shape)
        picks = np.zeros_like(self.picks)
        for end in ends:
            for j, column in enumerate(self.moving.tolist()):
                rows = np.flatnonzero((end[:, j] != 0) & ~self.is_won)
                steps = end[rows] * (np.arange(len(self.moving)) == j)
                gain = clean[rows] - self._keep_better(rows, steps, 0 * picks[rows])
                # With one end tried, a loss there is taken for a gain at the other.
                rows, gain = (e[(gain > gains[rows, j]) | (len(ends) == 1)] for e in (rows, gain))
                gains[rows, j] = gain
                slopes[rows, column] = -gain / (end[rows, j] * self.threat.radii[column])
        for g, size in enumerate(self.sizes.tolist()):
            least = clean.copy()
            for pick in range(1, size):
                rows = np.flatnonzero(~self.is_won)
                alone = np.tile(pick * (np.arange(len(self.sizes)) == g), (len(rows), 1))
                margins = self._keep_better(rows, 0 * self.steps[rows], alone)
                picks[rows[margins < least[rows]], g] = pick
                least[rows] = np.minimum(least[rows], margins)
        rows = np.flatnonzero(~self.is_won)
        shifts = best_moves(self.threat, self.values[rows], np.nan_to_num(slopes[rows]))
        self._keep_better(
            rows, (shifts / np.maximum(self.threat.radii, _TINY))[:, self.moving], picks[rows]
        )

    def _neighbours(self, rows: Array) -> tuple[Array, Array]:
        """Draw steps and picks near each row's best change.

        A few columns, or many, get new values: mostly an end of their range.
        """
        rng = self.rng
        n_moving = len(self.moving)
        width = n_moving + len(self.sizes)
        draws = rng.random((len(rows), width))
        share = width ** -(rng.random((len(rows), 1)) ** 0.5)
        is_new = (draws < share) | (draws == draws.min(axis=1, keepdims=True))
        old = self.steps[rows]
        low = self.lowest[rows]
        high = self.highest[rows]
        # Beyond an end, a value is cut back to it.
        new = np.clip(rng.uniform(-5, 5, old.shape), -1, 1)
        new = np.where(new > 0, new * high, -new * low)
        if self.threat.q != np.inf:
            new = old + new * rng.random((len(rows), 1)) ** 2
        steps = np.where(is_new[:, :n_moving], new, old)
        if self.threat.q != np.inf:
            steps /= np.maximum(norm(steps, self.threat.q), _TINY)[:, None]
        picks = rng.integers(self.sizes, size=(len(rows), len(self.sizes)))
        return np.clip(steps, low, high), np.where(is_new[:, n_moving:], picks, self.picks[rows])

    def _keep_better(self, rows: Array, steps: Array, picks: Array) -> Array:
        """Try these changes, keep those with the lowest margins, and return all the margins."""
        if not len(rows):
            return np.zeros(0)
        margins = self._margins(self._ask(rows, steps, picks, np.ones(len(rows)))[0], self.y[rows])
        self._keep(rows, steps, picks, margins)
        return margins

    def _keep_nearer(self, rows: Array, steps: Array, picks: Array) -> None:
        """Try these changes, which may exceed the attack, and keep the smallest that fool."""
        if not len(rows):
            return
        reach = np.where(steps > 0, *self.threat.shares[::-1, self.moving])
        scales = (np.abs(steps) / np.maximum(reach, _TINY)).max(axis=1, initial=1)
        if len(self.moving):
            scales = np.maximum(scales, norm(steps, self.threat.q))
        steps = steps / scales[:, None]
        is_wrong = self._ask(rows, steps, picks, np.where(scales > 1 + 1e-9, scales, 1))[1]
        self._keep(rows[is_wrong], steps[is_wrong], picks[is_wrong], scales[is_wrong])

    def _keep(self, rows: Array, steps: Array, picks: Array, losses: Array) -> None:
        """Make each row's change of least loss its best, unless an earlier one was better.

        A tie is kept too, so that the search crosses the flat parts of a tree.
        """
        np.fmin.at(self.best, rows, losses)
        is_best = losses <= self.best[rows]
        rows, first = np.unique(rows[is_best], return_index=True)
        self.steps[rows] = steps[is_best][first]
        self.picks[rows] = picks[is_best][first]

    def _ask(self, rows: Array, steps: Array, picks: Array, scales: Array) -> tuple[Rows, Array]:
        """Show the model the changed rows, and return those and which of them it gets wrong.

        Only changes at a scale of 1 are attacks, and one that works wins its row.
        """
        start = self.values[rows]
        shifts = np.zeros((len(rows), self.values.shape[1]))
        shifts[:, self.moving] = steps * self.threat.radii[self.moving]
        values = moved(start, shifts, self.threat)
        is_far = scales > 1
        if is_far.any():
            beyond = start + scales[:, None] * shifts
            values[is_far] = np.clip(
                beyond, np.fmin(self.extent[0], values), np.fmax(self.extent[1], values)
            )[is_far]
        everyone = np.arange(len(rows))
        changed = with_values(take(self.X, rows), everyone, values, self.threat)
        changed = self.options.applied(changed, everyone, picks)
        is_wrong = predict(self.model, changed) != self.y[rows]
        np.add.at(self.spent, rows, 1)
        won, first = np.unique(rows[works := is_wrong & ~is_far], return_index=True)
        self.is_won[won] = True
        self.winning_values[won] = values[works][first]
        self.winning_picks[won] = picks[works][first]
        return changed, is_wrong

    def _margins(self, X: Rows, y: Array) -> Array:
        """Compute each row's margin over the best other class, in logarithms for probabilities."""
        assert self.scorer is not None
        scores = class_scores(self.scorer, X, None)
        if score_name(self.scorer) == PROBABILITY:
            scores = np.log(np.maximum(scores, 1e-30))
        is_true_class = class_index(np.asarray(self.scorer.classes_), y)[:, None] == range(
            scores.shape[1]
        )
        return np.asarray(
            scores[is_true_class] - np.where(is_true_class, -np.inf, scores).max(axis=1)
        )


def _scorer(model: Estimator, X: Rows) -> Estimator | None:
    """Find what to take the model's scores from, or None if it has no scores."""
    with suppress(NoScoresError):
        return scorer_of(model, X, ThreatModel.none())
    return None


def _options(model: Estimator, X: Rows, threat: ThreatModel) -> Options:
    """List the values to try in each discrete column, where any value means those in X.

    A move to any value also gets a blank and a new one, if the model takes those.
    """
    values = {}
    ask = partial(predict, model)
    for j, move in threat.discrete.items():
        present = [each for each in pd.unique(cells_of(X, j)) if not pd.isna(each)]
        values[j] = present if move.is_any else as_held(X, j, move.categories)
        if move.may_blank:
            values[j] += [np.nan]
        if (error := Options({j: values[j]}).refusal(X, ask)) is not None:
            raise ValueError(
                f"The model refuses what the attack puts into column {threat.name(j)!r}: {error}"
            ) from error
        further = [np.nan, *unseen(present, X, j)] if move.is_any else []
        values[j] += [each for each in further if Options({j: [each]}).refusal(X, ask) is None]
    return Options(values)
