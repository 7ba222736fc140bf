"""Certificates worked out again from the rows, for faults too small for a simulation to show."""

import numpy as np
from scipy.optimize import brentq
from scipy.stats import beta, entropy, norm

from audit.worlds import gaussians
from riskbound import CertifiedClassifier, RobustLinearClassifier, RobustLinearSVC

_X, _Y = gaussians(3, 1.75).draw(400, np.random.default_rng(0)).values()
X, Y = (_X - 3) / np.geomspace(0.5, 20, 3), _Y
SIGNS = 2 * Y[:, None] - 1


def _fitted(estimator, method, y=Y, **settings):
    return CertifiedClassifier(estimator, method=method, random_state=0, **settings).fit(X, y)


def contraction():
    """The complexity term is 2 E[S]/(ρ n), and a little more, for an L1 ball and a box attack."""
    model = _fitted(RobustLinearClassifier(eps=0.2, radius=5, fit_intercept=False), "rademacher")
    signs = np.random.default_rng(1).choice([-1, 1], (20_000, len(Y)))
    gains = np.abs(signs @ (SIGNS * X)).max(axis=1) - 0.2 * signs.sum(axis=1)
    size, found = np.abs(model.estimator_.coef_).sum(), model.certificate_
    term = 2 * size * np.maximum(gains, 0).mean() / (found.parameters["margin"] * len(Y))
    return term < found.terms["complexity"] < 1.1 * term


def untouched_holdout():
    """Other labels on the counted rows leave the choice of a model as it was."""
    grid = {"C": [1e-6, 1.0]}
    model = _fitted(RobustLinearSVC(), "holdout", param_grid=grid)
    flipped = np.where(np.isin(np.arange(len(Y)), model.counted_rows_), 1 - Y, Y)
    again = _fitted(RobustLinearSVC(), "holdout", flipped, param_grid=grid)
    return np.array_equal(model.estimator_.coef_, again.estimator_.coef_)


def pac_bayes():
    """Twice the kl inverse of the voters' error, in the lifted space."""
    model = _fitted(RobustLinearSVC(eps=0.2, C=0.1), "pac-bayes")
    found, counted = model.certificate_, model.counted_rows_
    names = "constant", "attack_constant", "posterior_scale", "prior_scale"
    (c, lift, mu, eta), n = (found.parameters[name] for name in names), len(counted)
    prior = RobustLinearSVC(eps=0.2, C=0.1).fit(np.delete(X, counted, 0), np.delete(Y, counted))
    centre = np.delete(X, counted, 0).mean(axis=0)

    def lifted(svm):
        w = svm.coef_[0]
        v = np.r_[w, (svm.intercept_[0] + w @ centre) / c, 0.2 * np.abs(w).sum() / lift]
        return v / np.linalg.norm(v)

    rows = np.c_[SIGNS * (X - centre), SIGNS * c, np.full(len(Y), -lift)][counted]
    voters = norm.cdf(-mu * rows @ lifted(model.estimator_) / np.linalg.norm(rows, axis=1)).mean()
    divergence = np.sum((mu * lifted(model.estimator_) - eta * lifted(prior)) ** 2) / 2 + np.log(32)
    limit = (divergence + np.log((n + 1) / 0.05)) / n
    root = brentq(lambda p: entropy([voters, 1 - voters], [p, 1 - p]) - limit, voters, 1 - 1e-12)
    return np.isclose(found.bound, 2 * root, rtol=1e-4)


def shared_delta():
    """Among three methods, the hold-out is Clopper-Pearson at a third of δ."""
    model = _fitted(RobustLinearSVC(), ["holdout", "vc", "margin"])
    counted = model.counted_rows_
    k = np.sum(model.predict(X[counted]) != Y[counted])
    return np.isclose(model.certificate_.bound, beta.isf(0.05 / 3, k + 1, len(counted) - k))
