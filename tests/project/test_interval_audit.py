"""A seeded slice of the audit's part intervals."""

import numpy as np
import pytest

from audit import intervals, lattice_world
from audit.interval_faults import FAULTS
from audit.sign_off import simulate


@pytest.mark.parametrize("name", intervals.SCENARIOS)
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


@pytest.mark.parametrize("kind", ["has_heavy_tails", "is_rounded", "is_logarithm"])
def test_a_world_draws_the_labels_that_its_closed_form_describes(kind):
    world = lattice_world.Numbers(**{kind: True})
    _, y, _ = lattice_world.draw(world, 100_000, np.random.default_rng(0))
    assert np.mean((y < 1) | (y > 3)) == pytest.approx(world.outside(1, 3).mean(), abs=0.006)
