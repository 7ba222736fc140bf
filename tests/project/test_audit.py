"""A seeded slice of `make audit`. At δ = 0.5, a small leak already shows."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from audit import after_sign_off, verifier_faults, verifiers
from audit.__main__ import methods_pass
from audit.cases import CASES, METHODS, VARIANTS, Case
from audit.faults import FAULTS
from audit.simulate import simulate, tally
from audit.worlds import gaussians
from riskbound import CertifiedClassifier, LobagClassifier
from riskbound.certification import methods
from riskbound.certification.splits import Splits

pytestmark = pytest.mark.usefixtures("one_fold", "real_rows")

MOST_SLACK = {
    "holdout": 0.03,
    "margin": 0.6,
    "pac-bayes": 0.25,
    "compression": 0.15,
    "pick-to-learn": 0.06,
    "pick-to-learn-cold": 0.25,
    "rademacher": 0.5,
    "local-rademacher": 0.7,
    "vc": 0.35,
    "out-of-bag": 0.2,
}


@pytest.mark.parametrize(
    ("failures", "below_1", "passes"), [(5, 100, True), (10, 100, False), (0, 0, False)]
)
def test_the_verdict_sees_a_slight_excess_and_a_bound_that_cannot_fail(failures, below_1, passes):
    cell = {"method": "m", "δ": 0.05, "samples": 100, "statements": 1, "least_p": 0.03}
    table = pd.DataFrame([cell | {"failures": failures, "below_1": below_1}] * 7)
    assert methods_pass(table) == passes


def test_every_method_is_audited():
    assert set(METHODS) == set(methods.METHODS)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_a_method_is_valid_and_informative(method):
    count = 3 if method == "holdout" else 1
    cells = {
        name: simulate(case, method, 0.5, range(count), name).assign(case=name)
        for name, case in (CASES | VARIANTS).items()
        if method in case.methods
    }
    headlines = np.concatenate(
        [each.query("statement == 'headline'").eval("truth > bound") for each in cells.values()]
    )
    # Only these two are tight enough to fail as often as they may.
    assert headlines.mean() <= {"holdout": 0.65, "pick-to-learn": 0.5}.get(method, 0)
    assert tally(cells["Gaussian classes"], 0.5)["median_slack"] < MOST_SLACK[method]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["coin flips", "grouped rows"])
def test_the_holdout_fails_no_more_than_it_may(name):
    assert tally(simulate(CASES[name], "holdout", 0.5, range(16)), 0.5)["least_p"] > 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_breaks_its_pin(name):
    assert FAULTS[name].pin()
    with FAULTS[name].plant():
        assert not FAULTS[name].pin()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "count"), [("tuning on the hold-out", 80), ("PAC-Bayes without its factor 2", 12)]
)
def test_a_planted_fault_shows_in_simulation(name, count):
    fault = FAULTS[name]
    with fault.plant():
        assert (
            tally(simulate(fault.case, fault.method, 0.5, range(count), name), 0.5)["least_p"]
            < 0.005
        )


@pytest.mark.slow
def test_training_on_the_holdout_shows_in_simulation(monkeypatch):
    honest = Splits.after
    monkeypatch.setattr(Splits, "after", lambda own, n: (own.sample, honest(own, n)[1]))
    case = replace(Case(gaussians(20, 0), 80), grid={"C": [3]})
    assert tally(simulate(case, "holdout", 0.5, range(25)), 0.5)["least_p"] < 1e-3


@pytest.mark.parametrize("name", ["Gaussian classes", "rare huge outliers", "rows on the boundary"])
@pytest.mark.filterwarnings("ignore:.*duplicates")
def test_the_closed_form_agrees_with_fresh_rows(name):
    case, rng = CASES[name], np.random.default_rng(0)
    model = case.classifier("holdout", 0.5, 0)
    model.set_params(eps="0.5sd", fixed=list(range(1, case.world.means.shape[1])))
    model.fit(**case.world.draw(300, rng))
    exact = case.world.risks_of_plane(model, model.certificates_)
    np.testing.assert_allclose(
        exact, case.world.risks_by_trial(model, model.certificates_, rng), atol=0.025
    )
    assert exact[0] > exact[1] + 0.03 or name != "Gaussian classes"


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"holdout"}))
def test_only_the_holdout_takes_groups(method):
    case = CASES["grouped rows"]
    with pytest.raises(ValueError, match="independent"):
        case.classifier(method, 0.5, 0).fit(**case.world.draw(case.n, np.random.default_rng(0)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", ["margin", "pac-bayes", "compression", "pick-to-learn-cold", "out-of-bag"]
)
def test_a_kernel_that_memorises_coin_flips_gets_no_credit(method):
    estimator = SVC(gamma=5.0)
    if method == "out-of-bag":
        estimator = LobagClassifier(estimator, {"C": [1, 100]}, n_estimators=10)
    model = CertifiedClassifier(
        make_pipeline(StandardScaler(), estimator), method=method, confidence_level=0.5
    )
    for seed in range(4):
        rows = gaussians(3, 0).draw(100, np.random.default_rng(seed))
        assert model.set_params(random_state=seed).fit(**rows).certificate_.bound > 0.5


@cache
def honest_sample(name):
    return verifiers.simulate(verifiers.SCENARIOS[name], 0.5, [0])


@pytest.mark.slow
@pytest.mark.parametrize("name", verifiers.SCENARIOS)
def test_a_verifier_agrees_with_a_search(name, monkeypatch):
    monkeypatch.setattr(verifiers.Curve, "sizes", np.linspace(0, 3, 4))
    scenario = verifiers.SCENARIOS[name]
    if type(scenario) is verifiers.Fitted:
        n_false, n_neither = scenario.row_by_row(300)
        assert (n_false, n_neither < 10) == (0, True)
    else:
        assert abs(tally(honest_sample(name), 0.5)["median_slack"]) < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("name", verifier_faults.FAULTS)
def test_a_fault_in_a_verifier_is_caught(name, monkeypatch):
    monkeypatch.setattr(verifiers.Curve, "sizes", np.linspace(0, 3, 4))
    plant, where = verifier_faults.FAULTS[name]
    if type(scenario := verifiers.SCENARIOS[where]) is verifiers.Fitted:
        with plant():
            assert scenario.row_by_row(400)[0] > 0
    else:
        honest = honest_sample(where)["bound"][0]
        with plant():
            assert verifiers.simulate(scenario, 0.5, [0])["bound"][0] < honest


@pytest.mark.slow
@pytest.mark.parametrize("name", after_sign_off.FAULTS)
def test_a_fault_planted_in_compare_or_monitor_changes_the_result(name, monkeypatch):
    monkeypatch.setattr(after_sign_off, "N_BATCHES", 30)
    plant, scenario = after_sign_off.FAULTS[name]

    def samples():
        return after_sign_off.simulate(after_sign_off.SCENARIOS[scenario], 0.5, range(2), name)

    with plant():
        faulty = samples()
    assert len(faulty)
    assert not faulty.equals(samples())
