"""From attacked rows to boxes for the trees, and from points in the boxes back to attacks."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, blocks, dense
from riskbound.preprocessing.columns import require_unmoved
from riskbound.preprocessing.step import UnverifiableError
from riskbound.threat import dual, norm
from riskbound.threat.worst_case import room_in_units
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.trees.box_search import BoxSearch
from riskbound.verification.families.trees.leaf_sums import LeafSums
from riskbound.verification.families.trees.nodes import ROWS_TOGETHER, least_margins
from riskbound.verification.families.trees.options import OptionSplits
from riskbound.verification.families.trees.pruning import Box
from riskbound.verification.families.trees.whole_cuts import is_copied
from riskbound.verification.lineage import MIXED, NONE
from riskbound.verification.model import Bracket, Change, ClassVerifier

# The bounds that may be worked out for one row and rival, and how many of them without multipliers.
BUDGET = 10_000
PLAIN_BUDGET = 100
_TINY = float(np.finfo(float).tiny)
_SINGLE = float(np.finfo(np.float32).eps)
_FLOAT32_SKIPS_INTEGERS = 2.0**24
_OPTIONS_TRIED = 100


class TreeVerifier(ClassVerifier):
    """The worst case of a sum of trees on attacked rows.

    With `required`, each margin must exceed its entry there, and no tie counts as safe.
    `least_margins` lets each tree face its own worst attack, and so does `highest_sums`, which
    bounds the sum of all leaves from above if each has one value.
    """

    def __init__(
        self, trees: LeafSums, rows: AttackedRows, true_class: int, required: Array | None
    ) -> None:
        require_unmoved(trees.categorical, rows.reach[0] > 0)
        _require_whole_codes(trees, rows)
        if rows.choices:
            _require_whole_codes(trees, rows.choices.probes)
        self.trees = trees
        self.rows = rows
        self.true_class = int(true_class)
        self.least_margins = np.empty(shape := (rows.raw.shape[0], len(trees.base)))
        self.highest_sums = np.empty(shape[0])
        self._required = None if required is None else np.broadcast_to(required, shape)
        jacobian = sparse.csr_array(rows.jacobian[:, trees.columns])
        jacobian.eliminate_zeros()
        self._moving = np.flatnonzero(np.diff(jacobian.indptr))
        self._jacobian = jacobian[self._moving]
        # Otherwise the features share the attacker's budget in a way that a box cannot follow.
        self._is_one_to_one = jacobian.nnz == len(self._moving) == len(np.unique(jacobian.indices))
        self._shifts: dict[int, Array] = {}
        self._picks = rows.no_picks(rows.raw.shape[0])
        self._options, self._mixed = _option_splits(trees, rows)
        self.margin_lower_bounds = np.empty(rows.raw.shape[0])
        self.is_undecided: Array = np.zeros(rows.raw.shape[0], dtype=bool)
        for chosen in self._blocks():
            self.margin_lower_bounds[chosen] = self._verify(chosen)

    def _blocks(self) -> Iterator[Array]:
        """Split the rows' positions into blocks whose boxes fit in memory."""
        raw = self.rows.raw
        width = max(0 if sparse.issparse(raw) else raw.shape[1], 4 * len(self.trees.columns))
        return (np.arange(block.start, block.stop) for block in blocks(raw.shape[0], width))

    def _verify(self, chosen: Array) -> Array:
        """Give each row a number that is positive only if it is proven safe.

        A quick bound comes first, and then a search on the rows left, whose attacks are kept.
        """
        trees = self.trees
        true_class = self.true_class
        steps = self._whole_steps(chosen)
        boxes = self._boxes(chosen, steps)
        slack, doubts = trees.rounding
        margins = np.tile(trees.base[true_class] - trees.base - slack, (len(chosen), 1))
        forest = trees.nodes, trees.values, doubts, trees.outputs
        options = self._options
        highest = np.full(len(chosen), slack)
        reach = boxes.low, boxes.high, boxes.may_vanish, options.reached
        room = trees.nodes.empty_queue(), np.empty((ROWS_TOGETHER, trees.values.shape[1] + 1))
        least_margins(*forest, true_class, *reach, margins, highest, *room)
        self.highest_sums[chosen] = highest
        rivals = np.arange(len(trees.base))
        least_safe = np.where((rivals < true_class) == trees.ties_to_last, 0.0, _TINY)
        margins[:, true_class], required = np.inf, np.zeros(margins.shape)
        self.least_margins[chosen] = margins
        if self._required is not None:
            least_safe[:] = _TINY
            required = self._required[chosen]
            margins -= required
        is_open = margins < least_safe
        bounds = margins.min(axis=1)
        offsets = trees.base[true_class] - trees.base - slack - required
        is_proven = np.ones(len(chosen), dtype=bool)
        if is_open.any():
            # Each row's nearest rival comes first.
            order = np.argsort(margins, axis=1)
            rows, ranks = np.nonzero(np.take_along_axis(is_open, order, axis=1))
            rivals = order[rows, ranks]
            search = self._search(chosen, boxes, steps, rows, rivals, offsets[rows, rivals])
            further = self.rows.threat.effort * BUDGET - PLAIN_BUDGET
            budgets = min(PLAIN_BUDGET, BUDGET), further * self.rows.is_thorough
            is_proven[rows[~search.prove(least_safe[rivals], *budgets)]] = False
            self.is_undecided[chosen[search.open_rows()]] = True
            lost = np.flatnonzero(~is_proven)
            shifts = np.nan_to_num(search.points[lost] - boxes.centre[lost])
            self._shifts.update(zip(chosen[lost].tolist(), shifts, strict=True))
            self._picks[chosen] = search.picks
        return np.asarray(np.where(is_proven, np.maximum(bounds, _TINY), np.minimum(bounds, 0)))

    def bracket(self) -> Bracket:
        """Search briefly for each row's least margin over each rival."""
        trees = self.trees
        low = self.least_margins.copy()
        high = np.full(low.shape, np.inf)
        offsets = trees.base[self.true_class] - trees.base - trees.rounding[0]
        for chosen in self._blocks():
            steps = self._whole_steps(chosen)
            rows, rivals = np.nonzero(low[chosen] < np.inf)
            boxes = self._boxes(chosen, steps)
            search = self._search(chosen, boxes, steps, rows, rivals, offsets[rivals])
            floors, high[chosen[rows], rivals] = search.minimise(PLAIN_BUDGET)
            np.maximum.at(low, (chosen[rows], rivals), floors)
        return Bracket(low, high)

    def _search(
        self, chosen: Array, boxes: Box, steps: Array, rows: Array, rivals: Array, offsets: Array
    ) -> BoxSearch:
        """Prepare a search for each of these pairs of a chosen row's position and a rival."""
        q = float(self.rows.threat.q if self._is_one_to_one else np.inf)
        setting = self.trees, self._options, self.true_class, q, boxes, steps
        return BoxSearch(*setting, rows, rivals, offsets, self.rows.no_picks(len(chosen)))

    def _whole_steps(self, chosen: Array) -> Array:
        """Give the step by which each feature of these rows moves, or 0 if it moves freely.

        A feature has one if a single column moves it, which is whole-numbered and whole in the row.
        """
        is_whole = self.rows.threat.is_whole[self._moving]
        if not is_whole.any():
            return np.zeros((len(chosen), len(self.trees.columns)))
        raw = dense(self.rows.raw[chosen][:, self._moving])
        slopes = abs(self._jacobian)
        has_one_source = np.bincount(slopes.indices, minlength=slopes.shape[1]) == 1
        return np.asarray((1.0 * (is_whole & (raw % 1 == 0))) @ slopes * has_one_source)

    def _boxes(self, chosen: Array, steps: Array) -> Box:
        """Build each row's box around all that attacker and rounding can make of its features."""
        rows = self.rows
        trees = self.trees
        threat = self.rows.threat
        moving = self._moving
        features = rows.features[chosen]
        centre = trees.used(features)
        raw = dense(rows.raw[chosen][:, moving])
        rises = self._jacobian.maximum(0)
        falls = (-self._jacobian).maximum(0)
        radii = threat.radii[moving]
        is_known = ~np.isnan(raw)
        is_thin = trees.absent_is_gap and sparse.issparse(features)
        units = np.broadcast_to(radii @ (rises + falls), centre.shape).copy()
        is_absent = np.zeros(centre.shape, dtype=bool)
        if is_thin:
            is_absent = np.isnan(centre) & (dense(features[:, trees.columns]) == 0) & (units > 0)
            centre = np.where(is_absent, 0, centre)
        if (code := trees.missing_code) is not None:
            # A cell that holds the code is missing, until the attacker makes it any other number.
            values = dense(features[:, trees.columns])
            is_coded = trees.is_missing_code(values) & (units > 0) & ~is_absent
            centre, is_absent = np.where(is_coded, values, centre), is_absent | is_coded
        errors = np.nan_to_num(rows.step_errors(chosen, trees.columns))
        errors[:, self._mixed] += self._reach_of_picks(chosen)
        down, up = (room_in_units(threat, raw, side, moving) for side in (1, -1))
        down, up = down @ rises + up @ falls, up @ rises + down @ falls
        if not self._is_one_to_one and threat.q != np.inf:
            reach = sparse.linalg.norm((rises + falls) * radii[:, None], dual(threat.q), axis=0)
            if threat.domains:
                # Whole steps may pass a radius by its rounding.
                down, up = (np.minimum(side, reach * (1 + 1e-12)) for side in (down, up))
            else:
                down = up = np.minimum((radii * is_known) @ (rises + falls), reach)
        low = centre - down - errors
        high = centre + up + errors
        if threat.is_confined or not threat.is_symmetric:
            # The room that a range leaves is itself rounded.
            spare = 2 * np.finfo(float).eps * (np.abs(centre) + units)
            spare[is_copied(centre, errors, steps)] = 0
            low, high = (
                low - spare * (down < units) * (down > 0),
                high + spare * (up < units) * (up > 0),
            )
        is_single = np.full(centre.shape, rows.precision > np.finfo(float).eps)
        if trees.integers_in_float32:
            is_single |= np.abs(centre) + units >= _FLOAT32_SKIPS_INTEGERS
        if rows.precision <= _SINGLE:
            is_small = np.abs(centre) + units < _FLOAT32_SKIPS_INTEGERS
            is_single &= ~(is_small & is_copied(centre, errors, steps))
        if np.any(is_single):
            kinds = [np.float32, np.float16] if rows.precision > _SINGLE else [np.float32]
            with np.errstate(over="ignore"):
                lowest = np.fmin.reduce([low, *(low.astype(kind) for kind in kinds)])
                highest = np.fmax.reduce([high, *(high.astype(kind) for kind in kinds)])
            low, high = np.where(is_single, lowest, low), np.where(is_single, highest, high)
            errors = errors + max(_SINGLE, rows.precision) * (np.abs(centre) + units) * is_single
        # An absent cell that cannot move after all, such as a missing value filled with 0.
        stays_absent = is_absent & (low == high)
        centre, low, high = (np.where(stays_absent, np.nan, each) for each in (centre, low, high))
        may_vanish = (low <= 0) & (high >= 0) & ((low < high) | (units > 0)) & is_thin
        if code is not None:
            nearest = np.clip(code, low, high)
            may_vanish |= trees.is_missing_code(nearest) & ((low < high) | (units > 0))
        return Box(*map(np.ascontiguousarray, (centre, low, high, may_vanish, units, errors)))

    def _reach_of_picks(self, chosen: Array) -> Array | float:
        """Bound how far picks can shift the features that mix several columns."""
        if not len(self._mixed) or (choices := self.rows.choices) is None:
            return 0.0
        probes = choices.probes
        columns = self.trees.columns[self._mixed]
        table = dense(probes.features[:, columns])
        if np.isnan(table).any():
            raise UnverifiableError("A blank reaches a step that mixes columns. Impute it first.")
        doubt = 2 * probes.step_errors(np.arange(len(table)), columns).max(axis=0)
        reach = np.zeros((len(chosen), len(columns)))
        for span, current in zip(choices.spans, choices.own[chosen].T, strict=True):
            if len(span):
                least = table[span].min(axis=0)
                most = table[span].max(axis=0)
                reach += np.maximum(most - table[current], table[current] - least) + doubt
        return reach

    def attempts(self, rows: Array) -> Iterator[Change]:
        threat = self.rows.threat
        moving = self._moving
        jacobian = self._jacobian
        nothing = np.zeros(len(self.trees.columns))
        shifts = np.stack([self._shifts.get(row, nothing) for row in rows.tolist()])
        # Exact where each feature has a column of its own, and otherwise a guess.
        raw_shifts = (shifts @ jacobian.T) / (jacobian * jacobian).sum(axis=1)
        radii = threat.radii[moving]
        moves = np.zeros((len(rows), len(threat.radii)))
        for guess in (raw_shifts, *([] if self._is_one_to_one else [np.sign(raw_shifts) * radii])):
            guess = np.clip(guess, -radii, radii)
            moves[:, moving] = guess / np.maximum(norm(guess / radii, threat.q), 1)[:, None]
            yield Change(moves.copy(), self._picks[rows])
        if len(self._mixed):
            for cut, g in enumerate(self._options.columns[:_OPTIONS_TRIED]):
                picks = self._picks[rows]
                picks[:, g] = cut - self._options.first_cut[g] + 1
                yield Change(moves, picks)


def _require_whole_codes(trees: LeafSums, rows: AttackedRows) -> None:
    """Refuse fractions in the features that the trees read as codes of categories."""
    codes = dense(rows.features[:, trees.categorical])
    if np.any(is_odd := codes % 1 > 0):
        raise UnverifiableError(
            f"The trees read feature {trees.categorical[is_odd.any(axis=0)][0]} as codes of "
            f"categories, and {codes[is_odd][0]:g} is not a whole number."
        )


def _option_splits(trees: LeafSums, rows: AttackedRows) -> tuple[OptionSplits, Array]:
    """Work out where the splits send the options, and list the features that mix columns.

    The options of those features only widen the box.
    """
    owner = np.full(len(trees.columns), NONE)
    counts = np.zeros(0, dtype=int)
    table = np.zeros((0, len(owner)))
    if (choices := rows.choices) is not None:
        assert choices.probes.lineage is not None
        owner = choices.probes.lineage.owner[trees.columns]
        table = trees.used(choices.probes.features[np.concatenate(choices.spans)])
        counts = np.array([len(span) for span in choices.spans])
    return OptionSplits.of(trees.nodes, owner, table, counts), np.flatnonzero(owner == MIXED)
