"""Compare a run's sentences with its certificates by their figures, so that the wording is free."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from riskbound.certification.certificate import Certificate, limit_of, with_companions
from riskbound.certification.decisions.verdict import Verdict, scope_in_words
from riskbound.certification.scope import confidence_in_words
from riskbound.runs.stored import StoredRun
from riskbound.threat import RelativeRadius, ThreatModel
from riskbound.threat.wording import WHOLE_NUMBER, domain_notes

_FIGURE = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?")


def sentence_differences(run: StoredRun, threat: ThreatModel) -> list[str]:
    """List the sentences and summaries of a run that do not follow from its certificates."""
    values = run.values
    decision = run.record.decision
    headline = decision.certificate
    certificates = with_companions(headline, *decision.metric_bounds)
    if any(each.confidence_level != values["confidence_level"] for each in certificates):
        return ["The certificates differ in their confidence level."]
    if run.is_format_1:
        return []
    if max(_figures(headline.sampling[-1]), default=1) != run.asked.tries:
        return ["The certificate does not state the number of tries that shared its confidence."]
    verifier = run.reading.proven
    if verifier and not any(repr(verifier) in text for text in headline.assumptions):
        return ["The certificate does not say that it trusts an outside verifier."]
    if not (_states_bound(values["statement"], headline) and _states_attack(run, threat)):
        return ["The statement is not that of the certificate."]
    if decision.goal is not None:
        failing = [key for key, follows in _goal_keys_follow(run).items() if not follows]
        return [f"Its {key!r} does not follow from the certificates." for key in failing]
    own = next(each for each in values["certificates"] if each["method"] == headline.method)
    if values.get("scorecard", [own]) != [own]:
        return ["The scorecard is not that of the certificate."]
    return []


def _goal_keys_follow(run: StoredRun) -> dict[str, bool]:
    """Say, for each key that sums up the scorecard, whether the scorecard bears it out."""
    values = run.values
    decision = run.record.decision
    leading = decision.leading
    sentences = [certificate["statement"] for certificate in values["scorecard"]]
    level = confidence_in_words(leading.confidence_level)
    return {
        "threshold": values["threshold"] == decision.certificate.threshold,
        "meets_requirements": values["meets_requirements"] == decision.met,
        "requirements": len(values["requirements"]) == len(decision.verdicts)
        and all(map(_states_verdict, values["requirements"], decision.verdicts)),
        "scope": _agrees(values["scope"], scope_in_words(leading), level),
        "scorecard": all(map(_states_bound, sentences, decision.scorecard)),
    }


def _states_verdict(stored: Mapping[str, Any], verdict: Verdict) -> bool:
    """Tell whether a stored requirement has this verdict, and gives its figures."""
    if (stored["requirement"], stored["met"]) != (str(verdict.requirement), verdict.is_met):
        return False
    return _agrees(stored["verdict"], str(verdict), _bound_in_words(verdict.certificate))


def _states_bound(sentence: str, certificate: Certificate) -> bool:
    """Tell whether a sentence gives a certificate's bound, and no figure that is foreign to it."""
    unviolated = replace(certificate, findings=replace(certificate.findings, violations=()))
    facts = f"{certificate.statement} {unviolated.statement}"
    # The misses of intervals and sets are stated as the share that those hold.
    is_restated = certificate.scope.level is not None and not certificate.violations
    essential = limit_of(certificate) if is_restated else _bound_in_words(certificate)
    return _agrees(sentence, facts, essential)


def _bound_in_words(certificate: Certificate) -> str:
    """Write the bound as a sentence must give it. A violated one need not be given."""
    if certificate.violations:
        return ""
    return certificate.bounded.metric.rounded(certificate.bound, certificate.side)


def _states_attack(run: StoredRun, threat: ThreatModel) -> bool:
    """Tell whether the attack that was asked for, its words and its stored radii all agree."""
    headline = run.certificate
    asked = run.asked.eps
    if isinstance(asked, float) and threat.is_active and threat.radii.max() != asked:
        return False
    if len(headline.fixed) != len(threat.fixed) or headline.bounded.attacked != threat.is_active:
        return False
    # A radius in sd or % is not in the stored form.
    worded = replace(threat, relative=RelativeRadius.parse(asked))
    # Limits and whole numbers weaken the attacker, so the sentence may not leave them out.
    domains = " ".join(domain_notes(headline.threat))
    if WHOLE_NUMBER in domains and WHOLE_NUMBER not in headline.attack:
        return False
    return _agrees(headline.attack, str(worded), domains)


def _agrees(sentence: str, facts: str, essential: str) -> bool:
    """Tell whether a sentence has the essential figure, and none that the facts lack."""
    return _figures(essential) <= _figures(sentence) <= _figures(facts)


def _figures(text: str) -> Counter[float]:
    """Count the numbers that stand in a text."""
    return Counter(float(figure.replace(",", "")) for figure in _FIGURE.findall(text))
