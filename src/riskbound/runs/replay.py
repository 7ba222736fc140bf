"""Send a stored model down the path that certified it, and compare the bounds with its run's."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from math import isclose
from typing import Any, NamedTuple

import numpy as np

from riskbound.certification.certificate import Certificate, with_companions
from riskbound.certification.claim import Claim
from riskbound.certification.decisions.calibration import Calibration
from riskbound.certification.decisions.coverage_evaluation import (
    CoverageEvaluation,
    LevelNotProvenError,
)
from riskbound.certification.decisions.decision import Decision
from riskbound.certification.decisions.evaluation import Evaluation
from riskbound.certification.extremes import are_extreme
from riskbound.certification.ledger import Ledger
from riskbound.certification.methods import METHODS
from riskbound.certification.methods.evidence import Evidence
from riskbound.certification.spec import HOLDOUT
from riskbound.certification.splits import Sample
from riskbound.data import Data
from riskbound.inputs import as_generator, own_stream
from riskbound.predictors.reported import attackable, predictor_for
from riskbound.predictors.rules import scorer_for
from riskbound.quantities import Quantity
from riskbound.quantities.goal import Goal
from riskbound.quantities.metric import Side
from riskbound.quantities.metrics import HALF_WIDTH
from riskbound.runs.migrations import format_1
from riskbound.runs.stored import StoredRun
from riskbound.runs.stored_sentences import sentence_differences
from riskbound.serialization import as_json_value
from riskbound.threat import Attack

# Another machine may round differently.
_TOLERANCE = 1e-7
# At this effort, the verifier of networks does all that it did in earlier releases.
_SECOND_TRY = 4
# Of the labels' size: a library may add in float32 what the stored model adds in doubles.
_SINGLE_SUMS = 2e-6
# Two certificates of one run bound the same number if they agree in these.
_SUBJECT = (
    "quantity", "metric", "side", "label", "positive", "costs", "by", "slice", "threshold",
    "abstains", "prevalence", "cutoff", "between", "segment", "interval", "sets", "each_class",
    "offsets", "half_width", "tolerance", "cap",
)  # fmt: skip
# What every certificate of a run has in common with the headline, or with its clean companion.
_SHARED = (
    "attack", "eps", "attack_norm", "feature_range", "moves", "attacker", "fixed", "kept_classes",
    "labelled_only", "period", "provisos", "confidence_level", "assumptions", "violations",
    "warnings", "model", "domains", "effort",
)  # fmt: skip


class _WrongSplitError(Exception):
    """The rows that a run says it counted are not those that it may count."""


class _Redrawn(NamedTuple):
    """A run's split, drawn again. `rng` has just shuffled the rows."""

    training: Sample
    uncounted: Sample
    counted: Sample
    rng: np.random.Generator


def bound_differences(run: StoredRun, rows: Data, is_altered: bool) -> list[str]:
    """List the stored figures that the model and the run's own rows do not bear out.

    Unless the run `is_altered`, a bound that now comes out tighter is no difference. A search may
    take another course on another machine or in another release, so it gets a second, longer try.
    """
    threat = run.certificate.threat
    differences = _differences_at(threat.effort, run, rows, is_altered)
    if differences and threat.is_active and not is_altered:
        more = _SECOND_TRY * threat.effort
        return differences if _differences_at(more, run, rows, is_altered) else []
    return differences


def _differences_at(effort: int, run: StoredRun, rows: Data, is_altered: bool) -> list[str]:
    """List the stored figures that verifiers with this effort do not bear out."""
    try:
        split = _redrawn(run, rows)
    except _WrongSplitError as error:
        return [str(error)]
    headline = run.certificate
    threat = Attack.from_threat(headline.threat).on(attackable(rows.X))
    threat = replace(threat, effort=effort)
    claim = Ledger.replaying(rows, run.values["confidence_level"], run.asked.tries).claim(threat)
    claim = replace(claim, budget=claim.budget.shared(len(run.record.by_method)))
    differences = sentence_differences(run, threat)

    if headline.method != HOLDOUT:
        bounds = _by_theorem(run, rows, split, claim)
        return differences + _error_differences(run, bounds, is_altered)
    try:
        decision = _by_counting(run, rows, split, claim)
    except LevelNotProvenError as error:
        return [*differences, str(error)]
    if run.record.decision.goal is None:
        bounds = {each.bounded: each.bound for each in with_companions(decision.certificate)}
        return differences + _error_differences(run, bounds, is_altered)
    in_units = 0.0
    if rows.is_regression:
        in_units = _SINGLE_SUMS * float(np.quantile(np.abs(rows.y), 0.99))
    return differences + _scorecard_differences(run, decision, is_altered, in_units)


def scope_differences(run: StoredRun, rows: Data) -> list[str]:
    """List what is untrue of the stored split and sentences, without working out any bound."""
    try:
        _redrawn(run, rows)
    except _WrongSplitError as error:
        return [str(error)]
    threat = Attack.from_threat(run.certificate.threat).on(attackable(rows.X))
    return sentence_differences(run, threat)


