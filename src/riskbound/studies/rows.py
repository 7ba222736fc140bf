"""The shuffled and scaled rows of a sweep, and its attack sizes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from riskbound.certification.extremes import extreme_rows, findings_on_radii
from riskbound.checks.timeline import Timeline
from riskbound.data import Data, Findings
from riskbound.data.source import listed
from riskbound.inputs import (
    Array,
    Matrix,
    as_signs,
    check_int,
    require_finite,
    take,
    to_float,
)
from riskbound.options import option
from riskbound.preprocessing.affine import FixedScaler
from riskbound.preprocessing.table_coder import TableCoder
from riskbound.stages import announced
from riskbound.threat import Attack, RelativeRadius, standard_deviations

_DEFAULT_SIZE = 1000
_FEWEST_ROWS = 10
_MOST_TEST_ROWS = 10_000
_MOST_MEASURED = 1000
_UNITS: dict[str | None, tuple[Any, str]] = {
    None: (1.0, "the data's units"),
    "sd": ("1sd", "standard deviations"),
    "range": ("100%", "shares of the range"),
}


@dataclass(frozen=True, eq=False)
class StudyRows:
    """An attack of some amount has the radii amount · `eps_unit`, on the scaled features.

    Scaling and radii are measured on the first `n_measured` test rows, which no bound counts.
    The `timeline` is that of the others.
    """

    X: Matrix
    y: Array
    sizes: list[int]
    eps_unit: Array
    unit_name: str
    # The raw columns that cannot be moved, and what was noticed in the raw rows.
    fixed: tuple[Any, ...]
    findings: Findings
    timeline: Timeline
    n_measured: int
    is_balanced: bool

    @classmethod
    def of(
        cls,
        data: Data,
        attack: Attack,
        unit_name: str,
        n: Any,
        standardize: bool,
        balanced: bool,
        rng: np.random.Generator,
    ) -> "StudyRows":
        """Draw from checked rows. The `attack` is that of size 1."""
        X = data.X
        require_finite(X, allow_nan=True)
        if len(classes := np.unique(data.y)) > 2:
            remedy = f", with {option('classes')}" if data.is_from_file else ""
            raise ValueError(
                f"This is defined for two classes, and the label has {len(classes)}: "
                f"{listed(classes)}. Keep two{remedy}."
            )
        signs = as_signs(data.y, len(data))
        order = _alternating(signs, rng) if balanced else rng.permutation(len(data))
        total = len(order)
        if n is None and total < 2 * _FEWEST_ROWS:
            few = (
                f"The smaller class has {total // 2} rows"
                if balanced
                else f"There are {total} rows"
            )
            raise ValueError(f"{few}, too few to train on {_FEWEST_ROWS} rows and test on others.")
        n = min(_DEFAULT_SIZE, total // 4 * 2 if balanced else total // 2) if n is None else n
        sizes = sorted(
            {check_int("n", each, least=_FEWEST_ROWS) for each in np.atleast_1d(n).tolist()}
        )
        if not sizes or sizes[-1] >= total - 1:
            raise ValueError(f"n must leave some of the {total:,} rows for testing; got {n}.")
        if balanced and any(size % 2 for size in sizes):
            raise ValueError(f"A balanced sample needs an even n; got {n}.")
        order = order[: sizes[-1] + _MOST_TEST_ROWS]
        # An even number, which leaves a balanced rest.
        n_measured = int(np.clip((len(order) - sizes[-1]) // 6 * 2, 2, _MOST_MEASURED))
        measured = order[sizes[-1] : sizes[-1] + n_measured]
        extreme = extreme_rows(attack, X, measured)
        order = _without(order, extreme, measured, sizes[-1], signs if balanced else None)
        values = take(X, order)
        signs = signs[order]
        test = take(X, measured)
        if len(np.unique(signs[: sizes[0]])) < 2:
            raise ValueError(f"The first {sizes[0]} rows drawn hold only one class. Raise n.")
        limits = attack.on(X, take(X, np.append(measured, extreme)))
        unmoved = limits.fixed
        findings = data.findings + Findings(warnings=announced(limits.doubts(X)))
        if attack.needs_rows:
            findings += findings_on_radii(n_measured + len(extreme), len(extreme))
        if not sparse.issparse(X):
            coder = TableCoder.learn(test)
            values = coder.transform(values)
            test = coder.transform(test)
            limits = limits.with_indicators(coder.numeric, coder.n_indicators)
        values = to_float(values)
        test = to_float(test)
        scaler = FixedScaler()
        if standardize:
            centre = 0.0 if sparse.issparse(test) else test.mean(axis=0)
            scaler = FixedScaler(centre, _or_one(standard_deviations(test)))
        elif attack.feature_range is not None and limits.is_bounded:
            scaler = FixedScaler(limits.low, _or_one(limits.high - limits.low))
        return cls(
            X=scaler.fit_transform(values),
            y=signs,
            sizes=sizes,
            eps_unit=limits.radii / scaler.scale,
            unit_name=unit_name,
            fixed=unmoved,
            findings=findings,
            timeline=Timeline.of(data)[order[sizes[-1] + n_measured :]],
            n_measured=n_measured,
            is_balanced=balanced,
        )

    @property
    def guessing(self) -> float:
        """Give the error of always answering the larger class, on any held-out rows."""
        _, signs = self.held_out()
        share = float(np.mean((signs if len(signs) else self.y) > 0))
        return min(share, 1 - share)

    def training(self, n: int) -> tuple[Matrix, Array]:
        """Give the first n rows and their signs, which train the models of that sample size."""
        return self.X[:n], self.y[:n]

    def test(self) -> tuple[Matrix, Array]:
        """Give the rows that train no model, and their signs."""
        return self.X[self.sizes[-1] :], self.y[self.sizes[-1] :]

    def measured(self) -> tuple[Matrix, Array]:
        """Give the test rows that no bound counts, and their signs."""
        rows = slice(self.sizes[-1], self.sizes[-1] + self.n_measured)
        return self.X[rows], self.y[rows]

    def held_out(self) -> tuple[Matrix, Array]:
        """Give the test rows that set neither the scaling nor a radius, and their signs."""
        start = self.sizes[-1] + self.n_measured
        return self.X[start:], self.y[start:]


def require_no_violation(violations: tuple[str, ...]) -> None:
    """Stop a study of which no bound would hold."""
    if violations:
        raise ValueError(f"No bound of this sweep would hold. {violations[0]}")


def _without(order: Array, extreme: Array, measured: Array, n: int, signs: Array | None) -> Array:
    """Take the extreme rows out, and keep the measured ones behind the first n.

    With `signs`, the classes still take turns.
    """
    others = order[~np.isin(order, extreme) & ~np.isin(order, measured)]
    if signs is not None:
        others = _in_turns([others[signs[others] == each] for each in (-1, 1)])
    if len(others) < n:
        raise ValueError(
            f"Radii in % or sd depend on each column's extremes, and the {len(extreme):,} rows "
            f"that hold one leave fewer than {n:,} to train on. Lower n, or give a feature range."
        )
    return np.concatenate([others[:n], measured, others[n:]])


def _alternating(signs: Array, rng: np.random.Generator) -> Array:
    """Draw rows of the two classes in turn, for as long as both last."""
    return _in_turns([rng.permutation(np.flatnonzero(signs == each)) for each in (-1, 1)])


def _in_turns(classes: list[Array]) -> Array:
    """Interleave the classes' rows, as far as the smallest class reaches."""
    return np.column_stack([rows[: min(map(len, classes))] for rows in classes]).ravel()


