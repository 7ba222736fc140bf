"""Judge a challenger against a champion, from X and y."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from riskbound.api.coverage import CertifiedCoverage
from riskbound.certification.certificate import Certificate
from riskbound.certification.comparison.contender import (
    CHALLENGER,
    CHAMPION,
    Contender,
    mixed_tasks,
    passed_by_both,
    require_agreed_order,
)
from riskbound.certification.comparison.judging import Measure, bar_for, compared, margin_in
from riskbound.certification.comparison.pairing import on_more_columns
from riskbound.certification.spec import Spec
from riskbound.checks.use import as_assumptions
from riskbound.data import Data
from riskbound.inputs import Rows, Seed, as_rows, column_names
from riskbound.predictors.fitted import name_of
from riskbound.quantities import Population
from riskbound.threat import Attack
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.wrappers import is_regressor, unwrap


def compare(
    challenger: Any,
    champion: Any,
    X: Any,
    y: Any,
    *,
    attack: Attack | None = None,
    confidence_level: float = 0.95,
    groups: Any = None,
    time: Any = None,
    assume: Any = None,
    margin: float | str = 0.0,
    metric: str | None = None,
    positive: Any = None,
    tolerance: float | str | None = None,
    cap: float | None = None,
    random_state: Seed = 0,
) -> Certificate:
    """Test whether a new model is better than the one in use, on rows that neither has seen.

    It bounds the challenger's error less the champion's. Only the rows on which they differ carry
    weight, so this is far tighter than two separate bounds. docs/theory/comparison.md has the
    proof.

    Parameters
    ----------
    challenger, champion : estimator, Run or array of shape (n_rows,)
        The new model and the one in use. Each is a fitted model, a `Run`, or its predictions.
    X : array, sparse matrix or frame of shape (n_rows, n_features)
        The rows. It may be None if both models are given as predictions.
    y : array of shape (n_rows,)
        The true labels or values.
    attack : Attack, optional
        None means the attack that the champion was certified under, if any, and `Attack(0)` means
        none. The challenger fails on a row unless it is proven safe, and the champion only where an
        attack is found. So only the challenger must be verifiable.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    groups : array of shape (n_rows,), optional
        The group of each row, such as a patient, if rows depend on each other within groups only.
        Every group then weighs the same.
    time : array of shape (n_rows,), optional
        A number or a date for each row. If the errors rise with it, an assumption is violated and
        nothing is proven.
    assume : str or list of str, optional
        Checks on the rows to overrule, such as "distinct-rows" or "feature:age". The certificate
        lists each as an assumption. docs/checks.md has the names.
    margin : float or str, default=0.0
        Also pass a challenger that is proven to be worse by no more than this, such as 0.01 or
        "1%". For "cost" it is in the costs' units, for "mae" in the target's, and for "set_size" in
        classes.
    metric : str, optional
        What to judge by: "error", "recall", "fpr", "specificity", "balanced_error" or "cost". By
        default it is what a certified champion's requirements leave open, and the challenger must
        meet those requirements too. Without any, it is the error, and no class may be proven worse.
        Regressors are judged by "mae" or "within_tolerance", and two models with sets by
        "set_size".
    positive : label, optional
        The class that recall, precision and the like are about. It can be left out if the classes
        are 0 and 1, no and yes, or the like.
    tolerance : float or str, optional
        Judge regressors by the share of rows that are predicted within this distance: in the
        target's units, or such as "10%".
    cap : float, optional
        Judge regressors by the absolute error, with no row's counted beyond this many units. By
        default it is a certified champion's cap, or else three times its half-width.
    random_state : int, default=0
        Picks the rows on which a radius such as "0.1sd" or "5%" is measured. Those rows are not
        counted.

    Returns
    -------
    Certificate
        The bound on the difference of the errors, or of the sets' sizes. Its `passed` says whether
        the challenger is proven better or within the margin, and its `remarks` start with that
        verdict.

    Examples
    --------
    >>> from riskbound import compare
    >>> y = [0, 1] * 100
    >>> new, old = [1, 0] * 2 + y[4:], [1, 0] * 12 + y[24:]
    >>> compare(new, old, None, y).remarks[0]
    'The challenger is proven better.'
    """
    challenger = challenger.run if isinstance(challenger, CertifiedCoverage) else challenger
    champion = champion.run if isinstance(champion, CertifiedCoverage) else champion
    sides = {CHALLENGER: challenger, CHAMPION: champion}
    measure = Measure(metric, positive, tolerance, cap)
    data = Data.of(
        None if X is None else as_rows(X, allow_flat=True),
        y,
        groups=groups,
        time=time,
        is_regression=_is_regression(sides, measure, y),
    )
    kept_classes = _kept_classes(list(sides.values()), is_grouped=groups is not None)
    if kept_classes is not None:
        rows = np.flatnonzero(np.isin(data.y, kept_classes))
        data = replace(data[rows], positions=np.arange(len(rows)), kept_classes=list(kept_classes))
        sides = {
            role: side if hasattr(side, "predict") else np.asarray(side)[rows]
            for role, side in sides.items()
        }
    new = _contender(CHALLENGER, sides[CHALLENGER], data, has_features=X is not None)
    old = _contender(CHAMPION, sides[CHAMPION], data, has_features=X is not None)
    _require_agreed_orders(new, old, data.X, as_assumptions(assume))
    if attack is None:
        attack = _certified_attack(champion, data.X)
    attack = Attack.of(attack, None, "inf")
    bar = bar_for(measure, new, old, getattr(champion, "goal_", None), data)
    allowed = margin_in(margin, bar.metric)
    checked = passed_by_both(
        data,
        new.checked(data, attack, assume, goal=bar.goal),
        # Rows on which the champion was merely counted gave the challenger no edge.
        old.checked(data, attack, assume, seen=None),
    )
    spec = Spec(attack=attack, confidence_level=confidence_level, seed=random_state)
    comparison = compared(new, old, checked, spec, bar)
    comparison.require_telling(allowed)
    certificate = comparison.certificate
    remarks = (comparison.verdict(allowed), *certificate.remarks)
    return replace(certificate, remarks=remarks, passed=comparison.passes(allowed))


def _is_regression(sides: dict[str, Any], measure: Measure, y: Any) -> bool:
    """Tell whether the sides predict numbers: by their models, the options, or else the values."""
    regressors = [role for role, side in sides.items() if is_regressor(side)]
    classifiers = [
        role for role, side in sides.items() if hasattr(side, "classes_") and role not in regressors
    ]
    if regressors and classifiers:
        raise mixed_tasks(regressors[0])
    if regressors or classifiers:
        return bool(regressors)
    if measure.regression_options or _has_fractions(y):
        return True
    # Beside two classes, fractions are scores that were given in place of predictions.
    return any(map(_has_fractions, sides.values())) and len(np.unique(y)) > 2


def _has_fractions(values: Any) -> bool:
    """Tell whether some of these values are numbers that are not whole."""
    values = np.asarray(values)
    return values.dtype.kind == "f" and bool(np.any(values[np.isfinite(values)] % 1))


def _contender(role: str, given: Any, data: Data, has_features: bool) -> Contender:
    """Make one side from what the user gave."""
    if not hasattr(given, "predict"):
        return Contender.of(role, given, data)
    if not has_features:
        raise ValueError(f"The {role} is a model, so it needs X.")
    # Of a model that has nothing but `predict`, only the task shows that it is a regressor.
    is_unmarked = data.is_regression and not is_regressor(given)
    model = IntervalRegressor(given) if is_unmarked else given
    return Contender.of(role, model, data, name_of(given), _certificate_of(given))


def _require_agreed_orders(new: Contender, old: Contender, X: Rows, assume: Sequence[str]) -> None:
    """Refuse a frame that one model takes by position, in another order than the other knows."""
    columns = column_names(X)
    if columns is None or new.model is None or old.model is None:
        return
    names = {CHALLENGER: unwrap(new.model).feature_names, CHAMPION: unwrap(old.model).feature_names}
    for role, other in (CHALLENGER, CHAMPION), (CHAMPION, CHALLENGER):
        if names[role] is None:
            require_agreed_order(role, columns, names[other] or (), assume)


def _certificate_of(side: Any) -> Certificate | None:
    """Give the certificate of a run or a certified estimator, and None for any other side."""
    for name in ("certificate", "certificate_"):
        if isinstance(certificate := getattr(side, name, None), Certificate):
            return certificate
    return None


def _certified_attack(champion: Any, X: Rows) -> Attack:
    """Give the attack of a champion's own certificate, on the columns of X."""
    certificate = _certificate_of(champion)
    if certificate is None or not certificate.bounded.attacked:
        return Attack(0.0)
    order = unwrap(champion).order(X)
    return on_more_columns(Attack.from_threat(certificate.threat), order, X.shape[1])


def _kept_classes(sides: list[Any], is_grouped: bool) -> tuple[Any, ...] | None:
    """Give the classes that the sides' own certificates are confined to, or None for all.

    It refuses rows without groups if a side was certified on groups.
    """
    certificates = [each for each in map(_certificate_of, sides) if each is not None]
    populations = {certificate.bounded.population for certificate in certificates}
    if Population.GROUPS in populations and not is_grouped:
        raise ValueError("One side was certified on groups of rows. Name these rows' with groups=.")
    kept = {certificate.kept_classes for certificate in certificates} - {None}
    if len(kept) > 1:
        raise ValueError("The runs kept different classes. Pass their models, and rows of those.")
    return next(iter(kept), None)
