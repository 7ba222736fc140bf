"""What some rows look like, column by column, and how later rows differ from that."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.drift.change_test import ChangeTest
from riskbound.inputs import (
    FEWEST_NAMED,
    Array,
    Rows,
    column_names,
    dense,
    numeric_columns,
    take,
    to_float,
)
from riskbound.preprocessing.table_coder import spellings, such_as
from riskbound.serialization import as_json_value

NOTABLE = ChangeTest(level=0.01, odds_ratio=1.5, difference=0.02)
MOST_ROWS = 20_000
_MOST_COLUMNS = 1000
_MOST_CATEGORIES = 200
_MOST_NOTES = 10
_MOST_FLOAT_CLASSES = 20
_QUANTILES = np.array([1, 5, *range(10, 100, 10), 95, 99]) / 100
_MIDDLE = [0.1, 0.5, 0.9]
_FEWEST_BEYOND = 4


@dataclass(frozen=True)
class Numbers:
    """Of the cells that are not missing, the shares `below` and `above` each of the `cuts`.

    Without the `middle` quantiles, those shares are only known to be no larger.
    """

    cuts: Sequence[float]
    below: Sequence[float]
    above: Sequence[float]
    middle: Sequence[float] | None

    @classmethod
    def of(cls, values: Array, cuts: Sequence[float] | None = None) -> "Numbers":
        """Summarise numbers at the given cuts, or else at their own rounded quantiles."""
        ordered = np.sort(values)
        n = len(values)
        at = np.unique(_blurred(ordered, _QUANTILES)) if cuts is None else np.array(cuts)
        below, reached = (np.searchsorted(ordered, at, side) / n for side in ("left", "right"))
        middle = _blurred(ordered, np.array(_MIDDLE))
        return cls(*as_json_value([at, below, 1 - reached, middle]))

    def change(self, values: Array, n_old: float, n_new: float, test: ChangeTest) -> str | None:
        """Say how new values clearly differ from these, or return None if they do not."""
        new = Numbers.of(values, self.cuts)
        has_moved = test.is_more if self.middle is None else test.differs
        if not has_moved([*self.below, *self.above], n_old, [*new.below, *new.above], n_new).any():
            return None
        assert new.middle is not None
        if min(len(values), n_old) <= 10 * _FEWEST_BEYOND:
            # The quantiles of so few rows would be single rows' values.
            return "has shifted"
        if self.middle is None:
            return f"has shifted: its median is {new.middle[1]:.4g}, and was {self.cuts[0]:.4g}"
        (low, median, high) = new.middle
        (old_low, old_median, old_high) = self.middle
        factor = (high - low) / (old_high - old_low) if old_high > old_low else 1.0
        is_scaled = abs(median - factor * old_median) <= 0.3 * (high - low)
        if is_scaled and factor > 0 and not 1 / 2 < factor < 2:
            what = f"looks rescaled, by a factor of about {float(f'{factor:.2g}'):g}"
        elif np.array_equal(new.middle, self.middle):
            return "has shifted among its rarer values"
        else:
            what = "has shifted"
        return (
            f"{what}: its median is {median:.4g} and was {old_median:.4g}; its middle 80% spans "
            f"{low:.4g} to {high:.4g} and spanned {old_low:.4g} to {old_high:.4g}"
        )


@dataclass(frozen=True)
class Shares:
    """The shares of the commonest values. `unlisted` estimates that of others among like rows.

    If it `is_hashed`, the keys are digests of the values, so that a stored profile shows no cell.
    """

    values: Mapping[str, float]
    unlisted: float
    is_hashed: bool = False

    @classmethod
    def of(cls, cells: pd.Series) -> "Shares":
        """Measure the share of each of a column's commonest values."""
        counts = cells.value_counts()
        kept = counts.iloc[:_MOST_CATEGORIES]
        rest = counts.iloc[_MOST_CATEGORIES:]
        # Good and Turing: new values turn up as often as values that were seen just once.
        unlisted = (rest.sum() + (kept == 1).sum()) / len(cells)
        return cls(as_json_value((kept / len(cells)).to_dict()), float(unlisted))

    def hashed(self) -> "Shares":
        """Replace every value by its digest."""
        return Shares(
            {_digest(value): share for value, share in self.values.items()}, self.unlisted, True
        )

    def with_rare_hashed(self, n_rows: int) -> "Shares":
        """Replace by their digests the values that too few rows have to be named."""
        rare = {key for key, share in self.values.items() if round(share * n_rows) < FEWEST_NAMED}
        values = {
            _digest(value) if value in rare else value: share
            for value, share in self.values.items()
        }
        return Shares(values, self.unlisted)

    def _keys(self, cells: pd.Series) -> pd.Series:
        """Spell cells as the keys of `values` are spelled, which may be as digests."""
        return (
            cells.map({cell: _digest(cell) for cell in cells.unique()}) if self.is_hashed else cells
        )

    def change(self, cells: pd.Series, n_old: float, n_new: float, test: ChangeTest) -> str | None:
        """Describe the value whose share changed most, or give None if the `test` finds none."""
        old = pd.Series(self.values)
        keys = self._keys(cells)
        new = keys.value_counts(normalize=True).reindex(old.index, fill_value=0.0)
        if not (is_changed := test.differs(old, n_old, new, n_new)).any():
            return None
        value = cast(str, (new - old).abs()[is_changed].idxmax())
        matching = cells[keys == value]
        is_common = len(matching) >= FEWEST_NAMED or (
            not self.is_hashed and old[value] * n_old >= FEWEST_NAMED
        )
        name = repr(matching.iloc[0] if len(matching) else value) if is_common else "one category"
        return f"{name} in {new[value]:.1%} of rows, against {old[value]:.1%} before"

    def unknown(self, cells: pd.Series, n_old: float, n_new: float, test: ChangeTest) -> str | None:
        """Say how many cells hold an unlisted value, if that is more than is usual."""
        others = cells[~self._keys(cells).isin(list(self.values))]
        is_usual = not test.is_more(self.unlisted, n_old, len(others) / len(cells), n_new).any()
        if not len(others) or (self.unlisted and is_usual):
            return None
        return f"has unknown categories in {len(others):,} rows{such_as(others, FEWEST_NAMED)}"


