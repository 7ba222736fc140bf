"""What a diagnosis found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from riskbound.records import JSON_FORMAT
from riskbound.records.origin import DataSummary, Origin
from riskbound.serialization import as_json_value
from riskbound.studies.diagnosis.result import Diagnosis


@dataclass(frozen=True, eq=False)
class DiagnosisRecord:
    """A diagnosis, with the number in the file and the label of each row that is always biased."""

    diagnosis: Diagnosis
    always_biased: Sequence[tuple[int, Any]]
    data: DataSummary
    origin: Origin

    def to_dict(self) -> dict[str, Any]:
        """Give the record as the command prints it in JSON."""
        diagnosis = self.diagnosis
        comparison = diagnosis.comparison.rename_axis("model").reset_index()
        values = {
            "format": JSON_FORMAT,
            "summary": diagnosis.summary(),
            **self.data.to_dict(),
            **self.origin.to_dict(),
            "model": diagnosis.model,
            "loss": diagnosis.loss,
            "best_params": dict(diagnosis.best_params),
            "held_out": _by_term(diagnosis.held_out),
            "main_cause": diagnosis.main_cause,
            "baseline": diagnosis.baseline,
            "beats_baseline": diagnosis.beats_baseline,
            "attack": diagnosis.attack,
            "without_attack": _by_term(diagnosis.without_attack),
            "undecided": diagnosis.undecided,
            "assumptions": diagnosis.notes,
            "n_rounds": diagnosis.n_rounds,
            "n_training_rows": diagnosis.n_training,
            "n_test_rows": diagnosis.n_test,
            "table": diagnosis.to_frame().to_dict("records"),
            "comparison": comparison.to_dict("records"),
            "always_biased": [{"row": row, "label": label} for row, label in self.always_biased],
        }
        return dict(as_json_value(values))


def _by_term(terms: pd.DataFrame | None) -> dict[Any, Any] | None:
    """Give each term's value, standard error and interval under the term's name."""
    return None if terms is None else terms.to_dict("index")
