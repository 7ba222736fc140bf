"""Results as plain values: what `--json` prints, and what every report is drawn from."""

import platform
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from riskbound.certification.certificate import attack_of
from riskbound.certification.overlap import announced, training_overlap
from riskbound.data import Dataset, ReadOptions
from riskbound.plain import plain
from riskbound.runs.sources import Request, Result
from riskbound.studies.defence import DefenceSweep
from riskbound.studies.diagnose import Diagnosis
from riskbound.studies.sweep import Sweep
from riskbound.verification.categories import unknown_categories
from riskbound.verification.engine import Verification

# Of what `--json` prints. Later releases only add keys to it.
FORMAT = 1


def about(rows: Dataset, source: str, command: str, seed: int) -> dict[str, Any]:
    """What every record says of its data and its origin."""
    return {
        "data": source,
        "label": rows.schema.label,
        "n_rows": len(rows.y),
        "n_features": rows.X.shape[1],
        "classes": np.unique(rows.y),
        "n_left_out": {"unlabelled": rows.n_unlabelled, "other_classes": rows.n_other_classes},
        "notes": rows.notes,
        **origin_of(command, seed),
    }


def origin_of(command: str, seed: int) -> dict[str, Any]:
    return {"seed": seed, "command": command, "versions": versions()}


def versions() -> dict[str, str]:
    libraries = "riskbound", "numpy", "scipy", "scikit-learn", "pandas"
    return {"python": platform.python_version(), **{name: version(name) for name in libraries}}


def record_of(
    result: Result, origin: Mapping[str, Any], test: Dataset | None, max_error: float | None
) -> dict[str, Any]:
    headline = result.certificate
    record = {
        "format": FORMAT,
        "statement": headline.statement,
        "bound": headline.bound,
        "clean_bound": headline.clean.bound,
        "confidence_level": headline.confidence_level,
        "vacuous": headline.vacuous,
        "majority_class_error": headline.baseline,
        "warnings": headline.warnings,
        "remarks": headline.remarks,
        "method": headline.method,
        "model": headline.model,
        **origin,
        "n_training_rows": len(result.training_rows),
        "n_counted_rows": len(result.counted_rows),
        "certificates": [each.to_dict() for each in result.certificates],
        "skipped": result.skipped,
    }
    if test is not None:
        if not set(test.y) & set(result.model.classes_):
            raise ValueError(
                f"The test file's labels, such as {test.y[0]}, are not the data's classes."
            )
        found = Verification(result.model, test.X, test.y, attack_of(headline).on(test.X))
        record["test"] = {
            "error": found.wrong.mean(),
            "robust_error": np.mean(~found.proven),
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
        record |= {
            "max_error": max_error,
            "meets_max_error": headline.bound <= max_error and not headline.violations,
        }
        if headline.bound > max_error:
            needed = headline.rows_needed(max_error) if max_error else None
            record["estimated_rows_needed"] = needed
    return dict(plain(record))


def for_storage(
    record: Mapping[str, Any],
    result: Result,
    rows: Dataset,
    reading: ReadOptions,
    request: Request,
) -> dict[str, Any]:
    """With what it takes to use the model and to verify the run."""
    further = {
        "request": request.to_dict(),
        "reading": asdict(reading),
        "columns": asdict(rows.schema),
        "split": {"counted_rows": result.counted_rows},
    }
    return {**record, **plain(further)}


def record_of_sweep(result: Sweep, origin: Mapping[str, Any]) -> dict[str, Any]:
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


def record_of_defence(result: DefenceSweep, origin: Mapping[str, Any]) -> dict[str, Any]:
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
    result: Diagnosis, rows: Dataset, origin: Mapping[str, Any]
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
