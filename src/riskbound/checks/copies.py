"""Count copies of a row once, and keep the rows that are equal by chance."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import binom

from riskbound.checks.columns import Column, Kind, outcome_columns
from riskbound.checks.dates import is_date
from riskbound.checks.inspection import Inspection
from riskbound.checks.isolation import are_plain, isolated_share
from riskbound.checks.use import Use
from riskbound.data import Data, Findings
from riskbound.inputs import Array, row_hashes

COUNTED_ONCE = "with copies of a row counted once"
_FEWEST_KINDS = 20
# Chance repeats hardly any isolated row, so this share of the repeated ones shows copying.
_ISOLATED_SHARE = 0.25
# A regression's target is rare if at most so many different rows have it.
_RARE_TARGET = 4
_COPIED_SHARE = 0.03


def count_copies_once(inspection: Inspection) -> None:
    """Leave out each row that repeats an earlier one, unless chance explains that.

    Copies may differ in an identifier, a date, or a column that the model does not read. So the
    rows are compared in all columns, then without those, then in the features alone, and
    last without a column or two that were added after the copying.
    """
    if inspection.assumes("distinct-rows"):
        return
    if inspection.columns:
        inspection.looks_for("copies")
    n_compared = None
    for is_compared in (_is_any, _is_content, _is_content_feature):
        columns = [column for column in inspection.columns if is_compared(column)]
        if len(columns) == n_compared or (not columns and is_compared is _is_content_feature):
            continue
        n_compared = len(columns)
        if not _has_key(inspection, columns):
            leave_out_copies(inspection, _originals(inspection, columns), columns)
    columns = [column for column in inspection.columns if _is_content(column)]
    if added := _added_after_copying(inspection, columns):
        columns = [column for column in columns if column not in added]
        leave_out_copies(inspection, _originals(inspection, columns), columns)


def leave_out_copies(inspection: Inspection, originals: Array, compared: list[Column]) -> None:
    """Keep the rows that are their own entry in `originals`, each standing for its copies too."""
    data = inspection.data
    if (groups := data.group_codes) is not None:
        # A group counts once however many rows it has, so its own repeats do no harm.
        originals = np.where(groups[originals] == groups, np.arange(len(data)), originals)
    kept = np.flatnonzero(originals == np.arange(len(data)))
    if len(kept) < len(data):
        multiplicity = np.bincount(originals, data.multiplicity)[kept].astype(int)
        same = set(compared)
        ignored = [
            str(column.name)
            for column in inspection.columns
            if column.is_in_X and column not in same
        ]
        ignored = sorted({*data.ignored_in_copies, *ignored})
        inspection.repair(replace(data[kept], multiplicity=multiplicity, ignored_in_copies=ignored))


def say_what_was_left_out(inspection: Inspection) -> None:
    """Put the copies that any check has left out into the statement."""
    data = inspection.data
    if n_copies := len(data.copies):
        assumption = (
            f"{n_copies:,} of the {n_copies + len(data):,} rows repeat another row more exactly "
            "than chance would. They are taken for copies, and were left out. If they are separate "
            f"observations, pass {inspection.data.option('assume', 'distinct-rows')}."
        )
        inspection.note(Findings(provisos=(COUNTED_ONCE,), assumptions=(assumption,)))


def have_twins(data: Data, copies: Array, kept: Array, ignored: Collection[str]) -> Array:
    """Tell for each of the `copies` whether a `kept` row has its label, prediction and features."""
    inspection = Inspection(data, Use())
    compared = [
        column
        for column in inspection.columns
        if column.is_in_X and str(column.name) not in ignored
    ]
    kinds = row_kinds(inspection, compared, with_label=True)
    return np.isin(kinds[copies], kinds[kept])


def row_kinds(inspection: Inspection, columns: list[Column], *, with_label: bool) -> Array:
    """Number the rows so that those with equal cells in these columns have one number."""
    data = inspection.data
    parts = [] if data.predictions is None else [pd.factorize(data.predictions)[0]]
    if with_label:
        parts.append(inspection.labels)
    if sparse.issparse(data.X):
        parts.append(row_hashes(data.X))
        columns = [column for column in columns if not column.is_in_X]
    for is_in_X in (True, False):
        if in_table := [column for column in columns if column.is_in_X == is_in_X]:
            parts.append(
                row_hashes(in_table[0].table.iloc[:, [column.position for column in in_table]])
            )
    keys = row_hashes(pd.DataFrame(dict(enumerate(parts or [np.zeros(len(data))]))))
    return np.asarray(pd.factorize(keys)[0])


def first_of_kind(kinds: Array) -> Array:
    """Give each row the position of the first row of its kind."""
    _, firsts, places = np.unique(kinds, return_index=True, return_inverse=True)
    return np.asarray(firsts[places])


def _is_any(column: Column) -> bool:
    """Accept every column."""
    return True


def _is_content(column: Column) -> bool:
    """Tell whether a copy would keep this column, which it need not if that marks each row."""
    is_code = column.distinct_share == 1 and (column.is_whole or not column.is_numeric)
    is_marker = is_code or column.kind in (Kind.ROW_NUMBER, Kind.IDENTIFIER)
    return not (is_marker or is_date(column))


def _is_content_feature(column: Column) -> bool:
    """Tell whether a column is a feature that a copy would keep."""
    return column.is_feature and _is_content(column)


def _added_after_copying(inspection: Inspection, columns: list[Column]) -> list[Column]:
    """Find one or two columns, such as a fold's number, in which rows differ that else agree."""
    keys = [
        column
        for column in columns
        if column.n_values >= _FEWEST_KINDS and column.distinct_share < 0.99
    ]
    keys = sorted(keys, key=lambda column: -column.n_values)[:4]
    if len(keys) < 2 or len(columns) < 5:
        return []
    firsts = first_of_kind(row_hashes(np.column_stack([column.codes for column in keys])))
    repeats = np.flatnonzero(firsts != np.arange(len(firsts)))
    if len(np.unique(firsts[repeats])) < _FEWEST_KINDS:
        return []

    def differs(codes: Array) -> float:
        """Give the share of the repeats whose value is not that of their first row."""
        return float(np.mean(codes[repeats] != codes[firsts[repeats]]))

    labels = inspection.labels[inspection.sampled_rows]
    by_chance = 1 - np.sum((np.bincount(labels) / len(labels)) ** 2)
    added = [column for column in columns if differs(column.codes) > 0.1]
    is_few = len(added) <= min(2, len(columns) // 4)
    return added if is_few and differs(labels) <= 0.1 * by_chance else []


def _has_key(inspection: Inspection, columns: list[Column]) -> bool:
    """Tell quickly whether one column alone already tells all rows apart."""
    distinct = (each for each in columns if each.n_values == len(inspection.sampled_rows))
    return (column := next(distinct, None)) is not None and bool(column.cells.is_unique)


def _originals(inspection: Inspection, columns: list[Column]) -> Array:
    """Give each row the position of the row that it is a copy of, or else its own."""
    kinds = row_kinds(inspection, columns, with_label=True)
    originals = np.arange(len(kinds))
    if kinds.max() + 1 == len(kinds):
        return originals
    data = inspection.data
    classes = np.zeros(len(data), dtype=int) if data.is_regression else inspection.labels
    if (repeated := _originals_if_all_repeat(kinds, classes.max() + 1)) is not None:
        return repeated

    firsts = first_of_kind(kinds)
    is_first = firsts == originals
    sizes = np.bincount(kinds)[kinds]
    # Equal cells with different labels are separate observations, so such rows show no copying.
    unlabelled = row_kinds(inspection, columns, with_label=False)
    has_one_label = np.bincount(unlabelled)[unlabelled] == sizes
    distinct = np.flatnonzero(is_first)
    # A number to predict singles a row out as any other cell does.
    columns = [*columns, *outcome_columns(data, inspection.sampled_rows)]
    is_suspect = (sizes > 1) & has_one_label
    is_suspect[is_suspect] = ~are_plain(columns, np.flatnonzero(is_suspect))
    labels = np.unique(classes[is_suspect])
    for label in labels:
        in_class = classes == label
        suspects = np.flatnonzero(in_class & is_first & is_suspect)
        n_repeated = np.sum(in_class & is_first & (sizes > 1))
        share = isolated_share(columns, suspects, distinct, effort=1 / len(labels))
        if share * len(suspects) >= _ISOLATED_SHARE * n_repeated:
            originals = np.where(in_class & is_suspect, firsts, originals)
    if data.is_regression:
        is_copied = _repeat_too_exactly(data.y[distinct], unlabelled[distinct], sizes[distinct])
        originals = np.where(np.isin(firsts, distinct[is_copied]), firsts, originals)
    if data.groups is None:
        _refuse_copies_in_one_stratum(inspection, kinds, originals == np.arange(len(kinds)))
    return originals


def _repeat_too_exactly(targets: Array, cells: Array, sizes: Array) -> Array:
    """Mark the repeated rows with a rare target, if equal features seldom have nearly equal ones.

    Each entry is a distinct row: its target, a number for its features, and how often it stands.
    This finds copies in a table whose features alone single out no row.
    """
    _, places, counts = np.unique(targets, return_inverse=True, return_counts=True)
    # Round amounts repeat by nature, and then under other features too.
    is_suspect = (sizes > 1) & (counts[places] <= _RARE_TARGET)
    order = np.lexsort((places, cells))
    is_near = (np.diff(cells[order]) == 0) & (np.diff(places[order]) <= _RARE_TARGET)
    n_near = np.sum(is_near & (counts[places[order]] <= _RARE_TARGET)[1:])
    needed = max(_FEWEST_KINDS, _COPIED_SHARE * len(sizes)) + n_near / 2
    # In a list of fixed prices, nearly every row repeats.
    return np.asarray(is_suspect & (is_suspect.sum() >= needed) & (np.mean(sizes == 1) >= 0.3))


def _originals_if_all_repeat(kinds: Array, n_classes: int) -> Array | None:
    """Recognise a table of which every row stands k times, even one of few kinds of row."""
    rows = np.arange(len(kinds))
    if (times := int(np.gcd.reduce(np.bincount(kinds)))) == 1:
        return None
    period = len(kinds) // times
    end_to_end = rows % period
    side_by_side = rows - rows % times
    for originals in (end_to_end, side_by_side):
        if np.array_equal(kinds[originals], kinds) and _is_irregular(kinds[np.unique(originals)]):
            return originals
    # Flawless predictions on equally large classes repeat by design.
    if kinds.max() + 1 < _FEWEST_KINDS + n_classes:
        return None
    order = np.argsort(kinds, kind="stable")
    originals = np.empty_like(rows)
    originals[order] = order[side_by_side]
    return originals


def _is_irregular(kinds: Array) -> bool:
    """Tell whether a sequence is too varied to recur by design, as 0, 1, 0, 1 would."""
    if len(kinds) < _FEWEST_KINDS + 5:
        return False
    windows = np.lib.stride_tricks.sliding_window_view(kinds[:1000], 6)
    return len(np.unique(windows, axis=0)) >= _FEWEST_KINDS + len(np.unique(kinds[:1000]))


def _refuse_copies_in_one_stratum(inspection: Inspection, kinds: Array, is_kept: Array) -> None:
    """Raise an error for a class or band that repeats nearly all its rows while others do not.

    Among rows of few categories, such copies cannot be told from rows that are equal by chance.
    """
    rows = np.flatnonzero(is_kept)
    kinds = kinds[rows]
    classes = pd.factorize(inspection.strata[rows])[0]
    sizes = np.bincount(kinds)[kinds]
    n_rows = np.bincount(classes)
    n_kinds = np.bincount(classes, 1 / sizes)
    for code in np.flatnonzero((n_kinds >= _FEWEST_KINDS) & (n_rows >= 1.8 * n_kinds)):
        in_class = kinds[classes == code]
        others = kinds[classes != code]
        if len(others) < len(in_class) / 2:
            continue
        others = np.random.default_rng(0).permutation(others)[: len(in_class)]
        class_counts = np.unique(in_class, return_counts=True)[1]
        other_counts = np.unique(others, return_counts=True)[1]
        is_denser = class_counts.mean() >= 1.5 * other_counts.mean()
        # By nature, even a class of few kinds has many that occur just once.
        n_single = np.sum(class_counts == 1)
        usual = np.mean(other_counts == 1)
        is_beyond_chance = binom.cdf(n_single, len(class_counts), usual) < 1e-6
        if is_denser and is_beyond_chance and n_single < 0.4 * usual * len(class_counts):
            stratum = inspection.stratum_of(rows[classes == code][0])
            inspection.stop(
                f"{stratum} looks oversampled: its {len(in_class):,} rows are only "
                f"{len(class_counts):,} different ones, nearly all repeated, unlike the other "
                "rows.",
                "Use the rows as they were before any resampling.",
                overruled_by="distinct-rows",
            )
