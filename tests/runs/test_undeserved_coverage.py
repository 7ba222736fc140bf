"""Intervals and sets do not pass on rows that trained the model, or short of their level."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from riskbound import CertifiedClassifier, CertifiedRegressor, certify_interval, certify_sets
from riskbound.certification.decisions import coverage_evaluation
from riskbound.certification.decisions.coverage import CoverageTest
from riskbound.quantities.residuals import Residuals, Tolerance
from riskbound.runs.writing import stored_run
from riskbound.verification.interval_regressor import IntervalRegressor


def sample(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 2))
    return X, X @ [1, -2] + rng.normal(size=200)


def fitted():
    return Ridge().fit(*sample(0))


def test_intervals_that_are_made_anew_remember_the_training_rows():
    model = CertifiedRegressor(Ridge()).fit(*sample(0))
    for seed in 1, 2:
        model = certify_interval(model, *sample(seed)).model
    with pytest.warns(UserWarning, match="trained on 200 of these 200 rows"):
        assert not certify_interval(model, *sample(0))


def test_sets_remember_the_training_rows():
    (X, y), (new_X, new_y) = sample(0), sample(1)
    trained = CertifiedClassifier(LogisticRegression()).fit(X, y > 0)
    model = certify_sets(trained, new_X, new_y > 0).model
    with pytest.warns(UserWarning, match="trained on"):
        assert not certify_sets(model, X, y > 0)


def test_a_half_width_is_not_met_by_intervals_that_miss_their_level():
    with patch.object(coverage_evaluation, "least_offset", lambda *_: 0.5):
        with pytest.raises(ValueError, match="miss too many rows"):
            certify_interval(fitted(), *sample(1), require="half_width<=1")
        with patch.object(CoverageTest, "passes", lambda *_: True):
            draft = certify_interval(fitted(), *sample(1), require="half_width<=1").run._draft
    with pytest.raises(ValueError, match="miss too many rows"):
        stored_run(draft)
    untested = replace(draft.proof.decision, is_threshold_chosen=False)
    with pytest.raises(ValueError, match="no level was tested"):
        stored_run(replace(draft, proof=replace(draft.proof, decision=untested)))


def test_a_scale_that_is_not_positive_is_refused():
    with pytest.raises(ValueError, match="scale is not positive"):
        certify_interval(IntervalRegressor(fitted(), scale=fitted()), *sample(1))


def test_a_row_that_is_proven_to_be_just_within_the_tolerance_counts_as_within():
    y = sample(0)[1]
    assert not Residuals(y, y, y - 1.7, y + 1.7, Tolerance.parse(1.7)).is_beyond_tolerance.any()
