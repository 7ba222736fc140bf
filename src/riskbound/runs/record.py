"""Results as plain values: what `--json` prints, and what every report is drawn from."""

import platform
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from riskbound.certification.certificate import attack_of
from riskbound.certification.decisions.decision import Conventions, Decision
from riskbound.certification.decisions.observed import Observed
from riskbound.certification.decisions.verdict import scope_of
from riskbound.certification.intake import announced
from riskbound.certification.release_gate import UNDECIDED, Comparison
from riskbound.checks.seen_before import training_overlap
from riskbound.data import Data, ReadOptions
from riskbound.data.source import GeneralNote
from riskbound.plain import plain
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import ERROR
from riskbound.quantities.outcomes import Outcomes
from riskbound.runs.gates import limit_on_error
from riskbound.runs.request import Request
from riskbound.runs.result import Result
from riskbound.verification.categories import unknown_categories
from riskbound.verification.files.loading import without_answer_rule

if TYPE_CHECKING:
    from riskbound.studies.defence import DefenceSweep
    from riskbound.studies.diagnose import Diagnosis
    from riskbound.studies.sweep import Sweep

# Of what `--json` prints. Later releases only add keys to it.
FORMAT = 1


def about(rows: Data, source: str, command: str, seed: int) -> dict[str, Any]:
    """What every record says of its data and its origin."""
    return {
        "data": source,
        "label": rows.schema.label,
        "n_rows": len(rows.y),
        "n_features": rows.X.shape[1],
        "classes": np.unique(rows.y),
        "n_left_out": {
            "unlabelled": rows.n_unlabelled,
            "other_classes": rows.n_other_classes,
        },
        "n_copies": len(rows.copies),
        "notes": rows.notes,
        **origin_of(command, seed),
    }


def origin_of(command: str, seed: int) -> dict[str, Any]:
    return {"seed": seed, "command": command, "versions": versions()}


def versions() -> dict[str, str]:
    libraries = "riskbound", "numpy", "scipy", "scikit-learn", "pandas"
    return {"python": platform.python_version(), **{name: version(name) for name in libraries}}


def record_of(
    result: Result,
    rows: Data,
    origin: Mapping[str, Any],
    test: Data | None,
    max_error: float | None,
) -> dict[str, Any]:
    headline = result.certificate
    record: dict[str, Any] = {
        "format": FORMAT,
        "statement": headline.statement,
        "bound": headline.bound,
        "clean_bound": headline.clean.bound,
        "confidence_level": headline.confidence_level,
        "vacuous": headline.vacuous,
        "majority_class_error": headline.baseline,
        "violations": headline.violations,
        "warnings": headline.warnings,
        "remarks": headline.remarks,
        "method": headline.method,
        "model": headline.model,
        **origin,
        "n_training_rows": len(result.training_rows),
        "n_counted_rows": len(result.counted_rows),
        "certificates": [each.to_dict() for each in result.certificates],
        "skipped": result.skipped,
        "scorecard": [headline.to_dict()],
        "threshold": headline.threshold,
        "meets_requirements": None,
    }
    if result.model_file is not None:
        record["model_file"] = dict(result.model_file)
        if headline.threshold is not None:
            own = without_answer_rule(result.model_file["assumptions"])
            record["model_file"]["assumptions"] = own
    if result.earlier is not None:
        record["stored"] = result.earlier
    if result.decision is not None:
        record |= _decided(result.decision)
    if test is not None:
        goal = replace(result.decision.goal, two_sided=False) if result.decision else Goal()
        found = Observed.of(result.model, test.X, test.y, goal, attack_of(headline).on(test.X))
        worst = found.at_worst.weighted_counts
        record["test"] = {
            "error": ERROR.rate(found.clean.weighted_counts),
            "robust_error": ERROR.rate(worst),
            "metrics": {e.name: e.of_rate(e.rate(worst)) for e in goal.metrics},
            "n_rows": len(test.y),
            "n_left_out": test.n_unlabelled + test.n_other_classes,
            "notes": [*test.notes, *announced(unknown_categories(result.model, test.X), 2)],
        }
    if test is not None and (n_seen := training_overlap(result.model, test.X)):
        warning = (
            f"The model was trained on {n_seen:,} of the test rows, so their error is too low."
        )
        record["test"]["notes"] += announced([warning], 2)
    if max_error is not None:
        record |= limit_on_error(result, rows, max_error)
    return dict(plain(record))


def _decided(decision: Decision) -> dict[str, Any]:
    card, goal = decision.scorecard, decision.goal
    leading, has_slices = card[goal.leading.name], any(each.by for each in card)
    return {
        "vacuous": leading.vacuous,
        "scorecard": [each.to_dict() for each in card],
        "meets_requirements": decision.met,
        "goal": goal.to_dict(),
        "leading_metric": leading.metric,
        "scope": scope_of(leading),
        "requirements": [
            {"requirement": str(each.requirement), "metric": each.requirement.metric.name}
            | {"met": each.is_met, "verdict": str(each)}
            | ({} if decision.met else {"estimated_provable": each.provable})
            for each in decision.verdicts
        ],
        "estimated_rows_for_requirements": decision.rows_needed,
        "advice": decision.advice,
        "worst_slices": {e.name: card.worst(e.name).slice for e in goal.metrics if has_slices},
        "confusion": {
            "clean": _confusion(decision.observed.clean),
            "attacked": _confusion(decision.observed.at_worst),
        },
        "threshold_chosen_here": decision.is_chosen,
        "beats_guessing": decision.beats_guessing,
    }


