"""Whether a regression's features were made from its target: one alone, or a few together."""

import warnings

import numpy as np
from sklearn.linear_model import orthogonal_mp

from riskbound.checks.columns import Column
from riskbound.inputs import Array

_FEWEST_ROWS = 60
_FEWEST_STEPS = 30
_FEWEST_VALUES = 20
_FEWEST_IN_RANGE = 15
_PAIRS_PER_ROW = 10
# The share of pairs of rows that a column and the target may order differently. A diamond's
# carat and its price have 8%, and a share's opening and closing price about 0.5%.
_DISCORDANT = 0.001
# Only a function of the target also gets so many of the nearest pairs right.
_DISCORDANT_NEIGHBOURS = 0.08
# So many targets on either side of a border show how far apart they lie there.
_WINDOW = 8
# A target on this share of the rows is a class of its own, as no claim is among claims.
_USUAL_SHARE = 0.2
_MISMARKED = 0.02
_MOST_COLUMNS = 200
_MOST_TERMS = 12
# What rounding may leave of a formula's result, as a share of the target's own spread.
_ROUNDING = 0.01


def follows_target(column: Column, targets: Array) -> str | None:
    """Say so if a column is a rising or a falling function of the target, or its range."""
    is_filled = column.codes >= 0
    if column.is_numeric and column.n_values >= _FEWEST_VALUES and is_filled.sum() >= _FEWEST_ROWS:
        if is_filled.mean() >= 0.5 and _is_monotone(column.codes[is_filled], targets[is_filled]):
            return "it puts the rows in the label's own order, as a function of the label would"
        if _cuts_into_ranges(1 * is_filled, targets):
            return "it is filled just where the label is beyond some value"
    if _marks_usual_target(column.codes, targets):
        return "it keeps to one value, or is blank, just where the label has its usual value"
    if _cuts_into_ranges(column.codes, targets):
        return "its values stand for ranges of the label, which touch and do not overlap"
    return None


def formula_of_target(columns: list[Column], targets: Array) -> tuple[list[Column], str] | None:
    """Find columns whose sum or product is the target but for rounding, and write that formula."""
    numeric = [each for each in columns if each.is_numeric and each.n_values > 1]
    numeric = numeric[:_MOST_COLUMNS]
    if len(numeric) < 2:
        return None
    values = np.column_stack([each.sample for each in numeric])
    with np.errstate(divide="ignore", invalid="ignore"):
        forms = {("+", "-"): (values, targets), ("*", "/"): (np.log(values), np.log(targets))}
    for (plus, minus), (terms, result) in forms.items():
        if len(signs := _signs_of_terms(terms, result)) >= 2:
            order = sorted(signs, key=lambda j: -signs[j])
            words = [f"{plus if signs[j] > 0 else minus} {numeric[j].name!r}" for j in order]
            formula = " ".join(words).removeprefix(f"{plus} ")
            return [numeric[j] for j in order], formula
    return None


def _is_monotone(codes: Array, targets: Array) -> bool:
    """Tell whether nearly all pairs of rows, or of neighbours, are ordered as their targets are."""
    shuffled = np.random.default_rng(0).permutation(len(codes))
    codes = codes[shuffled]
    targets = targets[shuffled]
    shifts = range(1, _PAIRS_PER_ROW + 1)
    pairs = np.concatenate(
        [(codes - np.roll(codes, k)) * np.sign(targets - np.roll(targets, k)) for k in shifts]
    )
    if np.count_nonzero(pairs) < len(pairs) / 2:
        return False
    if _minority_share(pairs) <= _DISCORDANT:
        return True
    order = np.argsort(targets, kind="stable")
    steps = np.diff(codes[order]) * np.sign(np.diff(targets[order]))
    is_telling = int(np.count_nonzero(steps)) >= _FEWEST_STEPS
    return is_telling and _minority_share(steps) <= _DISCORDANT_NEIGHBOURS


def _minority_share(products: Array) -> float:
    """Give the share of the rarer sign among numbers that are not 0."""
    return float(min(np.sum(products > 0), np.sum(products < 0)) / np.count_nonzero(products))


def _marks_usual_target(codes: Array, targets: Array) -> bool:
    """Tell whether one value of a column marks the rows with the commonest target, such as 0."""
    values, counts = np.unique(targets, return_counts=True)
    is_usual = targets == values[counts.argmax()]
    if is_usual.mean() < _USUAL_SHARE or min(counts.max(), np.sum(~is_usual)) < _FEWEST_STEPS:
        return False
    is_marked = codes + 1 == np.bincount(codes[is_usual] + 1).argmax()
    return bool(np.mean(~is_marked[is_usual]) + np.mean(is_marked[~is_usual]) <= _MISMARKED)


def _cuts_into_ranges(codes: Array, targets: Array) -> bool:
    """Tell whether each value of a column has a range of targets to itself, next to another's.

    Kinds of things that differ by nature overlap, or else leave a gap between them.
    """
    if np.sum(np.bincount(codes + 1) >= _FEWEST_IN_RANGE) < 2:
        return False
    order = np.lexsort((codes, targets))
    ordered = targets[order]
    borders = np.flatnonzero(np.diff(codes[order]))
    is_apart = len(borders) < len(np.unique(codes)) and np.all(np.diff(ordered)[borders] > 0)
    distinct = np.unique(ordered)
    if not is_apart or len(distinct) < max(_FEWEST_VALUES, 3 * len(borders)):
        return False
    gaps = np.diff(distinct)
    are_touching = []
    for place in np.searchsorted(distinct, ordered[borders]):
        around = np.r_[gaps[max(0, place - _WINDOW) : place], gaps[place + 1 : place + 1 + _WINDOW]]
        are_touching.append(gaps[place] <= 2 * around.max())
    return bool(np.mean(are_touching) > 0.5)


def _signs_of_terms(terms: Array, result: Array) -> dict[int, int]:
    """Find the columns that, each added or taken away, give the result but for a constant."""
    is_known = np.isfinite(terms) & (np.abs(terms) < 1e100)
    columns = np.flatnonzero(is_known.mean(axis=0) >= 0.8)
    rows = is_known[:, columns].all(axis=1) & (np.abs(result) < 1e100)
    if rows.sum() < max(_FEWEST_ROWS, len(rows) / 4) or len(columns) < 2:
        return {}
    terms = terms[np.ix_(rows, columns)]
    result = result[rows]
    centred = terms - terms.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0) + 1e-300
    with warnings.catch_warnings(action="ignore"):
        # It warns when it ends early, which an exact formula makes it do.
        weights = orthogonal_mp(
            centred / lengths,
            (result - result.mean()) / (result.std() or 1),
            n_nonzero_coefs=min(_MOST_TERMS, len(columns)),
        )
    is_weighty = np.abs(weights) > _ROUNDING * np.sqrt(len(result))
    factors = weights * result.std() / lengths
    signs = np.where(is_weighty & (np.abs(np.abs(factors) - 1) < 0.25), np.sign(factors), 0)
    if not _spread(result) > 0 or _spread(result - terms @ signs) > _ROUNDING * _spread(result):
        return {}
    return {int(columns[j]): int(signs[j]) for j in np.flatnonzero(signs)}


def _spread(values: Array) -> float:
    """Give the width of the range that holds the middle 90% of some values."""
    return float(np.ptp(np.quantile(values, [0.05, 0.95])))
