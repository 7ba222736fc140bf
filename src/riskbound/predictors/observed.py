"""What becomes of each counted row, with and without the attacker."""

from dataclasses import dataclass, replace

import numpy as np

from riskbound.inputs import Array
from riskbound.quantities.goal import Goal
from riskbound.quantities.outcomes import Outcomes


@dataclass(frozen=True, eq=False)
class Observed:
    """Several views of the same rows.

    Attributes
    ----------
    clean : the outcomes without the attacker, which come from the `predictions`.
    at_worst : those in which every row that is not proven safe counts as lost.
    under_found_attacks : those in which only the attacks that were found succeed.
    at_best : those in which the attacker mends every mistake that it may. Only some goals need it.
    is_clean_known : whether `clean` is exact, and not just the worst that the verdicts leave open.
    needed_offsets : for intervals or sets, the least offset that covers each row with no attacker.
    n_undecided : how many rows are lost only because the verifier's budget ran out, if it is known.
    """

    clean: Outcomes
    at_worst: Outcomes
    under_found_attacks: Outcomes
    predictions: Array
    at_best: Outcomes | None = None
    is_clean_known: bool = True
    needed_offsets: Array | None = None
    n_undecided: int = 0

    def with_best_case(self, stays_wrong: Array) -> "Observed":
        """Add the view of an attacker who helps, given the mistakes that no change can alter."""
        clean = self.clean
        at_best = replace(
            clean,
            confused=clean.confused & stays_wrong,
            wrong=clean.wrong & stays_wrong,
            right=~(clean.wrong & stays_wrong),
        )
        must_be_flagged = np.where(clean.is_positive, ~self.at_worst.confused, at_best.confused)
        may_be_flagged = np.where(clean.is_positive, ~at_best.confused, self.at_worst.confused)
        return replace(
            self,
            at_worst=replace(self.at_worst, flagged=may_be_flagged),
            at_best=replace(at_best, flagged=must_be_flagged),
        )

    def extremes(self, attacked: bool) -> tuple[Outcomes, Outcomes]:
        """Give the best and the worst outcomes that there can be, with or without the attacker."""
        if self.is_clean_known and not attacked:
            return self.clean, self.clean
        assert self.at_best is not None
        return self.at_best, self.at_worst

    def seen_by(self, attacked: bool, is_upper: bool = True) -> Outcomes:
        """Pick the view for a bound: from above by what may happen, and from below by what does."""
        if not attacked:
            return self.clean
        return self.at_worst if is_upper else self.under_found_attacks


def outcomes_of(predictions: Array, is_stable: Array, y: Array, goal: Goal) -> Outcomes:
    """Judge predictions against labels. One that is not stable may become any other."""
    right = is_stable & (predictions.astype(object) == y)
    may_be_flagged = goal.is_positive(predictions) | ~is_stable
    confused = np.where(goal.is_positive(y), ~right, may_be_flagged)
    return goal.outcomes(y, confused, ~right, right, np.ones(len(y), dtype=bool))
