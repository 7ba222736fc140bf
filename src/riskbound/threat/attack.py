"""The attack as it was asked for, and how it comes to apply to given columns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.inputs import Array, Rows, as_pandas, column_names, numeric_columns
from riskbound.options import option, parsers
from riskbound.options.limits import column_limits
from riskbound.threat.ball import Ball, exponent
from riskbound.threat.domain import ColumnDomain
from riskbound.threat.model import ThreatModel
from riskbound.threat.move import Move, Position
from riskbound.threat.radii import RelativeRadius

OTHERS = "*"
_NOTHING_MOVES = "The attack would move nothing, as each of its columns is fixed or does not vary."


class _ForEveryColumn(dict[Any, Any]):
    """A dict of radii that was given as `eps`, and so must name each column."""


@dataclass(frozen=True, eq=False, repr=False)
class Attack:
    """What an attacker may change in each row.

    Pass it as `attack`, in place of `eps`, when one radius for all columns is not enough: for moves
    in one direction, for categories and missing values, or when only some classes cheat.

    Parameters
    ----------
    moves : float, str, array or dict
        Whatever `eps` takes, or a dict from column to move. A column that the dict does not name
        cannot change, and the key "*" stands for all other numeric columns. A move is one of these:

        - a radius: 5000 in the column's units, "0.1sd", or "5%" of its range;
        - a tuple (lowest change, highest change), such as (0, 20) or ("-0.1sd", 0);
        - "any", for any category, including a missing value and one that the model never saw;
        - a list of categories, in which None is a missing value;
        - "blank", for a missing value, or a list of a tuple and "blank".
    norm : {1, 2, "inf"}, default="inf"
        How the moves add up. Under "inf", every column can make its full move at once. Under 1 and
        2, the numeric columns share one budget, in which a column's unit is the longer side of its
        range. Categories and missing values cost nothing.
    feature_range : (low, high), optional
        Two numbers, or two arrays with one for each feature. No value is moved out of this range,
        or further out of it.
    classes : list of labels, optional
        Only rows of these true classes attack. By default all rows do.
    fixed : list of str or int, optional
        The names or positions of columns that cannot change, whatever `moves` says.
    whole : list of str or int, or "*", optional
        The columns that can be moved to whole numbers only, or "*" for all numeric ones. A radius
        of 1.5 then moves a value by 1, and one of 0.7 does not move it.
    limits : dict, optional
        For each column, its (lowest value, highest value), in which None is an open end. No value
        is moved out of its limits, or further out of them.
    effort : int, optional
        How many times their usual work the verifiers of networks, trees and kernels may spend on a
        row. More can prove rows that would stay undecided. None means 1.

    References
    ----------
    docs/attackers.md has the details, and docs/theory/worst-case.md the proofs.

    Examples
    --------
    >>> from riskbound import Attack
    >>> Attack({"Income": (0, 20), "Job": "any"}, classes=["bad"])
    Attack({'Income': (0, 20), 'Job': 'any'}, classes=['bad'])
    """

    moves: Any
    _: KW_ONLY
    norm: Any = "inf"
    feature_range: Any = None
    classes: Any = None
    fixed: Any = None
    whole: Any = None
    limits: Any = None
    effort: int | None = None

    def __post_init__(self) -> None:
        if self._by_column is not None and self.norm is not None:
            exponent(self.norm, "norm")
        if self._classes == ():
            raise ValueError("classes is empty, so nobody would attack. Leave it out for all.")
        self._limits_by_column()
        if self.effort is not None:
            parsers.count("effort", self.effort)

    @classmethod
    def of(
        cls,
        attack: "Attack | None",
        eps: Any,
        attack_norm: Any = None,
        feature_range: Any = None,
        fixed: Any = None,
    ) -> "Attack":
        """Make one attack of a public function's arguments. None stands for what is left open."""
        if attack is None:
            moves = _ForEveryColumn(eps) if isinstance(eps, Mapping) else eps
            return cls(moves, norm=attack_norm, feature_range=feature_range, fixed=fixed)
        if not isinstance(attack, Attack):
            raise ValueError(f"attack must be an Attack, such as Attack({attack!r}).")
        given = {
            "eps": eps is not None and cls.of(None, eps).is_active,
            "attack_norm": attack_norm is not None
            and exponent(attack_norm) not in (np.inf, exponent(attack.norm)),
            "feature_range": feature_range is not None,
            "fixed": fixed is not None,
        }
        for name in (name for name, is_given in given.items() if is_given):
            raise ValueError(f"Give either {name} or attack, not both: the Attack holds it all.")
        if attack.moves is None:
            raise ValueError("The Attack has no moves. Give a radius, or a dict by column.")
        return attack

    @classmethod
    def from_threat(cls, threat: ThreatModel) -> "Attack":
        """Make the attack that gives this threat model again, on columns in the same order."""
        moves: Any = threat.eps
        if threat.moves is not None and threat.is_active:
            moves = {Position(j): replace(move, coded_blank=()) for j, move in threat.moves.items()}
        domains = {Position(j): domain for j, domain in threat.domains.items()}
        return cls(
            moves,
            norm=threat.attack_norm,
            feature_range=threat.feature_range,
            classes=threat.attacker,
            whole=[j for j, domain in domains.items() if domain.is_whole] or None,
            limits={j: domain.limits for j, domain in domains.items() if domain.has_limits} or None,
            effort=threat.effort if threat.effort > 1 else None,
        )

    @classmethod
    def enclosing_box(cls, threat: ThreatModel) -> "Attack":
        """Make the attack with a threat model's moves, each with a budget of its own."""
        return replace(cls.from_threat(threat), norm="inf")

    @cached_property
    def _by_column(self) -> dict[Any, Move] | None:
        """Parse each column's move, if the attack is given column by column."""
        if not isinstance(self.moves, Mapping) or isinstance(self.moves, _ForEveryColumn):
            return None
        return {column: Move.parse(column, given) for column, given in self.moves.items()}

    @cached_property
    def _classes(self) -> tuple[Any, ...] | None:
        """Sort the classes that attack, as plain values. None stands for all."""
        if self.classes is None:
            return None
        listed = self.classes if pd.api.types.is_list_like(self.classes) else [self.classes]
        plain = (each.item() if isinstance(each, np.generic) else each for each in listed)
        return tuple(sorted(set(plain), key=lambda label: (isinstance(label, str), label)))

    def _limits_by_column(self) -> dict[Any, tuple[float, float]]:
        """Parse the limits of each column that has some."""
        return {} if self.limits is None else column_limits("limits", self.limits)

    @cached_property
    def relative(self) -> RelativeRadius | None:
        """Give the one radius of all columns, if it is in sd or in percent."""
        return RelativeRadius.parse(self.moves)

    @property
    def is_by_column(self) -> bool:
        """Tell whether each column has a move of its own."""
        return self._by_column is not None

    @property
    def is_active(self) -> bool:
        """Tell whether the attacker can change anything."""
        if self._by_column is not None:
            return any(move.is_active for move in self._by_column.values())
        return bool(np.any(np.asarray(self.moves) != 0))

    @property
    def needs_rows(self) -> bool:
        """Tell whether some radius must be measured on rows."""
        sizes = [each for move in (self._by_column or {}).values() for each in move.unmeasured]
        return any(map(self._is_from_rows, [self.relative] if self.relative else sizes))

    def _is_from_rows(self, size: RelativeRadius) -> bool:
        """Tell whether this radius is measured on rows, and not on a declared range."""
        return size.unit == "sd" or self.feature_range is None

    def named_columns(self, names: Sequence[Any] | None) -> tuple[list[Any], list[Any]]:
        """List those of these columns that the attack moves by name, and those that it fixes."""
        moved: list[Any] = []
        if self._by_column is not None:
            moved = [column for column, move in self._by_column.items() if move.is_active]
        elif isinstance(self.moves, Mapping | pd.Series):
            moved = [column for column, radius in dict(self.moves).items() if radius != 0]
        return _by_name(moved, names), _by_name(_listed(self.fixed), names)

    def declared_columns(self, names: Sequence[Any] | None) -> list[Any]:
        """List those of these columns that are named as whole-numbered, or given limits."""
        return _by_name([*_listed(self.whole), *self._limits_by_column()], names)

    def columns_measured_in(self, unit: str, X: Rows) -> Array:
        """Mark the columns of X whose radius depends on their "sd" or their "range" in rows."""

        def is_in_unit(size: RelativeRadius | None) -> bool:
            return size is not None and size.unit == unit and self._is_from_rows(size)

        threat = self.unmeasured_on(X)
        found: Array = (threat.radii > 0) & is_in_unit(self.relative)
        for j, move in (threat.moves or {}).items():
            found[j] = is_in_unit(move.down.relative) or is_in_unit(move.up.relative)
        return found

    def filled_from(self, other: "Attack") -> "Attack":
        """Take the other attack's choice wherever this one has made none."""
        names = ["moves", "norm", "feature_range", "whole", "limits", "effort"]
        if self.moves is None:
            # Who attacks, and what is spared, go with the moves.
            names += ["classes", "fixed"]
        left_open = [name for name in names if getattr(self, name) is None]
        return replace(self, **{name: getattr(other, name) for name in left_open})

    def also_fixing(self, columns: Iterable[Any]) -> "Attack":
        """Spare these columns too."""
        return replace(self, fixed=[*_listed(self.fixed), *columns] or None)

    def scaled(self, factor: float) -> "Attack":
        """Give this attack with each radius times `factor`. At 0 no category changes either."""
        if not factor:
            return replace(self, moves=0.0, classes=None)
        if self._by_column is not None:
            return replace(self, moves={c: m.scaled(factor) for c, m in self._by_column.items()})
        if self.relative is not None:
            return replace(self, moves=self.relative.scaled(factor).as_typed())
        is_series = isinstance(self.moves, pd.Series)
        return replace(self, moves=factor * (self.moves if is_series else np.asarray(self.moves)))

    def rearranged(self, names: list[Any] | None, order: Array, width: int) -> "Attack":
        """Carry the attack over to rows of this width, in which its columns stand at `order`."""

        def moved(values: Any) -> Any:
            if isinstance(values, Mapping | pd.Series) and names is not None:
                values = [values[name] for name in names]
            if np.ndim(values) == 0 or len(values) != len(order):
                return values
            ordered = np.zeros(width)
            ordered[order[order >= 0]] = np.asarray(values)[order >= 0]
            return ordered

        def place(column: Any) -> Any:
            j = _position(column, names, len(order))
            return column if j is None else Position(order[j])

        ends = None if self.feature_range is None else tuple(map(moved, self.feature_range))
        if self._by_column is None:
            moves = moved(self.moves)
        else:
            moves = {place(c): move for c, move in self._by_column.items() if place(c) != -1}
        fixed = [place(column) for column in _listed(self.fixed) if place(column) != -1]
        whole = [place(column) for column in _listed(self.whole) if place(column) != -1]
        limits = {place(c): pair for c, pair in self._limits_by_column().items() if place(c) != -1}
        return replace(
            self,
            moves=moves,
            feature_range=ends,
            fixed=fixed or None,
            whole=None if self.whole is None else whole,
            limits=None if self.limits is None else limits,
        )

    def on(
        self,
        X: Rows,
        measured_on: Rows | None = None,
        categorical: Any = (),
        names: Sequence[Any] | None = None,
    ) -> ThreatModel:
        """Make the threat model for the columns of X. Relative radii are `measured_on` other rows.

        `categorical` lists positions of further text, and `names` names the columns of an array.
        """

        def measure(size: RelativeRadius) -> Array:
            if measured_on is None:
                raise ValueError(
                    f"A radius of {size} would be measured on the very rows that are being "
                    "judged. Give the radii as numbers, or use certify or CertifiedClassifier, "
                    "which measure them on other rows."
                )
            return size.measure(measured_on)

        return self._on(as_pandas(X), measure, list(categorical), names)

    def unmeasured_on(self, X: Rows) -> ThreatModel:
        """Make a threat model with 1 for each radius yet to be measured, to check the rest."""
        return self._on(as_pandas(X), lambda _: np.ones(X.shape[1]), [], None)

    def _on(
        self,
        X: Rows,
        measure: Callable[[RelativeRadius], Array],
        categorical: list[int],
        names: Sequence[Any] | None,
    ) -> ThreatModel:
        """Make the threat model for the columns of X, with a way to `measure` relative radii."""
        q = exponent(self.norm)
        if X.ndim != 2:
            if self.is_active:
                raise ValueError(
                    f"X has {X.ndim} dimension(s), but an attack needs rows by features. Reshape "
                    "your data, for instance with X.reshape(len(X), -1)."
                )
            return ThreatModel.none(q)
        low, high = _limits(X, self.feature_range)
        is_numeric = numeric_columns(X).copy()
        is_numeric[categorical] = False
        names = column_names(X) or names

        @cache
        def radii_of(size: RelativeRadius) -> Array:
            return measure(size) if self._is_from_rows(size) else size.amount * (high - low)

        def radius_of(column: int, size: RelativeRadius) -> float:
            return float(radii_of(size)[column])

        fixed = [_existing(each, names, X.shape[1], "fixed") for each in _listed(self.fixed)]
        unmoved = []
        if self._by_column is None:
            asked = _radii(X, radii_of(self.relative) if self.relative else self.moves)
            radii = asked * is_numeric
            moves = None
            if asked.any() and not radii.any():
                raise ValueError(
                    "eps would move nothing, as its columns hold text or categories. Make them "
                    "numbers."
                )
            radii[fixed] = 0
            if self.relative and self.relative.amount and not radii.any():
                raise ValueError(
                    f"A radius of {self.relative} would move nothing, as every column is fixed, "
                    "holds categories or does not vary. Give it in the columns' units."
                )
            if asked.any() and not radii.any():
                raise ValueError(_NOTHING_MOVES)
        else:
            radii = np.zeros(X.shape[1])
            moves = {}
            placed = _placed(self._by_column, names, is_numeric)
            for j, given in placed.items():
                move = given.measured(partial(radius_of, j))
                name = j if names is None else names[j]
                _require_suitable(name, move, X)
                if move.is_active and j not in fixed:
                    radii[j] = move.radius
                    moves[j] = move
                elif given.is_active and given is not self._by_column.get(OTHERS):
                    if j not in fixed:
                        raise ValueError(
                            f"The attack moves {name!r} by a share of its spread, but its values "
                            "do not vary, so nothing would move. Give that in the column's units."
                        )
                    unmoved.append(
                        f"The attack names {name!r}, which is fixed, so the bound covers no change "
                        "to it."
                    )
            if not moves and any(move.is_active for move in placed.values()):
                raise ValueError(_NOTHING_MOVES)
        threat = ThreatModel(
            radii, q, low, high, names, self.relative, moves, self._classes, tuple(unmoved)
        )
        domains = self._domains(threat, numeric_columns(X))
        return replace(threat, domains=domains, effort=int(self.effort or 1))

    def _domains(self, threat: ThreatModel, is_numeric: Array) -> dict[int, ColumnDomain]:
        """Gather, by position, which of a threat's columns are whole-numbered or have limits."""

        def position(column: Any, argument: str) -> int:
            j = _existing(column, threat.names, len(is_numeric), option(argument))
            if not is_numeric[j]:
                raise ValueError(
                    f"{option(argument)} names {threat.name(j)!r}, which holds text or categories. "
                    "It is for columns of numbers."
                )
            return j

        whole: set[int] = set()
        for column in _listed(self.whole):
            if column == OTHERS and OTHERS not in (threat.names or ()):
                whole.update(np.flatnonzero(is_numeric).tolist())
            else:
                whole.add(position(column, "whole"))
        limits = {}
        for column, (low, high) in self._limits_by_column().items():
            if (j := position(column, "limits")) in limits:
                raise ValueError(f"{option('limits')} names {threat.name(j)!r} twice.")
            if low > threat.high[j] or high < threat.low[j]:
                raise ValueError(
                    f"The limits of {threat.name(j)!r} lie outside {option('feature_range')}, so "
                    "no value would be possible."
                )
            limits[j] = low, high
        return {
            j: ColumnDomain(threat.name(j), j in whole, *limits.get(j, ()))
            for j in sorted({*whole, *limits})
        }

    def __repr__(self) -> str:
        usual = {field.name: repr(field.default) for field in fields(self) if field.kw_only}
        given = {name: repr(getattr(self, name)) for name in usual}
        own = (f", {name}={value}" for name, value in given.items() if value != usual[name])
        return f"Attack({self.moves!r}{''.join(own)})"


