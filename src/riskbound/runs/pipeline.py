"""From labelled rows to the content of a `Run`. Every way to certify a model comes here."""

from collections.abc import Callable
from dataclasses import replace

from riskbound.certification.fitted import Pilot, checked_for_predictor, prove_fitted
from riskbound.certification.proof import Proof
from riskbound.certification.spec import Spec
from riskbound.certification.training import Untrained, checked_for_untrained, prove_by_training
from riskbound.checks.seen_before import memories_within
from riskbound.data import Data, Schema
from riskbound.predictors.predictor import Predictor
from riskbound.quantities.coverage_goal import goal_for_task, require_open_questions
from riskbound.records.certification import CertificationRecord
from riskbound.records.origin import Checks, Cover, DataSummary, Origin
from riskbound.records.sections import ErrorLimit
from riskbound.runs.draft import Draft
from riskbound.runs.estimates import estimates_on
from riskbound.runs.provenance import Provenance
from riskbound.runs.retest import retested
from riskbound.stages import begin


def certify(
    model: Untrained | Predictor,
    data: Data,
    spec: Spec,
    provenance: Provenance,
    *,
    pilot: Pilot | None = None,
    read_test: Callable[[Schema], Data] | None = None,
) -> Draft:
    """Check the rows, prove what the spec asks of the model, and record what was found.

    `pilot` has other rows to plan a threshold's tests on. `read_test` gives rows to estimate the
    error on, with the columns that the checks have left.
    """
    spec = replace(spec, goal=goal_for_task(spec.goal, data.is_regression))
    if spec.goal.level is not None and not spec.keeps_width:
        require_open_questions(spec.goal, spec.max_error)

    begin("Checking the rows")
    if isinstance(model, Untrained):
        data, spec = checked_for_untrained(model, data, spec)
    else:
        data = checked_for_predictor(model, data, spec)
    # A test table that cannot be read should show before the work, and not after it.
    test = None if read_test is None else read_test(data.schema)

    begin("Certifying")
    if isinstance(model, Untrained):
        proof = prove_by_training(model, data, spec)
    else:
        proof = prove_fitted(model, data, spec, pilot)
    proof = replace(proof, tries=spec.tries)
    record = _record(proof, spec, provenance)
    if test is not None:
        record = replace(record, test=estimates_on(test, proof))
    given = None if isinstance(model, Untrained) else model.model
    memories = () if given is None else tuple(memories_within(given))
    return Draft(proof, spec, record, provenance, memories)


def _record(proof: Proof, spec: Spec, provenance: Provenance) -> CertificationRecord:
    """Gather a proof's certificates and the facts around them."""
    decision = proof.decision
    headline = decision.certificate
    model_origin = provenance.model_origin
    if model_origin is not None and (headline.threshold is not None or headline.sets):
        model_origin = model_origin.under_threshold()
    limit = None
    if spec.max_error is not None:
        limit = ErrorLimit.of(spec.max_error, headline, decision.beats_guessing)
    return CertificationRecord(
        decision=decision,
        by_method=proof.by_method or (headline,),
        skipped=proof.skipped,
        data=DataSummary.of(proof.data, provenance.data_name),
        origin=Origin.of(spec.seed if isinstance(spec.seed, int) else None, provenance.call),
        cover=Cover.of(provenance.options, proof.data),
        checks=Checks.of(proof.data),
        n_training_rows=len(proof.training_rows),
        n_counted_rows=len(proof.counted_rows),
        model_origin=model_origin,
        earlier=None if provenance.earlier is None else retested(provenance.earlier, proof),
        limit=limit,
        policy=provenance.policy,
    )
