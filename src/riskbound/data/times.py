"""When each row came about."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from riskbound.data.numerals import parsed
from riskbound.data.values import as_text, shortened
from riskbound.inputs import Array, as_pandas

# A year with a quarter or a week: 2025Q1, 2025-W07, Q1 2025.
_PERIODS = (
    r"(?:FY ?)?(?P<year>\d{4}|\d\d)[ /_-]?(?:Q|W|H|KW|M)(?P<part>\d\d?)",
    r"FY ?(?P<year>\d{4}|\d\d)(?P<part>)",
    r"(?:Q|W|H|KW|Week )(?P<part>\d\d?)[ /_-](?:FY ?)?(?P<year>\d{4}|\d\d)",
)
_TIME_OF_DAY = re.compile(r"[ T]\d\d?:\d\d.*")
_NAMED_MONTH = re.compile(
    r"(?=.*\b(19|20)\d\d\b).*(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*",
    re.IGNORECASE,
)
_YEARS = 1900, 2100
_DIGITS_WITH_THE_YEAR_LAST = ("%d%m%Y", 8), ("%m%d%Y", 8), ("%m%Y", 6), ("%d%m%y", 6), ("%m%d%y", 6)
# Those that pandas does not guess.
_OTHER_FORMS = (
    "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d.%m.%y", "%d-%b-%y", "%b-%y", "%b-%Y", "%b %Y", "%m/%Y",
    "%m.%d.%y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%y-%b", "%m/%y",
    *(f"{day} %I:%M{seconds} %p" for day in ("%m/%d/%Y", "%d/%m/%Y") for seconds in ("", ":%S")),
)  # fmt: skip
# Rare, so they put the usual reading in doubt only where they span less time than it does.
_RARE_FORMS = "%y.%m.%d", "%y-%b-%d"


@dataclass(frozen=True, eq=False)
class Times:
    """`ranks` counts the distinct times from 0, and is -1 for a gap. `cells` has them as text."""

    name: str
    ranks: Array
    cells: Array

    @classmethod
    def of_rows(cls, values: Any, n_rows: int) -> "Times":
        if np.shape(values) != (n_rows,):
            raise ValueError(f"X has {n_rows} rows but time has shape {np.shape(values)}.")
        column = pd.Series(as_pandas(values), name=getattr(values, "name", None) or "time")
        return cls.of(column.reset_index(drop=True).infer_objects())

    @classmethod
    def of(cls, column: pd.Series, decimal: str = ".", row_name: str = "Row") -> "Times":
        """From numbers or dates, in every row."""
        if (is_gap := (text := as_text(column)).isna()).any():
            raise ValueError(f"{row_name} {is_gap.idxmax()} has no time. Give every row one.")
        first, *others = time_orders(column, decimal, row_name)
        for other in others:
            if (differs := first != other).any():
                raise ValueError(
                    f"In {column.name!r}, it is unclear whether the year, the day or the month "
                    f"comes first, as in {text.iloc[differs.argmax()]!r}. Write the dates as "
                    "2025-12-31."
                )
        return cls(str(column.name), first, text.to_numpy())

    def __getitem__(self, rows: Array) -> "Times":
        return Times(self.name, self.ranks[rows], self.cells[rows])

    def is_period(self, period: str, rows: Array) -> bool:
        """Also if another file writes its times otherwise."""
        ends = period.removeprefix(f"{self.name} ").removeprefix("from ").split(" to ")
        written = dict(zip(self.cells.tolist(), self.ranks.tolist(), strict=True))
        own = self.ranks[rows].min(), self.ranks[rows].max()
        is_same = (written.get(ends[0], own[0]), written.get(ends[-1], own[1])) == own
        return period == self.period(rows) or (bool(period) and is_same)

    def period(self, rows: Array) -> str:
        """Such as "month from 2025-07 to 2025-12"."""
        first, last = (self.cells[rows[end(self.ranks[rows])]] for end in (np.argmin, np.argmax))
        # A time of day could single out a row, so it stands only where the days are the same.
        days = [_TIME_OF_DAY.sub("", each) for each in (first, last)]
        first, last = days if days[0] != days[1] else (first, last)
        return f"{self.name} {first}" if first == last else f"{self.name} from {first} to {last}"


def time_orders(column: pd.Series, decimal: str, row_name: str) -> list[Array]:
    """Rank the cells in time, under each reading that fits them all."""
    if column.dtype.kind in "Mm":
        return [pd.factorize(column, sort=True)[0]]
    text = as_text(column, decimal=decimal)
    readings = [numbers := column if column.dtype.kind in "iuf" else parsed(text, decimal)]
    if numbers.count() == text.count():
        return [pd.factorize(each, sort=True)[0] for each in (numbers, *_as_dates(numbers))]
    readings.append(_dates(text, "ISO8601"))
    if readings[-1].count() < text.count():
        cell = text.dropna().iloc[0]
        with warnings.catch_warnings(action="ignore"):
            guessed = {guess_datetime_format(cell, dayfirst=each) for each in (False, True)}
        # Nobody writes the year, then the day.
        forms = sorted(each for each in guessed if each and not re.match("%Y.?%d", each))
        readings += [_dates(text, each) for each in (*forms, *_OTHER_FORMS) if _fits(cell, each)]
    if whole := [each for each in readings if each.count() == text.count()]:
        rare = [_dates(text, each) for each in _RARE_FORMS if _fits(text.dropna().iloc[0], each)]
        span = whole[0].max() - whole[0].min()
        whole += [e for e in rare if e.count() == text.count() and e.max() - e.min() < span]
        return [pd.factorize(each, sort=True)[0] for each in whole]
    for other in _as_periods(text) + _with_named_months(text):
        if other.count() == text.count():
            return [pd.factorize(other, sort=True)[0]]
    row = (max(readings, key=pd.Series.count).isna() & text.notna()).idxmax()
    raise ValueError(
        f"{row_name} {row} has {shortened(text[row])!r} for a time. Write every row's as a number, "
        "or as in 2025-12-31 or 2025-12-31 23:59."
    )


def _as_periods(text: pd.Series) -> list[pd.Series]:
    """Read quarters and weeks as numbers that are in their order."""
    found = (text.str.extract(f"^{form}$", flags=re.IGNORECASE) for form in _PERIODS)
    return [
        100 * each["year"].astype(float) + each["part"].replace("", "0").astype(float)
        for each in found
    ]


def _with_named_months(text: pd.Series) -> list[pd.Series]:
    """Read dates one by one if a month's name and a whole year leave no doubt about them."""
    return [_dates(text, "mixed")] if all(map(_NAMED_MONTH.fullmatch, text.dropna())) else []


