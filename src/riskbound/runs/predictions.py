"""A run's predictions for a table of new rows, with notes on how to read them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from riskbound.data import ReadOptions, Source, load_like
from riskbound.data.source import listed
from riskbound.inputs import Array, Rows
from riskbound.predictors.probabilities import class_probabilities
from riskbound.runs.kept_columns import kept_columns
from riskbound.runs.run import Run
from riskbound.runs.stored import StoredRun
from riskbound.stages import begin, remark, remark_on_table
from riskbound.verification.scores import has_scores
from riskbound.verification.threshold_classifier import position_of
from riskbound.wrappers import unwrap

# A column of the file never takes one of these names, on which programs rely.
_OWN_COLUMNS = "row", "class", "stable", "score", "outside_range", "probability"
_BETWEEN_CLASSES = "|"


def predictions_for(
    stored: StoredRun, source: Source, reading: ReadOptions, keep: Sequence[str] = ()
) -> pd.DataFrame:
    """Tabulate each row's number and answer: a class with its stability, or a number's interval.

    Any probability follows, and then the file's identifiers, its groups and the columns to `keep`.
    """
    run = Run(stored)
    headline = run.certificate
    rows = load_like(source, reading, stored.schema, needs_label=False)
    kept = kept_columns(stored, source, reading, rows, keep)
    remark_on_table(rows.notes)
    if headline.kept_classes:
        remark(f"The model was certified on rows of class {listed(headline.kept_classes)} only.")

    begin("Answering and verifying")
    predictions = run.predict(rows.X)
    for change in stored.profile.notes(rows.X, predictions):
        remark(f"Changed since the certified rows (an estimate): {change}")
    table = pd.DataFrame({"row": rows.numbers})
    if rows.is_regression:
        _add_intervals(table, run, rows.X, predictions)
    else:
        _add_classes(table, run, rows.X, predictions)
    if headline.threat.has_range or headline.threat.has_limits:
        table["outside_range"] = run.outside_range(rows.X)
        if n_outside := table["outside_range"].sum():
            remark(
                f"{n_outside:,} rows have values outside the declared range. They are used as they "
                "are, and the attacker may move them inwards but no further out."
            )
    if not rows.is_regression:
        _remark_on_stability(stored, table["stable"])
        _add_probability(table, run, rows.X)
    for name, cells in kept.items():
        heading = str(name)
        while heading in table or heading in _OWN_COLUMNS:
            heading += "_"
        table[heading] = cells
    return table


def _add_intervals(table: pd.DataFrame, run: Run, X: Rows, predictions: Array) -> None:
    """Add each row's predicted number, and the two ends of its interval."""
    table["prediction"] = predictions
    table["lower"], table["upper"] = run.predict_interval(X).T
    remark(f"{run.certificate.statement} That is a share of all rows, and no one row's chance.")


def _add_classes(table: pd.DataFrame, run: Run, X: Rows, predictions: Array) -> None:
    """Add each row's class and stability and, where the run has those, its set or its score."""
    headline = run.certificate
    table["class"] = predictions
    table["stable"] = run.stable(X)
    if headline.sets is not None:
        _add_sets(table, run, X)
    if (headline.positive is not None or headline.abstains) and has_scores(run.estimator_, True):
        table["score"] = run.scores(X)
    if headline.abstains:
        n_abstained = table["class"].isna().sum()
        remark(f"The model abstained on {n_abstained:,} rows, whose class is blank.")
        table["class"] = table["class"].fillna("")


def _add_sets(table: pd.DataFrame, run: Run, X: Rows) -> None:
    """Add each row's set of classes as text, and its size."""
    members = run.predict_set(X)
    names = run.set_classes.astype(str)
    separator = _BETWEEN_CLASSES
    while any(separator in name for name in names):
        separator += _BETWEEN_CLASSES
    distinct, codes = np.unique(members, axis=0, return_inverse=True)
    table["set"] = np.array([separator.join(names[row]) for row in distinct])[codes.ravel()]
    table["set_size"] = members.sum(axis=1)
    remark(f"A set's classes have {separator} between them. {run.certificate.statement}")
    if n_empty := int(np.sum(table["set_size"] == 0)):
        remark(f"{n_empty:,} doubtful rows have an empty set, which counts as a miss.")


def _add_probability(table: pd.DataFrame, run: Run, X: Rows) -> None:
    """Add the model's own probability, if any, of the positive class or else of the likeliest."""
    model = run.as_stored().required_model()
    if (shares := class_probabilities(unwrap(model), X)) is None:
        return
    positive = run.certificate.positive
    position = position_of(positive, model)
    table["probability"] = np.max(shares, axis=1) if position is None else shares[:, position]
    whose = "the likeliest class" if position is None else f"class {positive}"
    remark(f"The probability is the model's own, of {whose}. The certificate is not about it.")


def _remark_on_stability(stored: StoredRun, is_stable: pd.Series) -> None:
    """Say how many predictions are stable, and what that means for this run."""
    headline = stored.certificate
    if not headline.bounded.attacked:
        remark("The run certifies no attack, so every answer is stable.")
        return
    remark(f"{is_stable.sum():,} of {len(is_stable):,} answers are proven stable.")
    if stored.reading.proven:
        remark("The certificate trusts an outside verifier, and stable is proven without it.")
    if headline.attacker:
        remark(
            f"The certificate is about attackers of class {listed(headline.attacker)}. A row's "
            "true class is unknown here, so stable means that the answer stays the same if that "
            "row attacks, whatever its class."
        )