def _redrawn(run: StoredRun, rows: Data) -> _Redrawn:
    """Draw the split again from the seed, and check that it is the one that the run stores."""
    headline = run.certificate
    rng = as_generator(run.record.origin.seed)
    shuffling = own_stream(rng) if run.conventions.shuffles_by_own_stream else rng
    training_rows = run.row_arrays["training"]
    # Only training splits the rows by time, or minds where copies stood.
    is_trained = len(training_rows) > 0 or headline.method != HOLDOUT
    if is_trained:
        sample = Sample.for_training(rows, shuffling)
    else:
        sample = Sample.shuffled(rows.X, rows.y, None, rows.group_codes, shuffling)
    extreme_rows = run.row_arrays["extreme_rows"]
    if len(extreme_rows) and not are_extreme(rows.X, extreme_rows):
        raise _WrongSplitError("Rows were kept out of the count for extreme values, and hold none.")
    sample = sample.with_first(extreme_rows)

    counted_rows = np.array(run.split.counted_rows, dtype=int)
    uncounted, counted = sample.split(sample.n_units - sample.among(counted_rows).n_units)
    if not np.array_equal(np.sort(counted.index), counted_rows):
        raise _WrongSplitError("The counted rows are not those that the seed draws.")
    times = rows.times if is_trained else None
    if times is not None and not times.is_period(headline.period or "", counted.index):
        raise _WrongSplitError("The statement does not name the period of the counted rows.")
    if headline.method == HOLDOUT and len(counted.among(training_rows)):
        raise _WrongSplitError("The model was trained on counted rows.")
    return _Redrawn(sample.among(training_rows), uncounted, counted, rng)


def _by_counting(run: StoredRun, rows: Data, split: _Redrawn, claim: Claim) -> Decision:
    """Judge the stored model on the counted rows, and repeat the tests that chose its threshold."""
    stored = run.record.decision
    counted = rows[np.sort(split.counted.index)]
    classes = stored.certificate.per_class.values()
    joins_classes = all(each.parameters.get("shares", 1) > 1 for each in classes)
    goal = stored.goal or Goal()
    kind: Callable[..., Evaluation] = Evaluation
    if goal.level is not None:
        is_limited = any(each.metric == HALF_WIDTH for each in goal.requirements)
        if is_limited and not stored.is_threshold_chosen:
            raise LevelNotProvenError("A half-width is required, and no level was tested.")
        kind = partial(CoverageEvaluation, is_widened=stored.is_threshold_chosen)
    evaluation = kind(
        counted,
        replace(claim, joins_classes=joins_classes),
        goal,
        tests_drift=False,
        conventions=run.conventions,
        slices_of_all_rows=rows.slices,
        segments=[each.segment for each in stored.weaknesses if each.segment is not None],
    )
    choice = None
    if stored.is_threshold_chosen and goal.level is None:
        scorer = scorer_for(run.required_model(), counted.X, claim.threat)
        choice = evaluation.threshold_choice(scorer, stored.plan)
    headline = stored.certificate
    predictor = predictor_for(run.model, counted, headline.model, headline.half_width)
    return evaluation.decide(predictor, choice)


def _by_theorem(run: StoredRun, rows: Data, split: _Redrawn, claim: Claim) -> dict[Quantity, float]:
    """Apply the run's theorem to the stored model, for each quantity that the run bounds."""
    evidence = Evidence(
        model=run.required_model(),
        training=split.training,
        pilot=split.uncounted.among(split.training.index),
        counted=split.counted,
        groups=None if rows.groups is None else split.counted.units,
        threat=claim.threat,
        parameters={each.bounded: each.parameters for each in _stated_errors(run)},
    )
    if run.is_format_1:
        unstored = format_1.parameters(run.values, evidence, split.rng)
        completed = {key: {**unstored, **own} for key, own in evidence.parameters.items()}
        evidence = replace(evidence, parameters=completed)
    recompute = METHODS[run.certificate.method].recompute
    assert recompute is not None
    theorem = recompute(evidence)
    return {
        quantity: theorem(quantity, claim.budget.shared(max(1, int(parameters["shares"])))).bound
        for quantity, parameters in evidence.parameters.items()
    }


def _stated_errors(run: StoredRun) -> list[Certificate]:
    """List the bounds on the error, overall and by class, that the run's file holds."""
    headline = run.certificate
    # Format 1 has no class's bound without the attacker. Its migration makes one up.
    return [headline, *headline.companions] if run.is_format_1 else with_companions(headline)


