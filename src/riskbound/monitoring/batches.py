"""What is kept of a batch, and which rows of a new one have not been counted before."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln
from scipy.stats import binom

from riskbound.checks.seen_before import beyond_chance
from riskbound.inputs import Array, row_hashes
from riskbound.monitoring.statements import Counts

# Rows can be told by their values if there are so many kinds of them, and so few repeats.
_FEWEST_KINDS, _DISTINCT = 8, 0.75
# So many rows with hardly a repeat show that even a single row can.
_MANY_ROWS, _UNIQUE = 100, 0.99
# A match is no accident if its chance is below e to the minus this.
_SURPRISE = 14


@dataclass(frozen=True, eq=False)
class Batch:
    """`counts` is None without labels. `alarms` has the keys of the statements that it broke.

    The arrays are fingerprints: `keys` of what identifies each row, and `contents` of what its
    outcome depends on. `digest` is one of a file without labels. `identifiers` has those of a
    column that identifies the rows, if there is one. A batch that was `withdrawn`, at that time,
    counts for nothing.
    """

    name: str
    added: str
    n_rows: int
    digest: str | None
    keys: Array
    contents: Array
    groups: Array
    counts: Mapping[str, Counts] | None = None
    alarms: Sequence[str] = ()
    changes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    assumptions: Sequence[str] = ()
    lacks_labels: bool = False
    provisos: Sequence[str] = ()
    violations: Sequence[str] = ()
    identifiers: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    withdrawn: str | None = None

    def __getitem__(self, rows: Array) -> "Batch":
        """With the fingerprints of these rows alone."""
        identifiers = self.identifiers[rows] if len(self.identifiers) else self.identifiers
        return replace(
            self, keys=self.keys[rows], contents=self.contents[rows], identifiers=identifiers
        )


@dataclass(frozen=True, eq=False)
class Fresh:
    """A mask of the rows to count, and the batches that the others came in before."""

    rows: Array
    repeated: Sequence[Batch] = field(default_factory=list)
    warnings: Sequence[str] = ()


def contents_of(inputs: Any, y: Array) -> Array:
    """From the labels, and the rows' keys, predictions or scores."""
    return row_hashes(pd.DataFrame({"inputs": np.ravel(inputs), "y": y}).astype(str))


def fresh_rows(new: Batch, earlier: Sequence[Batch], certified: Array) -> Fresh:
    """Earlier batches that it holds whole are taken out. Any other clear overlap is refused.

    `certified` has the keys of the certified rows, if they are known.
    """
    is_new, repeated = np.ones(len(new.keys), dtype=bool), []
    if not earlier:
        return Fresh(is_new)
    old = np.concatenate([each.keys for each in earlier])
    are_unique = _are_unique(certified) or _are_unique(old[:10_000])
    is_cumulative = _holds_beyond_chance(new.contents, [each.contents for each in earlier])
    for each in earlier:
        if len(left := np.flatnonzero(is_new)) < len(each.keys):
            continue
        keys, contents = new.keys[left], new.contents[left]
        place: Array | slice | None = _place_in_order(keys, each.keys)
        place = place or _place_in_order(contents, each.contents)
        if place is None and (are_unique or _are_telling(keys, each.keys)):
            place = _places(keys, each.keys)
        if place is None and is_cumulative:
            place = _places(contents, each.contents)
        if place is not None:
            is_new[left[place]] = False
            repeated.append(each)
    return Fresh(is_new, repeated, _doubts(new, is_new, old, earlier) if is_new.any() else ())


def _doubts(new: Batch, is_new: Array, old: Array, earlier: Sequence[Batch]) -> list[str]:
    keys = new.keys[is_new]
    if _has_many_kinds(keys) and (n_seen := beyond_chance(old, keys)):
        most = max(earlier, key=lambda each: np.isin(keys, each.keys).sum())
        raise ValueError(
            f"{n_seen:,} of these {len(keys):,} rows were counted before, as in {most.name}. "
            "Nothing was added. Give new rows only, or earlier batches whole."
        )
    kinds, counts = np.unique(old, return_counts=True)
    n_seen = int(np.isin(keys, kinds[counts == 1]).sum()) * (len(kinds) >= _DISTINCT * len(old))
    if any(np.array_equal(new.contents, each.contents) for each in earlier):
        n_seen = len(keys)
    doubt = f"{n_seen:,} rows equal rows of earlier batches. If they are copies, they count twice."
    return [doubt] if n_seen else []


def _place_in_order(new: Array, old: Array) -> slice | None:
    """Where the old rows stand in one piece, if chance would not put them in that order."""
    whole, part = new.tobytes(), old.tobytes()
    start, offset = divmod(whole.find(part), new.itemsize)
    # Sorted rows fall into the same order by themselves.
    if start < 0 or offset or np.count_nonzero(np.diff(old)) < _FEWEST_KINDS:
        return None
    log_orders = gammaln(len(old) + 1) - gammaln(np.unique(old, return_counts=True)[1] + 1).sum()
    is_surprising = log_orders - np.log(len(new) - len(old) + 1) > _SURPRISE
    return slice(start, start + len(old)) if is_surprising else None


def _places(new: Array, old: Array) -> Array | None:
    """A mask of the old rows among the new, if all are there."""
    if not np.isin(old, new).all():
        return None
    is_old = _numbered(new).isin(_numbered(old))
    return np.asarray(is_old) if is_old.sum() == len(old) else None


def _holds_beyond_chance(new: Array, earlier: Sequence[Array]) -> bool:
    """Whether each kind of row is as frequent as in all earlier batches, which chance is not."""
    old = np.concatenate(earlier)
    if len(old) > len(new) or _places(new, old) is None:
        return False
    counts = np.unique(np.r_[old, new], return_counts=True)[1]
    share = len(old) / (len(old) + len(new))
    return bool(binom.logcdf(counts // 2, counts, share).sum() < -_SURPRISE)


def _are_telling(new: Array, old: Array) -> bool:
    if _has_many_kinds(old) and np.array_equal(np.sort(new), np.sort(old)):
        return True
    return all(len(np.unique(e)) >= max(_FEWEST_KINDS, _DISTINCT * len(e)) for e in (old, new))


def _has_many_kinds(keys: Array) -> bool:
    """Not if there are equally many of each, which may be the design of every batch."""
    counts = np.unique(keys, return_counts=True)[1]
    return len(counts) >= _FEWEST_KINDS and not 1 < counts.min() == counts.max()


def _are_unique(keys: Array) -> bool:
    return len(np.unique(keys)) >= max(_MANY_ROWS, _UNIQUE * len(keys))


def _numbered(keys: Array) -> pd.MultiIndex:
    """Equal rows are told apart by how many came before them."""
    return pd.MultiIndex.from_arrays([keys, pd.Series(keys).groupby(keys).cumcount()])
