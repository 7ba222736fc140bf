"""scikit-learn's classifiers, and ours that are built like them.

A reader gets the fitted classifier, and the function that reads any model within it.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from math import comb

import joblib
import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, NuSVC

from riskbound.inputs import Estimator, LibraryModel, dense
from riskbound.preprocessing.affine import Selection
from riskbound.preprocessing.step import OTHERWISE, UnverifiableError
from riskbound.verification.families.kernel.support_model import SupportModel
from riskbound.verification.families.linear import Linear
from riskbound.verification.families.multiclass import OneVsOne, OneVsRest
from riskbound.verification.families.network.layers import Layer
from riskbound.verification.families.network.model import Network
from riskbound.verification.families.regression import SIDES, Regression
from riskbound.verification.families.votes import Vote
from riskbound.verification.model import Family, VerifiableModel
from riskbound.verification.readers.scikit_learn_trees import bagged, is_tree
from riskbound.wrappers import unwrap

Read = Callable[[Estimator], VerifiableModel]


def is_svm(core: LibraryModel) -> bool:
    """Tell whether this is scikit-learn's SVM with a kernel that can be verified."""
    return type(core) in (SVC, NuSVC) and core.kernel in ("linear", "rbf", "poly")


def linear(core: LibraryModel, read: Read) -> Family:
    """Read a linear classifier from its coefficients and intercepts."""
    weights = np.atleast_2d(dense(core.coef_)).astype(float)
    intercepts = np.broadcast_to(core.intercept_, len(weights)).astype(float)
    return Linear(weights, intercepts, np.asarray(core.classes_))


def require_one_target(core: LibraryModel, n_targets: int) -> None:
    """Refuse a regressor that predicts several numbers a row."""
    if n_targets > 1:
        raise UnverifiableError(
            f"This {type(core).__name__} predicts several targets a row. Fit one model for each."
        )


def linear_regressor(core: LibraryModel, read: Read) -> Regression:
    """Read a linear regressor from its coefficients and intercept."""
    weights = np.atleast_2d(dense(core.coef_)).astype(float)
    require_one_target(core, len(weights))
    return Regression(Linear(weights, np.ravel(core.intercept_).astype(float), SIDES))


def svm(core: LibraryModel, read: Read) -> Family:
    """Read an SVC or NuSVC with a linear, RBF or polynomial kernel."""
    if not is_svm(core):
        raise UnverifiableError(
            f"The worst case of {type(core).__name__}(kernel={core.kernel!r}) cannot be proven. "
            f"Use a linear, RBF or polynomial kernel.",
            OTHERWISE,
        )
    if len(core.intercept_) != comb(len(core.classes_), 2):
        raise UnverifiableError(
            "A whole class had weight 0, so this SVM mislabels its classes. Drop those rows."
        )
    return SupportModel.of(core)


def network(core: LibraryModel, read: Read) -> Family:
    """Read an MLPClassifier whose activation is a ReLU or the identity."""
    layers = dense_layers(core)
    if core.out_activation_ == "logistic" and (core.n_outputs_ > 1 or len(core.classes_) != 2):
        raise UnverifiableError("This MLPClassifier does not choose one of several classes.")
    return Network.of(layers, core.classes_, in_float32=core.coefs_[0].dtype == np.float32)


def dense_layers(core: LibraryModel) -> list[Layer]:
    """Read the layers of a multi-layer perceptron, with a ReLU after each but the last."""
    if core.activation not in ("relu", "identity"):
        raise UnverifiableError(
            f"The worst case of {type(core).__name__}(activation={core.activation!r}) cannot be "
            f"proven. Use activation='relu'.",
            OTHERWISE,
        )
    layers = list(map(Layer.of, core.coefs_, core.intercepts_))
    return layers if core.activation == "relu" else [reduce(Layer.then, layers)]


def one_vs_rest(core: LibraryModel, read: Read) -> VerifiableModel:
    """Read a OneVsRestClassifier whose members all preprocess alike."""
    members = list(map(read, core.estimators_))
    if len({joblib.hash(unwrap(each).steps) for each in core.estimators_}) > 1:
        raise UnverifiableError(
            "Each class of this OneVsRestClassifier preprocesses in its own way. Put the steps "
            "before the OneVsRestClassifier instead."
        )
    cores = tuple(each.core for each in members)
    return VerifiableModel(members[0].steps, OneVsRest(cores, core.classes_))


def one_vs_one(core: LibraryModel, read: Read) -> Family:
    """Read a OneVsOneClassifier, with a member for each pair of classes."""
    return OneVsOne(tuple(map(read, core.estimators_)), core.classes_)


def hard_vote(core: LibraryModel, read: Read) -> Family:
    """Read an ensemble whose members each cast one vote."""
    members = list(core.estimators_)
    if svms := {i: member for i, member in enumerate(members) if isinstance(member, SupportModel)}:
        # They share all the training rows, of which only the support vectors are kept.
        used = np.unique(np.concatenate([member.support for member in svms.values()]))
        vectors = next(iter(svms.values())).vectors[used]
        for i, member in svms.items():
            members[i] = replace(
                member, vectors=vectors, support=np.searchsorted(used, member.support)
            )
    return Vote(tuple(_member(member, read) for member in members), core.classes_)


def bagging(core: LibraryModel, read: Read) -> Family:
    """Read a BaggingClassifier: as a sum of trees, or else as a hard or soft vote."""
    if is_tree(core.estimators_[0]):
        return bagged(core, read)
    members = bagged_members(core, read)
    inner = unwrap(core.estimators_[0]).core
    is_soft = hasattr(core.estimators_[0], "predict_proba")
    if is_soft and type(inner) not in (LogisticRegression, LinearDiscriminantAnalysis):
        raise UnverifiableError(
            f"This BaggingClassifier averages the probabilities of {type(inner).__name__}, which "
            "cannot be bounded. These work: trees, members without predict_proba, "
            "LogisticRegression and LinearDiscriminantAnalysis."
        )
    return Vote(tuple(members), core.classes_, is_soft)


def bagged_members(core: LibraryModel, read: Read) -> list[VerifiableModel]:
    """Read the members of a bagged ensemble, each behind the choice of its columns."""
    members = []
    for estimator, columns in zip(core.estimators_, core.estimators_features_, strict=True):
        member = _member(estimator, read)
        if not np.array_equal(columns, np.arange(core.n_features_in_)):
            member = replace(member, steps=(Selection(columns), *member.steps))
        members.append(member)
    return members


def _member(model: Estimator, read: Read) -> VerifiableModel:
    """Read one member of an ensemble, allowing an SVM that has lost some classes.

    Bagging weighs rows instead of drawing them, so its SVMs do lose classes.
    """
    parts = unwrap(model)
    member = read(replace(parts, core=SupportModel.of(parts.core)) if is_svm(parts.core) else model)
    # It may get other columns than the ensemble does, so only the whole is checked.
    return replace(member, library=None)
