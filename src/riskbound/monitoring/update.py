"""From a new batch's rows to what is kept of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskbound.checks.timeline import Timeline
from riskbound.data import Data
from riskbound.data.source import listed
from riskbound.monitoring.batches import Batch, fresh_rows
from riskbound.monitoring.watch import Watch, labelled


def unlabelled(name: str, n_rows: int, digest: str | None, changes: Sequence[str]) -> Batch:
    nothing = np.zeros(0, np.uint64)
    return Batch(name, "", n_rows, digest, nothing, nothing, nothing, changes=changes)


def added(
    watch: Watch, earlier: Sequence[Batch], new: Batch, rows: Data
) -> tuple[Batch | None, list[str]]:
    """The batch with its counts and alarms, or None if no row is new; and what was left out."""
    certified = new.keys[:0] if watch.known_rows is None else watch.known_rows.keys
    fresh, remarks = fresh_rows(new, labelled(earlier), certified), []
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
        rows = rows[np.flatnonzero(fresh.rows)]
    if not fresh.rows.any():
        return None, remarks
    doubts, X = [*new.warnings, *fresh.warnings, *watch.unwatched_slices(rows)], rows.X
    _require_new_groups(rows, [each for each in earlier if each not in fresh.repeated])
    assumptions = rows.findings.assumptions
    if X.size:
        threat = watch.threat_on(X)
        doubts += threat.doubts(X)
        assumptions += threat.assumptions(X)
    observed, timeline = watch.observed(rows), Timeline.of(rows)
    # These shares of the level add up to 1, however many batches come.
    number = 1 + len(labelled(earlier))
    timeline = replace(timeline, positions=None, level=timeline.level / (number * (number + 1)))
    found = replace(
        new,
        n_rows=len(rows.y),
        keys=new.keys[fresh.rows],
        contents=new.contents[fresh.rows],
        counts=watch.count(rows, observed),
        warnings=doubts,
        assumptions=assumptions,
        provisos=rows.findings.provisos,
        violations=timeline.violations(rows.y, observed.clean.wrong, observed.at_worst.wrong),
    )
    return watch.with_alarms(found, earlier), remarks


def _require_new_groups(rows: Data, earlier: Sequence[Batch]) -> None:
    """Refuse groups that an earlier batch has counted: they would count as two draws."""
    own = rows.group_fingerprints
    n_again = np.isin(own, np.concatenate([own[:0], *(each.groups for each in earlier)])).sum()
    if n_again and "unseen-rows" not in rows.assume:
        raise ValueError(
            f"{n_again:,} groups have the name of one in an earlier batch, and would count twice. "
            "Nothing was added. Give new groups only. If they are other groups under the same "
            f"names, pass {rows.option('assume', 'unseen-rows')}."
        )
