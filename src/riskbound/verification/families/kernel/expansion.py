"""A kernel sum as the score of a model, which knows the verifier that it needs."""

from riskbound.inputs import Array
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.kernel.ball import BallBounds
from riskbound.verification.families.kernel.combinations import (
    CombinationsVerifier,
    least_over_picks,
)
from riskbound.verification.families.kernel.kernel_sum import KernelSum
from riskbound.verification.families.kernel.verifier import KernelVerifier
from riskbound.verification.model import MarginVerifier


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
