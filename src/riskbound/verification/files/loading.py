"""Tell a model file's format by its content, and open it."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from riskbound.inputs import Array, LibraryModel, as_rows
from riskbound.preprocessing.step import Step
from riskbound.verification.files.boosters import open_catboost, open_lightgbm, open_xgboost
from riskbound.verification.files.extras import MissingExtraError, library
from riskbound.verification.files.onnx_regressor import open_onnx
from riskbound.verification.files.skops_file import open_skops, require_same_scikit_learn
from riskbound.verification.files.use import (
    ALL_ROUNDS,
    BEST_ROUNDS,
    CODES,
    ModelUse,
    category_step,
    set_rounds_and_missing,
)
from riskbound.verification.readers.boosters import xgboost_categories
from riskbound.verification.readers.catboost import predicts_exponent
from riskbound.wrappers import Unwrapped, Wrapper, ask, is_regressor, unwrap

MOST_BYTES = 1_000_000_000
XGBOOST, LIGHTGBM, CATBOOST, SKOPS, ONNX = "XGBoost", "LightGBM", "CatBoost", "skops", "ONNX"
# The format of a model that was handed over in Python, and never was in a file.
IN_MEMORY = "Python"

_PICKLED = (
    "it is a pickle or a joblib file, or is compressed. A pickle can run code, so it is never "
    "opened. Where you trust it, load it and export it: skops.io.dump(model, 'model.skops') for "
    "scikit-learn, model.save_model('model.json') for XGBoost, model.booster_.save_model("
    "'model.txt') for LightGBM, or model.save_model('model.cbm') for CatBoost"
)
_TORCH = (
    "it is PyTorch's, which holds a pickle and is never opened. Export it: "
    "torch.onnx.export(model.eval(), (rows,), 'model.onnx')"
)
_KERAS = "it is Keras's own. Export it: model.export('model.onnx', format='onnx')"
_OLD_XGBOOST = (
    "it is in XGBoost's old binary format, which XGBoost 3.1 no longer reads. Load it with an "
    "earlier XGBoost, and save it with model.save_model('model.json')"
)
_DUMP = "it is a dump for reading, which lacks part of the model. Write it with save_model"
_UNKNOWN = (
    "it is in none of these formats: XGBoost's JSON or UBJSON, LightGBM's text, CatBoost's cbm "
    "or JSON, skops, ONNX"
)
_EXPONENT = (
    "In use, the model answers with e to the power of its raw output, as CatBoostRegressor's "
    "predict does."
)
# By how a file starts. joblib compresses with zlib, gzip, bz2, xz, lzma or lz4.
_REFUSED = {
    rb"\x80[\x02-\x05]|c\w+[\w.]*\n|\([dl]p\d|ZF0x": _PICKLED,
    rb"\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\x5d\0\0|\x04\x22\x4d\x18": _PICKLED,
    rb"\x89HDF": _KERAS,
    rb'booster\[|\[\s*\{\s*"nodeid"|\{\s*"name":\s*"tree"': _DUMP,
}


class PredictionRule(str):
    """The assumption on how a file's model turns scores into classes, which a threshold voids."""

    __slots__ = ()