def _confusion(outcomes: Outcomes) -> dict[str, int]:
    names = "tp", "fn", "fp", "tn", "right", "wrong", "passed", "n"
    return {name: getattr(outcomes.counts, name) for name in names}


def for_storage(
    record: Mapping[str, Any],
    result: Result,
    rows: Data,
    reading: ReadOptions,
    request: Request,
) -> dict[str, Any]:
    """With what it takes to use the model and to verify the run."""
    further: dict[str, Any] = {
        "request": request.to_dict(),
        "reading": asdict(reading),
        "columns": asdict(rows.schema),
        "split": {
            "counted_rows": result.counted_rows,
            "ignored_in_copies": rows.ignored_in_copies,
        },
    }
    if result.decision is not None and result.decision.plan is not None:
        further["plan"] = result.decision.plan
    if result.decision is not None:
        further["conventions"] = asdict(Conventions())
    return {**(record if request.examples else for_outsiders(record, rows)), **plain(further)}


def for_outsiders(record: Mapping[str, Any], rows: Data) -> dict[str, Any]:
    """The record without the reader's notes that name a cell or a line."""
    shown: list[str] = [each for each in rows.notes if isinstance(each, GeneralNote)]
    if n_withheld := len(rows.notes) - len(shown):
        shown.append(
            f"Notes on single cells or lines ({n_withheld:,}) were shown to whoever ran the "
            "command, and are not kept here."
        )
    found = {**record, "notes": shown}
    return found | ({"test": {**record["test"], "notes": []}} if "test" in record else {})


def record_of_comparison(
    found: Comparison, names: list[str], margin: float, origin: Mapping[str, Any]
) -> dict[str, Any]:
    top, outcome = found.certificate, found.outcome(margin)
    record = {
        "format": FORMAT,
        "passed": found.passes(margin),
        "outcome": outcome,
        "verdict": found.verdict(margin),
        "statement": top.statement,
        "bound": top.bound,
        "clean_bound": top.clean.bound,
        "lower_bound": found.least,
        "metric": found.metric.name,
        "metric_bound": found.most,
        "requirements": [
            {"requirement": str(each.requirement), "met": each.is_met, "verdict": str(each)}
            for each in found.verdicts
        ],
        "margin": margin,
        "confidence_level": top.confidence_level,
        "estimated_rows_needed": found.rows_needed(margin) if outcome == UNDECIDED else None,
        "violations": top.violations,
        "warnings": top.warnings,
        "challenger": names[0],
        "champion": names[1],
        **origin,
        "certificates": [each.to_dict() for each in (top, *top.companions)],
    }
    return dict(plain(record))


def record_of_sweep(result: "Sweep", origin: Mapping[str, Any]) -> dict[str, Any]:
    record = {
        "format": FORMAT,
        "summary": result.summary(),
        "best": result.table.iloc[[result.best.name]].to_dict("records")[0],
        "attack_tightens_clean_bound": result.attack_tightens_clean_bound,
        "confidence_level": result.certificates[0].confidence_level,
        **origin,
        "quantity": result.certificates[-1].quantity,
        "eps_unit": result.eps_unit,
        "table": result.table.to_dict("records"),
        "assumptions": result.certificates[-1].assumptions,
        "warnings": result.certificates[-1].warnings,
    }
    return dict(plain(record))


def record_of_defence(result: "DefenceSweep", origin: Mapping[str, Any]) -> dict[str, Any]:
    last = result.certificates[-1]
    record = {
        "format": FORMAT,
        "summary": result.summary(),
        "best": result.best.to_dict("records"),
        "confidence_level": last.confidence_level,
        **origin,
        "quantity": last.quantity,
        "eps_unit": result.eps_unit,
        "table": result.table.to_dict("records"),
        "assumptions": last.assumptions,
        "warnings": last.warnings,
    }
    return dict(plain(record))


def record_of_reproduction(
    summary: list[str], tables: Mapping[str, pd.DataFrame], origin: Mapping[str, Any]
) -> dict[str, Any]:
    rows = {name: table.to_dict("records") for name, table in tables.items()}
    return dict(plain({"format": FORMAT, "summary": summary, **origin, "tables": rows}))


def record_of_diagnosis(
    result: "Diagnosis", rows: Data, origin: Mapping[str, Any]
) -> dict[str, Any]:
    biased = result.always_biased
    record = {
        "format": FORMAT,
        "summary": result.summary(),
        **origin,
        "n_training_rows": result.n_training,
        "n_test_rows": result.n_test,
        "table": result.to_frame().to_dict("records"),
        "comparison": result.comparison.rename_axis("model").reset_index().to_dict("records"),
        "always_biased": [{"row": rows.numbers[i], "label": rows.y[i]} for i in biased],
    }
    return dict(plain(record))
