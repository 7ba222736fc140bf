"""A seeded slice of the audit's parts intervals and after-intervals."""

import numpy as np
import pytest

from audit import after_intervals, after_sign_off, intervals, lattice_world
from audit.interval_faults import FAULTS
from audit.sign_off import simulate

pytestmark = pytest.mark.usefixtures("real_rows")

# Tuning a named model takes longer than all the rest.
QUICK = [name for name in intervals.SCENARIOS if name not in ("trained: auto", "trained: linear")]


@pytest.mark.parametrize("name", QUICK)
def test_no_bound_fails_at_a_small_delta(name):
    delta = 0.05 if "fewest" in name else 1e-3
    samples = simulate(intervals.SCENARIOS[name], delta, range(1), name)
    assert len(samples)
    assert (samples["truth"] <= samples["bound"]).all()


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_makes_the_bounds_bolder(name):
    plant, scenario = FAULTS[name]

    def slack():
        samples = simulate(intervals.SCENARIOS[scenario], 0.1, range(1), name)
        return (samples["bound"] - samples["truth"]).groupby(samples["statement"]).sum()

    honest = slack()
    with plant():
        assert (slack() - honest).min() < 0


@pytest.mark.parametrize("name", after_intervals.FAULTS)
def test_a_monitor_or_a_comparison_fails_only_with_its_fault(name, monkeypatch):
    monkeypatch.setattr(after_intervals, "N_BATCHES", 3)
    plant, scenario = after_intervals.FAULTS[name]

    def fails():
        samples = after_sign_off.simulate(after_intervals.SCENARIOS[scenario], 0.02, [0], name)
        return samples.set_index("statement").truth["headline"]

    assert not fails()
    with plant():
        assert fails()


@pytest.mark.parametrize("kind", ["has_heavy_tails", "is_rounded", "is_logarithm"])
def test_a_world_draws_the_labels_that_its_closed_form_describes(kind):
    world = lattice_world.Numbers(**{kind: True})
    _, y, _ = lattice_world.draw(world, 100_000, np.random.default_rng(0))
    assert np.mean((y < 1) | (y > 3)) == pytest.approx(world.outside(1, 3).mean(), abs=0.006)
