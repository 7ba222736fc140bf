"""From a new batch's rows to what is kept of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskbound.checks.timeline import Timeline
from riskbound.data import Data
from riskbound.data.source import listed
from riskbound.inputs import Array
from riskbound.monitoring.batches import Batch, alarms_in, labelled
from riskbound.monitoring.class_shares import require_natural_shares
from riskbound.monitoring.identity import counted_before, identifiers_of
from riskbound.monitoring.labels import (
    require_known_classes,
    require_labels_of_their_own,
    require_same_units,
)
from riskbound.monitoring.monitored import Monitored
from riskbound.monitoring.repeats import fresh_rows
from riskbound.options import option
from riskbound.predictors.observed import Observed


def added(
    monitored: Monitored, earlier: Sequence[Batch], new: Batch, rows: Data
) -> tuple[Batch | None, list[str]]:
    """Count those of a batch's rows that have not been counted before, and test every statement.

    It returns the batch with its counts and alarms, or None if no row is new, and remarks on what
    was left out.
    """
    require_known_classes(rows, monitored.classes)
    earlier = labelled(earlier)
    identifiers, just_counts_rows = identifiers_of(rows)
    new = replace(new, identifiers=identifiers)
    is_old, repeated = counted_before(new, earlier, just_counts_rows)
    certified_keys = new.keys[:0] if monitored.known_rows is None else monitored.known_rows.keys
    others = [] if is_old.all() else [batch for batch in earlier if batch not in repeated]
    fresh = fresh_rows(new[~is_old], others, certified_keys)
    is_old[~is_old] = ~fresh.rows
    repeated = [*repeated, *fresh.repeated]
    remarks = _remarks_on_repeats(new, is_old, repeated)
    if is_old.all():
        return None, remarks

    if repeated:
        rows = rows[np.flatnonzero(~is_old)]
        new = new[~is_old]
    _require_new_groups(rows, [batch for batch in earlier if batch not in repeated])
    new = replace(new, warnings=[*new.warnings, *fresh.warnings])
    observed = monitored.observe(rows)
    counted = _counted(monitored, new, rows, observed, number=1 + len(earlier))
    require_natural_shares(rows, monitored.headline)
    counted = monitored.with_alarms(counted, earlier)
    # Predictions that have gone wild look like labels in other units, and must raise the alarm.
    if rows.is_regression and not alarms_in([*earlier, counted]):
        require_same_units(rows, observed, monitored.headline, monitored.profile)
    return counted, remarks


def without_batch(
    monitored: Monitored, batches: Sequence[Batch], position: int, when: str
) -> list[Batch]:
    """Withdraw one batch, and work out again which alarms the others raise."""
    amended: list[Batch] = []
    for place, batch in enumerate(batches):
        if place == position:
            batch = replace(batch, withdrawn=when)
        amended.append(monitored.with_alarms(batch, amended) if labelled([batch]) else batch)
    return amended


def _remarks_on_repeats(new: Batch, is_old: Array, repeated: Sequence[Batch]) -> list[str]:
    """Say which rows came before, in the `repeated` batches, and whether their labels changed."""
    if not repeated:
        return []
    names = listed(batch.name for batch in repeated)
    remarks = [f"Left out {is_old.sum():,} rows that were counted before, in {names}."]
    if is_old.all():
        remarks = [f"These rows were counted before, in {names}. Nothing was added."]
    before = Counter(np.concatenate([batch.contents for batch in repeated]).tolist())
    if Counter(new.contents[is_old].tolist()) - before:
        remarks.append("Some have another label now. The log keeps the first.")
    return remarks


def _counted(
    monitored: Monitored, batch: Batch, rows: Data, observed: Observed, number: int
) -> Batch:
    """Fill in the counts and findings of the labelled batch with this `number`."""
    doubts = [*batch.warnings, *monitored.uncertified_slices(rows)]
    assumptions = rows.findings.assumptions
    if rows.X.size:
        threat = monitored.threat_on(rows.X)
        doubts += threat.doubts(rows.X)
        assumptions += threat.assumptions(rows.X)
    if rows.proven is None:
        require_labels_of_their_own(rows, observed, monitored.headline)
    timeline = Timeline.of(rows)
    # These shares of the level add up to 1, however many batches come.
    timeline = replace(timeline, positions=None, level=timeline.level / (number * (number + 1)))
    return replace(
        batch,
        n_rows=len(rows),
        counts=monitored.count(rows, observed),
        warnings=doubts,
        assumptions=assumptions,
        provisos=rows.findings.provisos,
        violations=timeline.violations(rows.y, observed.clean.wrong, observed.at_worst.wrong),
    )


def _require_new_groups(rows: Data, earlier: Sequence[Batch]) -> None:
    """Refuse groups that an earlier batch has counted: they would count as two draws."""
    groups = rows.group_fingerprints
    counted = np.concatenate([groups[:0], *(batch.groups for batch in earlier)])
    n_again = np.isin(groups, counted).sum()
    if n_again and "unseen-rows" not in rows.assume:
        raise ValueError(
            f"{n_again:,} groups have the name of one in an earlier batch, and would count twice. "
            "Nothing was added. Give new groups only. If they are other groups under the same "
            f"names, pass {option('assume', 'unseen-rows')}."
        )