def ball_on(X: Rows, eps: Any, attack_norm: Any) -> Ball:
    """Make the ball that the arguments `eps` and `attack_norm` describe on the columns of X."""
    return Attack.of(None, eps, attack_norm).on(X).enclosing_ball()


def _listed(columns: Any) -> list[Any]:
    """Turn nothing, one column or several into a list."""
    return [] if columns is None else [columns] if np.ndim(columns) == 0 else list(columns)


def _by_name(columns: Iterable[Any], names: Sequence[Any] | None) -> list[Any]:
    """Name those of these columns that are among the `names`."""
    found = (names[e] if names and isinstance(e, Position) else e for e in columns)
    return [each for each in found if each in (names or ())]


def _position(column: Any, names: Sequence[Any] | None, width: int) -> int | None:
    """Find a column by its name or else its position. None if there is no such column."""
    if not isinstance(column, Position) and column in (names or ()):
        return list(names or ()).index(column)
    is_position = column in range(width) and not isinstance(column, bool | np.bool_)
    return int(column) if is_position else None


def _existing(column: Any, names: Sequence[Any] | None, width: int, argument: str) -> int:
    """Find a column's position, or raise an error that blames this `argument`."""
    if (j := _position(column, names, width)) is None:
        raise ValueError(f"{argument} names {column!r}, which is no name or position of a column.")
    return j


