"""A kernel sum as the score of a model, which knows the verifier that it needs."""

from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.kernel.combinations import CombinationsVerifier
from riskbound.verification.families.kernel.kernel_sum import KernelSum
from riskbound.verification.families.kernel.verifier import KernelVerifier
from riskbound.verification.model import MarginVerifier


class Expansion(KernelSum):
    """A kernel sum that can be verified."""

    def verifier(self, rows: AttackedRows) -> MarginVerifier:
        """Bound this score on the attacked rows, over any categories that the attacker can pick."""
        if rows.choices is None:
            return KernelVerifier(self, rows)
        return CombinationsVerifier(self, rows, rows.choices)
