"""One row's network as quadratic constraints. See docs/theory/networks.md.

The variables are the attacker's, then the positive part of each open unit, and then the negative
part of each. All are scaled, and measured from their values on the unattacked row. Units that are
always off are left out, and in each layer those that are always on come first.

The constraints are a range for each variable, then a product of parts for each open unit, and last
the ball of an L2 attack. Each says that some quadratic is at most 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.families.network.relaxation import Domain, Graph, Units

# Products of smaller weights are subnormal in float32, and so very slow.
_NEGLIGIBLE = 1e-12
_LEAST_SCALE = 1e-100


class LiveLayer(NamedTuple):
    """The weights into a layer's live units. Its open ones have the places `opened` among all."""

    weights: Array
    n_on: int
    opened: slice


class Objectives(NamedTuple):
    """Linear functions of the last live layer's outputs, one a row."""

    weights: Array
    constants: Array

    def take(self, chosen: Array) -> "Objectives":
        """Keep the chosen functions."""
        return Objectives(self.weights[chosen], self.constants[chosen])


class Curvature(NamedTuple):
    """The squares in a weighted sum of the constraints.

    An open unit with the input z and the output y adds `output` y² + 2 `mixed` y z + `value` z².
    """

    moves: Array
    output: Array
    mixed: Array
    value: Array

    @property
    def mixture(self) -> Array:
        """Give the s for which a unit's terms are a multiple of (y - s z)², less one of z²."""
        return -self.mixed / self.output


@dataclass(frozen=True, eq=False)
class Program:
    """Variable i lies between `low[i]` and `high[i]`, and the `ball` weighs the moves' squares.

    An open unit's two parts, plus `positive_start` and `negative_start`, have no positive product.
    The moves are those of the domain's variables `moving`, divided by `move_scales`.
    """

    layers: tuple[LiveLayer, ...]
    low: Array
    high: Array
    positive_start: Array
    negative_start: Array
    ball: Array
    moving: Array
    move_scales: Array
    # The graph's numbers for the open units.
    open_units: Array

    @cached_property
    def moves(self) -> slice:
        """Locate the attacker's variables, and the multipliers of their ranges."""
        return slice(0, len(self.moving))

    @cached_property
    def positives(self) -> slice:
        """Locate the positive parts, and the multipliers of their ranges."""
        return slice(self.moves.stop, self.moves.stop + len(self.positive_start))

    @cached_property
    def negatives(self) -> slice:
        """Locate the negative parts, and the multipliers of their ranges."""
        return slice(self.positives.stop, len(self.low))

    @cached_property
    def products(self) -> slice:
        """Locate the multipliers of the products."""
        return slice(len(self.low), -1)

    def curvature(self, multipliers: Array) -> Curvature:
        """Collect the squares that these multipliers make of the constraints."""
        positive = multipliers[self.positives]
        negative = multipliers[self.negatives]
        product = multipliers[self.products]
        return Curvature(
            moves=multipliers[self.moves] + multipliers[-1] * self.ball,
            output=positive + negative + product,
            mixed=-negative - product / 2,
            value=negative,
        )

    @cached_property
    def at_rest(self) -> "Constraints":
        """Evaluate the constraints on the unattacked row."""
        return Constraints(self, np.zeros((1, len(self.low)), self.low.dtype))

    def in_float32(self) -> "Program":
        """Round the program, for a search whose result is checked on the exact one."""

        def rounded(values: Array) -> Array:
            return np.where(np.abs(values) < _NEGLIGIBLE, 0, values).astype(np.float32)

        names = "low", "high", "positive_start", "negative_start", "ball"
        layers = tuple(layer._replace(weights=rounded(layer.weights)) for layer in self.layers)
        return replace(
            self, layers=layers, **{each: rounded(getattr(self, each)) for each in names}
        )