@dataclass(frozen=True)
class Column:
    """The summary of one column. `gaps` is its share of missing values, if that is known."""

    name: Any
    position: int
    gaps: float | None
    numbers: Numbers | None
    categories: Shares | None

    def changes(
        self, cells: pd.Series, n_old: float, n_new: float, test: ChangeTest
    ) -> Iterator[tuple[str, str]]:
        """Yield the kind and the wording of each way in which new cells clearly differ."""
        missing_share = cells.isna().mean()
        known = cells.dropna()
        if self.gaps is not None and test.differs(self.gaps, n_old, missing_share, n_new).any():
            more = "more" if missing_share > self.gaps else "fewer"
            yield (
                "gaps",
                f"has {more} missing values: {missing_share:.1%} of rows, against "
                f"{self.gaps:.1%} before",
            )
        sizes = n_old * (1 - (self.gaps or 0)), n_new * (1 - missing_share), test
        if self.numbers and len(known) and (text := self.numbers.change(known.to_numpy(), *sizes)):
            yield "numbers", text
        if self.categories and len(known):
            if text := self.categories.unknown(known, *sizes):
                yield "unknown", text
            elif text := self.categories.change(known, *sizes):
                yield "categories", f"has {text}"


@dataclass(frozen=True)
class Profile:
    """`n` counts the rows. Where they come in groups, only `draws_per_row` of them are credited.

    In a regression, `labels` sums up the true values that the `answers` were for.
    """

    n: int
    columns: Sequence[Column]
    n_answers: int = 0
    answers: Shares | Numbers | None = None
    draws_per_row: float = 1.0
    labels: Numbers | None = None

    @classmethod
    def of(
        cls,
        X: Rows,
        answers: Array | None = None,
        groups: Array | None = None,
        names: Sequence[Any] | None = None,
    ) -> "Profile":
        """Summarise the columns of some rows, and any predictions that a model made for them."""
        draws = 1.0 if groups is None else len(pd.unique(groups)) / len(groups)
        X = _sampled(X)
        columns = []
        names = names or column_names(X) or range(X.shape[1])
        positions = _examined(X)
        is_numeric = numeric_columns(X)[positions]
        for j, is_number, cells in zip(
            positions, is_numeric, _cells(X, positions, is_numeric), strict=True
        ):
            known = cells.dropna()
            numbers = Numbers.of(known.to_numpy()) if is_number and len(known) else None
            categories = Shares.of(known).hashed() if len(known) and not is_number else None
            columns.append(
                Column(as_json_value(names[j]), j, float(cells.isna().mean()), numbers, categories)
            )
        if answers is None:
            return cls(X.shape[0], columns, draws_per_row=draws)
        return cls(X.shape[0], columns, len(answers), _summary_of(answers), draws)

    @classmethod
    def from_json(cls, text: str) -> "Profile":
        """Read a profile that `to_json` wrote."""

        def built(kind: type, values: Any) -> Any:
            """Build a dataclass from its stored fields, unless None was stored."""
            return values and kind(**values)

        stored = json.loads(text)
        columns = [
            Column(
                **column
                | {
                    "numbers": built(Numbers, column["numbers"]),
                    "categories": built(Shares, column["categories"]),
                }
            )
            for column in stored["columns"]
        ]
        answers = built(
            Numbers if "cuts" in (stored["answers"] or ()) else Shares, stored["answers"]
        )
        labels = built(Numbers, stored.get("labels"))
        return cls(**stored | {"columns": columns, "answers": answers, "labels": labels})

    def to_json(self) -> str:
        """Write the profile as JSON."""
        return json.dumps(asdict(self))

    def column_changes(self, X: Rows, test: ChangeTest) -> Iterator[tuple[Column, str, str]]:
        """Yield each clear change in new rows, as its column, its kind and its wording."""
        X = _sampled(X)
        per_test = test.shared(2 * len(self.columns))
        sizes = self.n * self.draws_per_row, X.shape[0] * self.draws_per_row
        positions = [each.position for each in self.columns]
        is_numeric = [each.categories is None for each in self.columns]
        for column, cells in zip(self.columns, _cells(X, positions, is_numeric), strict=True):
            yield from ((column, *change) for change in column.changes(cells, *sizes, per_test))

    def notes(self, X: Rows, answers: Array | None) -> list[str]:
        """Write a note on each clear change in new rows, which have the profiled columns."""
        half = NOTABLE.shared(2)
        notes = [
            f"Column {column.name!r} {text}." for column, _, text in self.column_changes(X, half)
        ]
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more such changes."]
        if self.answers is None or answers is None:
            return notes
        sizes = self.n_answers * self.draws_per_row, len(answers) * self.draws_per_row
        if isinstance(self.answers, Numbers):
            if text := self.answers.change(answers.astype(float), *sizes, half):
                notes.append(f"The model's prediction {text}.")
        else:
            words = {_digest(word): word for word in as_words(answers).unique()}
            old = {words.get(key, key): share for key, share in self.answers.values.items()}
            before = Shares({**dict.fromkeys(words.values(), 0.0), **old}, 0.0)
            if text := before.change(as_words(answers), *sizes, half):
                notes.append(f"The share of answers has changed: the model answers {text}.")
        return notes


