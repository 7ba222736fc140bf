import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from riskbound import (
    CertifiedClassifier,
    RobustLinearClassifier,
    RobustLinearSVC,
    certify,
    robust_error,
)
from riskbound.bounds import vc_bound

from helpers.worlds import gaussian_rows


def tuned(**settings):
    pipeline = make_pipeline(StandardScaler(), RobustLinearSVC(eps=0.1))
    grid = {"robustlinearsvc__C": [0.01, 1]}
    return CertifiedClassifier(pipeline, param_grid=grid, random_state=0, **settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [tuned(eps="0.1sd"), CertifiedClassifier("auto", eps="0.2sd", random_state=1)]
)
def test_nothing_is_learnt_from_the_held_out_rows(model):
    X, y = gaussian_rows(300, 4, 1.5)
    first = clone(model).fit(X, y)
    held = first.counted_rows_
    assert sorted([*held, *first.training_rows_]) == list(range(300))
    again = certify(first.estimator_, X[held], y[held], eps=first.certificate_.eps)
    assert again.bound == first.certificate_.bound

    spoilt, flipped = X.copy(), y.copy()
    spoilt[held], flipped[held] = 1000 * X[held], 1
    second = clone(model).fit(spoilt, flipped)
    np.testing.assert_array_equal(second.counted_rows_, held)
    np.testing.assert_array_equal(second.certificate_.eps, first.certificate_.eps)
    np.testing.assert_array_equal(second.decision_function(X), first.decision_function(X))


@pytest.mark.slow
@pytest.mark.usefixtures("one_fold_once")
def test_relative_radii_are_recorded_in_raw_units():
    X, y = load_breast_cancer(return_X_y=True)
    model = tuned(eps="0.1sd").fit(X, y)
    np.testing.assert_allclose(model.certificate_.eps, 0.1 * X[model.training_rows_].std(axis=0))
    # A range is that of all rows, rounded up to three digits.
    ratios = tuned(eps="10%").fit(X, y).certificate_.eps / (0.1 * np.ptp(X, axis=0))
    assert 1 - 1e-12 <= ratios.min() <= ratios.max() <= 1.01
    assert tuned(eps="1%", feature_range=(0, 5000)).fit(X, y).certificate_.eps == 50


def test_tuning_goes_by_robust_error(cancer):
    settings = {"param_grid": {"eps": [0, 0.4]}, "random_state": 0}
    chosen = [
        CertifiedClassifier(RobustLinearSVC(), eps=eps, **settings).fit(*cancer).best_params_["eps"]
        for eps in (0, 0.4)
    ]
    assert chosen == [0, 0.4]


def test_a_harder_task_gets_more_training_rows():
    model = CertifiedClassifier(
        make_pipeline(StandardScaler(), LogisticRegression()), random_state=0
    )
    easy, hard = (len(model.fit(*gaussian_rows(1000, d, 1.5)).training_rows_) for d in (2, 150))
    assert hard > easy + 150


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*duplicates")
@pytest.mark.parametrize("name", ["auto", "sparse"])
@pytest.mark.usefixtures("one_fold_once")
def test_named_models_on_sparse_rows_and_three_classes(name, wine):
    X, y = sparse.csr_array(np.maximum(wine[0][:, 8:], 0)), np.array(list("abc"))[wine[1]]
    model = CertifiedClassifier(name, eps=0.02, random_state=0).fit(X, y)
    assert model.certificate_.bound < 0.35
    assert [each.label for each in model.certificates_] == [None, None, "a", "b", "c"]
    assert pickle.loads(pickle.dumps(model)).score(X, y) > 0.8


@pytest.mark.slow
def test_the_result_does_not_depend_on_n_jobs(cancer):
    one, two = (tuned(eps=0.1, n_jobs=n).fit(*cancer) for n in (1, 2))
    assert one.certificate_.to_dict() == two.certificate_.to_dict()


def test_groups_stay_on_one_side(cancer):
    groups = np.arange(569) % 120
    model = tuned(eps=0.1).fit(*cancer, groups=groups)
    counted = set(groups[model.counted_rows_])
    assert not counted & set(groups[model.training_rows_])
    assert (model.certificate_.quantity, model.certificate_.n) == (
        "group_robust_error",
        len(counted),
    )


def test_weights_reach_the_training_and_not_the_count(cancer):
    X, y = cancer
    model = tuned(eps=0).fit(X, y, sample_weight=np.where(y == 1, 1e-5, 1))
    assert model.certificate_.empirical == pytest.approx(y[model.counted_rows_].mean())


