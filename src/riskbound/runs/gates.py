"""The gates of the certify command, other than its requirements."""

from collections.abc import Mapping
from typing import Any

from riskbound.bounds.guessing import SHARE_OF_DELTA, beats_guessing
from riskbound.certification.certificate import attack_of
from riskbound.data import Data
from riskbound.runs.reported import attackable, reported_in
from riskbound.runs.result import Result
from riskbound.verification.engine import predict


def limit_on_error(result: Result, rows: Data, max_error: float) -> dict[str, Any]:
    """Judge the headline by --max-error, and give the keys that say how."""
    headline = result.certificate
    is_real = _is_better_than_guessing(result, rows)
    found: dict[str, Any] = {
        "max_error": max_error,
        "beats_guessing": is_real,
        "meets_max_error": headline.bound <= max_error and is_real and not headline.violations,
    }
    if headline.bound > max_error and not headline.violations:
        found["estimated_rows_needed"] = headline.rows_needed(max_error) if max_error else None
    return found


def has_passed(record: Mapping[str, Any]) -> bool:
    """Tell whether a person may rely on the result: nothing is violated, missed or exceeded."""
    gates = record.get("meets_max_error"), record["meets_requirements"]
    is_exceeded = any(each["is_exceeded"] for each in record.get("stored", {}).get("bounds", ()))
    return not (record["violations"] or False in gates or is_exceeded)


def _is_better_than_guessing(result: Result, rows: Data) -> bool:
    clean = result.certificate.clean
    if result.decision is not None:
        return result.decision.beats_guessing
    if clean.method != "holdout":
        # Its answers on its own training rows show nothing, so the bound must.
        return not clean.vacuous
    counted = rows[result.counted_rows]
    threat = attack_of(result.certificate).on(attackable(rows.X))
    reported = None if result.model is not None else reported_in(counted, None, threat)
    answers = predict(result.model, counted.X) if reported is None else reported.worst_answers
    level = SHARE_OF_DELTA * (1 - clean.confidence_level)
    return beats_guessing(answers, counted.y, counted.group_codes, level)