def _summary_of(answers: Array) -> Shares | Numbers:
    """Summarise a regressor's predictions by quantiles, and a few whole numbers as classes."""
    if answers.dtype.kind == "f" and np.isfinite(answers).all():
        values = np.unique(answers)
        if len(values) > _MOST_FLOAT_CLASSES or np.any(values % 1):
            return Numbers.of(answers)
    return Shares.of(as_words(answers)).with_rare_hashed(len(answers))


def as_words(answers: Array) -> pd.Series:
    """Write predictions as text, with a fixed phrase where the model abstains."""
    return pd.Series(np.where(pd.isna(answers), "(a pass)", answers.astype(object))).map(str)


def _blurred(ordered: Array, shares: Array) -> Array:
    """Give quantiles that keep clear of the few outermost values, rounded to show no one cell."""
    n = len(ordered)
    margin = min(_FEWEST_BEYOND, (n - 1) // 2)
    quantiles = ordered[(shares * n).astype(int).clip(margin, n - 1 - margin)]
    spread = ordered[int(0.9 * n)] - ordered[int(0.1 * n)]
    steps = np.full(len(quantiles), spread / 20) if spread > 0 else np.abs(quantiles) / 20
    places = np.floor(np.log10(np.where(np.isfinite(steps) & (steps > 0), steps, 1.0))).astype(int)
    return np.array(
        [
            round(value, -place)
            for value, place in zip(quantiles.tolist(), places.tolist(), strict=True)
        ]
    )


def _digest(value: str) -> str:
    """Hash a value, so that a stored profile does not show it."""
    return hashlib.blake2b(value.encode(errors="replace"), digest_size=8).hexdigest()


def _sampled(X: Rows) -> Rows:
    """Draw a fixed random sample of the rows, if there are too many."""
    if X.shape[0] <= MOST_ROWS:
        return X
    return take(X, np.sort(np.random.default_rng(0).choice(X.shape[0], MOST_ROWS, replace=False)))


def _examined(X: Rows) -> list[int]:
    """Choose the columns to profile: the first ones or, of sparse rows, the fullest."""
    if not sparse.issparse(X):
        return list(range(min(X.shape[1], _MOST_COLUMNS)))
    counts = np.bincount(X.indices, minlength=X.shape[1])
    return sorted(np.argsort(-counts, kind="stable")[: _MOST_COLUMNS // 5].tolist())


def _cells(X: Rows, positions: list[int], is_numeric: Iterable[bool]) -> Iterator[pd.Series]:
    """Yield each of these columns as floats or as text, with NaN for a missing value."""
    X = dense(X[:, positions]) if sparse.issparse(X) else pd.DataFrame(X).iloc[:, positions]
    values = to_float(X)
    for j, is_number in enumerate(is_numeric):
        yield pd.Series(values[:, j]) if is_number else spellings(X, j).replace("", np.nan)
