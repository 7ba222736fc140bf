"""A certification's verdict for CI: as Markdown for a pull request, and as JUnit's XML."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from riskbound.certification.certificate import (
    Certificate,
    shown_estimate,
    shown_limit,
    title_of,
)
from riskbound.quantities.metrics import HALF_WIDTH
from riskbound.records.certification import CertificationRecord
from riskbound.report import certification, coverage, fairness, scorecard
from riskbound.report.text import printable
from riskbound.report.wording import metric_of

# A comment on a pull request holds 65,536 characters.
_MOST_ROWS = 200
# Markdown's own marks, and those at which a bare address would become a link.
_MARKUP = re.compile(r"[\\`*_\[\]|~$]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
# A host notifies @name and links #12 even if they are escaped, but not across a word joiner.
_REFERENCE = re.compile(r"[@#](?=\w)")


class Condition(NamedTuple):
    """One thing that a run needs to pass, and a sentence on how it stands."""

    name: str
    is_met: bool
    sentence: str


def conditions(record: CertificationRecord) -> list[Condition]:
    """List all that decides whether a run has passed."""
    headline = record.certificate
    listed = [
        Condition(str(verdict.requirement), verdict.is_met, str(verdict))
        for verdict in record.decision.verdicts
    ]
    if record.limit is not None:
        is_met = record.limit.meets_max_error
        error = metric_of(headline).title
        sentence = f"Nothing is proven of the {error}, since an assumption is violated."
        if not headline.violations:
            sentence = certification.limit_verdict(record)[0]
        listed.append(Condition("max-error", is_met, f"{_met(is_met)}: {sentence}"))
    if record.earlier is not None and record.earlier.bounds:
        exceeded = ", ".join(title_of(retest.stored) for retest in record.earlier.exceeded)
        sentence = "Met: these rows exceed no bound of the stored run."
        if exceeded:
            sentence = f"Not met: these rows exceed the stored run's bound on its {exceeded}."
        listed.append(Condition("stored run", not exceeded, sentence))
    sentence = headline.statement if headline.violations else "No assumption was found violated."
    return [*listed, Condition("assumptions", not headline.violations, sentence)]


def _met(is_met: bool) -> str:
    return "Met" if is_met else "Not met"


def junit_xml(record: CertificationRecord) -> str:
    """Write a test for each condition. Some test fails exactly if the run has not passed."""
    tests = conditions(record)
    n_failures = sum(not test.is_met for test in tests)
    counts = {"tests": str(len(tests)), "failures": str(n_failures), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="riskbound certify")
    seen: Counter[str] = Counter()
    for test in tests:
        seen[test.name] += 1
        # Viewers show only one test of a name.
        name = test.name if seen[test.name] == 1 else f"{test.name} ({seen[test.name]})"
        case = ElementTree.SubElement(
            suite, "testcase", classname="riskbound", name=printable(name)
        )
        sentence = printable(test.sentence)
        if test.is_met:
            ElementTree.SubElement(case, "system-out").text = sentence
        else:
            ElementTree.SubElement(case, "failure", message=sentence).text = sentence
    ElementTree.SubElement(suite, "system-out").text = printable(_scope(record))
    ElementTree.indent(root)
    xml = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{xml}\n'


def markdown(record: CertificationRecord) -> str:
    """Write the verdict, then the bounds, what was done, and what that assumes."""
    headline = record.certificate
    tests = conditions(record)
    n_missed = sum(not test.is_met for test in tests)
    outcome = certification.title(record)
    if n_missed and record.earlier is not None and record.earlier.exceeded:
        outcome = outcome if n_missed > 1 else "These rows exceed a bound of the stored run"
    blocks = [
        f"## {'Passed' if record.passed else 'Failed'}. {escaped(outcome)}",
        _bullets(test.sentence for test in sorted(tests, key=lambda test: test.is_met)),
    ]
    if not headline.violations:
        remarks = fairness.findings(record.decision)
        remarks += [*certification.alerts(record), *record.decision.advice]
        blocks += [escaped(_scope(record)), *map(escaped, remarks), *_bounds(record)]
    facts = certification.facts(record).items()
    blocks += [
        _bullets(f"{heading}: {fact}" for heading, fact in facts),
        _folded("What this assumes", _bullets(headline.assumptions)),
    ]
    return "\n\n".join(blocks) + "\n"


def escaped(text: str) -> str:
    """Keep text from being read as Markdown or HTML, as a link, or as a mention of someone."""
    inert = _REFERENCE.sub("\\g<0>\N{WORD JOINER}", printable(text))
    return _MARKUP.sub(r"\\\g<0>", html.escape(inert, quote=False))


def _scope(record: CertificationRecord) -> str:
    """Say which confidence, rows and attack the verdicts are about or, without any, the bound."""
    decision = record.decision
    if record.certificate.violations:
        return decision.leading.statement
    sentences = decision.beside_verdicts if decision.verdicts else [decision.leading.statement]
    if decision.has_coverage:
        sentences += scorecard.context(decision)
    return " ".join(sentences)


def _bounds(record: CertificationRecord) -> list[str]:
    """Tabulate the bounds that hold together, with those on slices folded away."""
    decision = record.decision
    overall = [each for each in decision.scorecard if each.slice is None]
    of_slices = [each for each in decision.scorecard if each.slice is not None]
    blocks = [_table(overall)]
    if decision.goal is not None:
        blocks.insert(0, escaped(scorecard.metrics_key(decision)))
    blocks += map(escaped, fairness.calibration_findings(decision))
    if decision.has_coverage and (of_classes := list(record.certificate.per_class.values())):
        key = escaped(coverage.classes_key(record.certificate))
        blocks.append(_folded("By class", f"{key}\n\n{_table(of_classes)}"))
    if of_slices:
        blocks.append(_folded("By slice", _table(of_slices)))
    return blocks


def _table(certificates: Sequence[Certificate]) -> str:
    """Write a row for each of the first certificates."""
    unit = certificates[0].bounded.population.unit
    rows = [["metric", "proven", "observed", f"{unit}s"], ["---", "---:", "---:", "---:"]]
    for each in certificates[:_MOST_ROWS]:
        # The half-width is known, and so has no estimate.
        observed = "" if each.bounded.metric == HALF_WIDTH else shown_estimate(each)
        rows.append([escaped(title_of(each)), shown_limit(each), observed, f"{each.n:,}"])
    lines = [f"| {' | '.join(row)} |" for row in rows]
    if len(certificates) > _MOST_ROWS:
        lines += ["", f"The run's JSON has {len(certificates) - _MOST_ROWS:,} more."]
    return "\n".join(lines)


def _bullets(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(sentence)}" for sentence in sentences)


def _folded(heading: str, content: str) -> str:
    return f"<details><summary>{heading}</summary>\n\n{content}\n\n</details>"
