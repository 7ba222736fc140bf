"""A model that can be verified, and stored: plain steps, and a classifier of a known family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from riskbound.inputs import Array, Matrix, Rows, as_given, as_rows
from riskbound.preprocessing.columns import SideBySide
from riskbound.preprocessing.step import OTHERWISE, Step, UnverifiableError
from riskbound.seen import SeenRows
from riskbound.serialization import Storable
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.enclosure import Enclosure
from riskbound.verification.families.blend.links import Link
from riskbound.wrappers import Unwrapped

# The classes of a regressor's scorer. The second one's margin is the regressor's raw output.
LOWER, HIGHER = 0, 1


class Range(NamedTuple):
    """Bounds on a number for each attacked row. If `is_exact`, no search can improve them."""

    low: Array
    high: Array
    is_exact: bool


class Bracket(NamedTuple):
    """No attack takes a margin below `low`, and no proof passes `high`."""

    low: Array
    high: Array


class Change(NamedTuple):
    """A change to some raw rows.

    `shifts` is what is added to each number, and `picks` the option picked in each discrete column,
    counted from 1.
    """

    shifts: Array
    picks: Array


class Verdicts(NamedTuple):
    """A verifier's bound on each row's margin, and the rows that more effort may yet prove."""

    margin_lower_bounds: Array
    is_undecided: Array

    @property
    def is_proven(self) -> Array:
        """Mark the rows on which no attack can succeed."""
        return np.asarray(self.margin_lower_bounds > 0)


class ClassVerifier(ABC):
    """Whether a model must give one class to each of some rows, whatever the attacker does."""

    # Positive only where that is proven. Lower means nearer to defeat.
    margin_lower_bounds: Array
    # Marks the rows that outlasted its budget with neither a proof nor an attack, if it can tell.
    is_undecided: Array | bool = False

    @property
    def verdicts(self) -> Verdicts:
        """Give what was found out about each row, in a form that is small enough to send."""
        bounds = self.margin_lower_bounds
        return Verdicts(bounds, self.is_undecided & ~(bounds > 0))

    @abstractmethod
    def attempts(self, rows: Array) -> Iterator[Change]:
        """Yield changes to try on these raw rows, the most promising first."""

    def gradients(self) -> Array | None:
        """Give the direction in which each row's margin over the nearest rival grows, if known."""
        return None

    def distances(self) -> Array | float:
        """Give the multiple of the attack at which each row falls, or NaN without a formula."""
        return np.nan


class _BehindMonotoneSteps(ClassVerifier):
    """A verifier whose attacks are carried back through monotone steps to the raw columns."""

    def __init__(self, inner: ClassVerifier, enclosures: Sequence[Enclosure]) -> None:
        self.inner = inner
        self.enclosures = enclosures
        self.margin_lower_bounds = inner.margin_lower_bounds
        self.is_undecided = inner.is_undecided

    def attempts(self, rows: Array) -> Iterator[Change]:
        for shifts, picks in self.inner.attempts(rows):
            for enclosure in reversed(self.enclosures):
                shifts = enclosure.pulled_back(rows, shifts)
            yield Change(shifts, picks)


def carried_back(verifier: ClassVerifier, enclosures: Sequence[Enclosure]) -> ClassVerifier:
    """Make a verifier's attacks apply to the columns from before these monotone steps."""
    return _BehindMonotoneSteps(verifier, enclosures) if enclosures else verifier


class MarginVerifier(Protocol):
    """Whether the attacker can bring one score to 0."""

    margin_lower_bounds: Array

    def change(self, rows: Array) -> Change:
        """Give the most harmful change that was found for each of these rows."""

    def gradients(self, rows: Array) -> Array:
        """Give the direction in which the score grows at each of these rows, in raw units."""

    def distances(self) -> Array | float:
        """Give the multiple of the attack at which each row falls, or NaN without a formula.

        It holds for an attack that no range confines.
        """


class Score(Protocol):
    """A real function of the features, with weights in a Hilbert space and an intercept `b`."""

    is_affine: ClassVar[bool]

    @property
    def b(self) -> float:
        """Give the intercept."""

    def __call__(self, X: Matrix) -> Array: ...

    def __neg__(self) -> Self: ...

    def __sub__(self, other: Any) -> Self: ...

    def lowered(self, amount: float) -> Self:
        """Subtract a constant from the score."""

    def dot(self, other: Any) -> float:
        """Compute the inner product of this score's weights with another's."""

    def verifier(self, rows: AttackedRows, levels: Array | None = None) -> MarginVerifier:
        """Bound this score, less any level of each row, from below on the attacked rows."""

    def least_values(self, rows: AttackedRows) -> Array:
        """Bound this score from below on the attacked rows, without a search."""

    def bracket(self, rows: AttackedRows, is_final: bool) -> Bracket:
        """Close in on the least value of this score from both sides, as `Scorer.bracket` does."""


