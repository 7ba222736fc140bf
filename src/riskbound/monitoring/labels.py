"""Refuse a batch whose labels are not what they were, before anything is logged."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency, spearmanr

from riskbound.certification.certificate import Certificate
from riskbound.checks.bands import bands_of
from riskbound.checks.copied_labels import equal_targets
from riskbound.data import Data
from riskbound.data.source import folded, listed
from riskbound.data.values import as_text
from riskbound.drift.change_test import ChangeTest
from riskbound.drift.profile import NOTABLE, Numbers, Profile, Shares, as_words
from riskbound.inputs import Array
from riskbound.options import option
from riskbound.predictors.observed import Observed

_MOST_UNKNOWN = 0.05
_LEVEL = 1e-6
# So many different numbers show a label's scale, and do not all meet their predictions by chance.
_FEWEST_VALUES = 5
_FEWEST_TO_CORRELATE = 20
# A column with a higher rank correlation was worked out from the predictions.
_DERIVED = 0.9999
# The middle 80% of a normal law span so many mean deviations from its median.
_DEVIATIONS_IN_SPAN = 3.2
_GROSS = ChangeTest(level=1e-4, odds_ratio=4, difference=0.25)
_CLEAR = ChangeTest(level=0.01, odds_ratio=2, difference=0.1)


def require_no_renamed_label(
    rows: Data, predictions: Array | None, classes: Collection[Any], old_columns: Collection[str]
) -> None:
    """Refuse a batch without the label if a new column looks like that label by another name."""
    if rows.other_columns is None or "no-labels" in rows.assume:
        return
    old = set(map(folded, old_columns))
    for name in (each for each in rows.other_columns if folded(each) not in old):
        cells = as_text(rows.other_columns[name]).reset_index(drop=True)
        if rows.is_regression:
            is_label = predictions is not None and _looks_like_targets(cells, predictions)
        else:
            is_label = _looks_like_classes(cells, predictions, classes)
        if is_label:
            raise ValueError(
                f"The batch has no column {rows.schema.label!r}, but its new column {name!r} looks "
                f"like the label. Nothing was added. Pass {option('label', name)} or, if it "
                f"is no label, {option('assume', 'no-labels')}."
            )


def _looks_like_classes(
    cells: pd.Series, predictions: Array | None, classes: Collection[Any]
) -> bool:
    """Tell whether a column holds the classes, or as few values that go with the predictions."""
    known = set(map(folded, classes))
    if not 0 < cells.nunique() <= len(known) + 1:
        return False
    table = None if predictions is None else pd.crosstab(cells, as_words(predictions))
    if table is not None and cells.count() >= 20 and ((table > 0).sum() == 1).all():
        # It follows from the model's own predictions, or is the same throughout.
        return False
    has_classes = set(cells.dropna().map(folded)) <= known
    return has_classes or (table is not None and bool(chi2_contingency(table).pvalue < _LEVEL))


def _looks_like_targets(cells: pd.Series, predictions: Array) -> bool:
    """Tell whether a column's numbers rise with the predictions, but do not follow from those."""
    digits = cells.str.replace(r"[^\w.+-]", "", regex=True)
    numbers = pd.to_numeric(digits, errors="coerce").to_numpy(float, na_value=np.nan)
    is_number = np.isfinite(numbers)
    numbers = numbers[is_number]
    predictions = predictions[is_number]
    if len(np.unique(numbers)) < _FEWEST_VALUES or np.ptp(predictions) == 0:
        return False
    test = spearmanr(numbers, predictions, alternative="greater")
    is_telling = len(numbers) >= _FEWEST_TO_CORRELATE and test.pvalue < _LEVEL
    return bool(is_telling and test.statistic < _DERIVED)


def require_known_classes(rows: Data, classes: Collection[Any]) -> None:
    """Raise an error if unknown labels are common or replace a class, as after recoding."""
    present = pd.Series(rows.y, dtype=object)
    unknown = present[~present.isin(list(classes))]
    if not len(unknown) or not classes or "new-classes" in rows.assume:
        return
    absent = [each for each in classes if not (present == each).any()]
    if absent or len(unknown) > _MOST_UNKNOWN * len(present):
        raise ValueError(
            f"{len(unknown):,} of the {len(present):,} labels are {listed(unknown.unique())}, and "
            f"the certified classes are {listed(list(classes))}. They seem to be recoded, so "
            "nothing was added. Write them as they were or, if they are new classes that the "
            f"model gets wrong, pass {option('assume', 'new-classes')}."
        )


