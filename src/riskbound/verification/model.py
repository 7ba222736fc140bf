"""A model that can be verified, and stored: plain steps, and a classifier of a known family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from riskbound.inputs import Array, Matrix, Rows, as_given, as_rows
from riskbound.plain import Storable
from riskbound.preprocessing.columns import SideBySide
from riskbound.preprocessing.step import OTHERWISE, Step, UnverifiableError
from riskbound.seen import SeenRows
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.enclosure import Enclosure
from riskbound.wrappers import Unwrapped


class Change(NamedTuple):
    """For some raw rows, what is added to each number, and the option picked in each discrete
    column, counted from 1."""

    shifts: Array
    picks: Array


class ClassVerifier(ABC):
    """Whether a model must give one class to each of some rows, whatever the attacker does."""

    # Positive only where that is proven. Lower means nearer to defeat.
    margin_lower_bounds: Array

    @abstractmethod
    def attempts(self, rows: Array) -> Iterator[Change]:
        """Changes to try on these raw rows, the most promising first."""

    def gradients(self) -> Array | None:
        """For each row, the direction in which its lead over the nearest rival grows."""
        return None

    def distances(self) -> Array | float:
        """The multiple of the attack at which each row falls, or NaN where there is no formula."""
        return np.nan


class _BehindMonotoneSteps(ClassVerifier):
    def __init__(self, inner: ClassVerifier, enclosures: Sequence[Enclosure]) -> None:
        self.inner, self.enclosures = inner, enclosures
        self.margin_lower_bounds = inner.margin_lower_bounds

    def attempts(self, rows: Array) -> Iterator[Change]:
        for shifts, picks in self.inner.attempts(rows):
            for each in reversed(self.enclosures):
                shifts = each.pulled_back(rows, shifts)
            yield Change(shifts, picks)


class MarginVerifier(Protocol):
    """Whether the attacker can bring one score to 0."""

    margin_lower_bounds: Array

    def change(self, rows: Array) -> Change:
        """The most harmful change found for each of these rows."""

    def gradients(self, rows: Array) -> Array:
        """The direction in which the score grows at each of these rows, in raw units."""

    def distances(self) -> Array | float:
        """As for a `ClassVerifier`, under an attack that no range confines."""


class Score(Protocol):
    """A real function of the features, with weights in a Hilbert space and an intercept `b`."""

    is_affine: ClassVar[bool]

    @property
    def b(self) -> float: ...

    def __call__(self, X: Matrix) -> Array: ...

    def __neg__(self) -> Self: ...

    def __sub__(self, other: Any) -> Self: ...

    def lowered(self, amount: float) -> Self: ...

    def dot(self, other: Any) -> float:
        """The inner product of the weights."""

    def verifier(self, rows: AttackedRows) -> MarginVerifier: ...


class Family(Storable, ABC):
    """A kind of classifier. docs/architecture.md says how to add one."""

    classes_: Array

    @abstractmethod
    def predict(self, X: Rows) -> Array: ...

    @abstractmethod
    def verifier(self, rows: AttackedRows, own: int) -> ClassVerifier:
        """For rows whose true class is number `own`. It must cover their `choices` too."""

    def in_words(self) -> str:
        """What the model is, for a reader who does not know its kind."""
        return "It combines several simpler models."

    @property
    def parts(self) -> "tuple[VerifiableModel, ...]":
        """The models that it hands its rows to, if it reads no feature itself."""
        return ()

    def categories(self, feature: int) -> Sequence[float] | None:
        """The codes that it tells from all others in this feature; None if it reads a number."""
        return None

    def matches_library(self, X: Rows, given: Callable[[], Any]) -> bool:
        """Whether it scores these features as the model that it was read from does its `given`."""
        return all(each.matches_library(X, given) for each in self.parts)

    def score(self) -> Score:
        """Positive where a model of two classes names the second."""
        raise UnverifiableError(
            f"A model of the family {self.kind!r} has no single score, so it cannot be compared "
            "with others one-vs-rest or one-vs-one."
        )


class Scorer(Family):
    """A family that names the class of the highest score, so that thresholds apply to it."""

    # Whether `lead_verifier` takes a row of margins for each row too.
    takes_row_margins: ClassVar[bool] = False

    @property
    def has_scores(self) -> bool:
        return True

    @abstractmethod
    def scores(self, X: Rows) -> Array:
        """A column for each class."""

    @abstractmethod
    def lead_verifier(self, rows: AttackedRows, own: int, margins: Array) -> ClassVerifier:
        """Whether class `own` leads each other by more than its margin, which may be -inf."""

    @abstractmethod
    def least_leads(self, rows: AttackedRows, own: int) -> tuple[Array, bool]:
        """Quick lower bounds on the lead of class `own` over each, and whether they are exact."""

    def with_zero_class(self) -> "Scorer":
        """With a last class whose score is 0, so that leads over it are the scores themselves."""
        raise UnverifiableError(
            f"The scores of a model of the family {self.kind!r} cannot be bounded class by class, "
            f"as calibrating more than two classes needs. {OTHERWISE}"
        )


@dataclass(frozen=True, eq=False)
class VerifiableModel(Storable, kind="model"):
    steps: tuple[Step | SideBySide, ...]
    core: Family
    feature_names_in_: Sequence[Any] | None = None
    seen_rows_: SeenRows | None = field(default=None, compare=False)
    # The model that this one was read from.
    library: Unwrapped | None = field(default=None, compare=False)
    # What a run took for granted of the file that its model came from.
    assumptions: tuple[str, ...] = field(default=(), compare=False)

    @property
    def classes_(self) -> Array:
        return self.core.classes_

    def transform(self, X: Rows) -> Rows:
        """What the core sees of rows whose columns are in the model's order."""
        for step in self.steps:
            X = step.transform(X)
        return X

    def predict(self, X: Rows) -> Array:
        """Each row's class. A DataFrame's columns are matched by name."""
        return self.core.predict(self.transform(Unwrapped((), self).aligned(as_rows(X))))

    def matches_library(self, X: Rows, given: Callable[[], Any]) -> bool:
        """As for a `Family`, with the rows before any step."""
        if (library := self.library) is None:
            return True
        return self.core.matches_library(
            self.transform(X), lambda: as_given(library.transform(given()))
        )

    def verifier(self, rows: AttackedRows, own: int, margins: Array | None = None) -> ClassVerifier:
        """With `margins`, it is that of a scorer's leads."""
        seen = rows.through(self.steps)
        if margins is None:
            found = self.core.verifier(seen, own)
        else:
            assert isinstance(self.core, Scorer)
            found = self.core.lead_verifier(seen, own, margins)
        added = seen.enclosures[len(rows.enclosures) :]
        return _BehindMonotoneSteps(found, added) if added else found
