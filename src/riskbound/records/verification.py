"""What was found by working out a stored run's guarantee again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from riskbound.certification.decisions.verdict import scope_in_words
from riskbound.records import JSON_FORMAT
from riskbound.records.certification import CertificationRecord, requirement_keys
from riskbound.serialization import as_json_value


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VerificationRecord:
    """Whether a run's model and data give its bounds. It is true only if they do and those hold.

    Attributes
    ----------
    differences : a sentence on each way in which the run or the data differ.
    run : the record of the run.
    trusted : what was taken on trust, as an outside verifier's verdicts are.
    unchecked : what a run of an old format does not hold, and so could not be checked.
    """

    differences: Sequence[str]
    run: CertificationRecord
    trusted: Sequence[str] = ()
    unchecked: Sequence[str] = ()

    @property
    def verified(self) -> bool:
        """Tell whether nothing differs from what the run states."""
        return not self.differences

    @property
    def statement(self) -> str:
        """State the run's main bound, with the figure that `certify` printed for it."""
        decision = self.run.decision
        if decision.has_coverage or decision.certificate.violations:
            return decision.certificate.statement
        if decision.verdicts:
            return decision.scorecard.in_place_of(decision.certificate).statement
        return decision.leading.statement

    def __bool__(self) -> bool:
        return self.verified and not self.run.certificate.violations

    def __repr__(self) -> str:
        if self.verified:
            return f"Verified: {self.statement}"
        return " ".join(["Not verified:", *self.differences])

    def to_dict(self) -> dict[str, Any]:
        """Give the record as the command prints it in JSON."""
        values = {"format": JSON_FORMAT, "verified": self.verified, "differences": self.differences}
        if not self.verified:
            return dict(as_json_value(values))
        decision = self.run.decision
        headline = decision.certificate
        values |= {
            "statement": headline.statement,
            "assumptions": headline.assumptions,
            "violations": headline.violations,
            "warnings": headline.warnings,
            "remarks": [*headline.remarks, *self.unchecked],
        }
        if decision.goal is not None:
            values["requirements"] = requirement_keys(decision)
            values["meets_requirements"] = decision.met
            values["scope"] = scope_in_words(decision.leading)
        if self.run.limit is not None:
            values["max_error"] = self.run.limit.max_error
            values["meets_max_error"] = self.run.limit.meets_max_error
        if self.trusted:
            values["trusted"] = self.trusted
        return dict(as_json_value(values))
