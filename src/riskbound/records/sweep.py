"""What a sweep found, with the data that it ran on."""

from dataclasses import dataclass
from typing import Any

from riskbound.certification.certificate import Certificate
from riskbound.records import JSON_FORMAT
from riskbound.records.origin import DataSummary, Origin
from riskbound.serialization import as_json_value
from riskbound.studies.defence import DefenceSweep
from riskbound.studies.sweep import Sweep


@dataclass(frozen=True, eq=False)
class SweepRecord:
    """A sweep over attack sizes, of the paper's complexity or of a named model's defence."""

    sweep: Sweep | DefenceSweep
    data: DataSummary
    origin: Origin

    @property
    def typical(self) -> Certificate:
        """Give the certificate of the largest attack, whose assumptions cover all the others'."""
        return self.sweep.certificates[-1]

    def to_dict(self) -> dict[str, Any]:
        """Give the record as the command prints it in JSON."""
        sweep = self.sweep
        # A value that was not worked out, such as the entropy of a large sample, is null.
        rows = sweep.table.astype(object).where(sweep.table.notna(), None).to_dict("records")
        findings: dict[str, Any]
        if isinstance(sweep, Sweep):
            findings = {
                "best": rows[int(sweep.table["certificate"].argmin())],
                "attack_tightens_clean_bound": sweep.attack_tightens_clean_bound,
                "local": sweep.local,
                "cautions": sweep.cautions,
            }
        else:
            findings = {"best": sweep.best.to_dict("records")}
        values = {
            "format": JSON_FORMAT,
            "summary": sweep.summary(),
            "answers": [answer._asdict() for answer in sweep.answers],
            **findings,
            "confidence_level": self.typical.confidence_level,
            **self.data.to_dict(),
            **self.origin.to_dict(),
            "quantity": self.typical.quantity,
            "eps_unit": sweep.eps_unit,
            "table": rows,
            "assumptions": self.typical.assumptions,
            "warnings": self.typical.warnings,
        }
        return dict(as_json_value(values))
