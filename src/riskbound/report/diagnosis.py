"""The tables of a diagnosis and the sentences that explain them, as plain text."""

import pandas as pd

from riskbound.records.diagnosis import DiagnosisRecord
from riskbound.report.cells import Noted, Table
from riskbound.studies.diagnosis.result import Diagnosis, setting_in_words, value_in_words

_BIASED_ROWS_SHOWN = 30
_TERMS_OF_CLASSES = {
    "bias": "bias",
    "unbiased_variance": "+ variance that adds errors",
    "biased_variance": "- variance that removes errors",
    "error": "= error",
}
_TERMS_OF_NUMBERS = {"bias": "squared bias", "variance": "+ variance", "error": "= error"}


def term_names(diagnosis: Diagnosis) -> dict[str, str]:
    """Name the terms in the order in which they add up, with the error last."""
    return _TERMS_OF_NUMBERS if diagnosis.is_regression else _TERMS_OF_CLASSES


def held_out_terms(diagnosis: Diagnosis) -> dict[str, pd.DataFrame]:
    """Give the held-out terms by what they were measured on: under an attack there are two sets."""
    if diagnosis.without_attack is None:
        return {"held-out rows": diagnosis.held_out}
    return {"under attack": diagnosis.held_out, "without the attack": diagnosis.without_attack}


def held_out_key(diagnosis: Diagnosis) -> str:
    """Introduce the table of the held-out terms."""
    return (
        f"The chosen setting on {diagnosis.n_test:,} held-out rows, which took no part in training "
        "or choosing, with 95% confidence intervals:"
    )


def held_out(diagnosis: Diagnosis) -> Table:
    """Tabulate the chosen setting's held-out terms with their intervals."""

    def cell(terms: pd.DataFrame, term: str) -> Noted:
        value = diagnosis.written(terms["value"][term])
        return Noted(value, diagnosis.interval_in_words(terms, term))

    columns = held_out_terms(diagnosis)
    rows = [
        [name, *(cell(terms, term) for terms in columns.values())]
        for term, name in term_names(diagnosis).items()
    ]
    return Table(["term", *columns], rows)


def bagging_key(diagnosis: Diagnosis) -> str:
    """Introduce the comparison of Lobag, bagging and a single model."""
    return f"Three predictors on the held-out rows, compared by {diagnosis.paired_test}:"


def bagging(diagnosis: Diagnosis) -> Table:
    """Tabulate the held-out errors of Lobag, bagging and a single model, with the p-values."""
    rows: list[list[str]] = []
    for model, row in diagnosis.comparison.to_dict("index").items():
        # The first row is Lobag itself.
        p_value = f"{row['p_value']:.2g}" if rows else ""
        error = diagnosis.written(row["test_error"])
        noted = Noted(error, f"SE {diagnosis.written(row['stderr'])}")
        rows.append([str(model), setting_in_words(row["params"]), noted, p_value])
    return Table(["model", "setting", "error", "p against Lobag"], rows)


def grid_key(diagnosis: Diagnosis) -> str:
    """Say what the grid's figures were used for, and why the best of them is not to be quoted."""
    attacked = ", under attack" if diagnosis.attack else ""
    return (
        f"Used for choosing: every setting out of bag on {diagnosis.n_training:,} training "
        f"rows{attacked}, with * at the chosen one. The best of many figures tends to be too low, "
        "so quote the held-out error."
    )


def decomposition(diagnosis: Diagnosis) -> Table:
    """Tabulate the out-of-bag error of each setting as the sum of its terms."""
    names = term_names(diagnosis)
    rows = []
    for row in diagnosis.table.to_dict("records"):
        setting = list(map(value_in_words, row["params"].values()))
        if row["params"] == diagnosis.best_params:
            setting[0] += " *"
        rows.append([*setting, *(diagnosis.written(row[term]) for term in names)])
    headers = list(names.values())
    if not diagnosis.is_regression:
        headers = ["bias", "+ unbiased var.", "- biased var.", "= error"]
    return Table([*diagnosis.best_params, *headers], rows)


def biased_rows(record: DiagnosisRecord) -> str:
    """List the rows that every setting gets wrong, whose labels are worth checking."""
    rows = record.always_biased
    shown = ", ".join(f"{number} ({label})" for number, label in rows[:_BIASED_ROWS_SHOWN])
    n_more = len(rows) - _BIASED_ROWS_SHOWN
    rest = f", and {n_more:,} more in the JSON" if n_more > 0 else ""
    return f"Always biased, by row of the file and label: {shown or 'none'}{rest}."
