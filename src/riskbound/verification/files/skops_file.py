"""scikit-learn models in the skops format, of a fixed list of types."""

import io
import json
import zipfile
from collections.abc import Iterator
from typing import Any

import sklearn
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from riskbound.inputs import LibraryModel
from riskbound.options import option
from riskbound.verification.files.extras import library
from riskbound.wrappers import is_regressor, unwrap

# All but the one that calls a user's function.
_DISTANCES = (
    "BrayCurtis Canberra Chebyshev Dice Euclidean Hamming Haversine Jaccard Kulsinski Mahalanobis "
    "Manhattan Matching Minkowski RogersTanimoto RussellRao SEuclidean SokalMichener SokalSneath"
)
# Beside scikit-learn's estimators, numpy's arrays and Python's values, which skops trusts itself.
_BY_MODULE = {
    "builtins": "range",
    "catboost.core": "CatBoostClassifier CatBoostRegressor",
    "collections": "OrderedDict",
    "functools": "partial",
    "imblearn.combine._smote_enn": "SMOTEENN",
    "imblearn.combine._smote_tomek": "SMOTETomek",
    "imblearn.ensemble._forest": "BalancedRandomForestClassifier",
    "imblearn.over_sampling._adasyn": "ADASYN",
    "imblearn.over_sampling._random_over_sampler": "RandomOverSampler",
    "imblearn.over_sampling._smote.base": "SMOTE SMOTEN SMOTENC",
    "imblearn.over_sampling._smote.filter": "BorderlineSMOTE SVMSMOTE",
    "imblearn.pipeline": "Pipeline",
    "imblearn.under_sampling._prototype_selection._edited_nearest_neighbours": (
        "EditedNearestNeighbours"
    ),
    "imblearn.under_sampling._prototype_selection._nearmiss": "NearMiss",
    "imblearn.under_sampling._prototype_selection._random_under_sampler": "RandomUnderSampler",
    "imblearn.under_sampling._prototype_selection._tomek_links": "TomekLinks",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier LGBMRegressor",
    "numpy": "asarray dtype mean",
    "riskbound.api.regressor": "CertifiedRegressor",
    "riskbound.boosting.classifier": "RobustBoostingClassifier",
    "riskbound.boosting.regressor": "RobustBoostingRegressor",
    "riskbound.certification.certificate": "Certificate",
    "riskbound.certification.decisions.scorecard": "Scorecard",
    "riskbound.models.norm_ball": "RobustLinearClassifier",
    "riskbound.models.regressor": "RobustLinearRegressor",
    "riskbound.models.svc": "RobustLinearSVC",
    "riskbound.preprocessing.table_coder": "CategoryNumberer",
    "riskbound.quantities.goal": "Goal",
    "riskbound.runs.run": "Run",
    "riskbound.seen": "SeenRows numeric_keys value_keys",
    "riskbound.sketch": "Sketch",
    "riskbound.threat.attack": "Attack",
    "riskbound.threat.move": "Limit Move",
    "riskbound.threat.radii": "RelativeRadius",
    "riskbound.verification.families.linear": "Linear",
    "riskbound.verification.families.regression": "Regression",
    "riskbound.verification.families.target_links": "TargetLink",
    "riskbound.verification.families.trees.ensemble": "Trees",
    "riskbound.verification.families.trees.nodes": "Nodes",
    "riskbound.verification.interval_regressor": "IntervalRegressor",
    "riskbound.verification.model": "VerifiableModel",
    "riskbound.verification.set_classifier": "SetClassifier",
    "riskbound.wrappers": "Unwrapped",
    "scipy._external.array_api_compat.numpy._aliases": "asarray",
    "scipy._lib.array_api_compat.numpy._aliases": "asarray",
    "scipy.interpolate._bsplines": "BSpline",
    "sklearn._loss.loss": "HalfTweedieLoss HalfTweedieLossIdentity",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression r_regression",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels": (
        "ConstantKernel DotProduct ExpSineSquared Exponentiation Matern Product "
        "RationalQuadratic RBF Sum WhiteKernel"
    ),
    "sklearn.metrics._classification": (
        "accuracy_score balanced_accuracy_score brier_score_loss f1_score fbeta_score log_loss "
        "matthews_corrcoef precision_score recall_score"
    ),
    "sklearn.metrics._dist_metrics": " ".join(
        f"{name}Distance{bits}" for name in _DISTANCES.split() for bits in (32, 64)
    ),
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._regression": (
        "explained_variance_score max_error mean_absolute_error mean_absolute_percentage_error "
        "mean_gamma_deviance mean_pinball_loss mean_poisson_deviance mean_squared_error "
        "mean_squared_log_error median_absolute_error r2_score root_mean_squared_error "
        "root_mean_squared_log_error"
    ),
    "sklearn.metrics._scorer": "_CurveScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": (
        "GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut PredefinedSplit "
        "RepeatedKFold RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold "
        "StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit"
    ),
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
    "xgboost.core": "Booster",
    "xgboost.sklearn": "XGBClassifier XGBRFClassifier XGBRegressor XGBRFRegressor",
}
TRUSTED = frozenset(f"{m}.{name}" for m, names in _BY_MODULE.items() for name in names.split())


