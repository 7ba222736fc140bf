"""The one list of checks that rows pass before any bound is proven on them.

Each looks for a sign that the rows are not the fresh, independent draws that the theorems need.
docs/checks.md describes them, and docs/theory/checks.md says why their repairs are sound.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from riskbound.checks.class_shares import refuse_designed_classes
from riskbound.checks.clusters import refuse_clustered_rows
from riskbound.checks.column_order import refuse_names_for_positions
from riskbound.checks.copied_labels import refuse_copied_labels
from riskbound.checks.copies import count_copies_once, say_what_was_left_out
from riskbound.checks.dates import find_dates
from riskbound.checks.drift import refuse_drift
from riskbound.checks.identifiers import drop_identifiers, refuse_reliance_on_row_numbers
from riskbound.checks.inspection import Inspection
from riskbound.checks.leaks import refuse_leaks
from riskbound.checks.model_use import refuse_unclear_use
from riskbound.checks.people import refuse_repeated_persons
from riskbound.checks.seen_before import notice_seen_rows, refuse_rows_marked_as_training
from riskbound.checks.synthetic import refuse_synthetic_rows
from riskbound.checks.use import Use, assumption_in_words
from riskbound.data import Data, Findings

Check = Callable[[Inspection], None]

# Each sees the rows as those before it have left them.
CHECKS: list[Check] = [
    refuse_unclear_use,
    refuse_names_for_positions,
    notice_seen_rows,
    refuse_rows_marked_as_training,
    count_copies_once,
    refuse_copied_labels,
    refuse_synthetic_rows,
    refuse_repeated_persons,
    refuse_clustered_rows,
    drop_identifiers,
    refuse_reliance_on_row_numbers,
    refuse_leaks,
    find_dates,
    refuse_drift,
    refuse_designed_classes,
]
# Which columns a user's own estimator reads shows only once it is fitted.
AFTER_FITTING: list[Check] = [refuse_reliance_on_row_numbers, refuse_leaks]


def checked(data: Data, use: Use, checks: Sequence[Check] | None = None) -> Data:
    """Return the rows as repaired, with what was found. Raise an error where that cannot be."""
    inspection = Inspection(replace(data, assume=use.assume), use)
    inspection.note(Findings(assumptions=tuple(map(assumption_in_words, use.assume))))
    for check in CHECKS if checks is None else checks:
        check(inspection)
    say_what_was_left_out(inspection)
    return replace(inspection.data, is_checked=True)
