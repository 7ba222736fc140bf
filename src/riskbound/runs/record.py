"""One certification as plain values: what `--json` prints, and what every report is drawn from."""

from dataclasses import replace
from typing import Any

import numpy as np

from riskbound.certification.certificate import plain
from riskbound.certification.classifier import CertifiedClassifier
from riskbound.data import Labelled
from riskbound.robustness.error import Audit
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
        "data": source,
        "label": rows.label,
        "n_rows": len(rows.y),
        "n_features": rows.X.shape[1],
        "n_training_rows": len(classifier.training_rows_),
        "n_counted_rows": len(classifier.counted_rows_),
        "classes": np.unique(rows.y),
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


def matched(test: Labelled, rows: Labelled) -> Labelled:
    """The test rows with the columns of the certified ones."""
    if missing := [name for name in rows.X if name not in test.X]:
        raise ValueError(f"The test file lacks the column {missing[0]!r}.")
    if not set(test.y) & set(rows.y):
        raise ValueError(
            f"The test file's labels, such as {test.y[0]}, are not the data's classes."
        )
    return replace(test, X=test.X[rows.X.columns])
