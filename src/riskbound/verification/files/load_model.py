"""The public way to open a model's file."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from riskbound.verification.files.loading import LoadedModel, content_of, opened, with_classes
from riskbound.verification.files.questions import about_rounds, asking
from riskbound.verification.files.use import ModelUse, as_pairs

_TASKS = {None: None, "classification": False, "regression": True}


def load_model(
    path: str | PathLike[str],
    *,
    classes: Sequence[Any] | None = None,
    rounds: int | str | None = None,
    missing: float | None = None,
    categories: Mapping[Any, Any] | None = None,
    task: str | None = None,
) -> LoadedModel:
    """Open a classifier or a regressor from a file of XGBoost, LightGBM, CatBoost, skops or ONNX.

    The format is told from the content. A pickle is refused, as it can run code.

    Parameters
    ----------
    path : str or Path
        The model's file.
    classes : list of labels, optional
        What the file's classes stand for, in their order, such as ["good", "bad"] for a file that
        knows only 0 and 1.
    rounds : int, "all" or "best", optional
        How many of XGBoost's rounds production uses. It is required for a Booster that stopped
        early.
    missing : float, optional
        XGBoost's code for a missing value, which its file does not keep.
    categories : dict, optional
        For LightGBM, and XGBoost before 3.1: each categorical column's categories in the order of
        their codes, or "codes" if its numbers are the codes.
    task : {"classification", "regression"}, optional
        Settles a file that could be either: LightGBM's under the objective cross_entropy, or an
        ONNX graph with one score for each row. Those are classifiers by default, unless the score
        comes from one of ONNX's regressors or from an Exp.

    Returns
    -------
    LoadedModel
        The model, which serves wherever a fitted one does.

    References
    ----------
    docs/your-model.md has the formats.

    Examples
    --------
    >>> from xgboost import XGBClassifier
    >>> from riskbound import load_model
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(400, random_state=0)
    >>> XGBClassifier().fit(X, y).save_model("model.json")
    >>> model = load_model("model.json", classes=["low", "high"])
    >>> model.predict([[-2, -2], [2, 2]]).tolist()
    ['low', 'high']
    """
    if task not in _TASKS:
        raise ValueError(f'task is "classification" or "regression"; got {task!r}.')
    use = ModelUse(rounds, missing, as_pairs(categories))
    n_classes = None if classes is None else len(classes)
    model = opened(content_of(Path(path)), str(path), n_classes, use, _TASKS[task])
    if _TASKS[task] not in (None, model.predicts_numbers):
        kind = "regressor" if model.predicts_numbers else "classifier"
        raise ValueError(f"{path} holds a {kind}, so its task is not {task}.")
    if questions := list(about_rounds(model)):
        raise ValueError(asking(questions, is_command=False))
    return with_classes(model, classes)
