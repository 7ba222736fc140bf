"""scikit-learn's wrappers that calibrate, threshold or combine other classifiers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from riskbound.inputs import Array, Estimator, LibraryModel
from riskbound.preprocessing.step import OTHERWISE, UnverifiableError
from riskbound.sklearn_internals import tuned_positive
from riskbound.verification.families.blend.links import (
    Calibration,
    Curve,
    Interpolation,
    Link,
    Scaled,
    Sigmoid,
    Softmax,
    Tempering,
)
from riskbound.verification.families.blend.member import Member
from riskbound.verification.families.blend.model import Blend
from riskbound.verification.families.multiclass import OneVsRest
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.votes import Vote
from riskbound.verification.model import Family, Scorer, VerifiableModel
from riskbound.verification.readers.scikit_learn import Read, is_svm
from riskbound.verification.readers.scikit_learn_trees import is_tree, leaf_shares
from riskbound.wrappers import Unwrapped, members_of, unwrap

DECISION = "decision_function"
PROBABILITY = "predict_proba"
_THRESHOLDS = "FixedThresholdClassifier", "TunedThresholdClassifierCV"
# Their scores are sums of the leaves' shares of the classes.
_FORESTS = (
    "DecisionTreeClassifier", "ExtraTreeClassifier", "RandomForestClassifier",
    "ExtraTreesClassifier", "BalancedRandomForestClassifier", "BaggingClassifier",
)  # fmt: skip
# A score that just meets a threshold counts as positive, whatever our sums round to.
_TIE = 1e-12


def calibrated(core: LibraryModel, read: Read) -> Family:
    """Read a CalibratedClassifierCV as the mean of its calibrated members."""
    members = []
    for model, pair in zip(members_alike(core), core.calibrated_classifiers_, strict=True):
        method = DECISION if hasattr(model, DECISION) else PROBABILITY
        member = response(model, method, read)
        weight = 1 / len(core.calibrated_classifiers_)
        curvable = _curvable(member)
        n_classes = len(core.classes_)
        if pair.method != "temperature":
            curves = tuple(map(_curve, pair.calibrators))
            member = replace(curvable, link=Calibration(curvable.link, curves))
        elif method == PROBABILITY:
            curves = (Tempering(float(pair.calibrators[0].beta_)),) * n_classes
            member = replace(curvable, link=Calibration(curvable.link, curves))
        else:
            assert isinstance(member.link, Scaled)
            scale = float(pair.calibrators[0].beta_) * member.link.scale
            member = replace(member, link=Softmax(2 * scale if n_classes == 2 else scale))
        members.append(replace(member, weight=weight))
    return _blend(core, members, core.predict_proba)


def _curvable(member: Member) -> Member:
    """Give a member whose link gives ranges from its own model's scores alone.

    One that is itself calibrated is wrapped in a blend of its own.
    """
    if not isinstance(member.link, Calibration):
        return member
    inner = Blend((member,), np.zeros(len(member.model.classes_)), member.model.classes_)
    return Member(VerifiableModel((), inner), _shares(1, len(inner.classes_)))


def _curve(calibrator: LibraryModel) -> Curve:
    """Read a sigmoid or an isotonic calibrator as a monotone curve."""
    if hasattr(calibrator, "a_"):
        return Sigmoid(-float(calibrator.a_), -float(calibrator.b_))
    x, y = (each.astype(float) for each in (calibrator.X_thresholds_, calibrator.y_thresholds_))
    if np.any(np.diff(y) < 0):
        raise UnverifiableError("This isotonic calibration does not rise.", OTHERWISE)
    return Interpolation(x, y)


def fixed_threshold(core: LibraryModel, read: Read) -> Family:
    """Read a FixedThresholdClassifier."""
    return _thresholded(core, core.threshold, core.pos_label, read)


def tuned_threshold(core: LibraryModel, read: Read) -> Family:
    """Read a TunedThresholdClassifierCV at the threshold that it chose."""
    return _thresholded(core, core.best_threshold_, tuned_positive(core), read)


def _thresholded(core: LibraryModel, threshold: Any, positive: Any, read: Read) -> Family:
    """Read a thresholded model as a blend of one member, with an offset on the positive class."""
    (model,) = members_alike(core)
    method = core.response_method
    if method == "auto":
        method = PROBABILITY if hasattr(model, PROBABILITY) else DECISION
    tie = 0.5 if method == PROBABILITY else 0.0
    margin = 2 * ((tie if isinstance(threshold, str) else float(threshold)) - tie)
    is_positive = np.array([False, True]) if positive is None else core.classes_ == positive
    offsets = (margin - _TIE * (1 + abs(margin))) * is_positive
    blend = _blend(core, [response(model, method, read)], getattr(model, method))
    return replace(blend, offsets=offsets)


def voting(core: LibraryModel, read: Read) -> Family:
    """Read a VotingClassifier: a hard one as a vote, and a soft one as a blend."""
    weights = voting_weights(core)
    if core.voting == "hard":
        return Vote(tuple(map(read, members_alike(core))), core.classes_, weights=weights)
    pairs = zip(members_alike(core), (weights / weights.sum()).tolist(), strict=True)
    members = [replace(response(each, PROBABILITY, read), weight=w) for each, w in pairs if w]
    return _blend(core, members, core.predict_proba)


def voting_weights(core: LibraryModel) -> Array:
    """Give the weight of each member of a vote that was not dropped."""
    given = np.ones(len(core.estimators)) if core.weights is None else np.asarray(core.weights)
    weights = given[[each != "drop" for _, each in core.estimators]].astype(float)
    if weights.min() < 0 or not weights.any():
        raise UnverifiableError(
            f"This {type(core).__name__}'s weights are not positive.", OTHERWISE
        )
    return np.asarray(weights)


def _blend(core: LibraryModel, members: list[Member], values: Callable[[Any], Array]) -> Blend:
    """Blend these members, and refuse any that lacks a class.

    `values` gives the library's own result, against which the blend is checked.
    """
    classes = np.asarray(core.classes_)
    if any(len(each.model.classes_) != len(classes) for each in members):
        raise UnverifiableError(
            f"A model within this {type(core).__name__} was fitted without one of its classes.",
            OTHERWISE,
        )
    return Blend(tuple(members), np.zeros(len(classes)), classes, values)


def members_alike(core: LibraryModel) -> list[Estimator]:
    """List the models within a wrapper, and refuse them unless all take the same columns.

    The attack is followed by position, so the order matters too.
    """
    members = members_of(core)
    named = filter(None, (unwrap(each).feature_names for each in (core, *members)))
    if len({tuple(str(name).replace(" ", "_") for name in names) for names in named}) > 1:
        raise UnverifiableError(
            f"The models within this {type(core).__name__} were fitted on different columns, or "
            f"in another order. Fit them on the same table.",
            OTHERWISE,
        )
    return members


def response(model: Estimator, method: str, read: Read) -> Member:
    """Read a model together with the link from its scores to the result of its `method`."""
    parts = unwrap(model)
    core = parts.core
    name = type(parts.core).__name__
    if name in _THRESHOLDS:
        return response(Unwrapped(parts.steps, members_of(core)[0]), method, read)
    plain = read(model)
    if is_tree(core):
        plain = replace(plain, core=leaf_shares(core))
    is_scored = isinstance(plain.core, Scorer) and plain.core.has_scores
    find = _decision if method == DECISION else partial(_probability, read=read)
    if not is_scored or (link := find(core, plain.core)) is None:
        raise UnverifiableError(
            f"The {method} of this {name} cannot be bounded, so neither can a model that is "
            f"built on it.",
            OTHERWISE,
        )
    return Member(plain, link)


def _decision(core: LibraryModel, family: Family) -> Link | None:
    """Give the link from a model's scores to its `decision_function`."""
    if type(core).__name__ != "AdaBoostClassifier":
        return Scaled()
    k = len(family.classes_)
    total = float(core.estimator_weights_.sum())
    return Scaled(2 / total) if k == 2 else Scaled(k / (k - 1) / total, -1 / (k - 1))