def _error_differences(
    run: StoredRun, bounds: Mapping[Quantity, float], is_altered: bool
) -> list[str]:
    """Compare the bounds of a run without a goal with those that were worked out again."""
    headline = run.certificate
    differences = []
    for certificate in _stated_errors(run):
        quantity = certificate.bounded
        of_class = "" if quantity.label is None else f" of class {quantity.label}"
        stated = {f"The certificate for {quantity.name}{of_class}": certificate.bound}
        if quantity == headline.bounded:
            stated["The bound"] = run.values["bound"]
        if quantity == headline.clean.bounded:
            stated["The clean bound"] = run.values["clean_bound"]
        for name, bound in stated.items():
            differences += _difference(name, bound, bounds[quantity], certificate.side, is_altered)
    return list(dict.fromkeys(differences))


def _scorecard_differences(
    run: StoredRun, new: Decision, is_altered: bool, in_units: float
) -> list[str]:
    """Compare the scorecard and the verdict of a run with those that were worked out again.

    Bounds in the label's units may differ by `in_units`.
    """
    stored = run.record.decision
    headline = stored.certificate
    summed_up = (
        replace(headline, bound=run.values["bound"]),
        replace(headline.clean, bound=run.values["clean_bound"]),
    )
    differences = _differences([headline, *summed_up], [new.certificate], is_altered)
    differences += _differences(stored.scorecard, new.scorecard, is_altered, in_units)
    differences += _differences(stored.weaknesses, new.weaknesses, is_altered)
    differences += _calibration_differences(stored.calibration, new.calibration, is_altered)
    if stored.met and not new.met:
        differences.append("The requirements are stored as met, and are not proven.")
    if run.values.get("beats_guessing") and not new.beats_guessing:
        differences.append("The model is not shown to beat guessing.")

    for certificate in with_companions(headline, *stored.scorecard):
        usual = headline if certificate.bounded.attacked else headline.clean
        for name in _SHARED:
            if as_json_value(getattr(certificate, name)) != as_json_value(getattr(usual, name)):
                odd = f"The bound on {_name(certificate)} differs from the others in {name!r}."
                return [*differences, odd]
    confusions = {
        "clean": (stored.clean_counts, new.clean_counts),
        "attacked": (stored.worst_counts, new.worst_counts),
    }
    for kind, (stated, counted) in confusions.items():
        if any(getattr(stated, cell) < getattr(counted, cell) for cell in ("fn", "fp", "wrong")):
            differences.append(f"The {kind} confusion matrix has too few mistakes.")
    return differences


def _calibration_differences(
    stored: Calibration | None, new: Calibration | None, is_altered: bool
) -> list[str]:
    """Compare a stored calibration with the new one, if the stored model gives probabilities."""
    if stored is None or new is None:
        return []
    differences = _differences([stored.brier], [new.brier], is_altered)
    if [each.start for each in stored.bins] != [each.start for each in new.bins]:
        return [*differences, "The reliability diagram has other bins."]
    for before, now in zip(stored.bins, new.bins, strict=True):
        name = f"The share of positives at a probability from {before.start:g}"
        differences += _difference(name, before.lower, now.lower, "lower", is_altered)
        differences += _difference(name, before.upper, now.upper, "upper", is_altered)
    return differences


def _differences(
    stored: Iterable[Certificate],
    new: Iterable[Certificate],
    is_altered: bool,
    in_units: float = 0.0,
) -> list[str]:
    """Compare stored certificates, and their companions, with new ones on the same numbers."""
    bounds = {_subject(certificate): certificate.bound for certificate in with_companions(*new)}
    differences = []
    for certificate in with_companions(*stored):
        name = f"The bound on {_name(certificate)}"
        if _subject(certificate) not in bounds:
            return [f"{name} is not about this model and these rows."]
        recomputed = bounds[_subject(certificate)]
        allowance = in_units if certificate.bounded.metric.is_in_units else _TOLERANCE
        differences += _difference(
            name, certificate.bound, recomputed, certificate.side, is_altered, allowance
        )
    return list(dict.fromkeys(differences))


def _difference(
    name: str,
    stored: float,
    new: float,
    side: Side,
    is_altered: bool,
    allowance: float = _TOLERANCE,
) -> list[str]:
    """Say if a bound differs. A later release may prove more, which leaves a statement true."""
    is_weaker = (new > stored) == (side == "upper")
    if not isclose(new, stored, rel_tol=_TOLERANCE, abs_tol=allowance) and (
        is_altered or is_weaker
    ):
        return [f"{name} is stored as {stored:.6g}, and recomputed as {new:.6g}."]
    return []


def _subject(certificate: Certificate) -> tuple[Any, ...]:
    """Identify the number that a certificate bounds."""
    return tuple(getattr(certificate, name) for name in _SUBJECT)


def _name(certificate: Certificate) -> str:
    """Name a certificate's quantity, with any class or slice, for a message."""
    name = certificate.quantity
    if certificate.label is not None:
        name += f" of class {certificate.label}"
    if certificate.slice is not None:
        name += f" of {certificate.by} {certificate.slice}"
    return name
