"""An ensemble of trees as a family of models that can be verified."""

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.trees.leaf_sums import LeafSums
from riskbound.verification.families.trees.verifier import TreeVerifier
from riskbound.verification.model import HIGHER, LOWER, Bracket, ClassVerifier, Range

# So many walks down a tree take about as long as setting up a verifier.
_WALKS_IN_CHUNK = 100_000


class Trees(LeafSums, kind="trees"):
    """Sums of leaves, with their verifier. Users' .skops files name this class and its module."""

    @property
    def fewest_rows_in_chunk(self) -> int:
        return max(super().fewest_rows_in_chunk, _WALKS_IN_CHUNK // len(self.outputs))

    def verifier(self, rows: AttackedRows, true_class: int) -> ClassVerifier:
        return self.margin_verifier(rows, true_class, None)

    def margin_verifier(
        self, rows: AttackedRows, true_class: int, required: Array | None
    ) -> TreeVerifier:
        return TreeVerifier(self, rows, true_class, required)

    def least_margins(self, rows: AttackedRows, true_class: int) -> tuple[Array, bool]:
        return self.margin_verifier(
            rows, true_class, np.full(len(self.base), -np.inf)
        ).least_margins, False

    def bracket(self, rows: AttackedRows, true_class: int, is_final: bool) -> Bracket:
        return self.margin_verifier(rows, true_class, np.full(len(self.base), -np.inf)).bracket()

    def margin_range(self, rows: AttackedRows) -> Range:
        if self.values.shape[1] > 1 or np.any(self.outputs != HIGHER):
            return super().margin_range(rows)
        # One walk through each row's box finds both ends.
        verifier = self.margin_verifier(rows, HIGHER, np.full(2, -np.inf))
        high = verifier.highest_sums + (self.base[HIGHER] - self.base[LOWER])
        return Range(verifier.least_margins[:, LOWER], high, False)
