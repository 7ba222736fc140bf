"""From a new batch's rows to what is kept of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskbound.certification.overlap import repeated_rows
from riskbound.data.source import listed
from riskbound.monitoring.batches import Batch, fresh_rows
from riskbound.monitoring.watch import Labelled, Watch, labelled


def unlabelled(name: str, n_rows: int, digest: str | None, changes: Sequence[str]) -> Batch:
    nothing = np.zeros(0, np.uint64)
    return Batch(name, "", n_rows, digest, nothing, nothing, nothing, changes=changes)


def added(
    watch: Watch, earlier: Sequence[Batch], new: Batch, rows: Labelled
) -> tuple[Batch | None, list[str]]:
    """The batch with its counts and alarms, or None if no row is new; and what was left out."""
    fresh, remarks = fresh_rows(new, labelled(earlier), watch.certified_keys), []
    if fresh.repeated:
        names = listed([each.name for each in fresh.repeated])
        remarks.append(
            f"Left out {(~fresh.rows).sum():,} rows that were counted before, in {names}."
            if fresh.rows.any()
            else f"These rows were counted before, in {names}. Nothing was added."
        )
        before = np.concatenate([each.contents for each in fresh.repeated])
        if not np.array_equal(np.sort(before), np.sort(new.contents[~fresh.rows])):
            remarks.append("Some have another label now. The log keeps the first.")
        rows = rows[fresh.rows]
    if not fresh.rows.any():
        return None, remarks
    doubts, X = [*new.warnings, *fresh.warnings, *watch.unwatched_slices(rows)], rows.X
    if n_again := np.isin(
        new.groups,
        np.concatenate([new.groups[:0], *(e.groups for e in earlier if e not in fresh.repeated)]),
    ).sum():
        doubts.append(
            f"{n_again:,} groups have the name of one in an earlier batch. If they are the same "
            "groups, the bounds are too tight and the alarm too quick."
        )
    assumptions: Sequence[str] = ()
    if X.size:
        threat = watch.threat_on(X)
        doubts += [
            *threat.doubts(X),
            *(repeated_rows(X) if rows.groups is None and X.shape[1:] != (1,) else ()),
        ]
        assumptions = threat.assumptions(X)
    found = replace(
        new,
        n_rows=len(rows.y),
        keys=new.keys[fresh.rows],
        contents=new.contents[fresh.rows],
        counts=watch.count(rows),
        warnings=doubts,
        assumptions=assumptions,
    )
    return watch.with_alarms(found, earlier), remarks
