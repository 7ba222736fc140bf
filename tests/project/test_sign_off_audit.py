"""A seeded slice of the audit's part sign-off."""

import pytest

from audit import sign_off

pytestmark = pytest.mark.usefixtures("real_rows")


@pytest.mark.parametrize("name", sign_off.SCENARIOS)
def test_no_bound_fails_at_a_small_delta(name):
    samples = sign_off.simulate(sign_off.SCENARIOS[name], 1e-3, range(1), name)
    assert (samples["truth"] <= samples["bound"]).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", sign_off.FAULTS)
def test_a_planted_fault_makes_the_bounds_bolder(name):
    plant, scenario = sign_off.FAULTS[name]

    def slack():
        samples = sign_off.simulate(sign_off.SCENARIOS[scenario], 0.5, range(3), name)
        return (samples["bound"] - samples["truth"]).groupby(samples["statement"]).sum()

    honest = slack()
    with plant():
        assert (slack() - honest).min() < 0
