"""What is kept of a batch, and which rows of a new one have not been counted before."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import gammaln

from riskbound.certification.overlap import beyond_chance
from riskbound.inputs import Array
from riskbound.monitoring.statements import Counts

# Rows can be told by their values if there are so many kinds of them, and so few repeats.
_FEWEST_KINDS, _DISTINCT = 8, 0.75
# The same rows in the same order are no accident if they have this many orders, in nats.
_MANY_ORDERS = 14


@dataclass(frozen=True, eq=False)
class Batch:
    """`counts` is None without labels. `alarms` has the keys of the statements that it broke.

    `keys` and `groups` are fingerprints, and `digest` is one of the whole.
    """

    name: str
    added: str
    n_rows: int
    digest: str | None
    keys: Array
    groups: Array
    counts: Mapping[str, Counts] | None = None
    alarms: Sequence[str] = ()
    changes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    assumptions: Sequence[str] = ()
    lacks_labels: bool = False


@dataclass(frozen=True, eq=False)
class Fresh:
    """A mask of the rows to count, and the batches that the others came in before."""

    rows: Array
    repeated: Sequence[Batch] = field(default_factory=list)
    warnings: Sequence[str] = ()


def digest_of(keys: Array, y: Array) -> str | None:
    """None if another batch could be the same by chance."""
    counts = pd.DataFrame({"key": keys, "y": y}).value_counts().to_numpy()
    if gammaln(len(keys) + 1) - gammaln(counts + 1).sum() < _MANY_ORDERS:
        return None
    return hashlib.sha256(keys.tobytes() + json.dumps(list(map(str, y))).encode()).hexdigest()


def fresh_rows(keys: Array, digest: str | None, earlier: Sequence[Batch]) -> Fresh:
    """Earlier batches that it holds whole are taken out. Any other clear overlap is refused."""
    is_new, repeated = np.ones(len(keys), dtype=bool), []
    for each in earlier:
        is_same = _has_many_kinds(keys) and np.array_equal(np.sort(keys), np.sort(each.keys))
        if is_same or (digest and digest == each.digest):
            return Fresh(~is_new, [each])
    for each in earlier if _are_distinct(keys) else ():
        left = np.flatnonzero(is_new)
        if _are_distinct(each.keys) and np.isin(each.keys, keys[left]).all():
            is_old = _numbered(keys[left]).isin(_numbered(each.keys))
            if is_old.sum() == len(each.keys):
                is_new[left[is_old]] = False
                repeated.append(each)
    if not (earlier and is_new.any()):
        return Fresh(is_new, repeated)
    old, new = np.concatenate([each.keys for each in earlier]), keys[is_new]
    if (n_seen := beyond_chance(old, new)) and _has_many_kinds(new):
        most = max(earlier, key=lambda each: np.isin(new, each.keys).sum())
        raise ValueError(
            f"{n_seen:,} of these {len(new):,} rows were counted before, as in {most.name}. "
            "Nothing was added. Give new rows only, or earlier batches whole."
        )
    n_seen = int(np.isin(new, old).sum()) if len(np.unique(old)) == len(old) >= _FEWEST_KINDS else 0
    doubt = f"{n_seen:,} rows equal rows of earlier batches. If they are copies, they count twice."
    return Fresh(is_new, repeated, [doubt] if n_seen else [])


def _has_many_kinds(keys: Array) -> bool:
    return len(np.unique(keys)) >= _FEWEST_KINDS


def _are_distinct(keys: Array) -> bool:
    return len(np.unique(keys)) >= max(_FEWEST_KINDS, _DISTINCT * len(keys))


def _numbered(keys: Array) -> pd.MultiIndex:
    """Equal rows are told apart by how many came before them."""
    return pd.MultiIndex.from_arrays([keys, pd.Series(keys).groupby(keys).cumcount()])