def _probability(core: LibraryModel, family: Family, read: Read) -> Link | None:
    """Give the link from a model's scores to its `predict_proba`, or None if none is known."""
    name = type(core).__name__
    k = len(family.classes_)
    n_curves = 1 if k == 2 else k
    loss = getattr(core, "loss", None)
    if isinstance(family, Blend):
        return _shares(1, k)
    if isinstance(family, Trees) and name in _FORESTS:
        return _shares(len(family.outputs), k)
    if isinstance(family, OneVsRest):
        inner = response(core.estimators_[0], PROBABILITY, read).link
        return inner if k == 2 else None
    if name == "AdaBoostClassifier":
        total = float(core.estimator_weights_.sum())
        return Softmax(2 / total if k == 2 else k / (k - 1) ** 2 / total)
    if name == "SGDClassifier":
        ramp = Interpolation(np.array([-1.0, 1.0]), np.array([0.0, 1.0]))
        return Calibration(Scaled(), (Sigmoid() if loss == "log_loss" else ramp,) * n_curves)
    if name == "LGBMClassifier" and k == 2:
        return Softmax(float(core.get_params().get("sigmoid", 1)))
    is_shifted = name == "CatBoostClassifier" and k == 2 and core.get_probability_threshold() != 0.5
    return None if is_svm(core) or is_shifted else Softmax(2.0 if loss == "exponential" else 1.0)


def _shares(total: int, n_classes: int) -> Scaled:
    """Make the link to probabilities from scores that add up to this total."""
    return Scaled(0.5 / total, 0.5) if n_classes == 2 else Scaled(1 / total)