def require_same_units(
    rows: Data, observed: Observed, certified: Certificate, profile: Profile | None
) -> None:
    """Refuse numeric labels that seem to be in other units, which wide intervals may still hold."""
    if "same-units" in rows.assume:
        return
    if _vary_too_little(rows.y, observed, certified):
        sign = "vary far less than the model's predictions and errors do"
    elif profile is not None and _have_moved_alone(rows.y, observed.predictions, profile):
        sign = "are very unlike the certified ones, though the model's predictions are not"
    else:
        return
    raise ValueError(
        f"The labels {sign}. They seem to be in other units, such as thousands or logarithms, so "
        "nothing was added. Write them as they were or, if they are real, pass "
        f"{option('assume', 'same-units')}."
    )


def _vary_too_little(y: Array, observed: Observed, certified: Certificate) -> bool:
    """Tell whether labels span a small part of what their predictions, or the intervals, do."""
    n_values = len(np.unique(y))
    if n_values < _FEWEST_VALUES:
        return False
    expected = np.ptp(np.quantile(observed.predictions, [0.1, 0.9]))
    # An attack can widen intervals far beyond the labels' own spread.
    if not certified.bounded.attacked and observed.clean.sizes is not None:
        expected = max(expected, np.median(observed.clean.sizes))
    span = _DEVIATIONS_IN_SPAN * np.abs(y - np.median(y)).mean()
    # The fewer the values, the further their span can fall short by chance.
    return bool(span * (3 + 150 / n_values) < expected)


def _have_moved_alone(y: Array, predictions: Array, profile: Profile) -> bool:
    """Tell whether labels differ grossly from the certified ones, and predictions hardly do."""
    if profile.labels is None:
        return False
    sizes = profile.n_answers * profile.draws_per_row, len(y) * profile.draws_per_row
    if not profile.labels.change(y, *sizes, _GROSS):
        return False
    # Later rows of another kind change both, and the model may be right about those.
    before = profile.answers
    return not (isinstance(before, Numbers) and before.change(predictions, *sizes, _CLEAR))


def require_labels_of_their_own(rows: Data, observed: Observed, certified: Certificate) -> None:
    """Refuse labels that just repeat the answers of a model that is known to err at times."""
    if "own-labels" in rows.assume:
        return
    predictions = observed.predictions
    if rows.is_regression:
        if len(np.unique(rows.y)) >= _FEWEST_VALUES and equal_targets(predictions, rows.y):
            raise _copied(rows, "")
        return
    clean = certified.clean
    if clean.metric != "error" or clean.abstains or rows.groups is not None:
        return
    least_error = max(0.0, 2 * min(clean.empirical, clean.bound) - clean.bound)
    is_flawless = np.array_equal(predictions.astype(object), rows.y)
    # A set can be empty, and so miss a row whose best class is right.
    if is_flawless and not observed.clean.wrong.any() and (1 - least_error) ** len(rows) < _LEVEL:
        raise _copied(rows, f", though it erred on {clean.empirical:.1%} of the certified rows")


def _copied(rows: Data, though: str) -> ValueError:
    """Make the error for labels that equal the model's answers."""
    return ValueError(
        f"All {len(rows):,} labels equal the model's answers{though}. They seem to be copied from "
        f"those, so nothing was added. If they are real, pass {option('assume', 'own-labels')}."
    )


def about_missing_labels(rows: Data, everyone: Data, predictions: Array | None) -> str:
    """Warn of the rows without a label, and refuse them if the model's answer picked them."""
    has_label = np.isin(everyone.numbers, rows.numbers)
    if predictions is not None and not rows.n_other_classes and not has_label.all():
        kinds = bands_of(predictions) if rows.is_regression else predictions
        without = as_words(kinds[~has_label])
        own = as_words(kinds[has_label])
        others = Shares({**dict.fromkeys(own, 0.0), **Shares.of(without).values}, 0.0)
        if others.change(own, len(without), len(own), NOTABLE):
            raise ValueError(
                f"{rows.n_unlabelled:,} rows have no label, and which rows have one goes with the "
                "model's answer. Neither a bound nor the alarm would speak of all rows, so nothing "
                "was added. Give rows that were labelled whatever the model said."
            )
    return (
        f"{rows.n_unlabelled:,} rows have no label, and were left out. If the labelled rows are "
        "not typical, the alarm may be false, or late."
    )