@dataclass(frozen=True, eq=False, repr=False)
class LoadedModel(Wrapper):
    """A classifier or a regressor that `load_model` read from a file.

    It serves wherever a fitted model does.

    Attributes
    ----------
    estimator : estimator
        The library's own model or, for ONNX and LightGBM, a thin estimator around it.
    classes_ : ndarray
        The labels that a classifier predicts, in the order of the file's classes.
    predicts_numbers : bool
        Whether it is a regressor, which has no `classes_`.
    format : str
        "XGBoost", "LightGBM", "CatBoost", "skops" or "ONNX".
    assumptions : tuple of str
        What the file leaves open, and how that was settled. Certificates list them.
    file_name : str
        The name of the file.

    Examples
    --------
    >>> from xgboost import XGBClassifier
    >>> from riskbound import load_model
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(400, random_state=0)
    >>> XGBClassifier().fit(X, y).save_model("model.json")
    >>> model = load_model("model.json", classes=["low", "high"])
    >>> model.format, model.classes_.tolist()
    ('XGBoost', ['low', 'high'])
    """

    estimator: LibraryModel
    classes: Array | None
    format: str
    assumptions: tuple[str, ...]
    content: bytes = b""
    use: ModelUse = field(default_factory=ModelUse)
    steps: tuple[Step, ...] = ()
    file_name: str = ""

    @property
    def predicts_numbers(self) -> bool:
        """Tell whether it is a regressor."""
        return self.classes is None

    @property
    def classes_(self) -> Array:
        """List the labels that a classifier can predict."""
        if self.classes is None:
            raise AttributeError("A regressor has no classes_.")
        return self.classes

    @property
    def may_predict_numbers(self) -> bool:
        """Tell whether it is a classifier whose file could be a regressor's just as well."""
        return bool(getattr(self.estimator, "may_predict_numbers", False))

    @property
    def estimator_(self) -> Unwrapped:
        """Give the steps and the library's model, with the classes renamed."""
        return Unwrapped(self.steps, self.estimator, self.classes)

    def predict(self, X: Any) -> Array:
        """Predict each row's class or number. Columns are matched by name, if the file has any."""
        return self.estimator_.renamed(self._ask("predict", X))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Give the model's probabilities, with a column for each of `classes_`."""
        return self._ask("predict_proba", X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """Give the model's margins, in scikit-learn's form."""
        return self._ask("decision_function", X)

    def _ask(self, method: str, X: Any) -> Array:
        """Call a method of the library's model on the rows, once they have passed the steps."""
        X = as_rows(X, allow_flat=True)
        return ask(self.estimator, method, self.estimator_.transform(X) if self.steps else X)

    def __repr__(self) -> str:
        name = type(unwrap(self.estimator).core).__name__
        if self.predicts_numbers:
            return f"LoadedModel({name} from {self.format})"
        return f"LoadedModel({name} from {self.format}, classes_={self.classes_.tolist()[:10]})"


def content_of(path: Path) -> bytes:
    """Read a model file's bytes. An ONNX graph gets the weights that it keeps in other files."""
    if not path.is_file():
        raise ValueError(f"There is no model file {path}.")
    with _reading(str(path)):
        _require_within_limit(path.stat().st_size)
        if (kind := _format_of(content := path.read_bytes())) == SKOPS:
            require_same_scikit_learn(content)
        if kind != ONNX:
            return content
        onnx = library("onnx")
        _require_within_limit((model := onnx.load(path, format="protobuf")).ByteSize())
        is_whole = model == onnx.load_from_string(content)
        return content if is_whole else bytes(model.SerializeToString())


def opened(
    content: bytes,
    name: str,
    n_classes: int | None = None,
    use: ModelUse | None = None,
    is_regression: bool | None = None,
) -> LoadedModel:
    """Open a model file's bytes, to predict as `use` says. `name` is for messages.

    Where the file could hold a classifier or a regressor, `is_regression` or `n_classes` decides,
    and else it is taken for the likelier. The caller checks that any other file's task fits.
    """
    if n_classes is not None and is_regression is None:
        is_regression = False
    openers: dict[str, Callable[[bytes], LibraryModel]] = {
        XGBOOST: open_xgboost,
        LIGHTGBM: lambda text: open_lightgbm(text, bool(is_regression)),
        CATBOOST: open_catboost,
        SKOPS: open_skops,
        ONNX: lambda graph: open_onnx(graph, n_classes, is_regression),
    }
    use = use or ModelUse()
    with _reading(name):
        model = openers[kind := _format_of(content)](content)
        classes = None if is_regressor(model) else np.asarray(model.classes_)
        if classes is not None and (classes.ndim != 1 or len(classes) < 2):
            raise ValueError("it does not choose one of several classes")
        if others := use.given.keys() - applicable(use, content).given.keys():
            raise ValueError(f"it is a file of {kind}, to which {others.pop()} does not apply")
        if kind == XGBOOST:
            set_rounds_and_missing(model, use)
        steps = _category_steps(kind, model, use)
    assumptions = _assumptions(kind, model, use)
    return LoadedModel(model, classes, kind, assumptions, content, use, steps, Path(name).name)


def applicable(use: ModelUse, content: bytes) -> ModelUse:
    """Keep what can be said of a file of this format."""
    if (kind := _format_of(content)) == XGBOOST:
        return use
    return ModelUse(
        categories=use.categories if kind == LIGHTGBM else None, first_index=use.first_index
    )


def _category_steps(kind: str, model: LibraryModel, use: ModelUse) -> tuple[Step, ...]:
    """Make the step that codes categories as the user says, if they have said anything."""
    if use.categories is None:
        return ()
    if kind == XGBOOST and xgboost_categories(model):
        raise ValueError("it has its own table of categories, so none can be given")
    step = category_step(model, use, model.stored_tables if kind == LIGHTGBM else ())
    if kind == LIGHTGBM:
        model.booster_.pandas_categorical = None
    return (step,)


def with_classes(model: LoadedModel, classes: Sequence[Any] | None) -> LoadedModel:
    """Say what each of a model's classes stands for, and list that among its assumptions.

    Without `classes`, as for a regressor, it stays as it is.
    """
    if classes is None:
        return model
    if model.predicts_numbers:
        raise ValueError("The model is a regressor, so it has no classes to name.")
    own = model.classes_.tolist()
    given = np.asarray(classes)
    if given.shape != (len(own),) or len(set(given.tolist())) < len(own):
        raise ValueError(
            f"The model has {len(own)} classes, {own[:10]}. Name as many different ones, in that "
            f"order; got {given.tolist()[:10]}."
        )
    pairs = ", ".join(f"{old} is {new}" for old, new in zip(own, given.tolist(), strict=True))
    matched = (f"Of the model's classes, {pairs}.",) if own != given.tolist() else ()
    classes_ = given.astype(object) if given.dtype.kind == "U" else given
    return replace(model, classes=classes_, assumptions=(*matched, *model.assumptions))


def _assumptions(kind: str, model: LibraryModel, use: ModelUse) -> tuple[str, ...]:
    """Say what a model's file leaves open, and how that was settled."""
    assumptions: list[str] = []
    if kind == ONNX:
        if not is_regressor(model) and model.rule:
            assumptions.append(_predicts(model.rule))
        if model.whole_inputs:
            assumptions.append(
                f"The graph takes whole numbers in {', '.join(model.whole_inputs)}. No value is "
                "rounded on its way there: an attack's radius is that of the numbers that it gets."
            )
        return tuple(assumptions)
    if kind == CATBOOST and is_regressor(model) and predicts_exponent(model):
        return (_EXPONENT,)
    if kind not in (XGBOOST, LIGHTGBM):
        return ()
    coding = [
        f"In use, the numbers in {column!r} are the model's codes of categories."
        if isinstance(table, str) and table == CODES
        else f"In use, the categories of {column!r} are coded as they were for this certificate."
        for column, table in use.categories or ()
    ]
    if not is_regressor(model):
        is_raw = kind == XGBOOST and model.objective == "binary:logitraw"
        rule = "its second class where its margin is above 0.5" if is_raw else "its likeliest class"
        assumptions.append(_predicts(rule))
    if kind == LIGHTGBM:
        return (*assumptions, *coding)
    if use.rounds == ALL_ROUNDS:
        n_rounds = model.get_booster().num_boosted_rounds()
        assumptions.append(f"The model answers from all {n_rounds:,} of its rounds.")
    elif hasattr(model, "best_iteration"):
        why = ", the best in training" if use.rounds in (None, BEST_ROUNDS) else ""
        assumptions.append(
            f"The model answers from its first {model.best_iteration + 1:,} rounds{why}."
        )
    if use.missing is None or np.isnan(use.missing):
        assumptions.append("Only NaN is a missing value: the model's file does not keep `missing`.")
    else:
        assumptions.append(f"The model takes NaN and {use.missing:.10g} for a missing value.")
    return (*assumptions, *coding)


def _predicts(rule: str) -> PredictionRule:
    """Write the assumption that a model predicts by this rule."""
    return PredictionRule(f"In use, the model answers with {rule}.")


def without_prediction_rule(assumptions: Sequence[str]) -> tuple[str, ...]:
    """Leave out how a file's model predicts, for one that a threshold predicts for."""
    return tuple(text for text in assumptions if not isinstance(text, PredictionRule))


def _format_of(content: bytes) -> str:
    """Tell a model file's format from its bytes, or say how to export one that is not opened."""
    start = content[:200].removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _require_within_limit(sum(each.file_size for each in archive.infolist()))
            names = [each.rpartition("/")[2] for each in archive.namelist()]
        if "schema.json" in names:
            return SKOPS
        is_torch = any(name.endswith(".pkl") for name in names)
        is_keras = "config.json" in names
        raise ValueError(_TORCH if is_torch else _KERAS if is_keras else _UNKNOWN)
    if re.match(rb"binf|CONFIG-offset|(?s:.{100,300})\0{7}(gbtree|gblinear|dart)", content):
        raise ValueError(_OLD_XGBOOST)
    for pattern, reason in _REFUSED.items():
        if re.match(pattern, start):
            raise ValueError(reason)
    if start.startswith(b"CBM1") or (start.startswith(b"{") and b'"features_info"' in content):
        return CATBOOST
    if start.startswith(b"{") and b"learner" in start:
        return XGBOOST
    if re.match(rb"tree\r?\n", start):
        return LIGHTGBM
    # A graph starts with its first field, the format's version.
    if content.startswith(b"\x08"):
        return ONNX
    raise ValueError(_UNKNOWN)


def _require_within_limit(n_bytes: int) -> None:
    if n_bytes > MOST_BYTES:
        raise ValueError(f"it is over the limit of {MOST_BYTES:,} bytes")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Turn whatever a library raises for a damaged file into one kind of error, with its name."""
    try:
        yield
    except (MissingExtraError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).partition("Stack trace")[0].strip().rstrip(".")[:600] or repr(error)
        raise ValueError(f"Cannot read the model {name}: {cause}.") from None
