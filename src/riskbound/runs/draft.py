"""A certification that has just been made, and still holds its rows."""

from dataclasses import dataclass

from riskbound.certification.proof import Proof
from riskbound.certification.spec import Spec
from riskbound.records.certification import CertificationRecord
from riskbound.runs.provenance import Provenance
from riskbound.seen import SeenRows


@dataclass(frozen=True, eq=False)
class Draft:
    """All that it takes to write a run's files and its report.

    `memories` are what a fitted model knew of its training rows, which its stored form does not.
    """

    proof: Proof
    spec: Spec
    record: CertificationRecord
    provenance: Provenance
    memories: tuple[SeenRows, ...] = ()

    @property
    def shown_record(self) -> CertificationRecord:
        """Give the record as files may hold it: with notes on cells only if rows may be shown."""
        return self.record if self.provenance.options.examples else self.record.for_outsiders()
