"""Small regressors of other libraries, their files, and the rows that they were fitted on."""

import catboost
import lightgbm
import numpy as np
import skl2onnx
import skops.io
import xgboost
from sklearn.datasets import load_diabetes

from riskbound import Attack
from riskbound.verification.ranges import PredictionRange


def patients():
    """Rows of three columns and their targets, to train on and to count."""
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X = X[["bmi", "bp", "s5"]]
    return X[::2], y[::2].to_numpy(), X[1::2].reset_index(drop=True), y[1::2].to_numpy()


def xgb(kind=xgboost.XGBRegressor, **settings):
    return kind(**{"n_estimators": 8, "max_depth": 3, "n_jobs": 1} | settings)


def lgb(**settings):
    usual = {"n_estimators": 8, "num_leaves": 6, "learning_rate": 0.3, "min_data_per_group": 3}
    return lightgbm.LGBMRegressor(verbose=-1, n_jobs=1, **usual | settings)


def cat(**settings):
    usual = {"iterations": 8, "depth": 3, "thread_count": 1, "allow_writing_files": False}
    return catboost.CatBoostRegressor(verbose=0, **usual | {"learning_rate": 0.3} | settings)


def save(model, path, X=None):
    if path.suffix == ".skops":
        skops.io.dump(model, path)
    elif path.suffix == ".onnx" and not isinstance(model, catboost.CatBoost):
        is_graph = hasattr(model, "SerializeToString")
        graph = model if is_graph else skl2onnx.to_onnx(model, np.asarray(X[:1], np.float32))
        path.write_bytes(graph.SerializeToString())
    elif isinstance(model, catboost.CatBoost):
        model.save_model(str(path), format=path.suffix[1:])
    else:
        getattr(model, "booster_", model).save_model(path)
    return path


def assert_encloses(model, predict, X, share=0.2):
    """Check the model's proven range against what `predict` gives on a grid of attacks."""
    radii = share * np.nanstd(X, axis=0)
    found = PredictionRange(model, X, Attack(radii).on(X))
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 3)] * X.shape[1]), -1).reshape(-1, X.shape[1])
    reached = np.array([np.ravel(predict(X + step * radii)) for step in grid], dtype=float)
    lowest, highest = reached.min(axis=0), reached.max(axis=0)
    assert np.any(lowest < highest)
    # No level that an attack passes is proven, and levels well beyond all attacks are.
    assert not found.anew().stays_below(np.nextafter(highest, -np.inf)).any()
    assert not found.anew().stays_above(np.nextafter(lowest, np.inf)).any()
    spread = np.ptp(reached)
    assert found.stays_below(highest + spread / 2).mean() > 0.9
    assert found.stays_above(lowest - spread / 2).mean() > 0.9
