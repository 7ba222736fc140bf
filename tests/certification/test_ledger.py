"""δ is spent once, on checked rows, and never on those that shaped the statement."""

import numpy as np
import pytest

from riskbound import Attack
from riskbound.certification.ledger import Ledger
from riskbound.data import Data

from helpers.loans import NUMBERS, loans


def rows(groups=None):
    table = loans(300)
    return Data.of(table[NUMBERS], table.outcome, groups=groups)


def test_unchecked_rows_get_no_budget():
    with pytest.raises(RuntimeError, match="not passed the checks"):
        Ledger(rows(), 0.95)


def test_delta_is_spent_once():
    ledger = Ledger.replaying(rows(), 0.9)
    assert ledger.spend().delta == pytest.approx(0.1)
    with pytest.raises(RuntimeError, match="already been spent"):
        ledger.spend()


def test_a_stored_run_is_replayed_at_a_confidence_that_a_new_one_is_refused():
    replayed = Ledger.replaying(rows(), 0.3)
    assert replayed.spend().delta == pytest.approx(0.7)
    with pytest.raises(ValueError, match=r"write 0\.7"):
        Ledger(replayed.data, 0.3)


@pytest.mark.parametrize("seed", range(5))
def test_no_row_and_no_group_that_was_set_aside_is_counted(seed):
    groups = np.random.default_rng(seed).integers(120, size=300)
    ledger = Ledger.replaying(rows(groups), 0.95)
    pilot = ledger.set_aside_for_radii(Attack("5%"), seed)
    counted = ledger.counted_rows
    assert sorted([*pilot.index, *counted]) == list(range(300))
    assert not set(groups[pilot.index]) & set(groups[counted])
