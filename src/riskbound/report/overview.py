"""The first screen of a run's report, for a reader who knows no statistics."""

from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from riskbound.certification.certificate import Certificate
from riskbound.certification.decisions.verdict import why_uninformative
from riskbound.certification.scope import confidence_in_words, share_covered
from riskbound.certification.spec import HOLDOUT
from riskbound.checks.signs import SIGNS
from riskbound.checks.use import assumption_in_words
from riskbound.quantities.metrics import ERROR
from riskbound.records.certification import CertificationRecord
from riskbound.report import certification, coverage, fairness, intervals
from riskbound.report.intervals import Interval, Target
from riskbound.report.wording import Wording, capitalised, metric_of

NOT_STATED = "not stated"


class Finding(NamedTuple):
    """A verdict or, where nothing is required, the leading bound. `status` is as an interval's."""

    status: str
    heading: str
    detail: str
    interval: Interval | None


def title(record: CertificationRecord) -> str:
    """Give the user's title, or else one that names the data."""
    return record.cover.title or f"Model report on {PurePath(record.data.data).name}"


def cover(record: CertificationRecord) -> dict[str, str]:
    """Say whose run it is, when it was made, and from when its rows are, by heading."""
    return {
        "Owner": record.cover.owner or NOT_STATED,
        "Date": record.cover.date or NOT_STATED,
        "Data period": record.cover.period or NOT_STATED,
    }


def outcome(record: CertificationRecord) -> str:
    """Sum up the result in a few words."""
    decision = record.decision
    is_sound = not record.certificate.violations
    if is_sound and record.earlier is not None and record.earlier.exceeded:
        return "The stored certificate does not fit these rows"
    if record.passed and record.limit is not None and not decision.verdicts:
        return f"The {certification.limit_in_words(record)} is met"
    return certification.title(record)


def status(record: CertificationRecord) -> str:
    """Say "met" or "missed" of the whole run, or nothing if it could miss nothing."""
    if not record.passed:
        return "missed"
    return "met" if record.decision.verdicts or record.limit is not None else ""


def findings(record: CertificationRecord, words: Wording) -> list[Finding]:
    """List the verdict on each requirement and limit or, if there is none, the leading bound."""
    decision = record.decision
    listed = [_on_coverage(record, words)] if decision.has_coverage else []
    for verdict in decision.verdicts:
        heading, _, proven = str(verdict).partition(". ")
        target = Target(verdict.requirement, verdict.is_met)
        interval = Interval("", [verdict.certificate], target)
        listed.append(_finding(heading, proven, interval, words))
    if (limit := intervals.of_limit(record)) is not None:
        listed.append(_on_limit(record, limit, words))
    if listed:
        return listed
    interval = Interval("", [decision.leading])
    heading = capitalised(decision.leading.bounded.metric.title)
    return [_finding(heading, _proven(interval), interval, words)]


def _on_coverage(record: CertificationRecord, words: Wording) -> Finding:
    """Give the guarantee of intervals or sets, on which the worth of any other finding depends."""
    headline = record.certificate
    each = ", in each class" if headline.each_class else ""
    attack = ", even under attack" if headline.bounded.attacked else ""
    is_grouped = headline.bounded.population.unit == "group"
    rows = "a new group's rows, on average" if is_grouped else "new rows"
    heading = (
        f"The {coverage.answer(headline)} holds the true {words.label} on at least "
        f"{share_covered(headline.bound)} of {rows}{each}{attack}"
    )
    interval = intervals.on_one_axis([Interval("", [headline])])[0]
    missed = f"The drawing shows the share missed: {interval.proven} ({interval.seen} observed)."
    detail = " ".join([missed, *coverage.size_beside_constant(record.decision)])
    return Finding("", heading, detail, interval)


def _on_limit(record: CertificationRecord, limit: Target, words: Wording) -> Finding:
    """Give the verdict on the limit on the error."""
    interval = Interval("", [record.certificate], limit)
    asked = replace(limit.requirement, metric=metric_of(record.certificate))
    heading = f"{'Met' if limit.is_met else 'Not met'}: {asked.in_words}"
    if intervals.is_error_required(record.decision):
        return Finding(interval.status, heading, "This limit is tested on its own.", None)
    reason = (
        "" if record.decision.beats_guessing else f" {why_uninformative(record.certificate.scope)}"
    )
    return _finding(heading, _proven(interval) + reason, interval, words)


def _proven(interval: Interval) -> str:
    """Write a bound beside the observed value."""
    return f"Proven: {interval.proven} ({interval.seen} observed)."


def _finding(heading: str, proven: str, interval: Interval, words: Wording) -> Finding:
    """Follow what is proven with what its metric means."""
    detail = f"{proven} This is {words.meaning(interval.guarantee)}."
    return Finding(interval.status, heading, detail, intervals.on_one_axis([interval])[0])


