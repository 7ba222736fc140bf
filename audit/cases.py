"""What is simulated: a distribution, a sample size, and a model as a user would pass it."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from audit.worlds import (
    Grouped,
    Mixture,
    clusters,
    gaussians,
    on_the_boundary,
    three_classes,
    with_outliers,
)
from riskbound import CertifiedClassifier, LobagClassifier, RobustLinearSVC

FOR_PLANES = "rademacher", "local-rademacher", "vc"
FOR_KERNELS = "holdout", "margin", "pac-bayes", "compression", "pick-to-learn", "pick-to-learn-cold"
_MANY_ROWS = 600
# Among huge outliers, libsvm may never converge. The theorem covers members of any quality.
_LINEAR = SVC(kernel="linear", max_iter=20_000)
METHODS = (*FOR_KERNELS, *FOR_PLANES, "out-of-bag")


@dataclass(frozen=True, eq=False)
class Case:
    world: Mixture
    n: int
    methods: tuple[str, ...] = METHODS
    core: object = field(default_factory=lambda: RobustLinearSVC(eps=0.1, tol=1e-3))
    grid: dict = field(default_factory=lambda: {"C": [0.03, 3]})
    eps: str = "0.1sd"
    centres: bool = True
    attack: dict = field(default_factory=dict)
    form: object = np.asarray

    def size(self, method):
        """The tight methods are tested best on few rows; eq 41 needs thousands to fall below 1."""
        if self.n < _MANY_ROWS:
            return self.n
        return {"local-rademacher": 4000}.get(method, 150 if "pick" in method else self.n)

    def is_plane(self, method):
        """Whether the true risk has a closed form."""
        is_simple = self.world.labels.max() == 1 and "feature_range" not in self.attack
        return is_simple and method != "out-of-bag" and not isinstance(self.core, SVC)

    def classifier(self, method, delta, seed):
        """With a scaler to fit, radii to measure and a setting to choose."""
        estimator, grid = self.core, {f"model__{name}": each for name, each in self.grid.items()}
        if method == "out-of-bag":
            base = self.core if isinstance(self.core, SVC) else _LINEAR
            estimator, grid = LobagClassifier(clone(base), self.grid, n_estimators=8), None
        if not isinstance(estimator, str):
            scaler = StandardScaler(with_mean=self.centres)
            estimator = Pipeline([("scale", scaler), ("model", estimator)])
        # The true worst case of a curved boundary is found by trial, which takes a narrow attack.
        fixed = None if self.is_plane(method) else list(range(1, self.world.means.shape[1]))
        return CertifiedClassifier(
            estimator,
            method=method,
            param_grid=grid,
            eps=self.eps,
            fixed=fixed,
            **self.attack,
            confidence_level=1 - delta,
            random_state=seed,
            # These rows are independent, though some worlds repeat them or part them by one column.
            assume=["no-leak", "distinct-rows"],
        )


CASES = {
    "Gaussian classes": Case(gaussians(3, 2), 600),
    "coin flips": Case(gaussians(10, 0), 80),
    "rare huge outliers": Case(with_outliers(gaussians(2, 3), 0.01), 90),
    "heavy imbalance": Case(gaussians(3, 1.5, share=0.04), 300),
    "repeated rows": Case(clusters(gaussians(10, 1.5), 30, 0), 90),
    "more features than rows": Case(gaussians(80, 3), 50),
    "rows on the boundary": Case(
        on_the_boundary(0.3),
        600,
        core=RobustLinearSVC(eps=0.01, fit_intercept=False, tol=1e-3),
        eps="0.001sd",
        centres=False,
    ),
    "an RBF kernel": Case(
        gaussians(2, 2), 90, (*FOR_KERNELS, "out-of-bag"), SVC(), {"C": [1, 100]}
    ),
    "grouped rows": Case(clusters(gaussians(5, 1), 200, 0.1, Grouped), 60, ("holdout",)),
    "the model named linear": Case(gaussians(3, 1), 40, ("holdout",), "linear", {}),
}

# Other attacks and kinds of input, with fewer samples each.
VARIANTS = {
    "an L2 attack": Case(
        gaussians(3, 2),
        600,
        core=RobustLinearSVC(eps=0.3, attack_norm=2, tol=1e-3),
        eps="0.3sd",
    ),
    "an L1 attack on sparse rows": Case(
        on_the_boundary(0.1),
        600,
        core=RobustLinearSVC(eps=0.3, attack_norm=1, tol=1e-3),
        eps="0.3sd",
        centres=False,
        form=sparse.csr_array,
    ),
    "three classes in a range": Case(
        three_classes(),
        90,
        ("holdout", "pick-to-learn", "out-of-bag"),
        eps="0.3sd",
        attack={"feature_range": (-2.5, 2.5)},
    ),
}
