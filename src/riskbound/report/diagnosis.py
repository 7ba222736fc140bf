"""The tables of a diagnosis, as plain text."""

from collections.abc import Mapping
from typing import Any

from riskbound.records.diagnosis import DiagnosisRecord
from riskbound.report.cells import Table
from riskbound.studies.diagnose import Diagnosis

_BIASED_ROWS_SHOWN = 30

_Row = Mapping[Any, Any]


def bagging(diagnosis: Diagnosis) -> Table:
    """Tabulate the test errors of Lobag, bagging and a single SVM, with McNemar's p-values."""
    rows: list[list[str]] = []
    for model, row in diagnosis.comparison.to_dict("index").items():
        # The first row is Lobag itself.
        p_value = f"{row['p_value']:.2g}" if rows else ""
        rows.append([str(model), _setting(row["params"]), f"{row['test_error']:.1%}", p_value])
    return Table(["model", "setting", "test error", "p against Lobag"], rows)


def decomposition(diagnosis: Diagnosis) -> Table:
    """Tabulate the error of each setting as its bias and two variances."""
    names = "error", "bias", "unbiased_variance", "biased_variance"
    rows = [
        [_setting(row), *(f"{row[name]:.1%}" for name in names)]
        for row in diagnosis.to_frame().to_dict("records")
    ]
    return Table(["setting", "error", "= bias", "+ unbiased var.", "- biased var."], rows)


def _setting(params: _Row) -> str:
    """Write an SVM's settings, as in "C=1, gamma=0.1"."""
    names = [name for name in ("C", "gamma", "degree") if name in params]
    return ", ".join(f"{name}={params[name]:.4g}" for name in names)


def biased_rows(record: DiagnosisRecord) -> str:
    """List the rows that every setting gets wrong, whose labels are worth checking."""
    rows = record.always_biased
    shown = ", ".join(f"{number} ({label})" for number, label in rows[:_BIASED_ROWS_SHOWN])
    n_more = len(rows) - _BIASED_ROWS_SHOWN
    rest = f", and {n_more:,} more in the JSON" if n_more > 0 else ""
    return f"Always biased, by row of the file and label: {shown or 'none'}{rest}."