def test_frames_are_matched_by_name(cancer):
    frame = pd.DataFrame(cancer[0]).add_prefix("x")
    model = tuned(eps=0.1).fit(frame, cancer[1])
    np.testing.assert_array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(frame))


def test_methods_share_delta_and_the_attack(cancer):
    model = tuned(eps="0.1sd", method=["rademacher", "holdout"]).fit(*cancer)
    tops = [each for each in model.certificates_ if each.quantity == "robust_error"]
    assert [each.parameters["delta"] for each in tops] == pytest.approx([0.025, 0.025])
    np.testing.assert_array_equal(tops[0].eps, tops[1].eps)
    assert model.certificate_.bound == min(each.bound for each in tops)
    assert model.estimator_ is model.estimators_[model.certificate_.method]
    rows = model.counted_rows_
    alone = certify(model, cancer[0][rows], cancer[1][rows], confidence_level=0.975)
    assert model.certificate_.bound == pytest.approx(alone.bound)


@pytest.mark.parametrize("p", [1, 2])
def test_the_contraction_terms_by_hand(p):
    rng = np.random.default_rng(0)
    y = rng.choice([-1, 1], 1500)
    X = np.clip(0.6 * y[:, None] + 0.4 * rng.normal(size=(1500, 3)), -1, 1)
    estimator = RobustLinearClassifier(eps=0.1, weight_norm=p, radius=3)
    model = CertifiedClassifier(estimator, method="rademacher", random_state=0).fit(X, y)
    found, w, b = model.certificate_, model.estimator_.coef_[0], model.estimator_.intercept_[0]
    rho, size = found.parameters["margin"], np.linalg.norm(np.append(w, b), p)

    signs = rng.choice([-1.0, 1.0], (6000, 1500))
    lifted, radii = y[:, None] * np.c_[X, np.ones(1500)], np.array([0.1, 0.1, 0.1, 0])
    left = np.maximum(0, np.abs(signs @ lifted) - np.outer(signs.sum(axis=1), radii))
    dual = np.inf if p == 1 else 2
    lengths = np.linalg.norm(lifted, dual, axis=1) + np.linalg.norm(radii, dual)
    supremum = np.linalg.norm(left, dual, axis=1).mean()
    supremum += np.sqrt(2 * np.log(400) * (lengths @ lengths) / 10_000)
    step = abs(round(2 * np.log2(3 * rho / size)))
    share = 0.0475 / (1.5 * (step + 1) * (step + 2))
    margins = y * (X @ w + b) - 0.1 * np.abs(w).sum()

    assert found.n == 1500
    assert found.terms["empirical"] == pytest.approx(np.clip(1 - margins / rho, 0, 1).mean())
    assert found.terms["complexity"] == pytest.approx(2 * size * supremum / rho / 1500, rel=0.03)
    assert found.terms["confidence"] == pytest.approx(np.sqrt(2 * np.log(1 / share) / 1500))
    assert found.clean.bound < found.bound < 0.5


def test_contraction_counts_no_row_that_shaped_the_features():
    X, y = gaussian_rows(400, 3, 3)
    model = tuned(eps="0.1sd", method="rademacher").fit(X, y)
    pilot = np.setdiff1d(np.arange(400), model.counted_rows_)
    assert (len(pilot), model.certificate_.n, len(model.training_rows_)) == (40, 360, 400)
    np.testing.assert_allclose(model.certificate_.eps, 0.1 * X[pilot].std(axis=0))
    np.testing.assert_allclose(
        model.estimator_[:-1].transform(X[pilot]).mean(axis=0), 0, atol=1e-12
    )


def test_a_choice_of_preprocessing_is_paid_for(cancer):
    spent = []
    for grid in ({"robustlinearsvc__C": [0.1, 1]}, {"standardscaler__with_mean": [True, False]}):
        model = tuned(eps=0.1, method="rademacher").set_params(param_grid=grid).fit(*cancer)
        spent.append(model.certificate_.parameters["delta_of_draws"])
    assert spent == pytest.approx([0.0025, 0.00125])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "n_classes", "groups", "reason"),
    [
        (RobustLinearSVC(), 3, None, "two classes"),
        (RobustLinearSVC(), 2, np.arange(178) // 2, "independent rows"),
        (make_pipeline(PCA(2), RobustLinearSVC()), 2, None, "mixes the attacked features"),
    ],
)
def test_contraction_refuses_what_it_does_not_cover(estimator, n_classes, groups, reason, wine):
    X, y = wine[0], wine[1] % n_classes
    with pytest.raises(ValueError, match=reason):
        CertifiedClassifier(estimator, method="rademacher", eps=0.1).fit(X, y, groups=groups)
    model = CertifiedClassifier(estimator, method="all", eps=0.1).fit(X, y, groups=groups)
    assert reason in model.skipped_["rademacher"]