class Family(Storable, ABC):
    """A kind of model. docs/architecture.md says how to add one.

    One that `predicts_numbers` has no classes, and is verified through a scorer within it.
    """

    classes_: Array
    predicts_numbers: ClassVar[bool] = False

    @abstractmethod
    def predict(self, X: Rows) -> Array:
        """Predict each row's class, or its number, from its features."""

    def verifier(self, rows: AttackedRows, true_class: int) -> ClassVerifier:
        """Bound the margins of attacked rows whose class has the position `true_class`.

        The bounds must cover the rows' `choices` too.
        """
        raise UnverifiableError("This model predicts a number, so it has no class to verify.")

    def in_words(self) -> str:
        """Describe the model for a reader who does not know its kind."""
        return "It combines several simpler models."

    @property
    def parts(self) -> "tuple[VerifiableModel, ...]":
        """List the models that it hands its rows to, if it reads no feature itself."""
        return ()

    @property
    def fewest_rows_in_chunk(self) -> int:
        """Give how many rows take long enough to verify to be worth a verifier of their own."""
        return min((each.core.fewest_rows_in_chunk for each in self.parts), default=32)

    def categories(self, feature: int) -> Sequence[float] | None:
        """List the codes that it tells from all others in this feature; None for a number."""
        return None

    def matches_library(self, X: Rows, given: Callable[[], Any]) -> bool:
        """Tell whether it scores the features X as the model that it was read from does.

        `given` makes the same rows in the form that that model takes.
        """
        return all(each.matches_library(X, given) for each in self.parts)

    def score(self) -> Score:
        """Give the one score that is positive where a model of two classes predicts the second."""
        raise UnverifiableError(
            f"A model of the family {self.kind!r} has no single score, so it cannot be compared "
            "with others one-vs-rest or one-vs-one."
        )


class Scorer(Family):
    """A family that names the class of the highest score, so that thresholds apply to it."""

    @property
    def has_scores(self) -> bool:
        """Tell whether this model has a score for each class, which some of a family lack."""
        return True

    @abstractmethod
    def scores(self, X: Rows) -> Array:
        """Score the rows, with a column for each class."""

    @abstractmethod
    def margin_verifier(
        self, rows: AttackedRows, true_class: int, required: Array
    ) -> ClassVerifier:
        """Verify that the margin of `true_class` over each other class exceeds the `required`.

        `required` has an entry for each class, which may be -inf, or such a row for each row.
        """

    @abstractmethod
    def least_margins(self, rows: AttackedRows, true_class: int) -> tuple[Array, bool]:
        """Bound the margin of `true_class` over each class from below, quickly.

        The second result tells whether the bounds are exact.
        """

    def bracket(self, rows: AttackedRows, true_class: int, is_final: bool) -> Bracket | None:
        """Close in on the least margins of `true_class` from both sides, by a short search.

        That spares most of the searches at single levels. A family that has none gives None.
        If it `is_final`, no thorough search follows. It may then do the work of a quick search at
        every level, and lower `high` to what that can prove.
        """
        return None

    def margin_range(self, rows: AttackedRows) -> Range:
        """Bound the margin of the second of two classes from both sides, quickly."""
        lowest, is_exact = self.least_margins(rows, HIGHER)
        negated_highest, _ = self.least_margins(rows, LOWER)
        return Range(lowest[:, LOWER], -negated_highest[:, HIGHER], is_exact)

    def level_verifier(self, rows: AttackedRows, true_class: int, levels: Array) -> ClassVerifier:
        """Verify that the margin of one of two classes exceeds a level of each row's own."""
        required = np.full((len(levels), 2), -np.inf)
        required[:, 1 - true_class] = levels
        return self.margin_verifier(rows, true_class, required)

    def with_zero_class(self) -> "Scorer":
        """Append a class whose score is 0, so that margins over it are the scores themselves."""
        raise UnverifiableError(
            f"The scores of a model of the family {self.kind!r} cannot be bounded class by class, "
            f"as calibrating more than two classes needs.",
            OTHERWISE,
        )


@dataclass(frozen=True, eq=False)
class VerifiableModel(Storable, kind="model"):
    """Preprocessing steps, and the classifier that gets their output."""

    steps: tuple[Step | SideBySide, ...]
    core: Family
    feature_names_in_: Sequence[Any] | None = None
    seen_rows_: SeenRows | None = field(default=None, compare=False)
    # The model that this one was read from.
    library: Unwrapped | None = field(default=None, compare=False)
    # What a run took for granted of the file that its model came from.
    assumptions: tuple[str, ...] = field(default=(), compare=False)
    # What turns the scores into the model's own probabilities, if it has any.
    probability_link: Link | None = None

    @property
    def classes_(self) -> Array:
        """List the labels that it can predict."""
        return self.core.classes_

    @property
    def predicts_numbers(self) -> bool:
        """Tell whether it is a regressor, which has no `classes_`."""
        return self.core.predicts_numbers

    def transform(self, X: Rows) -> Rows:
        """Compute what the core sees of rows whose columns are in the model's order."""
        for step in self.steps:
            X = step.transform(X)
        return X

    def predict(self, X: Rows) -> Array:
        """Predict each row's class, with a DataFrame's columns matched by name."""
        return self.core.predict(self.transform(Unwrapped((), self).aligned(as_rows(X))))

    def matches_library(self, X: Rows, given: Callable[[], Any]) -> bool:
        """Tell whether it scores these rows as the model that it was read from does.

        X holds the rows before any step, and `given` makes them in the form that that model takes.
        """
        if (library := self.library) is None:
            return True
        return self.core.matches_library(
            self.transform(X), lambda: as_given(library.transform(given()))
        )

    def verifier(
        self, rows: AttackedRows, true_class: int, required: Array | None = None
    ) -> ClassVerifier:
        """Follow the attacked rows through the steps, and bound their margins in the core.

        With `required`, the core must be a scorer, and its margin over each class must exceed that.
        """
        seen = rows.through(self.steps)
        if required is None:
            verifier = self.core.verifier(seen, true_class)
        else:
            assert isinstance(self.core, Scorer)
            verifier = self.core.margin_verifier(seen, true_class, required)
        return carried_back(verifier, seen.enclosures[len(rows.enclosures) :])
