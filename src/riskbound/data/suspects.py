"""Columns that are probably not features. They are pointed out, and never dropped unasked."""

import re

import numpy as np
import pandas as pd

from riskbound.inputs import Array

_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}"
    r"|[A-Za-z]{3,9} \d\d?, \d{4})([ T].*)?"
)
_ID_NAME = re.compile(r"(^|[\W_])(id|index|key|uuid)$|^id[\W_]", re.IGNORECASE)
_FEWEST_ROWS = 20
_ROWS_EXAMINED = 5000


def suspect_columns(X: pd.DataFrame, y: Array) -> list[str]:
    step = -(-len(y) // _ROWS_EXAMINED)
    X, codes = X.iloc[::step], pd.factorize(y[::step])[0]
    found = ((name, _suspicion(X[name], codes)) for name in X)
    return [
        f"Column {name!r} {reason}. To leave it out, pass --drop."
        for name, reason in found
        if reason
    ]


def _suspicion(column: pd.Series, codes: Array) -> str | None:
    known = column.notna().to_numpy()
    values, codes = column.to_numpy()[known], codes[known]
    if len(values) < _FEWEST_ROWS:
        return None
    kinds, is_text = pd.unique(values), values.dtype == object
    if is_text and all(_DATE.fullmatch(each) for each in kinds[:50]):
        return "holds dates, which are read as categories and do not carry over to later rows"
    if len(kinds) > 0.9 * len(values) and (is_text or _numbers_rows(str(column.name), values)):
        return "looks like an identifier"
    if codes.min() < codes.max() and _gives_away(values, codes, len(kinds)):
        return "gives the label away: it alone tells the classes apart"
    return None


def _numbers_rows(name: str, values: Array) -> bool:
    steps = np.diff(values)
    is_counter = np.all(steps == steps[0])
    is_code = values.min() >= 10_000 and np.ptp(values) > 0
    return bool(np.all(values % 1 == 0) and (is_counter or is_code or _ID_NAME.search(name)))


def _gives_away(values: Array, codes: Array, n_kinds: int) -> bool:
    if n_kinds <= len(values) / 5:
        pairs = pd.factorize(values)[0] * (codes.max() + 1) + codes
        return len(pd.unique(pairs)) == n_kinds
    if values.dtype == object:
        return False
    return bool(np.count_nonzero(np.diff(codes[np.argsort(values)])) < len(pd.unique(codes)))
