"""The robust SVM and the contraction certificate against their peers. MNIST 5 v 6, one core."""

import cvxpy as cp
import numpy as np
from scipy import sparse
from shared_data import images
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits
from timing import HEADER, report, timed

from riskbound import CertifiedClassifier, RobustLinearClassifier, RobustLinearSVC

EPS, GAP = 0.05, 1e-4


def rows(n):
    X, labels = images("mnist.npz", [5, 6], n)
    return X, np.where(labels == 6, 1.0, -1.0)


def objective(X, y, w, b, eps):
    return w @ w / 2 + np.maximum(0, 1 - y * (X @ w + b) + eps * np.abs(w).sum()).sum()


def by_clarabel(X, y):
    # With the reach as a variable of its own, and X sparse, Clarabel is at its fastest.
    w, b, t = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable()
    hinges = cp.pos(1 - cp.multiply(y, sparse.csr_array(X) @ w + b) + t)
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(hinges)), [EPS * cp.norm1(w) <= t]
    )
    problem.solve(cp.CLARABEL, tol_gap_rel=GAP, tol_feas=GAP / 100, max_threads=1)
    return w.value, b.value


def against_clarabel(X, y):
    theirs, plane = timed(lambda: by_clarabel(X, y))
    ours, model = timed(lambda: RobustLinearSVC(eps=EPS, tol=GAP).fit(X, y), 3)
    found = objective(X, y, model.coef_[0], model.intercept_[0], EPS)
    np.testing.assert_allclose(found, objective(X, y, *plane, EPS), rtol=2 * GAP)
    report(f"`RobustLinearSVC`, L∞ {EPS}, {len(y):,} rows", "cvxpy with Clarabel", theirs, ours)


def against_liblinear(X, y):
    peer = LinearSVC(C=1, loss="hinge", max_iter=10**6, random_state=0)
    theirs, _ = timed(lambda: peer.fit(X, y), 3)
    assert peer.n_iter_ < peer.max_iter
    ours, _ = timed(lambda: RobustLinearSVC(eps=EPS, tol=GAP).fit(X, y), 3)
    report(f"the same, {len(y):,} rows", "`LinearSVC`, not robust", theirs, ours)

    # liblinear penalises its intercept as a constant feature, so this is the very same problem.
    lifted = np.c_[X, np.ones(len(y))]
    ours, model = timed(lambda: RobustLinearSVC(tol=GAP, fit_intercept=False).fit(lifted, y), 3)
    values = [
        objective(lifted, y, w, 0, 0)
        for w in (model.coef_[0], np.append(peer.coef_, peer.intercept_))
    ]
    np.testing.assert_allclose(*values, rtol=1e-3)
    report("the same without an attack", "`LinearSVC`", theirs, ours)


def against_a_product(X, y):
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (10_000, len(y)))
    theirs, _ = timed(lambda: signs @ X, 5)
    ball = RobustLinearClassifier(eps=EPS, fit_intercept=False)
    model = CertifiedClassifier(ball, method="rademacher", random_state=0)
    ours, _ = timed(lambda: model.fit(X, y), 5)
    found = model.certificate_.parameters
    sizes = np.maximum(np.abs(signs @ (y[:, None] * X)).max(axis=1) - EPS * signs.sum(axis=1), 0)
    assert sizes.mean() < found["mean_supremum"] / found["norm"] < 1.05 * sizes.mean()
    report(
        f"contraction certificate with its training, {len(y):,} rows", "one product", theirs, ours
    )


if __name__ == "__main__":
    threadpool_limits(1)
    print(HEADER)
    against_clarabel(*rows(5000))
    against_liblinear(*rows(None))
    against_a_product(*rows(1000))
