"""What a certification found, wherever its model came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from riskbound.certification.certificate import Certificate, within
from riskbound.certification.decisions.decision import Decision
from riskbound.certification.remarks import rare_class
from riskbound.data import Data
from riskbound.inputs import Array, Estimator


@dataclass(frozen=True, eq=False)
class Result:
    """`certificates` starts each method with its headline. `model` is None if it lives elsewhere.

    `model_file` describes the file that the model was first read from, and `earlier` how
    the run that it was taken from compares. `extreme_rows` were moved forward to set the radii.
    """

    certificate: Certificate
    certificates: list[Certificate]
    model: Estimator
    training_rows: Array
    counted_rows: Array
    skipped: Mapping[str, str] = field(default_factory=dict)
    decision: Decision | None = None
    model_file: Mapping[str, Any] | None = None
    earlier: Mapping[str, Any] | None = None
    extreme_rows: Sequence[int] = ()

    @classmethod
    def counted(
        cls, certificate: Certificate, model: Estimator, rows: Data, counted: Array
    ) -> "Result":
        """For a model that was not trained here."""
        remarks = certificate.remarks + rare_class(rows.y[counted])
        top = of_kept_rows(replace(certificate, remarks=remarks), rows)
        return cls(top, [top, *top.companions], model, counted[:0], counted)

    @classmethod
    def decided(cls, decision: Decision, rows: Data, counted: Array) -> "Result":
        """The same, with a goal."""
        top = (decision := on_kept_rows(decision, rows)).certificate
        return cls(top, [top, *top.companions], decision.model, counted[:0], counted, {}, decision)

    def remarking(self, remarks: tuple[str, ...]) -> "Result":
        top = replace(self.certificate, remarks=self.certificate.remarks + remarks)
        return replace(self, certificate=top, certificates=[top, *self.certificates[1:]])


def of_kept_rows(certificate: Certificate, rows: Data) -> Certificate:
    """With the rows that the reader left out excluded from the statement."""
    return within(certificate, rows.kept_classes, rows.n_unlabelled > 0)


def on_kept_rows(decision: Decision, rows: Data) -> Decision:
    return decision.amended(lambda each: of_kept_rows(each, rows))
