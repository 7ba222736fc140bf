"""Compare a run's sentences with its facts by their figures, so that the wording is free."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from riskbound.certification.certificate import Certificate, quantity_of
from riskbound.certification.decisions.verdict import Verdict, scope_of
from riskbound.quantities.goal import Goal
from riskbound.runs.stored import StoredRun
from riskbound.threat import RelativeRadius, ThreatModel

_FIGURE = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?")


def sentence_changes(run: StoredRun, threat: ThreatModel) -> list[str]:
    """List the stored sentences that give other figures than the run's certificates do."""
    record, top = run.record, run.certificate
    if run.is_format_1:
        return []
    verifier = run.reading.proven
    if verifier and not any(repr(verifier) in each for each in top.assumptions):
        return ["The certificate does not say that it trusts an outside verifier."]
    if not (_states_bound(record["statement"], top) and _states_attack(run, threat)):
        return ["The statement is not that of the certificate."]
    if "goal" not in record:
        return []
    differing = [key for key, follows in _goal_follows(run).items() if not follows]
    return [f"Its {key!r} does not follow from the certificates." for key in differing]


def goal_in_todays_words(run: StoredRun) -> dict[str, Any]:
    """Word a verified run's verdicts anew, since only their figures were compared."""
    requirements = [
        {**stored, "verdict": str(verdict)}
        for stored, verdict in zip(run.record["requirements"], _verdicts(run), strict=True)
    ]
    return {
        "requirements": requirements,
        "meets_requirements": run.record["meets_requirements"],
        "scope": scope_of(_leading(run)),
    }


def _leading(run: StoredRun) -> Certificate:
    return run.scorecard[Goal.of(**run.record["goal"]).leading.name]


def _verdicts(run: StoredRun) -> list[Verdict]:
    """Judge each of a run's requirements by its stored scorecard."""
    requirements = Goal.of(**run.record["goal"]).requirements
    is_real = run.record.get("beats_guessing", True)
    return [Verdict(each, run.scorecard[each.metric.name], 0, is_real) for each in requirements]


def _goal_follows(run: StoredRun) -> dict[str, bool]:
    """Say, for each key that sums up the scorecard, whether the scorecard bears it out."""
    record, verdicts = run.record, _verdicts(run)
    leading = _leading(run)
    all_met = all(each.is_met for each in verdicts) if verdicts else None
    sentences = [each["statement"] for each in record["scorecard"]]
    confidence = f"{100 * leading.confidence_level:.10g}"
    return {
        "threshold": record["threshold"] == run.certificate.threshold,
        "meets_requirements": record["meets_requirements"] == all_met,
        "requirements": len(record["requirements"]) == len(verdicts)
        and all(map(_states_verdict, record["requirements"], verdicts)),
        "scope": _agrees(record["scope"], scope_of(leading), confidence),
        "scorecard": all(map(_states_bound, sentences, run.scorecard)),
    }


def _states_verdict(stored: dict[str, Any], verdict: Verdict) -> bool:
    if (stored["requirement"], stored["met"]) != (str(verdict.requirement), verdict.is_met):
        return False
    return _agrees(stored["verdict"], str(verdict), _bound_in_words(verdict.certificate))


def _states_bound(sentence: str, certificate: Certificate) -> bool:
    facts = f"{certificate.statement} {replace(certificate, violations=()).statement}"
    return _agrees(sentence, facts, _bound_in_words(certificate))


def _bound_in_words(certificate: Certificate) -> str:
    """Write the bound as a sentence must give it. A violated one need not be given."""
    if certificate.violations:
        return ""
    return quantity_of(certificate).metric.rounded(certificate.bound, certificate.side)


def _states_attack(run: StoredRun, threat: ThreatModel) -> bool:
    top, asked = run.certificate, run.record["request"]["eps"]
    if isinstance(asked, float) and threat.radii.max() != asked and threat.is_active:
        return False
    if len(top.fixed) != len(threat.fixed) or quantity_of(top).attacked != threat.is_active:
        return False
    # A radius in sd or % is not in the stored form.
    worded = replace(threat, relative=RelativeRadius.parse(asked))
    return _agrees(top.attack, str(worded), "")


def _agrees(sentence: str, facts: str, essential: str) -> bool:
    """Tell whether a sentence has the essential figure, and none that the facts lack."""
    return _figures(essential) <= _figures(sentence) <= _figures(facts)


def _figures(text: str) -> Counter[float]:
    return Counter(float(each.replace(",", "")) for each in _FIGURE.findall(text))
