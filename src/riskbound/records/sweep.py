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
        findings: dict[str, Any]
        if isinstance(sweep, Sweep):
            findings = {
                "best": sweep.table.loc[[sweep.best.name]].to_dict("records")[0],
                "attack_tightens_clean_bound": sweep.attack_tightens_clean_bound,
            }
        else:
            findings = {"best": sweep.best.to_dict("records")}
        values = {
            "format": JSON_FORMAT,
            "summary": sweep.summary(),
            **findings,
            "confidence_level": self.typical.confidence_level,
            **self.data.to_dict(),
            **self.origin.to_dict(),
            "quantity": self.typical.quantity,
            "eps_unit": sweep.eps_unit,
            "table": sweep.table.to_dict("records"),
            "assumptions": self.typical.assumptions,
            "warnings": self.typical.warnings,
        }
        return dict(as_json_value(values))
