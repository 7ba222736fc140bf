"""One certification as plain values: what `--json` prints, and what every report is drawn from."""

from dataclasses import replace
from typing import Any

import numpy as np

from riskbound.certification.certificate import plain
from riskbound.certification.classifier import CertifiedClassifier
from riskbound.data import Labelled
from riskbound.robustness.audit import Audit
from riskbound.studies.sweep import Sweep
from riskbound.threat import Attack

FORMAT = 1


def record_of(
    classifier: CertifiedClassifier,
    rows: Labelled,
    source: str,
    test: Labelled | None,
    max_error: float | None,
) -> dict[str, Any]:
    headline = classifier.certificate_
    record = {
        "format": FORMAT,
        "statement": headline.statement,
        "bound": headline.bound,
        "clean_bound": headline.clean.bound,
        "confidence_level": headline.confidence_level,
        "vacuous": headline.vacuous,
        "majority_class_error": headline.baseline,
        "method": headline.method,
        "model": headline.model,
        **_about(rows, source),
        "n_training_rows": len(classifier.training_rows_),
        "n_counted_rows": len(classifier.counted_rows_),
        "seed": classifier.random_state,
        "certificates": [each.to_dict() for each in classifier.certificates_],
        "skipped": classifier.skipped_,
    }
    if test is not None:
        attack = Attack.of(test.X, headline.eps, headline.attack_norm, headline.feature_range)
        audit = Audit(classifier, test.X, test.y, attack)
        errors = {"error": audit.wrong.mean(), "robust_error": np.mean(~audit.proven)}
        record["test"] = {**errors, "n_rows": len(test.y)}
    if max_error is not None:
        record["max_error"] = max_error
    return dict(plain(record))


def record_of_sweep(result: Sweep, rows: Labelled, source: str, seed: int) -> dict[str, Any]:
    record = {
        "format": FORMAT,
        "summary": result.summary(),
        "best": result.table.iloc[[result.best.name]].to_dict("records")[0],
        "attack_tightens_clean_bound": result.attack_tightens_clean_bound,
        "confidence_level": result.certificates[0].confidence_level,
        **_about(rows, source),
        "seed": seed,
        "eps_unit": result.eps_unit,
        "table": result.table.to_dict("records"),
        "assumptions": result.certificates[-1].assumptions,
    }
    return dict(plain(record))


def _about(rows: Labelled, source: str) -> dict[str, Any]:
    return {
        "data": source,
        "label": rows.label,
        "n_rows": len(rows.y),
        "n_features": rows.X.shape[1],
        "classes": np.unique(rows.y),
    }


def matched(test: Labelled, rows: Labelled) -> Labelled:
    """The test rows with the columns of the certified ones."""
    if missing := [name for name in rows.X if name not in test.X]:
        raise ValueError(f"The test file lacks the column {missing[0]!r}.")
    if not set(test.y) & set(rows.y):
        raise ValueError(
            f"The test file's labels, such as {test.y[0]}, are not the data's classes."
        )
    return replace(test, X=test.X[rows.X.columns])