def _or_one(scale: Array) -> Array:
    """Replace each scale of 0 by 1, so that it can be divided by."""
    return np.where(scale > 0, scale, 1.0)


def attack_in_words(eps: float, unit_name: str) -> str:
    """Write an attack size as it would be typed, such as "0.1sd" or "5%"."""
    if unit_name == _UNITS["range"][1]:
        return f"{100 * eps:g}%"
    return f"{eps:g}sd" if unit_name == _UNITS["sd"][1] else f"{eps:g}"


def attack_sizes(eps: Any) -> tuple[list[float], Any, str]:
    """Read a sweep's `eps` as sorted sizes with 0, their unit as an `eps`, and its name."""
    amounts = {0.0}
    units = set()
    for each in [eps] if np.ndim(eps) == 0 else eps:
        relative = RelativeRadius.parse(each)
        amount = float(each) if relative is None else relative.amount
        if not 0 <= amount < np.inf:
            raise ValueError(f"eps is a radius and cannot be negative or infinite; got {each}.")
        amounts.add(amount)
        if amount > 0:
            units.add(None if relative is None else relative.unit)
    if len(units) > 1:
        raise ValueError("The attack sizes mix units. Give all as numbers, all in % or all in sd.")
    return sorted(amounts), *_UNITS[units.pop() if units else None]
