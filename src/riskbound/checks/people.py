"""Refuse several rows of one person, which are not the independent draws that a bound needs."""

import re
from collections.abc import Iterator
from typing import NoReturn

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from riskbound.checks.columns import Column, Kind
from riskbound.checks.copies import first_of_kind, leave_out_copies, row_kinds
from riskbound.checks.dates import is_date
from riskbound.checks.inspection import Inspection
from riskbound.checks.isolation import isolated_share
from riskbound.data import Findings
from riskbound.inputs import Array
from riskbound.options import option

_PERSON = re.compile(
    r"(patient|pat|subject|subj|participant|person|individual|customer|cust|client|user|member|"
    r"account|employee|worker|student|applicant|borrower|household|respondent|case|player|"
    r"speaker|author|animal)(id|no|nr|nbr|num|number|key|code|name|ref)?"
    r"|id|pid|uid|uuid|mrn|ssn|email|fullname"
)
_FEWEST_NAMED = 10
_FEWEST_VALUES = 30
# The shares of the rows that must repeat a value, for a column with a telling name and for others.
_NAMED_REPEATS = 0.02
_REPEATS = 0.2
# A value on more of the rows is a category or a placeholder, such as 0.
_LARGEST_SHARE = 0.1
# Of the way from chance to perfect agreement. Ordinary columns reach a third.
_AGREEMENT = 0.5
_MOST_PAIRS = 1500
_MOST_COMPARED = 16
_MOST_NUMERIC = 60
_ROWS_OF_CATEGORY = 20
_ISOLATED_SHARE = 0.5
_ALIKE = "they are far more alike than other rows are"
SAME_SETTINGS = "if new rows share the settings of these"


def refuse_repeated_persons(inspection: Inspection) -> None:
    """Raise an error for a column whose repeated values mark a person, be it a feature or not.

    If each person's rows are all the same, they are copies, and count once.
    """
    if inspection.assumes("independent-rows"):
        return
    if inspection.columns:
        inspection.looks_for("repeated-persons")
    for column, evidence in _suspects(inspection):
        person = pd.factorize(column.cells)[0]
        person = np.where(person < 0, len(person) + np.arange(len(person)), person)
        kinds = row_kinds(inspection, inspection.columns, with_label=True)
        originals = first_of_kind(person)
        are_copies = np.array_equal(kinds[originals], kinds) and column.is_named_as_identifier
        if not are_copies or inspection.data.groups is not None:
            _stop(inspection, column, evidence)
        if not inspection.assumes("distinct-rows"):
            leave_out_copies(inspection, originals, inspection.columns)
            refuse_repeated_persons(inspection)
            return
    if inspection.data.is_regression:
        _refuse_replicates(inspection)


def _refuse_replicates(inspection: Inspection) -> None:
    """Raise an error if many rows have another's very features, which chance would not repeat.

    Their targets differ, so they are no copies, but measurements of one specimen.
    """
    columns = [each for each in inspection.columns if each.is_feature and each.kind is None]
    if not columns or inspection.assumes("distinct-rows"):
        return
    draws = _draws(inspection)
    kinds = row_kinds(inspection, columns, with_label=False)[draws]
    _, firsts, sizes = np.unique(kinds, return_index=True, return_counts=True)
    distinct = draws[firsts]
    repeated = distinct[sizes > 1]
    share = sizes[sizes > 1].sum() / len(draws)
    if len(repeated) < _FEWEST_NAMED or share < _REPEATS:
        return
    if isolated_share(columns, repeated, distinct, effort=1) >= _ISOLATED_SHARE:
        remedy = "Keep one row for each."
        if inspection.use.takes_groups:
            remedy = f"Number them in a column, and name that with {option('groups')}."
        inspection.stop(
            f"{share:.0%} of the rows have the very features of another row, as measurements of "
            f"one specimen or case do. Counting {len(draws):,} rows where there are "
            f"{len(distinct):,} cases would make {inspection.use.result} too low.",
            remedy,
            overruled_by="independent-rows",
        )


def _is_label_itself(column: Column, inspection: Inspection) -> bool:
    """Tell whether a column that the model ignores holds a regression's targets."""
    data = inspection.data
    if column.is_feature or not (data.is_regression and column.is_numeric):
        return False
    return np.array_equal(column.sample, data.y[inspection.sampled_rows])


def _draws(inspection: Inspection) -> Array:
    """List all rows or, since what matters is one person in several groups, one row a group."""
    if (groups := inspection.data.group_codes) is None:
        return np.arange(len(inspection.data))
    return np.asarray(np.unique(groups, return_index=True)[1])


