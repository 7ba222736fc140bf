"""XGBoost, LightGBM and CatBoost, each read by its own library."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, LibraryModel, Rows
from riskbound.options import option
from riskbound.verification.files.damage import (
    require_shallow_json,
    require_whole_lightgbm,
    require_whole_xgboost,
)
from riskbound.verification.files.extras import library
from riskbound.verification.readers.boosters import (
    LIGHTGBM_LINKS,
    XGBOOST_LINKS,
    lightgbm_objective,
)

_LIGHTGBM_CLASSIFIERS = "binary", "multiclass", "multiclassova", "cross_entropy"
_CATBOOST_CLASSIFIERS = "Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll", "Focal"
_CATBOOST_REGRESSORS = (
    "RMSE", "MAE", "MAPE", "Quantile", "Expectile", "Huber", "Lq", "LogCosh", "RMSPE", "Poisson",
    "Tweedie",
)  # fmt: skip


def open_xgboost(content: bytes) -> LibraryModel:
    """Load an XGBoost file as an XGBClassifier or an XGBRegressor, and refuse any other."""
    xgboost = library("xgboost")
    require_whole_xgboost(content)
    booster = xgboost.Booster(model_file=bytearray(content))
    config = json.loads(booster.save_config())["learner"]
    objective = config["objective"]["name"]
    if (n_targets := int(config["learner_model_param"]["num_target"])) > 1:
        raise _neither(f"{objective}, with {n_targets} outputs a row")
    # XGBClassifier and XGBRegressor sign their files, and a Booster does not.
    signature = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if objective.startswith(("binary:", "multi:")) and signature != "regressor":
        model = xgboost.XGBClassifier(enable_categorical=True)
    elif objective in XGBOOST_LINKS and signature != "classifier":
        model = xgboost.XGBRegressor(enable_categorical=True)
    else:
        raise _neither(objective)
    model.load_model(bytearray(content))
    if booster.feature_names == [f"f{j}" for j in range(booster.num_features())]:
        # Older releases made these up for the columns of an array.
        model.get_booster().feature_names = None
    if objective == "multi:softprob" and len(model.classes_) == 2:
        # XGBClassifier would take the two probabilities for two labels. The trees are the same.
        model.set_params(objective="multi:softmax")
        model.get_booster().set_param("objective", "multi:softmax")
    return model


def open_lightgbm(content: bytes, prefers_regression: bool) -> LibraryModel:
    """Load a LightGBM file as a classifier or a regressor. Under cross_entropy it can be either."""
    text = content.decode("utf-8-sig").replace("\r\n", "\n")
    require_whole_lightgbm(text)
    objective = lightgbm_objective(text)[0]
    is_regressor = objective in LIGHTGBM_LINKS and "\nnum_tree_per_iteration=1\n" in text
    if objective in _LIGHTGBM_CLASSIFIERS and not (is_regressor and prefers_regression):
        return LightGBMClassifier(text, may_predict_numbers=is_regressor)
    if not is_regressor:
        raise _neither(objective or "its own, with several outputs a row")
    return LightGBMRegressor(text)


class _LightGBMModel:
    """A file gives only a Booster. This holds one as LightGBM's own estimators do."""

    def __init__(self, text: str) -> None:
        # With these sizes LightGBM reads trees in threads, where a bad one ends the process.
        text = re.sub(r"^tree_sizes=.*\n", "", text, count=1, flags=re.MULTILINE)
        self.booster_ = library("lightgbm").Booster(model_str=text)
        self.stored_tables = self.booster_.pandas_categorical or []
        self.n_features_in_ = self.booster_.num_feature()
        names = self.booster_.feature_name()
        if names != [f"Column_{j}" for j in range(len(names))]:
            self.feature_names_in_ = np.array(names, dtype=object)


class LightGBMRegressor(_LightGBMModel):
    """Predicts from a file's Booster as LGBMRegressor does."""

    predicts_numbers = True

    def predict(self, X: Rows, raw_score: bool = False) -> Array:
        """Predict each row's number, or with `raw_score` give its output before any link."""
        return np.asarray(self.booster_.predict(_for_lightgbm(X), raw_score=raw_score))


class LightGBMClassifier(_LightGBMModel):
    """Predicts from a file's Booster as LGBMClassifier does."""

    def __init__(self, text: str, may_predict_numbers: bool) -> None:
        super().__init__(text)
        self.classes_ = np.arange(max(2, self.booster_.num_model_per_iteration()))
        self.may_predict_numbers = may_predict_numbers

    def predict_proba(self, X: Rows) -> Array:
        """Give each row's probabilities, with a column for each class."""
        probabilities = np.asarray(self.booster_.predict(_for_lightgbm(X)))
        return (
            np.column_stack([1 - probabilities, probabilities])
            if probabilities.ndim == 1
            else probabilities
        )

    def predict(self, X: Rows, raw_score: bool = False) -> Array:
        """Predict the number of each row's class, or with `raw_score` give its raw scores."""
        if raw_score:
            return np.asarray(self.booster_.predict(_for_lightgbm(X), raw_score=True))
        return np.asarray(self.predict_proba(X).argmax(axis=1))


def _for_lightgbm(X: Rows) -> Rows | sparse.csr_matrix:
    """Convert sparse rows to a csr_matrix, which LightGBM would do itself with a warning."""
    return sparse.csr_matrix(X) if sparse.issparse(X) else X


def open_catboost(content: bytes) -> LibraryModel:
    """Load a CatBoost file, binary or JSON, as a classifier or a regressor. Refuse any other."""
    catboost = library("catboost")
    if not (is_binary := content.startswith(b"CBM1")):
        require_shallow_json(content)
        # CatBoost takes what it can of JSON that is cut short.
        content = json.dumps(json.loads(content), ensure_ascii=False).encode()
    with TemporaryDirectory() as folder:
        (path := Path(folder, "model")).write_bytes(content)
        file_format = "cbm" if is_binary else "json"
        model = catboost.CatBoostClassifier().load_model(str(path), format=file_format)
        loss = str(model.get_all_params().get("loss_function")).partition(":")[0]
        if loss in _CATBOOST_REGRESSORS:
            return catboost.CatBoostRegressor().load_model(str(path), format=file_format)
    if loss not in _CATBOOST_CLASSIFIERS:
        raise _neither(loss)
    return model


def _neither(objective: str) -> ValueError:
    """Make the error for a model that ranks rows, or predicts survival or several outputs."""
    return ValueError(
        f"its objective is {objective}, so it predicts neither one class nor one value of the "
        f"label for a row. Put its answers into a column, and pass {option('predictions')} or "
        f"{option('scores')}"
    )
