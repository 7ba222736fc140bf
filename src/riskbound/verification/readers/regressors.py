"""scikit-learn's regressors other than trees, and its wrappers around regressors."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse, special
from sklearn import preprocessing
from sklearn.pipeline import Pipeline

from riskbound.inputs import Array, LibraryModel, Matrix, dense
from riskbound.preprocessing.step import OTHERWISE, UnverifiableError
from riskbound.sklearn_internals import fitted_gamma
from riskbound.verification.families.ensembles import Mean, Median, Predicted
from riskbound.verification.families.kernel.kernels import LINEAR, Kernel
from riskbound.verification.families.kernel.support_model import SupportModel
from riskbound.verification.families.linear import Linear
from riskbound.verification.families.network.model import Network
from riskbound.verification.families.regression import SIDES, Regression, regression_in
from riskbound.verification.families.target_links import TargetLink
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Tree
from riskbound.verification.model import VerifiableModel
from riskbound.verification.readers import tree_regressors
from riskbound.verification.readers.scikit_learn import (
    Read,
    bagged_members,
    dense_layers,
    linear_regressor,
    require_one_target,
)
from riskbound.verification.readers.wrappers import members_alike, voting_weights
from riskbound.wrappers import is_skipped

_DOUBLE = float(np.finfo(float).eps)
# Only these very functions are known for sure. No test can show what a lambda does everywhere.
_INVERSES = (
    (np.exp, "exp"),
    (np.expm1, "expm1"),
    (np.exp2, "exp2"),
    (np.square, "square"),
    (np.sinh, "sinh"),
    (special.expm1, "expm1"),
    (special.exp2, "exp2"),
    (special.exp10, "exp10"),
)


def generalized_linear(core: LibraryModel, read: Read) -> Regression:
    """Read a Poisson, Gamma or Tweedie regressor, with its link."""
    return replace(linear_regressor(core, read), links=tree_regressors.links_of(core))


def constant(core: LibraryModel, read: Read) -> Regression:
    """Read a DummyRegressor as a tree of one leaf, which takes missing values and text too."""
    require_one_target(core, core.n_outputs_)
    zero = np.zeros(1)
    leaf = Tree(np.array([-1]), zero, zero, zero, zero, zero[:, None])
    return Regression(Trees.of([leaf], 0, core.constant_, core))


def svm(core: LibraryModel, read: Read) -> Regression:
    """Read an SVR or NuSVR with a linear, RBF or polynomial kernel."""
    _require_known_kernel(core)
    kernel = Kernel.of(core, fitted_gamma(core))
    weights = dense(core.dual_coef_).ravel()
    return kernel_sum(kernel, core.support_vectors_, weights, float(core.intercept_[0]))


def kernel_ridge(core: LibraryModel, read: Read) -> Regression:
    """Read a KernelRidge with a linear, RBF or polynomial kernel."""
    _require_known_kernel(core)
    vectors = core.X_fit_
    require_one_target(core, core.dual_coef_.size // vectors.shape[0])
    weights = core.dual_coef_.ravel()
    if core.kernel == "linear":
        return kernel_sum(LINEAR, vectors, weights, 0.0)
    if weights.dtype == np.float32 or vectors.dtype == np.float32:
        raise UnverifiableError(
            "This KernelRidge was fitted in float32, whose rounding is too coarse to bound. Fit it "
            "on float64."
        )
    gamma = 1 / vectors.shape[1] if core.gamma is None else float(core.gamma)
    if core.kernel != "rbf":
        if core.degree % 1:
            raise UnverifiableError(
                f"The degree of this KernelRidge, {core.degree}, is not a whole number.", OTHERWISE
            )
        kernel = Kernel(gamma, int(core.degree), float(core.coef0))
        return kernel_sum(kernel, vectors, weights, 0.0)
    # scikit-learn expands ‖x - s‖², which loses digits of the exponent far from the origin.
    rows = sparse.csr_array(vectors, dtype=float)
    lost = (vectors.shape[1] + 4) * _DOUBLE * (8 * gamma * (rows * rows).sum(axis=1) + 2)
    doubt = float(np.abs(weights) @ np.expm1(lost).clip(max=1))
    return replace(kernel_sum(Kernel(gamma), vectors, weights, 0.0), doubt=doubt)


def _require_known_kernel(core: LibraryModel) -> None:
    """Refuse a kernel that is not linear, RBF or polynomial."""
    if core.kernel not in ("linear", "rbf", "poly", "polynomial"):
        raise UnverifiableError(
            f"The worst case of {type(core).__name__}(kernel={core.kernel!r}) cannot be proven. "
            f"Use a linear, RBF or polynomial kernel.",
            OTHERWISE,
        )


def kernel_sum(kernel: Kernel, vectors: Matrix, weights: Array, intercept: float) -> Regression:
    """Make the regression Σ weights · kernel(x, vectors) + intercept."""
    if not weights.any():
        return Regression(Linear(np.zeros((1, vectors.shape[1])), np.array([intercept]), SIDES))
    vectors = sparse.csr_array(vectors) if sparse.issparse(vectors) else vectors
    support = np.arange(len(weights))
    # A pair's score is positive where its first class wins, which is the lower side.
    negated = -weights[:, None].astype(float), np.array([-intercept])
    return Regression(SupportModel(kernel, vectors.astype(float), support, *negated, SIDES))


def network(core: LibraryModel, read: Read) -> Regression:
    """Read an MLPRegressor whose activation is a ReLU or the identity."""
    require_one_target(core, core.n_outputs_)
    scorer = Network.of(dense_layers(core), SIDES, in_float32=core.coefs_[0].dtype == np.float32)
    is_plain = core.out_activation_ == "identity"
    return Regression(scorer, () if is_plain else (TargetLink(core.out_activation_),))


def bagging(core: LibraryModel, read: Read) -> Regression:
    """Read a BaggingRegressor: as a sum of trees, or else as the mean of its members."""
    if tree_regressors.is_regression_tree(core.estimators_[0]):
        return tree_regressors.bagged(core, read)
    members = bagged_members(core, read)
    return Regression(Mean.of(members, np.ones(len(members))))


def voting(core: LibraryModel, read: Read) -> Regression:
    """Read a VotingRegressor as the weighted mean of its members."""
    return Regression(Mean.of(list(map(read, members_alike(core))), voting_weights(core)))


def adaboost(core: LibraryModel, read: Read) -> Regression:
    """Read an AdaBoostRegressor as the weighted median of its members."""
    # They get arrays whatever the ensemble gets, so only the whole is checked.
    members = tuple(Predicted.of(replace(read(each), library=None)) for each in core.estimators_)
    weights = core.estimator_weights_[: len(members)]
    # A first member that is no better than chance is kept, without a weight.
    return Regression(Median(members, weights if len(members) > 1 else np.ones(1)))


def transformed_target(core: LibraryModel, read: Read) -> VerifiableModel:
    """Read a TransformedTargetRegressor as its regressor, with further links."""
    inner = read(core.regressor_)
    steps, regression = regression_in(inner)
    links = (*regression.links, *_inverse_links(core.transformer_))
    return VerifiableModel(steps, replace(regression, links=links), library=inner.library)


def _inverse_links(transformer: LibraryModel) -> Iterator[TargetLink]:
    """Yield the links that make up a fitted transformer's `inverse_transform`, in their order."""
    kind = type(transformer)
    if kind is Pipeline:
        for _, step in reversed(transformer.steps):
            yield from () if is_skipped(step) else _inverse_links(step)
    elif kind is preprocessing.StandardScaler:
        scale = transformer.scale_ if transformer.with_std else 1.0
        yield _affine(scale, transformer.mean_ if transformer.with_mean else 0.0)
    elif kind is preprocessing.RobustScaler:
        scale = transformer.scale_ if transformer.with_scaling else 1.0
        yield _affine(scale, transformer.center_ if transformer.with_centering else 0.0)
    elif kind is preprocessing.MaxAbsScaler:
        yield _affine(transformer.scale_, 0.0)
    elif kind is preprocessing.MinMaxScaler:
        scale = transformer.scale_.astype(float)
        yield _affine(1 / scale, -transformer.min_ / scale)
    elif kind is not preprocessing.FunctionTransformer:
        raise _unknown_inverse(f"the {kind.__name__}")
    elif (function := transformer.inverse_func) is not None:
        name = next((name for known, name in _INVERSES if function is known), None)
        if name is None or transformer.inv_kw_args:
            raise _unknown_inverse(f"the function {getattr(function, '__name__', function)}")
        yield TargetLink(name)


def _affine(factor: Array | float, shift: Array | float) -> TargetLink:
    """Make the link that undoes the scaling of one target."""
    if np.size(factor) > 1 or np.size(shift) > 1:
        raise UnverifiableError("This TransformedTargetRegressor predicts several targets a row.")
    return TargetLink("identity", float(np.ravel(factor)[0]), float(np.ravel(shift)[0]))


def _unknown_inverse(name: str) -> UnverifiableError:
    """Make the error for a target's transformation that cannot be bounded."""
    return UnverifiableError(
        f"This TransformedTargetRegressor maps its predictions back by {name}, which cannot be "
        "bounded. These work as inverse_func: numpy's own exp, expm1, exp2, square and sinh, and "
        "scipy.special.exp10. These work as transformer: StandardScaler, RobustScaler, "
        "MinMaxScaler and MaxAbsScaler.",
        OTHERWISE,
    )
