"""The one list of the models that can be verified, and so stored."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from sklearn.compose import TransformedTargetRegressor
from sklearn.multiclass import OneVsRestClassifier

from riskbound.inputs import Estimator, LibraryModel
from riskbound.preprocessing.step import OTHERWISE, UnverifiableError
from riskbound.verification.families.regression import Regression
from riskbound.verification.model import Family, VerifiableModel
from riskbound.verification.readers import (
    boosters,
    catboost,
    regressors,
    scikit_learn,
    scikit_learn_trees,
    tree_regressors,
    wrappers,
)
from riskbound.verification.readers.probing import is_probing
from riskbound.verification.readers.scikit_learn import Read, is_svm
from riskbound.verification.readers.steps import read_steps
from riskbound.wrappers import Unwrapped, is_regressor, unwrap

Reader = Callable[[LibraryModel, Read], Family | VerifiableModel]

_SKLEARN_REGRESSORS: dict[str, Reader] = {
    "sklearn.LinearRegression": scikit_learn.linear_regressor,
    "sklearn.Ridge": scikit_learn.linear_regressor,
    "sklearn.RidgeCV": scikit_learn.linear_regressor,
    "sklearn.Lasso": scikit_learn.linear_regressor,
    "sklearn.LassoCV": scikit_learn.linear_regressor,
    "sklearn.ElasticNet": scikit_learn.linear_regressor,
    "sklearn.ElasticNetCV": scikit_learn.linear_regressor,
    "sklearn.Lars": scikit_learn.linear_regressor,
    "sklearn.LarsCV": scikit_learn.linear_regressor,
    "sklearn.LassoLars": scikit_learn.linear_regressor,
    "sklearn.LassoLarsCV": scikit_learn.linear_regressor,
    "sklearn.LassoLarsIC": scikit_learn.linear_regressor,
    "sklearn.OrthogonalMatchingPursuit": scikit_learn.linear_regressor,
    "sklearn.OrthogonalMatchingPursuitCV": scikit_learn.linear_regressor,
    "sklearn.SGDRegressor": scikit_learn.linear_regressor,
    "sklearn.HuberRegressor": scikit_learn.linear_regressor,
    "sklearn.QuantileRegressor": scikit_learn.linear_regressor,
    "sklearn.BayesianRidge": scikit_learn.linear_regressor,
    "sklearn.ARDRegression": scikit_learn.linear_regressor,
    "sklearn.TheilSenRegressor": scikit_learn.linear_regressor,
    "sklearn.LinearSVR": scikit_learn.linear_regressor,
    "sklearn.PoissonRegressor": regressors.generalized_linear,
    "sklearn.GammaRegressor": regressors.generalized_linear,
    "sklearn.TweedieRegressor": regressors.generalized_linear,
    "sklearn.DummyRegressor": regressors.constant,
    "sklearn.SVR": regressors.svm,
    "sklearn.NuSVR": regressors.svm,
    "sklearn.KernelRidge": regressors.kernel_ridge,
    "sklearn.MLPRegressor": regressors.network,
    "sklearn.BaggingRegressor": regressors.bagging,
    "sklearn.VotingRegressor": regressors.voting,
    "sklearn.AdaBoostRegressor": regressors.adaboost,
    "sklearn.TransformedTargetRegressor": regressors.transformed_target,
    "sklearn.DecisionTreeRegressor": tree_regressors.single,
    "sklearn.ExtraTreeRegressor": tree_regressors.single,
    "sklearn.RandomForestRegressor": tree_regressors.forest,
    "sklearn.ExtraTreesRegressor": tree_regressors.forest,
    "sklearn.GradientBoostingRegressor": tree_regressors.gradient_boosting,
    "sklearn.HistGradientBoostingRegressor": tree_regressors.hist_gradient_boosting,
}
# By package and class, so that no library need be imported. Types are exact: a subclass may
# predict in any way, and other models have a `coef_` of the same shape that means something else.
READERS: dict[str, Reader] = {
    "riskbound.RobustLinearClassifier": scikit_learn.linear,
    "riskbound.RobustLinearSVC": scikit_learn.linear,
    "riskbound.ConstantClassifier": scikit_learn.linear,
    "riskbound.LobagClassifier": scikit_learn.hard_vote,
    "riskbound.RobustBoostingClassifier": lambda core, _: VerifiableModel(
        (core.coder_,), core.trees_
    ),
    "riskbound.RobustLinearRegressor": scikit_learn.linear_regressor,
    "riskbound.RobustBoostingRegressor": lambda core, _: VerifiableModel(
        (core.coder_,), Regression(core.trees_, (core.link_,))
    ),
    "riskbound.LightGBMClassifier": boosters.lightgbm,
    "riskbound.LightGBMRegressor": boosters.lightgbm_regressor,
    "riskbound.OnnxClassifier": lambda core, _: core.verifiable(),
    "riskbound.OnnxRegressor": lambda core, _: core.verifiable(),
    "sklearn.LinearSVC": scikit_learn.linear,
    "sklearn.LogisticRegression": scikit_learn.linear,
    "sklearn.LogisticRegressionCV": scikit_learn.linear,
    "sklearn.SGDClassifier": scikit_learn.linear,
    "sklearn.RidgeClassifier": scikit_learn.linear,
    "sklearn.RidgeClassifierCV": scikit_learn.linear,
    "sklearn.Perceptron": scikit_learn.linear,
    "sklearn.LinearDiscriminantAnalysis": scikit_learn.linear,
    "sklearn.SVC": scikit_learn.svm,
    "sklearn.NuSVC": scikit_learn.svm,
    "sklearn.MLPClassifier": scikit_learn.network,
    "sklearn.OneVsRestClassifier": scikit_learn.one_vs_rest,
    "sklearn.OneVsOneClassifier": scikit_learn.one_vs_one,
    "sklearn.BaggingClassifier": scikit_learn.bagging,
    "sklearn.CalibratedClassifierCV": wrappers.calibrated,
    "sklearn.FixedThresholdClassifier": wrappers.fixed_threshold,
    "sklearn.TunedThresholdClassifierCV": wrappers.tuned_threshold,
    "sklearn.VotingClassifier": wrappers.voting,
    "sklearn.DecisionTreeClassifier": scikit_learn_trees.single,
    "sklearn.ExtraTreeClassifier": scikit_learn_trees.single,
    "sklearn.RandomForestClassifier": scikit_learn_trees.forest,
    "sklearn.ExtraTreesClassifier": scikit_learn_trees.forest,
    "sklearn.AdaBoostClassifier": scikit_learn_trees.adaboost,
    "sklearn.GradientBoostingClassifier": scikit_learn_trees.gradient_boosting,
    "sklearn.HistGradientBoostingClassifier": scikit_learn_trees.hist_gradient_boosting,
    **_SKLEARN_REGRESSORS,
    "imblearn.BalancedRandomForestClassifier": scikit_learn_trees.forest,
    "xgboost.XGBClassifier": boosters.xgboost,
    "xgboost.XGBRFClassifier": boosters.xgboost,
    "lightgbm.LGBMClassifier": boosters.lightgbm,
    "catboost.CatBoostClassifier": catboost.catboost,
    "xgboost.XGBRegressor": boosters.xgboost_regressor,
    "xgboost.XGBRFRegressor": boosters.xgboost_regressor,
    "lightgbm.LGBMRegressor": boosters.lightgbm_regressor,
    "catboost.CatBoostRegressor": catboost.catboost_regressor,
}


# By a model's identity: the model, held so that no other takes that identity, and what was read.
_READINGS: ContextVar[dict[int, tuple[LibraryModel, Family | VerifiableModel]] | None] = ContextVar(
    "readings", default=None
)


@contextmanager
def reading_once() -> Iterator[None]:
    """Read and check each model only once in this block, which must not fit or change any."""
    token = _READINGS.set({})
    try:
        yield
    finally:
        _READINGS.reset(token)


def _read_by(reader: Reader, core: LibraryModel) -> Family | VerifiableModel:
    """Apply a reader, or recall its result. What was not checked is never remembered."""
    readings = _READINGS.get()
    if readings is None or not is_probing():
        return reader(core, read_model)
    if id(core) not in readings:
        readings[id(core)] = core, reader(core, read_model)
    return readings[id(core)][1]


def read_model(model: Estimator) -> VerifiableModel:
    """Read a fitted model as plain arrays, which `Verification` checks against its `predict`."""
    parts = unwrap(model)
    plain = parts.core
    if not isinstance(plain, Family | VerifiableModel):
        if (reader := _reader(plain)) is None or not _is_fitted(plain):
            names = ", ".join(readable_names(is_regressor(plain)))
            raise UnverifiableError(
                f"The worst case of {type(plain).__name__} cannot be proven. These work, once "
                f"fitted: {names}.",
                OTHERWISE,
            )
        plain = _read_by(reader, plain)
    plain = VerifiableModel((), plain) if isinstance(plain, Family) else plain
    steps = (*read_steps(parts.steps), *plain.steps)
    if parts.classes is not None:
        plain = replace(plain, core=replace(plain.core, classes_=parts.classes))  # type: ignore[type-var]
    library = None if isinstance(parts.core, Family | VerifiableModel) else parts
    if type(parts.core) is TransformedTargetRegressor:
        # The scores to compare with are those of the regressor within, after its own steps.
        inner = plain.library
        library = inner and Unwrapped((*parts.steps, *inner.steps), inner.core)
    return replace(plain, steps=steps, feature_names_in_=parts.feature_names, library=library)


def readable_names(of_regressors: bool) -> list[str]:
    """Name the regressors that can be read, or else the classifiers."""
    return [
        key.partition(".")[2]
        for key in READERS
        if (key in _SKLEARN_REGRESSORS or key.endswith("Regressor")) == of_regressors
    ]


def _is_fitted(core: LibraryModel) -> bool:
    """Tell whether a model that has a reader shows the marks of having been fitted."""
    if not is_regressor(core):
        return getattr(core, "classes_", None) is not None
    return _reader(core) not in _SKLEARN_REGRESSORS.values() or any(
        name.endswith("_") for name in vars(core)
    )


def is_linear(core: LibraryModel) -> bool:
    """Tell whether this kind of model, fitted on two classes, decides by the side of a plane."""
    if type(core) is OneVsRestClassifier:
        return is_linear(core.estimator)
    return _reader(core) is scikit_learn.linear or (is_svm(core) and core.kernel == "linear")


def has_trees(core: LibraryModel) -> bool:
    """Tell whether this is another library's model that is read as a sum of trees."""
    if type(core).__name__ in ("OnnxClassifier", "OnnxRegressor"):
        return core.tree_ensemble is not None
    homes = [home.__name__ for home in (boosters, catboost, scikit_learn_trees, tree_regressors)]
    is_bagged = _reader(core) is scikit_learn.bagging and scikit_learn_trees.is_tree(
        core.estimator_
    )
    if _reader(core) is regressors.bagging:
        return tree_regressors.is_regression_tree(core.estimator_)
    return is_bagged or getattr(_reader(core), "__module__", None) in homes


def _reader(core: LibraryModel) -> Reader | None:
    """Look up the reader of this model's class, or None if there is none.

    A subclass of one of our own models is read as that, if it predicts by the same code.
    """
    model_type = type(core)
    for kind in model_type.__mro__:
        package = kind.__module__.partition(".")[0]
        reader = READERS.get(f"{package}.{kind.__name__}")
        if reader and (
            kind is model_type or (package == "riskbound" and _predict_alike(model_type, kind))
        ):
            return reader
    return None


def _predict_alike(one: type, other: type) -> bool:
    """Tell whether two classes predict and score by the very same methods."""
    names = "predict", "predict_proba", "decision_function"
    return all(getattr(one, name, None) is getattr(other, name, None) for name in names)