def _placed(
    moves: Mapping[Any, Move], names: Sequence[Any] | None, is_numeric: Array
) -> dict[int, Move]:
    """Key the moves by their columns' positions, in the order in which they were given."""
    has_others = OTHERS in moves and OTHERS not in (names or ())
    placed: dict[int, Move] = {}
    for column, move in moves.items():
        if has_others and column == OTHERS:
            continue
        j = _existing(column, names, len(is_numeric), "The attack")
        name = j if names is None else names[j]
        if j in placed or (isinstance(column, str) and list(names or ()).count(column) > 1):
            raise ValueError(f"The attack's column {name!r} occurs twice. Name it once.")
        if move.radius != 0 and not is_numeric[j]:
            raise ValueError(
                f"Column {name!r} holds text or categories, which a radius or a range cannot "
                'move. Give it "any", or the categories that it may take.'
            )
        placed[j] = move
    if not has_others:
        return placed
    if moves[OTHERS].changes_category or not is_numeric.any():
        raise ValueError(f'"{OTHERS}" stands for numeric columns. Name those with categories.')
    others = [j for j in np.flatnonzero(is_numeric).tolist() if j not in placed]
    return placed | dict.fromkeys(others, moves[OTHERS])


def _require_suitable(name: Any, move: Move, X: Rows) -> None:
    """Refuse a move without an end, or one that sparse rows cannot make."""
    if not np.isfinite(move.radius):
        raise ValueError(f"The move of {name!r} is a share of a range that has no end.")
    if move.is_discrete and sparse.issparse(X):
        raise ValueError(
            f"Sparse rows have neither categories nor blanks, so column {name!r} can only be "
            "given a radius or a range."
        )


