"""A kernel sum as the score of a model, which knows the verifier that it needs."""

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.kernel.attack import KernelAttack
from riskbound.verification.families.kernel.ball import BallBounds
from riskbound.verification.families.kernel.combinations import (
    CombinationsVerifier,
    harmful_picks,
    least_over_picks,
)
from riskbound.verification.families.kernel.kernel_sum import KernelSum
from riskbound.verification.families.kernel.verifier import KernelFloors, KernelVerifier
from riskbound.verification.model import Bracket, MarginVerifier


class Expansion(KernelSum):
    """A kernel sum that can be verified."""

    def verifier(self, rows: AttackedRows, levels: Array | None = None) -> MarginVerifier:
        """Bound this score, less any level of each row, over all moves and picks."""
        if rows.choices is None:
            return KernelVerifier(self, rows, levels)
        return CombinationsVerifier(self, rows, rows.choices, levels)

    def least_values(self, rows: AttackedRows) -> Array:
        """Bound this score from below over all moves and picks, without a search."""
        if rows.choices is None:
            return BallBounds(self, rows).least_values()
        return least_over_picks(self, rows, rows.choices)

    def bracket(self, rows: AttackedRows, is_final: bool) -> Bracket:
        """Give the cheap bound on this score, and the least value that a short attack reaches.

        If it `is_final` and there are no picks, both ends are the best bound without splitting.
        """
        low = self.least_values(rows)
        if rows.choices is not None:
            rows = rows.picked(harmful_picks(self, rows, rows.choices))
        elif is_final:
            low = np.fmax(low, KernelFloors(self, rows).floors())
            return Bracket(low, low)
        return Bracket(low, KernelAttack(self, rows).values_reached())