def _suspects(inspection: Inspection) -> Iterator[tuple[Column, str]]:
    """Yield the columns that seem to mark a person, each with the reason. Names come first."""
    sampled = inspection.sampled_rows
    draws = _draws(inspection)
    columns = [each for each in inspection.columns if not inspection.is_vouched_for(each)]
    columns = [each for each in columns if not _is_label_itself(each, inspection)]
    for column in columns:
        is_named = _PERSON.fullmatch("".join(column.words)) and not re.search(
            r"\d", str(column.name)
        )
        if is_named and _is_code(column) and _repeat_share(column, draws) >= _NAMED_REPEATS:
            yield column, "its name says so"

    order = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(sampled, draws)))
    outcomes = _outcomes(inspection)
    contents = [each for each in inspection.columns if each.n_values > 1 and each.kind is None]
    contents = contents[:: 1 + len(contents) // _MOST_COMPARED]
    numeric = [column for column in columns if column.is_numeric and column.is_in_X]
    if len(numeric) > _MOST_NUMERIC:
        # In a wide table, such as one of pixels, an identifier stands at either end.
        inner = set(numeric[_MOST_NUMERIC // 2 : -_MOST_NUMERIC // 2])
        columns = [each for each in columns if each not in inner]
    # Where nearly all rows are of one class, its usual amounts repeat with one label by nature.
    is_lopsided = np.bincount(inspection.labels[sampled]).max() >= 0.9 * len(sampled)
    # Codes are likelier to mark a person than are the measurements that go with them.
    columns += [part for each in columns for part in _leading_parts(each)]
    columns.sort(
        key=lambda column: (
            not column.is_named_as_identifier,
            not _is_code(column),
            column.is_feature,
        )
    )
    settings = []
    for column in columns:
        if column.n_values < _FEWEST_VALUES or is_date(column) or _is_logged_score(column):
            continue
        evidence = _evidence(
            column, order, {} if is_lopsided and not _is_code(column) else outcomes, contents
        )
        if not evidence or _repeat_share(column, draws) < _REPEATS:
            continue
        if inspection.data.is_regression and _is_setting(column, evidence):
            settings.append(column)
        else:
            yield column, evidence[0]
    if settings:
        _narrow_to_settings(inspection, settings[0])


def _is_setting(column: Column, evidence: list[str]) -> bool:
    """Tell whether a regression's feature repeats as a setting does, which new rows have again.

    A mix is tested at several ages, with other targets. A grade or a district sets the target of
    many rows, which have little else in common.
    """
    if not column.is_feature or column.is_named_as_identifier or len(evidence) > 1:
        return False
    is_category = column.cells.count() >= _ROWS_OF_CATEGORY * column.cells.nunique()
    return not _is_code(column) or (is_category and evidence != [_ALIKE])


def _narrow_to_settings(inspection: Inspection, column: Column) -> None:
    """Confine the statement to new rows whose settings recur as those of these rows do."""
    assumption = (
        f"Rows with the same value in column {column.name!r} have much in common, as the runs of "
        f"one experiment do. {inspection.use.result.capitalize()} is for further rows with such "
        "values, and may be too low where all are new."
    )
    if inspection.use.takes_groups:
        assumption += f" For those, pass {inspection.data.option('groups', column.name)}."
    inspection.note(Findings(provisos=(SAME_SETTINGS,), assumptions=(assumption,)))


def _outcomes(inspection: Inspection) -> dict[str, Array]:
    """Give the sampled rows' labels and any errors: as codes, or in a regression as float ranks."""
    data = inspection.data
    rows = inspection.sampled_rows
    y = data.y[rows]
    outcomes = {"labels": rankdata(y) if data.is_regression else inspection.labels[rows]}
    if data.predictions is not None:
        predictions = data.predictions[rows]
        outcomes["errors"] = (
            rankdata(predictions - y) if data.is_regression else 1 * (predictions != y)
        )
    return outcomes


def _leading_parts(column: Column) -> list[Column]:
    """Take identifiers such as P12_V3 without their last part, and without all but their first."""
    if column.is_numeric or column.kind is not Kind.IDENTIFIER or is_date(column):
        return []
    parts: list[Column] = []
    for pattern in (r"[\W_]+[^\W_]+$", r"(?<=\d)[\W_].*$"):
        sample = pd.Series(column.sample, dtype=object).str.replace(pattern, "", regex=True)
        if _FEWEST_VALUES <= sample.nunique() < 0.99 * column.n_values:
            cells = column.cells.astype(object).str.replace(pattern, "", regex=True).to_frame()
            parts.append(_Part(column.name, cells, 0, sample.to_numpy(object), False, False, False))
    return parts


class _Part(Column):
    """The first part of each cell of a column."""


def _is_logged_score(column: Column) -> bool:
    """Tell whether a column beside X may hold probabilities, which repeat among like rows."""
    if column.is_in_X or not column.is_numeric:
        return False
    return bool(np.nanmin(column.sample) >= 0 and np.nanmax(column.sample) <= 1)


def _is_code(column: Column) -> bool:
    """Tell whether a column holds many different whole numbers or texts."""
    return column.n_values >= _FEWEST_NAMED and (column.is_whole or not column.is_numeric)


def _repeat_share(column: Column, draws: Array) -> float:
    """Give the share of the draws that have a value in common with another."""
    counts = column.cells.iloc[draws].value_counts()
    is_person = counts <= max(_LARGEST_SHARE, 3 / max(1, len(counts))) * len(draws)
    return float(counts[(counts > 1) & is_person].sum() / len(draws))


def _evidence(
    column: Column, order: Array, outcomes: dict[str, Array], contents: list[Column]
) -> list[str]:
    """Say what the rows of one value agree in, beyond what the rows of the next value do.

    Next means nearest for numbers, so that a measurement which merely predicts well is no suspect.
    """
    codes = column.codes
    rows = order[(codes[order] >= 0) & (column.counts[codes[order]] <= _LARGEST_SHARE * len(codes))]
    # The codes of text follow the file, which may be sorted.
    places = np.arange(len(column.counts))
    places = places if column.is_numeric else np.random.default_rng(0).permutation(places)
    rows = rows[np.argsort(places[codes[rows]], kind="stable")]
    ordered = places[codes[rows]]
    starts = np.flatnonzero(ordered[1:] == ordered[:-1])
    if (n_repeated := len(np.unique(ordered[starts]))) < _FEWEST_VALUES:
        return []
    # No one value may outvote the others.
    starts = starts[starts - np.searchsorted(ordered, ordered[starts]) <= 3 + 600 // n_repeated]
    starts = starts[:: 1 + len(starts) // _MOST_PAIRS]
    first = rows[starts]
    same = rows[starts + 1]
    next_value = np.searchsorted(ordered, ordered[starts], side="right")
    neighbour = rows[(next_value + starts - np.searchsorted(ordered, ordered[starts])) % len(rows)]
    anyone = np.resize(order, len(first))

    def gain(values: Array, is_ordered: bool) -> tuple[float, float]:
        """Give how much nearer a row of the same value is, and how many of any pairs differ."""
        distances = [np.abs(values[first] - values[other]) for other in (same, neighbour, anyone)]
        within, near, far = (float(np.sum(each if is_ordered else each > 0)) for each in distances)
        return (min(near, far) - within) / max(far, 1), int(np.count_nonzero(distances[-1]))

    evidence = []
    for name, values in outcomes.items():
        agreement, n_differing = gain(values, is_ordered=values.dtype.kind == "f")
        # Chance moves the agreement by about one over the root of the pairs that could differ.
        if agreement >= max(_AGREEMENT, 4 / np.sqrt(1 + n_differing)):
            evidence.append(f"their {name} agree far more than other rows' do")
    others = [gain(each.codes, each.is_numeric)[0] for each in contents if each is not column]
    if len(others) >= 2 and np.mean(others) >= _AGREEMENT:
        evidence.append(_ALIKE)
    return evidence


def _stop(inspection: Inspection, column: Column, evidence: str) -> NoReturn:
    """Refuse the rows because a column marks persons, and say how to count by it."""
    remedy = "Keep one row for each of its values."
    if inspection.use.takes_groups:
        grouping = inspection.data.option("groups", column.name)
        remedy = f"Count by it: pass {grouping}."
        if column.is_feature and column.is_numeric and not column.is_named_as_identifier:
            remedy = (
                f"Name the column that identifies each with {option('groups')}. If there is none, "
                f"this one can stand in for it, and is then no feature: pass {grouping}."
            )
    same = "value"
    if isinstance(column, _Part):
        same = "first part"
        remedy = "Put that part into a column of its own, and group by that."
    inspection.stop(
        f"Rows with the same {same} in column {column.name!r} seem to be from one person or case: "
        f"{evidence}. Counting {len(inspection.data):,} rows where there are "
        f"{column.cells.nunique():,} such values would make {inspection.use.result} too low.",
        remedy,
        overruled_by="independent-rows",
    )