def _per_feature(X: Rows, value: Any, name: str) -> Array:
    """Turn the argument `name` into a number for each column of X."""
    names = column_names(X)
    if names and isinstance(value, Mapping | pd.Series):
        by_name = dict(value)
        if odd := [key for key in [*by_name, *names] if key not in names or key not in by_name]:
            raise ValueError(f"{name} must name each column of X and no other; check {odd[0]!r}.")
        value = [by_name[column] for column in names]
    try:
        values = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number, or one for each feature: {value!r}.") from None
    if values.shape not in ((), (X.shape[1],)):
        raise ValueError(
            f"{name} has shape {values.shape}, but X has {X.shape[1]} features. "
            "Give one number, or one for each feature."
        )
    return np.broadcast_to(values, X.shape[1]).copy()


def _radii(X: Rows, eps: Any) -> Array:
    """Validate `eps`, and give a radius for each column of X."""
    radii = _per_feature(X, eps, "eps")
    if not np.isfinite(radii).all():
        raise ValueError("eps must be a finite radius, not NaN or infinite. Use 0 for no attack.")
    if radii.min() < 0:
        raise ValueError(
            f"eps is a radius and cannot be negative; got {radii.min():g}. Use 0 or more."
        )
    return radii


def _limits(X: Rows, feature_range: Any) -> tuple[Array, Array]:
    """Validate a feature range, and give its two ends for each column of X."""
    if feature_range is None:
        feature_range = -np.inf, np.inf
    try:
        lowest, highest = feature_range
    except (TypeError, ValueError):
        raise ValueError(f"feature_range must be (low, high); got {feature_range!r}.") from None
    low, high = (_per_feature(X, end, "feature_range") for end in (lowest, highest))
    if not (np.all(low <= high) and np.any(low < high)):
        raise ValueError(f"feature_range needs its low end below its high end: {feature_range!r}.")
    return low, high