def test_contraction_refuses_other_models(cancer):
    with pytest.raises(ValueError, match="not for KNeighborsClassifier"):
        CertifiedClassifier(KNeighborsClassifier(), method="rademacher").fit(*cancer)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (CertifiedClassifier("auto"), slice(19), "only one class"),
        (CertifiedClassifier("auto"), slice(16, 22), "Too few rows: 6"),
        (CertifiedClassifier("auto"), slice(20), "Too few rows outside the largest class"),
        (CertifiedClassifier("auto", confidence_level=95), slice(None), r"write 0\.95"),
        (CertifiedClassifier("auto", eps="-1sd"), slice(None), "cannot be negative"),
        (CertifiedClassifier("auto", eps="much"), slice(None), "Cannot read eps"),
        (CertifiedClassifier("auto", method="luck"), slice(None), "Unknown method"),
        (CertifiedClassifier("forest"), slice(None), "Unknown model"),
        (CertifiedClassifier("auto", fixed=[True, False]), slice(None), "no name or position"),
        (tuned(), slice(None), "unclear which attack"),
        (
            CertifiedClassifier(RobustLinearSVC(), param_grid={"eps": [0, 1]}),
            slice(None),
            "unclear",
        ),
    ],
)
def test_bad_input_is_named(model, rows, message, cancer):
    with pytest.raises(ValueError, match=message):
        model.fit(cancer[0][rows], cancer[1][rows])


def test_parts_that_are_already_fitted_are_refused(cancer):
    frozen = FrozenEstimator(StandardScaler().fit(cancer[0]))
    for model in (
        CertifiedClassifier(make_pipeline(frozen, RobustLinearSVC())),
        CertifiedClassifier(FrozenEstimator(LogisticRegression().fit(*cancer))),
        tuned(eps=0).set_params(param_grid={"standardscaler": [frozen]}),
    ):
        with pytest.raises(ValueError, match="FrozenEstimator was fitted"):
            model.fit(*cancer)


def test_sparse_rows_get_the_answers_of_dense_ones():
    X, y = gaussian_rows(60, 3, 2)
    model = CertifiedClassifier("linear", random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.predict(sparse.csr_array(X)), model.predict(X))


def test_the_vc_certificate_by_hand(cancer):
    X, y = cancer[0][:, 20:23], cancer[1]
    model = CertifiedClassifier(RobustLinearSVC(eps=0.1), method="vc").fit(X, y)
    error = robust_error(model, X, y, eps=0.1).upper
    forms = [vc_bound(error, 4, 569, confidence_level=0.975, form=f) for f in ("tight", "relative")]
    assert model.certificate_.bound == pytest.approx(min(each.value for each in forms))


def test_the_local_certificate_by_hand():
    X, y = gaussian_rows(5000, 2, 4)
    found = tuned(eps="0.1sd", method="local-rademacher").fit(X, y).certificate_
    numbers, loss = found.parameters, found.terms["empirical"]
    e = np.sqrt(np.log(3 / numbers["delta_of_margin"]) / (2 * found.n))
    r = 2 * numbers["mean_supremum"] / (numbers["margin"] * found.n) + found.n**-0.5 + 2 * e
    assert found.bound == pytest.approx((loss**0.5 + r**0.5) ** 2 + 2 * e)


def exceptions_to_the_contract(_model):
    resplit = "A repeated row is one more draw, so the rows are split otherwise than with weights."
    return {f"check_sample_weight_equivalence_on_{e}_data": resplit for e in ("dense", "sparse")}


@pytest.mark.slow
@parametrize_with_checks(
    [
        CertifiedClassifier(LogisticRegression(), random_state=0),
        CertifiedClassifier("trees", random_state=0),
    ],
    expected_failed_checks=exceptions_to_the_contract,
    xfail_strict=True,
)
@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("one_fold_once")
def test_scikit_learn_contract(estimator, check, monkeypatch):
    # The contract is about the interface, and a few rounds fit its tables.
    monkeypatch.setattr("riskbound.certification.selection.named_trees._MOST_ROUNDS", 20)
    check(estimator)