def scope(record: CertificationRecord, words: Wording) -> list[str]:
    """Say which rows, threshold and attack the findings are about, and how sure they are."""
    decision = record.decision
    headline = record.certificate
    if decision.goal is None:
        sentences = [words.plain(headline.statement)]
    else:
        sentences = [words.scope(_with_shared_scope(record))]
    if decision.has_slices:
        sentences.append("A slice is the rows that have one value in a column.")
    level = headline.confidence_level
    sentences.append(
        f"“Proven” allows for the luck of the sample: of many tests like this one, at least "
        f"{confidence_in_words(level)} give a true limit."
    )
    return sentences


def _with_shared_scope(record: CertificationRecord) -> Certificate:
    """Give the leading bound a scope with every clause that any of the findings needs."""
    leading = record.decision.leading
    shown = [leading, *(verdict.certificate for verdict in record.decision.verdicts)]
    if record.limit is not None:
        shown.append(record.certificate)
    quantity = replace(leading.bounded, attacked=any(each.bounded.attacked for each in shown))
    if any(each.bounded.metric.depends_on_shares for each in shown):
        quantity = replace(quantity, metric=ERROR)
    return replace(leading, bounded=quantity)


def alerts(record: CertificationRecord) -> list[str]:
    """List what makes the result doubtful, or worth less than it seems."""
    sentences = certification.alerts(record)
    leading = record.decision.leading
    if leading.vacuous and record.decision.has_coverage:
        kind = coverage.answer(leading)
        sentences.append(f"The proven coverage is no better than that of a constant {kind}.")
    elif leading.vacuous and leading.bounded.metric.between_slices is None:
        metric = leading.bounded.metric
        sentences.append(
            f"The proven {metric.title} is no better than that of guessing, which is "
            f"{metric.shown(leading.baseline)}."
        )
    return sentences


def differences(record: CertificationRecord, words: Wording) -> list[str]:
    """Name the largest gaps that are proven or, if there are none, say what that means."""
    decision = record.decision
    if record.certificate.violations:
        return []
    sentences = fairness.largest_gaps(decision)
    if sentences:
        largest = decision.proven_gaps[0]
        base = metric_of(largest).between_slices
        assert base is not None
        of_base = replace(largest, bounded=replace(largest.bounded, metric=base))
        sentences[0] += f" The {base.title} is {words.meaning(of_base)}."
    elif fairness.has_gaps(decision):
        sentences = ["No gap between slices is proven to exist, which does not rule one out."]
    if not decision.proven_gaps:
        sentences += [*fairness.undecided(decision)[:1], *fairness.weak_segments(decision)[:1]]
    if sentences and record.certificate.bounded.attacked:
        sentences.append("That is with no attacker.")
    return sentences


def next_steps(record: CertificationRecord) -> list[str]:
    """Say what to do about a miss. A run that passed needs nothing."""
    decision = record.decision
    if record.passed:
        return []
    if record.certificate.violations:
        return ["Rely on no figure from this run. Remove the cause above, and test on new rows."]
    steps = decision.advice
    for verdict in decision.verdicts:
        metric = verdict.requirement.metric
        for sign, limit in (("≤", "at most"), ("≥", "at least")):
            plain = f" {metric.title} of {limit}"
            steps = [step.replace(f" {metric.name} {sign}", plain) for step in steps]
    if record.limit is not None and record.limit.is_above:
        steps.append(certification.rows_needed(record.certificate, record.limit))
    if not decision.beats_guessing and (decision.verdicts or record.limit is not None):
        rival = "guessing" if record.certificate.interval is None else "a constant"
        steps.append(f"To show that it beats {rival} takes a better model, or more rows.")
    if record.earlier is not None and record.earlier.exceeded:
        steps.append("Stop quoting the stored certificate, and find out what has changed since.")
    return steps


def assumed(record: CertificationRecord) -> list[str]:
    """Put the assumptions that every bound rests on into everyday words."""
    headline = record.certificate
    unit = headline.bounded.population.unit
    sentences = [
        f"New {unit}s will be like the tested ones, and each {unit} is a case of its own.",
        "Nobody tried models or settings on these rows beyond what this page states.",
    ]
    if headline.method == HOLDOUT:
        sentences.append("The model did not learn from the rows that it was tested on.")
    return sentences


def checked(record: CertificationRecord) -> list[str]:
    """Name the signs that the checks looked for in these rows, and what they made of them."""
    signs = record.checks.looked_for
    sentences = ["No check applied to these rows."]
    if signs:
        named = "; ".join(SIGNS[sign] for sign in signs)
        sentences = [f"The rows were searched for signs of: {named}. A search can miss things."]
    if record.data.n_copies:
        sentences.append(f"Found and left out: {record.data.n_copies:,} copied rows.")
    if record.certificate.designed_classes:
        sentences.append("Found: the sample looks balanced by hand.")
    if "rising-errors" not in signs:
        sentences.append("Not checked: whether the errors rise over time.")
    return sentences


def overruled(record: CertificationRecord) -> list[str]:
    """Say what the user has vouched for in place of a check."""
    return list(map(assumption_in_words, record.checks.overruled))
