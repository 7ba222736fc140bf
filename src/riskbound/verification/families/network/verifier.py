"""From attacked rows to each row's domain, and from points in it back to attacks."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from riskbound.inputs import Array, Matrix, blocks, dense, require_finite
from riskbound.threat.worst_case import room
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.network.layers import Layer
from riskbound.verification.families.network.relaxation import (
    Domain,
    Graph,
    Units,
    aim,
    bound_units,
    optimise,
)
from riskbound.verification.families.network.row_search import RowSearch
from riskbound.verification.families.network.wide_ranges import bound_wide_units, is_large
from riskbound.verification.model import Change, ClassVerifier

_TINY = float(np.finfo(float).tiny)
_SINGLE = float(np.finfo(np.float32).eps)
# Far more than our own sums of doubles can round away, relative to their terms.
_OWN_ROUNDING = 1e-11
# Beyond this, float32 may overflow.
_LARGEST = 1e30


class NetworkVerifier(ClassVerifier):
    """Whether each margin exceeds the `required`: one for each class, or for each row and class.

    `least_margins` are the bounds on the margins from one plain pass.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        in_float32: bool,
        rows: AttackedRows,
        true_class: int,
        required: Array,
    ) -> None:
        require_finite(rows.features)
        self.layers = layers
        self.rows = rows
        self.true_class = true_class
        self._precision = max(rows.precision, _SINGLE if in_float32 else 0.0)
        self._moving = np.flatnonzero(
            cast(Matrix, abs(rows.jacobian)).sum(axis=1) * rows.threat.radii
        )
        self._spans = rows.choices.spans if rows.choices else []
        self._first_option = np.cumsum([len(self._moving), *map(len, self._spans)])
        self._graph = self._whole_graph()
        self._is_large = is_large(self._graph)
        self._units = Units.empty(self._graph.starts[-1])
        self._points: dict[int, Array] = {}
        n_rows = rows.raw.shape[0]
        shape = (rows.raw.shape[0], len(layers[-1].bias))
        self.least_margins = np.full(shape, -np.inf)
        self.margin_lower_bounds = np.zeros(n_rows)
        self.is_undecided: Array = np.zeros(n_rows, dtype=bool)
        required = np.broadcast_to(required, shape)
        for block in blocks(n_rows, rows.raw.shape[1] + sum(layers[0].weights.shape)):
            for row, domain in self._domains(np.arange(block.start, block.stop)):
                self.margin_lower_bounds[row] = self._verify(row, domain, required[row])

    def _whole_graph(self) -> Graph:
        """Lay the network out as flat arrays, with the attacker's variables as layer 0.

        The first layer's bias and the options' weights are left for each row to fill in.
        """
        first, *others = self.layers
        threat = self.rows.threat
        moves = np.zeros((self._first_option[-1], len(first.bias)))
        slopes = self.rows.jacobian[self._moving] @ first.weights
        moves[: len(self._moving)] = threat.radii[self._moving, None] * slopes
        matrices = [moves, *(layer.weights for layer in others)]
        shares = [each.n_operations * self._precision + _OWN_ROUNDING for each in others]
        pairs = list(zip(shares, others, strict=True))
        unset = np.zeros(sum(moves.shape))
        sizes = [len(moves), *(each.shape[1] for each in matrices)]
        errors = [0 * moves, *(share * layer.weight_sizes for share, layer in pairs)]
        return Graph(
            np.cumsum([0, *sizes]),
            np.append(0, np.cumsum(np.repeat([0, *sizes[:-1]], sizes))),
            np.concatenate([each.T.ravel() for each in matrices]),
            np.concatenate([each.T.ravel() for each in errors]),
            np.concatenate([unset, *(layer.bias for layer in others)]),
            np.concatenate([unset, *(share * layer.bias_sizes for share, layer in pairs)]),
        )

    def _first_layer(self, rows: AttackedRows, chosen: Array) -> tuple[Array, Array]:
        """Compute the first layer's values on these rows, and how far rounding can move them."""
        layer = self.layers[0]
        features = dense(rows.features[chosen])
        sizes = np.abs(features) + rows.reach
        share = layer.n_operations * self._precision + _OWN_ROUNDING
        errors = _row_by_row(share * sizes + rows.feature_errors(chosen), layer.weight_sizes)
        errors[sizes.max(axis=1) > _LARGEST] = np.inf
        return _row_by_row(features, layer.weights) + layer.bias, errors + share * layer.bias_sizes

    def _domains(self, chosen: Array) -> Iterator[tuple[int, Domain]]:
        """Yield each row with its domain, after filling that row into the shared graph.

        The graph is therefore that of the row last yielded.
        """
        rows = self.rows
        graph = self._graph
        moving = self._moving
        values, errors = self._first_layer(rows, chosen)
        raw = dense(rows.raw[chosen][:, moving])
        first = slice(*graph.starts[1:3])
        down, up = (np.ascontiguousarray(room(rows.threat, raw, e, moving)) for e in (1, -1))
        if choices := rows.choices:
            require_finite(choices.probes.features)
            everyone = np.arange(choices.probes.raw.shape[0])
            table, doubts = self._first_layer(choices.probes, everyone)
            for span, current in zip(self._spans, choices.own[chosen].T, strict=True):
                errors += 2 * (doubts[span].max(axis=0, initial=0) + doubts[current])
        weights = graph.weights[: graph.offsets[first.stop]].reshape(values.shape[1], -1)
        for i, row in enumerate(chosen.tolist()):
            graph.bias[first] = values[i]
            graph.bias_errors[first] = errors[i]
            for g, span in enumerate(self._spans if choices else ()):
                assert choices is not None
                shifts = table[span] - table[choices.own[row, g]]
                weights[:, self._first_option[g] : self._first_option[g + 1]] = shifts.T
            yield row, Domain(down[i], up[i], float(rows.threat.q), self._first_option)

    def _verify(self, row: int, domain: Domain, required: Array) -> float:
        """Give a number that is positive only if this row's margins all exceed the `required`.

        It fills in the row's `least_margins`, and keeps the best attack if that is not proven.
        """
        graph = self._graph
        units = self._units
        margins = self.least_margins[row]
        top = len(graph.starts) - 2
        first = int(graph.starts[-2])
        if self._is_large:
            bound_wide_units(graph, domain, units)
        else:
            bound_units(graph, domain, units, 0)
        if not np.all(units.error < _LARGEST * self._precision):
            return -np.inf
        # Scores that lie closer than this may get the same probability.
        true_unit = first + self.true_class
        tie = 16 * self._precision
        for rival in range(len(margins)):
            aim(graph, units, top, true_unit, first + rival)
            floor = optimise(graph, domain, units, top, 0, 0.0)[0]
            margins[rival] = np.inf if rival == self.true_class else floor - tie
        spare = margins - required
        if (least := float(spare.min())) > 0:
            return least
        search = RowSearch(graph, domain, units, self.true_class, required + tie, -spare)
        rows = self.rows
        if search.prove(rows.threat.effort) if rows.is_thorough else search.prove_quickly():
            return _TINY
        self._points[row] = search.point
        self.is_undecided[row] = not search.is_fooled
        return least

    def attempts(self, rows: Array) -> Iterator[Change]:
        nothing = np.zeros(self._graph.starts[1])
        radii = self.rows.threat.radii
        points = np.stack([self._points.get(row, nothing) for row in rows.tolist()])
        shifts = np.zeros((len(rows), len(radii)))
        picks = self.rows.no_picks(len(rows))
        moves, *options = np.split(points, self._first_option[:-1], axis=1)
        shifts[:, self._moving] = moves * radii[self._moving]
        for g, indicators in enumerate(options):
            picks[:, g] = np.round(indicators @ np.arange(1, indicators.shape[1] + 1))
        yield Change(shifts, picks)


def _row_by_row(values: Array, matrix: Array) -> Array:
    """Multiply each row on its own, since BLAS would round it by its place among the others."""
    return np.asarray(np.ascontiguousarray(values)[:, None] @ matrix)[:, 0]
