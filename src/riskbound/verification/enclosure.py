"""Follow an attack through a monotone step, by the interval that each of its outputs stays in.

Each output gets two further raw columns, which stand for its fall and its rise. Their range is
[0, 0], so a row's value in them is the room that it has. See docs/theory/worst-case.md.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Matrix, dense
from riskbound.preprocessing.affine import selecting
from riskbound.preprocessing.step import OTHERWISE, RisingFunction, UnverifiableError
from riskbound.threat import ThreatModel, dual, norm
from riskbound.threat.worst_case import room

_ULPS, _LEAST_SLACK = 256, 1e-12
_HALVINGS = 60


class MovedRows(Protocol):
    """What an enclosure needs of the `AttackedRows` before its step."""

    @property
    def raw(self) -> Matrix: ...
    @property
    def threat(self) -> ThreatModel: ...
    @property
    def jacobian(self) -> Matrix: ...
    @property
    def coarsest(self) -> float: ...
    @property
    def features(self) -> Matrix: ...
    @property
    def reach(self) -> Array: ...
    def step_errors(self, rows: Array, columns: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class Enclosure:
    """The step's inputs in `columns` stay between `low` and `high`.

    Its outputs may fall by `falls` from `centre`, and rise by `rises`.
    """

    before: MovedRows
    step: RisingFunction
    columns: Array
    low: Array
    high: Array
    centre: Array
    falls: Array
    rises: Array

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, rows: MovedRows, step: RisingFunction, outputs: Matrix) -> "Enclosure":
        """`outputs` are those that the model's own step gives for the rows as they are."""
        if sparse.issparse(rows.features):
            raise UnverifiableError(
                f"An attack on sparse rows cannot be followed through a step of the kind "
                f"{step.kind!r}. Make the rows dense. {OTHERWISE}"
            )
        columns = np.flatnonzero(rows.reach[0])
        given, centre = rows.features[:, columns], outputs[:, columns]
        down, up = _rooms(rows, columns)
        errors = np.nan_to_num(rows.step_errors(np.arange(len(given)), columns))
        slack, ends = max(_ULPS * rows.coarsest, _LEAST_SLACK), []
        for side, size in ((-1, down), (1, up)):
            end = given + side * size
            further = end + side * (errors + 2 * rows.coarsest * (np.abs(end) + size) * (size > 0))
            found = _applied(step, further, columns, side * slack)
            # A range may end just where the function does, as 0 is for a square root.
            is_edge = np.isnan(found) & (errors == 0)
            ends.append(np.where(is_edge, _applied(step, end, columns, side * slack), found))
        is_covered = (ends[0] <= centre) & (centre <= ends[1]) & np.isfinite(ends[1] - ends[0])
        if (is_odd := ~(is_covered | np.isnan(given))).any():
            i, j = np.argwhere(is_odd)[0]
            raise UnverifiableError(
                f"The attack can take a value of {given[i, j]:g} to between "
                f"{given[i, j] - down[i, j]:g} and {given[i, j] + up[i, j]:g}, where the step "
                f"{getattr(step, 'name', step.kind)} is undefined or cannot be bounded. Confine "
                "the attacker with a feature range, or move that column one way only."
            )
        sizes = (np.nan_to_num(np.abs(each - centre)) * (1 + _LEAST_SLACK) for each in ends)
        return cls(rows, step, columns, given - down, given + up, centre, *sizes)

    @property
    def _rooms(self) -> Array:
        """The further raw columns, of which only those that some row can move are `_kept`."""
        return np.hstack([self.falls, -self.rises])

    @property
    def _kept(self) -> Array:
        return np.flatnonzero(self._rooms.any(axis=0))

    def further_columns(self, width: int) -> tuple[Matrix, ThreatModel, Matrix]:
        """The raw rows and the threat with them, and the Jacobian to so many outputs."""
        raw, threat, rooms = self.before.raw, self.before.threat, self._rooms[:, self._kept]
        zeros = np.zeros(rooms.shape[1])
        wider = replace(
            threat,
            radii=np.append(threat.radii, np.abs(rooms).max(axis=0)),
            q=np.inf,
            low=np.append(threat.low, zeros),
            high=np.append(threat.high, zeros),
        )
        own = selecting(width, np.tile(self.columns, 2)[self._kept]).T
        jacobian = sparse.vstack([sparse.csr_array((raw.shape[1], width)), own], format="csr")
        return np.hstack([dense(raw), rooms]), wider, jacobian

    @np.errstate(all="ignore")
    def pulled_back(self, chosen: Array, shifts: Array) -> Array:
        """Moves of the earlier raw columns that come near to these moves of all."""
        threat, (own, further) = self.before.threat, np.hsplit(shifts, [self.before.raw.shape[1]])
        rooms, both = self._rooms[chosen], np.zeros((len(chosen), 2 * len(self.columns)))
        both[:, self._kept] = further
        wanted = np.add(*np.hsplit(np.clip(both, -rooms.clip(min=0), -rooms.clip(max=0)), 2))
        near = given = self.before.features[chosen][:, self.columns]
        far = np.where(wanted < 0, self.low[chosen], self.high[chosen])
        for _ in range(_HALVINGS):
            middle = (near + far) / 2
            change = _applied(self.step, middle, self.columns, 0.0) - self.centre[chosen]
            is_enough = np.sign(wanted) * (change - wanted) >= 0
            near, far = np.where(is_enough, near, middle), np.where(is_enough, middle, far)
        # Exact where each input has a raw column of its own, and otherwise a guess.
        slopes = sparse.csr_array(self.before.jacobian[:, self.columns])
        needed = np.nan_to_num(far - given) * (wanted != 0)
        moves = np.nan_to_num((needed @ slopes.T) / (slopes * slopes).sum(axis=1))
        moves = np.clip(np.where(moves != 0, moves, own), -threat.radii, threat.radii)
        lengths = norm(np.nan_to_num(moves / threat.radii), threat.q)
        return np.asarray(moves / np.maximum(lengths, 1)[:, None])


def _rooms(rows: MovedRows, columns: Array) -> tuple[Array, Array]:
    """How far the attack can lower these features of each row, and raise them."""
    threat, jacobian = rows.threat, sparse.csr_array(rows.jacobian[:, columns])
    moving = np.flatnonzero(abs(jacobian).sum(axis=1) * threat.radii)
    raw, radii, slopes = dense(rows.raw[:, moving]), threat.radii[moving], jacobian[moving]
    down, up = (radii * room(threat, raw, side, moving) for side in (1, -1))
    rises, falls = slopes.maximum(0), (-slopes).maximum(0)
    reach = sparse.linalg.norm(abs(slopes) * radii[:, None], dual(threat.q), axis=0)
    return np.minimum(down @ rises + up @ falls, reach), np.minimum(
        up @ rises + down @ falls, reach
    )


def _applied(step: RisingFunction, values: Array, columns: Array, slack: float) -> Array:
    pairs = zip(values.T, columns.tolist(), strict=True)
    return np.column_stack([step.apply(each, column, slack) for each, column in pairs])