# Around our own estimators, whose files open in every release, these do the same in any version.
_STABLE = {"Pipeline", "StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"}


def require_same_scikit_learn(content: bytes) -> None:
    """Refuse a file from another minor version, whose fitted attributes may mean something else."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        objects = list(_objects_in(json.loads(archive.read("schema.json"))))
    has_ours = any(instance["__module__"].startswith("riskbound.") for instance in objects)
    for instance in objects:
        state = instance.get("content", {}).get("content")
        if not (isinstance(state, dict) and "_sklearn_version" in state):
            continue
        written = json.loads(state["_sklearn_version"]["content"])
        is_same = written.split(".")[:2] == sklearn.__version__.split(".")[:2]
        if not (is_same or (has_ours and instance["__class__"] in _STABLE)):
            raise ValueError(
                f"it was saved by scikit-learn {written}, and under {sklearn.__version__} it may "
                "load as another model. Where it runs in production, export it to ONNX, or write "
                f"its answers into a column and pass {option('predictions')} without "
                f"{option('model')}. From scikit-learn 1.8 on, you can also install riskbound "
                "beside that same version"
            )


def _objects_in(node: Any) -> Iterator[dict[str, Any]]:
    """Walk a skops schema for the instances of classes that it describes."""
    if isinstance(node, dict) and node.get("__loader__") == "ObjectNode":
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _objects_in(child)


def open_skops(content: bytes) -> LibraryModel:
    """Load a fitted model from a skops file, and refuse any type that is not `TRUSTED`."""
    skops = library("skops.io")
    needed = skops.get_untrusted_types(data=content)
    if others := sorted(set(needed) - TRUSTED):
        raise ValueError(
            f"it holds {', '.join(others)}, and only a fixed list of types is loaded. If you trust "
            "the file, load it yourself and pass the model to riskbound.certify"
        )
    for package in {each.partition(".")[0] for each in needed}:
        if package in ("catboost", "imblearn", "lightgbm", "xgboost"):
            library(package)
    model = skops.loads(content, trusted=needed)
    name = type(model).__name__
    # Our models with intervals or sets are no estimators themselves, but each holds one.
    estimator = model if hasattr(model, "__sklearn_tags__") else unwrap(model).core
    has_tags = hasattr(estimator, "__sklearn_tags__")
    if not (has_tags and (is_classifier(estimator) or is_regressor(estimator))):
        raise ValueError(f"it holds a {name}, which is neither a classifier nor a regressor")
    if not _is_fitted(estimator):
        raise ValueError(f"its {name} is not fitted")
    return model


def _is_fitted(model: LibraryModel) -> bool:
    """Tell whether a classifier or a regressor has been fitted."""
    if is_classifier(model):
        return hasattr(model, "classes_")
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True
