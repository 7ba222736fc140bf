"""From attacked rows to each row's domain, and from points in it back to attacks."""

from collections.abc import Iterator, Sequence

import numpy as np

from riskbound.inputs import Array, blocks, dense, require_finite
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
from riskbound.verification.families.network.search import attack, branch
from riskbound.verification.model import Change, ClassVerifier

# For one row and rival: the multiplications that its bounds may take, and the most bounds.
WORK, MOST_BOUNDS = 100_000_000, 10_000
_QUICK_BOUNDS, _TIGHTENING_STEPS = 30, 6
_TINY, _SINGLE = float(np.finfo(float).tiny), float(np.finfo(np.float32).eps)
# Far more than our own sums of doubles can round away, relative to their terms.
_OWN_ROUNDING = 1e-11
# Beyond this, float32 may overflow.
_LARGEST = 1e30


class NetworkVerifier(ClassVerifier):
    """Each lead must exceed its margin: one for each class, or for each row and class.

    `least_leads` are those of one plain pass.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        in_float32: bool,
        rows: AttackedRows,
        own: int,
        margins: Array,
    ) -> None:
        require_finite(rows.features)
        self.layers, self.rows, self.own = layers, rows, own
        self._precision = max(rows.precision, _SINGLE * in_float32)
        self._moving = np.flatnonzero(abs(rows.jacobian).sum(axis=1) * rows.threat.radii)
        self._spans = rows.choices.spans if rows.choices else []
        self._first_option = np.cumsum([len(self._moving), *map(len, self._spans)])
        self._graph = self._whole_graph()
        self._units = Units.empty(self._graph.starts[-1])
        self._points: dict[int, Array] = {}
        n_rows, shape = rows.raw.shape[0], (rows.raw.shape[0], len(layers[-1].bias))
        self.least_leads, self.margin_lower_bounds = np.full(shape, -np.inf), np.zeros(n_rows)
        margins = np.broadcast_to(margins, shape)
        for block in blocks(n_rows, rows.raw.shape[1] + sum(layers[0].weights.shape)):
            for row, domain in self._domains(np.arange(block.start, block.stop)):
                self.margin_lower_bounds[row] = self._verify(row, domain, margins[row])

    def _whole_graph(self) -> Graph:
        """The first layer's bias and the options' weights are left for each row to fill in."""
        (first, *others), threat = self.layers, self.rows.threat
        moves = np.zeros((self._first_option[-1], len(first.bias)))
        slopes = self.rows.jacobian[self._moving] @ first.weights
        moves[: len(self._moving)] = threat.radii[self._moving, None] * slopes
        matrices = [moves, *(layer.weights for layer in others)]
        shares = [each.n_operations * self._precision + _OWN_ROUNDING for each in others]
        pairs, unset = list(zip(shares, others, strict=True)), np.zeros(sum(moves.shape))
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
        """Its units' values, and how far rounding can move them."""
        layer, features = self.layers[0], dense(rows.features[chosen])
        sizes = np.abs(features) + rows.reach
        share = layer.n_operations * self._precision + _OWN_ROUNDING
        errors = (share * sizes + rows.feature_errors(chosen)) @ layer.weight_sizes
        errors[sizes.max(axis=1) > _LARGEST] = np.inf
        return features @ layer.weights + layer.bias, errors + share * layer.bias_sizes

    def _domains(self, chosen: Array) -> Iterator[tuple[int, Domain]]:
        """The graph is that of the row last given."""
        rows, graph, moving = self.rows, self._graph, self._moving
        values, errors = self._first_layer(rows, chosen)
        raw, first = dense(rows.raw[chosen][:, moving]), slice(*graph.starts[1:3])
        down, up = (np.ascontiguousarray(room(rows.threat, raw, e, moving)) for e in (1, -1))
        if choices := rows.choices:
            require_finite(choices.probes.features)
            everyone = np.arange(choices.probes.raw.shape[0])
            table, doubts = self._first_layer(choices.probes, everyone)
            for span, own in zip(self._spans, choices.own[chosen].T, strict=True):
                errors += 2 * (doubts[span].max(axis=0, initial=0) + doubts[own])
        weights = graph.weights[: graph.offsets[first.stop]].reshape(values.shape[1], -1)
        for i, row in enumerate(chosen.tolist()):
            graph.bias[first], graph.bias_errors[first] = values[i], errors[i]
            for g, span in enumerate(self._spans if choices else ()):
                assert choices is not None
                shifts = table[span] - table[choices.own[row, g]]
                weights[:, self._first_option[g] : self._first_option[g + 1]] = shifts.T
            yield row, Domain(down[i], up[i], float(rows.threat.q), self._first_option)

    def _verify(self, row: int, domain: Domain, margins: Array) -> float:
        graph, units, leads = self._graph, self._units, self.least_leads[row]
        top, first = len(graph.starts) - 2, int(graph.starts[-2])
        bound_units(graph, domain, units, 0)
        if not np.all(units.error < _LARGEST * self._precision):
            return -np.inf
        # Scores that lie closer than this may get the same probability.
        own, tie = first + self.own, 16 * self._precision
        for rival in range(len(leads)):
            aim(graph, units, top, own, first + rival)
            found = optimise(graph, domain, units, top, 0, 0.0)[0]
            leads[rival] = np.inf if rival == self.own else found - tie
        spare = leads - margins
        if (least := float(spare.min())) > 0:
            return least
        rivals = np.argsort(spare)[: np.count_nonzero(~(spare > 0))].tolist()
        point, needed = np.zeros(graph.starts[1]), margins + tie
        self._points[row] = point
        for rival in rivals:
            aim(graph, units, top, own, first + rival)
            units.output[:] = 0
            if attack(graph, domain, units, own, first + rival, point, np.inf) <= needed[rival]:
                return least
        budget = _QUICK_BOUNDS
        if self.rows.is_thorough:
            bound_units(graph, domain, units, _TIGHTENING_STEPS)
            budget = int(np.clip(WORK // (len(graph.weights) + 1), budget, MOST_BOUNDS))
        for rival in rivals:
            limits = needed[rival], budget, point, np.inf
            if not branch(graph, domain, units, own, first + rival, *limits)[0]:
                return least
        del self._points[row]
        return _TINY

    def attempts(self, rows: Array) -> Iterator[Change]:
        nothing, radii = np.zeros(self._graph.starts[1]), self.rows.threat.radii
        points = np.stack([self._points.get(row, nothing) for row in rows.tolist()])
        shifts, picks = np.zeros((len(rows), len(radii))), self.rows.no_picks(len(rows))
        moves, *options = np.split(points, self._first_option[:-1], axis=1)
        shifts[:, self._moving] = moves * radii[self._moving]
        for g, indicators in enumerate(options):
            picks[:, g] = np.round(indicators @ np.arange(1, indicators.shape[1] + 1))
        yield Change(shifts, picks)