def _as_dates(numbers: pd.Series) -> list[pd.Series]:
    """Other readings of numbers such as 31122025, 12.2025 and 2025.11."""
    if not numbers.between(1, 1e8).all():
        return []
    whole, part = divmod((numbers.astype(float) * 1e4).round().astype(np.int64), 10_000)
    if part.any():
        return (
            _as_months(whole, part / 100)
            or _as_months(whole, part)
            or _with_bare_months(whole, part)
        )
    if months := _as_months(*divmod(whole, 100)):
        return months
    digits = whole.astype(str)
    if digits.str.fullmatch(r"(19|20)\d\d([1-9]|1[012])").all():
        return [12 * digits.str[:4].astype(int) + digits.str[4:].astype(int)]
    for form, width in ("%Y%m%d", 8), ("%Y%m", 6), *_DIGITS_WITH_THE_YEAR_LAST:
        if digits.str.len().isin([width - 1, width]).all():
            dates = _dates(digits.str.zfill(width), form)
            if dates.dt.year.between(*_YEARS).all():
                return [dates]
    return []


def _as_months(months: pd.Series, years: pd.Series) -> list[pd.Series]:
    """If these are months, and years of four digits or a few successive ones of two."""
    is_short = years.max() < 100 and years.max() - years.min() + 1 == years.nunique() <= 10
    fits = months.between(1, 12).all() and (is_short or years.between(*_YEARS).all())
    return [12 * years + months] * bool(fits)


def _with_bare_months(years: pd.Series, decimals: pd.Series) -> list[pd.Series]:
    """Months that are written 01 to 09 are in order as numbers, and others are not."""
    months = (decimals // 1000).where(decimals % 1000 == 0, decimals / 100)
    fits = years.between(*_YEARS).all() and months.isin(range(1, 13)).all()
    return [12 * years + months] * bool(fits and decimals.min() >= 1000)


def _fits(cell: str, form: str) -> bool:
    return bool(_dates(pd.Series([cell]), form).count())


def _dates(text: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(text, format=form, errors="coerce", utc=True)
