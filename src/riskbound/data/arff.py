"""Weka's ARFF as a table with named columns or, if large and sparse, as sparse rows."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.data.arff_syntax import Attribute, Relation, parse
from riskbound.data.schema import Schema, dropped_numbers
from riskbound.data.source import (
    MOST_COLUMNS,
    Cells,
    ReadOptions,
    find,
    folded,
    is_among,
    listed,
    numbered,
    require_within_limits,
)
from riskbound.data.text import decoded, numbered_lines
from riskbound.inputs import Array
from riskbound.options import option

# Up to this size, sparse rows are filled in, so that their columns keep names, categories and NaN.
MOST_FILLED_CELLS = 50_000_000


def read_arff(path: Path, reading: ReadOptions, earlier: Schema | None) -> Cells:
    """Read an ARFF file as a dense table or, if it is large and sparse, as sparse rows."""
    with decoded(path, reading) as stream:
        relation = parse(numbered_lines(stream))
    attributes = relation.attributes
    notes = []
    if relation.skipped_lines:
        notes.append(
            f"Skipped what is not ARFF in the header: line {listed(relation.skipped_lines)}."
        )
    # A stored run may spell a name with the file's backslashes.
    stored = {earlier.label, *(earlier.names or ())} if earlier else set()
    names = [each.as_written if each.as_written in stored else each.name for each in attributes]
    label = len(names) - 1
    if not (reading.label or earlier) and _has_class_first(relation):
        label = 0
        notes.append(
            f"The label is {names[0]!r}, the only nominal attribute. For another, pass "
            f"{option('label')}."
        )

    is_large = len(relation.lines) * len(names) > MOST_FILLED_CELLS or len(names) > MOST_COLUMNS
    should_stay_sparse = earlier.names is None if earlier else relation.has_sparse_rows and is_large
    if should_stay_sparse:
        typed = earlier.label if earlier else reading.label
        label = names.index(find(typed, names, "attribute")) if typed else label
        obstacle = _why_not_sparse(relation, label, reading, earlier)
        if obstacle is None:
            cells = _sparse(relation, names, label, reading)
            return replace(cells, notes=(*notes, *cells.notes))
        if earlier:
            raise ValueError(obstacle)
        try:
            require_within_limits(len(relation.lines), len(names))
        except ValueError:
            raise ValueError(f"it is too large for a dense table, and {obstacle}") from None
    return Cells(_dense(relation, names, label), "Data row", notes=tuple(notes))


def _has_class_first(relation: Relation) -> bool:
    """Tell whether sparse numbers follow one nominal attribute, as in Weka's word vectors."""
    first, *others = relation.attributes
    is_numeric = all(each.kind == "numeric" for each in others)
    return relation.has_sparse_rows and first.kind == "nominal" and is_numeric


def _matrix(relation: Relation) -> sparse.csr_array:
    """Put all the values of a relation, the label's too, into a sparse matrix."""
    parts = np.asarray(relation.values), np.asarray(relation.columns), relation.row_starts
    return sparse.csr_array(parts, shape=(len(relation.lines), len(relation.attributes)))


def _column(attribute: Attribute, numbers: Array) -> pd.Series:
    """Turn an attribute's stored numbers into a column of numbers, categories or text."""
    if attribute.kind == "numeric":
        return pd.Series(numbers, copy=False)
    codes = np.nan_to_num(numbers, nan=-1).astype(int)
    column = pd.Series(pd.Categorical.from_codes(codes, pd.Index(list(attribute.codes))))
    return column.astype(object) if attribute.kind == "string" else column


def _dense(relation: Relation, names: list[str], label: int) -> pd.DataFrame:
    """Fill in the rows as a table, with the attribute at position `label` last."""
    n_rows = len(relation.lines)
    require_within_limits(n_rows, len(names))
    table = np.zeros((len(names), n_rows))
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), np.diff(relation.row_starts))
    table[np.asarray(relation.columns), rows] = np.asarray(relation.values)
    order = [*range(label), *range(label + 1, len(names)), label]
    frame = pd.DataFrame({j: _column(relation.attributes[j], table[j]) for j in order})
    return numbered(frame.set_axis([names[j] for j in order], axis="columns"))


def _is_indicator(attribute: Attribute) -> bool:
    """Tell whether a nominal attribute has just the values 0 and 1, or 0 alone."""
    return attribute.kind == "nominal" and list(attribute.codes) in (["0"], ["0", "1"])


def _why_not_sparse(
    relation: Relation, label: int, reading: ReadOptions, earlier: Schema | None
) -> str | None:
    """Say what keeps the rows from staying sparse, or return None if nothing does."""
    features = relation.attributes[:label] + relation.attributes[label + 1 :]
    if earlier and len(features) != earlier.n_features:
        return (
            f"it has {len(features):,} features and the model {earlier.n_features:,}. "
            "Give it the header of the file that the model was made from."
        )
    if not reading.has_features:
        return None
    if reading.categorical or not all(each.strip().isdecimal() for each in reading.drop):
        return (
            f"sparse rows have numbered, numeric features. Leave out {option('categorical')}, and "
            f"give {option('drop')} a feature's number, counted from 1 without the label."
        )
    dropped = dropped_numbers(reading, earlier)
    for number, feature in enumerate(features, 1):
        is_group = reading.groups is not None and is_among(feature.name, [reading.groups])
        if number not in dropped and (
            is_group or not (feature.kind == "numeric" or _is_indicator(feature))
        ):
            return (
                f"sparse rows hold numeric features only, not the {feature.kind} "
                f"{'groups' if is_group else 'attribute'} {feature.name!r}. "
                f"Leave it out of them with {option('drop', str(number))}."
            )
    columns = np.asarray(relation.columns)
    numbers = columns + (columns < label)
    is_missing = (
        ~np.isfinite(relation.values) & (columns != label) & ~np.isin(numbers, list(dropped))
    )
    if not is_missing.any():
        return None
    first = int(is_missing.argmax())
    line = relation.lines[np.searchsorted(relation.row_starts, first, side="right") - 1]
    return (
        f"line {line} has a missing value or an infinity in "
        f"{relation.attributes[columns[first]].name!r}, "
        f"which sparse rows cannot hold. Fill it in, or pass {option('drop', str(numbers[first]))}."
    )


def _sparse(relation: Relation, names: list[str], label: int, reading: ReadOptions) -> Cells:
    """Keep the features sparse, and put the label and any columns with a role in a table."""
    matrix = _matrix(relation)
    attributes = relation.attributes
    asked = [
        names.index(find(role, names, "attribute"))
        for role in reading.roles
        if role and (role in names or not Path(role).is_file())
    ]
    frame = pd.DataFrame(
        {names[j]: _column(attributes[j], matrix[:, [j]].toarray()[:, 0]) for j in (*asked, label)}
    )
    features = np.delete(np.arange(len(names)), label)
    notes = ["The rows stay sparse, so the features are numbered from 1, in the header's order."]
    if n_indicators := sum(_is_indicator(attributes[j]) for j in features):
        notes.append(f"Read {n_indicators:,} attributes of the values {{0, 1}} as numbers.")
    rows = matrix[:, features].sorted_indices()
    digest = hashlib.sha256("\n".join(folded(attributes[j].name) for j in features).encode())
    return Cells(
        numbered(frame), "Data row", notes=tuple(notes), sparse=rows, names_hash=digest.hexdigest()
    )