class Constraints:
    """The constraints, averaged over a cloud of points.

    The first row of `cloud` is its mean. Each further row is an independent spread around that.
    """

    def __init__(self, program: Program, cloud: Array) -> None:
        self.program = program
        self.cloud = cloud
        self.centred = cloud.copy()
        self.centred[0] -= (program.low + program.high) / 2
        self.positive = cloud[:, program.positives].copy()
        self.positive[0] += program.positive_start
        self.negative = cloud[:, program.negatives].copy()
        self.negative[0] += program.negative_start
        self._in_ball = cloud[:, program.moves] * program.ball

    def values(self) -> Array:
        """Compute each constraint's mean, which is at most 0 where it holds."""
        program = self.program
        mean = self.cloud[0]
        spreads = self.cloud[1:]
        ranges = (mean - program.low) * (mean - program.high) + column_dots(spreads, spreads)
        ball = np.vdot(self._in_ball, self.cloud[:, program.moves]) - 1
        return np.concatenate([ranges, column_dots(self.positive, self.negative), ball[None]])

    def slopes(self, multipliers: Array) -> Array:
        """Compute half the gradient of the weighted constraints, for each row of the cloud."""
        program = self.program
        slopes: Array = multipliers[: len(program.low)] * self.centred
        halves = multipliers[program.products] / 2
        slopes[:, program.moves] += multipliers[-1] * self._in_ball
        slopes[:, program.positives] += halves * self.negative
        slopes[:, program.negatives] += halves * self.positive
        return slopes

    def changes(self, shift: Array) -> Array:
        """Compute how the `values` change, to first order, if the cloud is shifted."""
        program = self.program
        products = column_dots(self.positive, shift[:, program.negatives])
        products += column_dots(self.negative, shift[:, program.positives])
        ball = 2 * np.vdot(self._in_ball, shift[:, program.moves])
        return np.concatenate([2 * column_dots(self.centred, shift), products, ball[None]])


def column_dots(first: Array, second: Array) -> Array:
    """Compute the inner product of each column of one matrix with the same column of another."""
    return np.asarray(np.einsum("ij,ij->j", first, second))


def program_of(
    graph: Graph, domain: Domain, units: Units, top: int, sums: Array
) -> tuple[Program, Objectives]:
    """Write the layers below `top` as a program, with a lower bound on each sum of its units.

    Each row of `sums` weighs the units of that layer. A unit's `drift` bounds how far the model's
    rounding takes its input from the program's, in which units that are always on do not round.
    """
    n_options = graph.starts[1] - len(domain.down)
    down = np.append(domain.down, np.zeros(n_options))
    up = np.append(domain.up, np.ones(n_options))
    live = moving = np.flatnonzero(down + up > 0)
    scales = move_scales = (down + up)[moving] / 2
    outputs = np.zeros(len(moving))
    # A row for each earlier unit that is always on: how its rounding moves those of this layer.
    carried = np.zeros((0, 0))
    layers = []
    parts = []
    open_units: list[int] = []
    for layer in range(1, top + 1):
        span = graph.span(layer)
        weights = graph.matrix(layer)[:, live].T
        values = outputs @ weights + graph.bias[span]
        carried = carried @ weights[: carried.shape[1]]
        errors = units.error[span]
        if layer == top:
            break
        is_on = (units.low[span] >= 0) & (units.high[span] > 0)
        is_open = (units.low[span] < 0) & (units.high[span] > 0)
        live = np.append(np.flatnonzero(is_on), np.flatnonzero(is_open))
        n_on = int(is_on.sum())
        drift = (errors + np.abs(carried).sum(axis=0))[live]
        carried = np.vstack([carried[:, is_on], np.diag(errors[is_on])])
        low = units.low[span][live]
        high = units.high[span][live]
        values = values[live]
        weights = scales[:, None] * weights[:, live]
        scales = np.maximum(high - values, values - low) + drift + _LEAST_SCALE
        outputs = np.append(values[:n_on], np.maximum(values[n_on:], 0))
        n_earlier = len(open_units)
        open_units.extend(span.start + live[n_on:])
        layers.append(LiveLayer(weights / scales, n_on, slice(n_earlier, len(open_units))))
        parts.append((np.stack([low, high, values, drift]) / scales)[:, n_on:])

    low, high, at_rest, drift = np.hstack(parts)
    positive = np.maximum(at_rest, 0)
    negative = np.maximum(-at_rest, 0)
    is_in_ball = (moving < len(domain.down)) & (domain.q <= 2)
    program = Program(
        layers=tuple(layers),
        low=np.concatenate([-down[moving] / move_scales, -positive, -drift - negative]),
        high=np.concatenate([up[moving] / move_scales, high - positive, drift - low - negative]),
        positive_start=positive,
        negative_start=negative - drift,
        ball=is_in_ball * move_scales**2,
        moving=moving,
        move_scales=move_scales,
        open_units=np.array(open_units, dtype=int),
    )
    rounding = np.abs(sums) @ errors + np.abs(carried @ sums.T).sum(axis=0)
    return program, Objectives(sums @ weights.T * scales, sums @ values - rounding)
