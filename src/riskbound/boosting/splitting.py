"""The compiled search for a node's best split.

A row is positive if its gradient is below 0. The attacker wants it in the lower leaf, and any other
row in the higher, so a split is scored with each row that can reach both sides on its worse one.

A bin is the span between two cuts of a feature. A code stands for the range of bins that a value
can be moved to, or for a category. To blank a value is to make it missing.

A histogram has four sums for each code: the gradients and hessians of the negative rows, and then
those of the positive. Its last four are for the missing values.
"""

import numpy as np

from riskbound.inputs import Array
from riskbound.solvers.compiling import subroutine_in_place

# The fields of a split.
GAIN, FEATURE, BIN, RIGHT_IS_HIGHER, MISSING_GO_LEFT = range(5)
_LEAST_GAIN = 1e-9
# Gains that differ by rounding alone count as equal, so that the order of rows cannot matter.
_CLEARLY = 1 + 1e-9
# Drawn towards the mean, a rare category lands in the middle of the order.
_CATEGORY_PENALTY = 10.0


@subroutine_in_place
def fill_histograms(
    histograms: Array,
    features: Array,
    codes: Array,
    rows: Array,
    slopes: Array,
    start: int,
    stop: int,
) -> None:
    """Sum the entries from `start` to `stop` into a histogram for each of the first `features`."""
    n_drawn, width = histograms.shape
    for place in range(n_drawn):
        for k in range(width):
            histograms[place, k] = 0
    # Unsigned indices spare a test for negative ones.
    last_slot = np.uint64(width - 4)
    for i in range(np.uint64(start), np.uint64(stop)):
        row = np.uint64(rows[i])
        gradient = slopes[i, 0]
        hessian = slopes[i, 1]
        offset = np.uint64(2 * (gradient < 0))
        for place in range(np.uint64(n_drawn)):
            slot = np.uint64(4 * codes[row, np.uint64(features[place])])
            slot = (slot if slot < last_slot else last_slot) + offset
            histograms[place, slot] += gradient
            histograms[place, slot + np.uint64(1)] += hessian


@subroutine_in_place
def rank_categories(histogram: Array, n_codes: int, keys: Array, ranks: Array) -> None:
    """Write to `ranks` each category's rank by the value that it would have as a leaf.

    The lowest value has rank 0. `keys` is scratch space.
    """
    for code in range(n_codes):
        gradient = histogram[4 * code] + histogram[4 * code + 2]
        hessian = histogram[4 * code + 1] + histogram[4 * code + 3]
        keys[code] = np.rint(-1e9 * gradient / (hessian + _CATEGORY_PENALTY))
    for code in range(n_codes):
        rank = 0
        for other in range(n_codes):
            rank += (keys[other] < keys[code]) | ((keys[other] == keys[code]) & (other < code))
        ranks[code, 0] = rank
        ranks[code, 1] = rank


@subroutine_in_place
def gain_by_chance(histogram: Array, n_codes: int, penalty: float) -> float:
    """Estimate what a split of a categorical feature would gain on noise alone.

    Sorting k categories of noise and cutting them in two gains about 2/π for each.
    """
    count = 0.0
    for code in range(n_codes):
        hessian = histogram[4 * code + 1] + histogram[4 * code + 3]
        count += hessian / (hessian + penalty)
    return 2 / np.pi * (count - 2) if count > 2 else 0.0


@subroutine_in_place
def scan_feature(
    histogram: Array,
    ends: Array,
    n_codes: int,
    n_bins: int,
    blanks: Array,
    moves: bool,
    handicap: float,
    penalty: float,
    least_hessian: float,
    sums: Array,
    best: Array,
) -> bool:
    """Try every cut of one feature, and tell whether one of them has replaced the split `best`.

    Code c reaches the bins from `ends[c, 0]` to `ends[c, 1]`. `blanks` says whether negative rows,
    and positive ones, can make the feature missing. Each gain is lowered by `handicap`.
    """
    has_improved = False
    may_blank = blanks[0] | blanks[1]
    has_missing = may_blank | (histogram[-3] > 0) | (histogram[-1] > 0)
    for right_is_higher in range(1 + (moves | may_blank)):
        for missing_go_left in range(1 + has_missing):
            # Positive rows follow the missing values to a lower leaf, and negative to a higher.
            followers = int(right_is_higher == missing_go_left)
            blanking = followers if blanks[followers] else -1
            missing_g, missing_h = _sum_bins(
                histogram, ends, n_codes, n_bins, right_is_higher, blanking, sums
            )
            total_g = missing_g
            total_h = missing_h
            for b in range(n_bins):
                total_g += sums[2 * b]
                total_h += sums[2 * b + 1]
            unsplit = total_g * total_g / (total_h + penalty) + handicap
            to_beat = unsplit + best[GAIN] * _CLEARLY + _LEAST_GAIN
            left_g = missing_go_left * missing_g
            left_h = missing_go_left * missing_h
            last_best = -1
            for b in range(n_bins):
                if sums[2 * b + 1] == 0:
                    continue
                if last_best >= 0:
                    # Across empty bins, the cut goes halfway.
                    best[BIN] = (last_best + b - 1) >> 1
                    last_best = -1
                left_g += sums[2 * b]
                left_h += sums[2 * b + 1]
                right_g = total_g - left_g
                right_h = total_h - left_h
                # The gain and the leaves are compared over this one denominator, to save divisions.
                denominator = (left_h + penalty) * (right_h + penalty)
                left = -left_g * (right_h + penalty)
                right = -right_g * (left_h + penalty)
                numerator = -left * left_g - right * right_g
                if numerator <= to_beat * denominator:
                    continue
                is_as_assumed = ((right > left) == right_is_higher) | (not (moves | may_blank))
                if is_as_assumed & (left_h >= least_hessian) & (right_h >= least_hessian):
                    best[GAIN] = numerator / denominator - unsplit
                    best[BIN] = n_bins - 1
                    best[RIGHT_IS_HIGHER] = right_is_higher
                    is_left_larger = 2 * left_h > total_h * _CLEARLY
                    best[MISSING_GO_LEFT] = missing_go_left if has_missing else int(is_left_larger)
                    to_beat = unsplit + best[GAIN] * _CLEARLY + _LEAST_GAIN
                    last_best = b
                    has_improved = True
    return has_improved


@subroutine_in_place
def _sum_bins(
    histogram: Array,
    ends: Array,
    n_codes: int,
    n_bins: int,
    right_is_higher: int,
    blanking: int,
    sums: Array,
) -> tuple[float, float]:
    """Sum gradients and hessians by each row's worse bin, and return those of the missing values.

    The sums are written to `sums`. `right_is_higher` says which child is taken to have the higher
    value. A `blanking` of 0 counts the negative rows as missing, 1 the positive, and -1 neither.
    """
    for k in range(2 * n_bins):
        sums[k] = 0
    missing_g = histogram[-4] + histogram[-2]
    missing_h = histogram[-3] + histogram[-1]
    for is_positive in range(2):
        end = np.uint64(is_positive != right_is_higher)
        for code in range(n_codes):
            gradient = histogram[np.uint64(4 * code + 2 * is_positive)]
            hessian = histogram[np.uint64(4 * code + 2 * is_positive + 1)]
            if is_positive == blanking:
                missing_g += gradient
                missing_h += hessian
            else:
                slot = np.uint64(2 * ends[code, end])
                sums[slot] += gradient
                sums[slot + np.uint64(1)] += hessian
    return missing_g, missing_h
