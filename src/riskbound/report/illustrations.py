"""What a report shows beside the guarantee: the curves, the columns at stake, and some attacks."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from riskbound.certification.curve import curve_of
from riskbound.certification.decisions.trade_off import trade_off
from riskbound.certification.ledger import Ledger
from riskbound.certification.proof import Proof, is_attack_harmless
from riskbound.certification.spec import HOLDOUT
from riskbound.data import Data
from riskbound.inputs import Array, Estimator, Rows, own_stream
from riskbound.predictors.coverage_rules import coverage_rule
from riskbound.predictors.fitted import name_of
from riskbound.predictors.rules import scorer_for
from riskbound.preprocessing.step import UnverifiableError
from riskbound.report.coverage_examples import coverage_examples
from riskbound.report.coverage_illustrations import (
    CoverageIllustrations,
    of_model,
    of_reported_numbers,
)
from riskbound.report.examples import FEW_COLUMNS, Example, attack_examples
from riskbound.report.shuffling import FEATURES_SHOWN, MOST_COLUMNS_SHUFFLED, with_column_shuffled
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.distance import has_distance_formula
from riskbound.verification.engine import Verification, predict
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.registry import read_model
from riskbound.verification.scores import has_scores
from riskbound.verification.set_classifier import SetClassifier
from riskbound.verification.worst_scores import ScoredRows

_CELLS_EXAMINED = 2_000_000
_MOST_ROWS_EXAMINED = 500
_MOST_ROWS_DRAWN = 20_000
_LARGEST_SIZE_SHOWN = 10.0
# Without a formula, the curve verifies each of its rows about twice.
_ONE_ROW_IN_CURVE = 4
# With so many errors, a bound is within 2.3% of what was observed.
_ENOUGH_ERRORS = 15_000
_ROWS_TO_FORECAST = 2000
# The curve over thresholds verifies each of its rows at many levels.
_ONE_ROW_IN_TRADE_OFF = 10
_ROWS_ON_EACH_SIDE = 1000


@dataclass(eq=False)
class Illustrations:
    """All that a page shows of a model beyond its record. Only `examples` hold any row.

    Attributes
    ----------
    model : what kind of model it is, in a sentence.
    is_reported : whether its predictions or their safety were reported, and not worked out here.
    curve : the certified error at each multiple of the attack.
    reliance : for some columns, the shares of the examined rows whose prediction changes if it is
        `shuffled`, and that an attack on it `alone` may turn from right to wrong.
    gains : each column's share of what the attacker gains, where too many move to try each.
    coverage : what is shown of intervals or sets, in place of the curves and shares above.
    examples : attacks that work, or None if they were not asked for.
    """

    model: str = ""
    is_reported: bool = False
    trade_off: pd.DataFrame | None = None
    curve: pd.DataFrame | None = None
    reliance: pd.DataFrame | None = None
    gains: pd.Series | None = None
    coverage: CoverageIllustrations = field(default_factory=CoverageIllustrations)
    examples: list[Example] | None = None
    image_shape: tuple[int, ...] | None = None


def illustrations_of(proof: Proof, with_examples: bool = False) -> Illustrations:
    """Work out what the page shows. Only `with_examples` does that include any row."""
    data = proof.data
    model = proof.model
    shown = Illustrations(
        is_reported=data.predictions is not None or data.proven is not None,
        examples=[] if with_examples else None,
        image_shape=data.image_shape,
    )
    if proof.certificate.violations:
        return shown
    if model is None:
        shown.model = "The model lives elsewhere: only what was reported of it is known here."
    else:
        shown.model = _model_in_words(model)
    if proof.decision.has_coverage:
        _add_coverage(shown, proof)
        return shown
    if model is None or shown.is_reported or data.X.ndim != 2:
        return shown

    counted = data[proof.counted_rows]
    threat = Attack.from_threat(proof.certificate.threat).on(counted.X)
    if proof.certificate.method == HOLDOUT and data.groups is None:
        _add_curve(shown, model, proof, counted, threat)
        _add_trade_off(shown, model, proof, counted, threat)

    width = data.X.shape[1]
    examined = _some_counted_rows(proof, _MOST_ROWS_EXAMINED)
    has_few_movable = threat.movable.sum() <= FEW_COLUMNS
    if has_few_movable and (threat.is_active or 1 < width <= MOST_COLUMNS_SHUFFLED):
        reliance = _reliance(model, examined.X, examined.y, threat)
        shown.reliance = reliance.rename(index=data.schema.name)
    if not threat.is_active or (has_few_movable and not with_examples):
        return shown

    examples, shown.gains = attack_examples(model, examined, threat)
    if with_examples and not examples and not is_attack_harmless(proof.certificate):
        # They are so rare that they must be sought among all counted rows.
        verified = Verification(model, counted.X, counted.y, threat, is_thorough=False)
        undecided = np.flatnonzero(~verified.proven & ~verified.wrong)[: len(examined)]
        if len(undecided) and len(examined) < len(counted):
            examples, _ = attack_examples(model, counted[undecided], threat)
    if with_examples:
        shown.examples = examples
    return shown


def _some_counted_rows(proof: Proof, most: int) -> Data:
    """Draw up to so many of the counted rows, or fewer if they are wide."""
    X = proof.data.X
    width = max(1, X.shape[1]) if X.ndim == 2 else 1
    n_rows = int(np.clip(_CELLS_EXAMINED // width, 2, most))
    return proof.data[np.random.default_rng(0).permutation(proof.counted_rows)[:n_rows]]


def _add_coverage(shown: Illustrations, proof: Proof) -> None:
    """Illustrate intervals or sets and, if examples are asked for, find attacks on them."""
    headline = proof.certificate
    drawn = _some_counted_rows(proof, _MOST_ROWS_DRAWN)
    if proof.model is None or shown.is_reported:
        shown.coverage = of_reported_numbers(drawn, headline)
        return
    assert proof.decision.goal is not None
    model = coverage_rule(proof.model, proof.decision.goal).model
    assert isinstance(model, IntervalRegressor | SetClassifier)
    examined = _some_counted_rows(proof, _MOST_ROWS_EXAMINED)
    threat = ThreatModel.none()
    if headline.bounded.attacked:
        threat = Attack.from_threat(headline.threat).on(drawn.X)
    shown.coverage = of_model(model, headline, drawn, examined, threat)
    if shown.examples is not None and threat.is_active:
        shown.examples = coverage_examples(model, drawn, threat)


def _model_in_words(model: Estimator) -> str:
    """Say what kind of model this is or, if no verifier knows the kind, name its class."""
    # The prediction is what a reader asks about, and not what widens it.
    if isinstance(model, IntervalRegressor | SetClassifier):
        model = model.estimator_
    try:
        return read_model(model).core.in_words()
    except UnverifiableError:
        return f"It is a {name_of(model)}."


def _add_curve(
    shown: Illustrations, model: Estimator, proof: Proof, counted: Data, threat: ThreatModel
) -> None:
    """Bound the error at every multiple of the attack."""
    headline = proof.certificate
    if headline.threshold is not None or headline.costs or not threat.radii.any():
        return
    if headline.prevalence is not None:
        # The curve weighs all rows alike, and these are not in the shares of new ones.
        return
    if len(counted) > _MOST_ROWS_DRAWN and not has_distance_formula(model, counted.X, threat):
        counted = _rows_for_curve(model, counted, threat)
    # The curve is a statement of its own, at the headline's share of a δ of its own.
    claim = Ledger(counted, headline.confidence_level, proof.tries).claim(threat)
    claim = replace(claim, budget=claim.budget.shared(max(1, len(proof.by_method))))
    # A larger attack may reach values at which the model's steps cannot be verified.
    with suppress(UnverifiableError):
        curve = curve_of(model, counted.X, counted.y, claim, is_thorough=False)
        largest = float(np.clip(curve.largest, 1, _LARGEST_SIZE_SHOWN))
        shown.curve = curve.to_frame(np.linspace(0, largest, 101))


def _rows_for_curve(model: Estimator, counted: Data, threat: ThreatModel) -> Data:
    """Draw a share of many rows, or fewer if those would hold more errors than a bound needs."""
    order = own_stream(0).permutation(len(counted))
    n_rows = len(counted) // _ONE_ROW_IN_CURVE
    if n_rows > _MOST_ROWS_DRAWN:
        # How many rows are counted must not depend on those rows, so others forecast the error.
        others = counted[order[n_rows:][:_ROWS_TO_FORECAST]]
        verified = Verification(model, others.X, others.y, threat, is_thorough=False)
        if error := 1 - verified.proven.mean():
            n_rows = min(n_rows, round(_ENOUGH_ERRORS / error))
    return counted[np.sort(order[: max(n_rows, _MOST_ROWS_DRAWN)])]


def _add_trade_off(
    shown: Illustrations, model: Estimator, proof: Proof, counted: Data, threat: ThreatModel
) -> None:
    """Estimate what other thresholds would give, if the goal is one that thresholds bear on."""
    goal = proof.decision.goal
    if goal is None or not (goal.abstain or goal.positive is not None):
        return
    if proof.certificate.threshold is None and not has_scores(model, threat.is_active):
        return
    rarer_share = 0.5
    if goal.positive is not None:
        positive_share = goal.is_positive(counted.y).mean()
        rarer_share = max(min(positive_share, 1 - positive_share), 1 / len(counted))
    enough = round(_ROWS_ON_EACH_SIDE / rarer_share)
    n_rows = max(enough, len(counted) // _ONE_ROW_IN_TRADE_OFF)
    counted = counted[np.sort(own_stream(0).permutation(len(counted))[:n_rows])]
    scored = ScoredRows(scorer_for(model, counted.X, threat), counted.X, counted.y, goal, threat)
    budget = Ledger(counted, proof.certificate.confidence_level, proof.tries).spend()
    shown.trade_off = trade_off(scored, budget.delta)


def _reliance(model: Estimator, X: Rows, y: Array, threat: ThreatModel) -> pd.DataFrame:
    """Measure what depends on each movable column, and on the others that matter most."""
    predictions = predict(model, X)
    width = X.shape[1]
    movable = np.broadcast_to(threat.movable, width)
    shares = {}
    for j in np.flatnonzero(movable | (width <= MOST_COLUMNS_SHUFFLED)).tolist():
        shuffled = with_column_shuffled(X, j)
        alone = np.nan
        if movable[j]:
            verified = Verification(model, X, y, threat.only(j), is_thorough=False)
            alone = float(np.mean(~verified.proven & ~verified.wrong))
        shares[j] = {"shuffled": np.mean(predict(model, shuffled) != predictions), "alone": alone}
    table = pd.DataFrame(shares).T.sort_values(["alone", "shuffled"], ascending=False)
    is_foremost = np.arange(len(table)) < FEATURES_SHOWN
    return table[table["alone"].notna() | (is_foremost & (table["shuffled"] > 0))]
