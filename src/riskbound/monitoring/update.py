"""From a new batch's rows to what is kept of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskbound.checks.timeline import Timeline
from riskbound.data import Data
from riskbound.data.source import listed
from riskbound.monitoring.batches import Batch, fresh_rows
from riskbound.monitoring.identity import counted_before, identifiers_of
from riskbound.monitoring.labels import require_known_classes, require_labels_of_their_own
from riskbound.monitoring.watch import Watch, labelled


def unlabelled(name: str, n_rows: int, digest: str | None, changes: Sequence[str]) -> Batch:
    nothing = np.zeros(0, np.uint64)
    return Batch(name, "", n_rows, digest, nothing, nothing, nothing, changes=changes)


def added(
    watch: Watch, earlier: Sequence[Batch], new: Batch, rows: Data
) -> tuple[Batch | None, list[str]]:
    """The batch with its counts and alarms, or None if no row is new; and what was left out."""
    require_known_classes(rows, watch.classes)
    earlier, remarks = labelled(earlier), []
    identifiers, counts_rows = identifiers_of(rows)
    new = replace(new, identifiers=identifiers)
    is_old, repeated = counted_before(new, earlier, counts_rows)
    certified = new.keys[:0] if watch.known_rows is None else watch.known_rows.keys
    others = [each for each in earlier if each not in repeated]
    fresh = fresh_rows(new[~is_old], [] if is_old.all() else others, certified)
    is_old[~is_old] = ~fresh.rows
    if repeated := [*repeated, *fresh.repeated]:
        names = listed([each.name for each in repeated])
        remarks.append(
            f"These rows were counted before, in {names}. Nothing was added."
            if is_old.all()
            else f"Left out {is_old.sum():,} rows that were counted before, in {names}."
        )
        before = Counter(np.concatenate([each.contents for each in repeated]).tolist())
        if Counter(new.contents[is_old].tolist()) - before:
            remarks.append("Some have another label now. The log keeps the first.")
        rows, new = rows[np.flatnonzero(~is_old)], new[~is_old]
    if is_old.all():
        return None, remarks
    doubts, X = [*new.warnings, *fresh.warnings, *watch.unwatched_slices(rows)], rows.X
    _require_new_groups(rows, [each for each in earlier if each not in repeated])
    assumptions = rows.findings.assumptions
    if X.size:
        threat = watch.threat_on(X)
        doubts += threat.doubts(X)
        assumptions += threat.assumptions(X)
    observed, timeline = watch.observed(rows), Timeline.of(rows)
    if rows.proven is None:
        require_labels_of_their_own(rows, observed.answers, watch.top)
    # These shares of the level add up to 1, however many batches come.
    number = 1 + len(earlier)
    timeline = replace(timeline, positions=None, level=timeline.level / (number * (number + 1)))
    found = replace(
        new,
        n_rows=len(rows.y),
        counts=watch.count(rows, observed),
        warnings=doubts,
        assumptions=assumptions,
        provisos=rows.findings.provisos,
        violations=timeline.violations(rows.y, observed.clean.wrong, observed.at_worst.wrong),
    )
    return watch.with_alarms(found, earlier), remarks


def without_batch(watch: Watch, batches: Sequence[Batch], position: int, when: str) -> list[Batch]:
    """Withdraw one batch, and work out again which alarms the others raise."""
    found: list[Batch] = []
    for place, batch in enumerate(batches):
        batch = replace(batch, withdrawn=when) if place == position else batch
        found.append(watch.with_alarms(batch, found) if labelled([batch]) else batch)
    return found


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
