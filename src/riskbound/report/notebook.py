"""Records as the output of a notebook's cell."""

from riskbound import notebook
from riskbound.certification.decisions.decision import Decision
from riskbound.records.certification import CertificationRecord
from riskbound.records.monitoring import MonitorRecord
from riskbound.report import certification, coverage, fairness, history, scorecard


def certification_html(record: CertificationRecord) -> str:
    """Show a run's verdict, its bounds, what was done, and what it assumes."""
    decision = record.decision
    headline = record.certificate
    parts = [notebook.headline(certification.title(record))]
    if headline.violations:
        parts.append(notebook.paragraphs([headline.statement]))
    elif decision.goal is None:
        sentences = [headline.statement, *certification.alerts(record)]
        sentences += [certification.guessing(headline), *certification.limit_verdict(record)]
        parts += [notebook.paragraphs(sentences), certification.errors(record).for_notebook()]
    else:
        sentences = [decision.leading.statement]
        if decision.verdicts:
            sentences = [*map(str, decision.verdicts), *decision.beside_verdicts]
        sentences += fairness.findings(decision)
        sentences += [*certification.alerts(record), *scorecard.remarks(decision)]
        sentences += [*certification.limit_verdict(record), scorecard.metrics_key(decision)]
        parts += [notebook.paragraphs(sentences), scorecard.metrics(decision).for_notebook()]
        parts += _slices_and_calibration(decision)
    if len(record.by_method) > 1 and not headline.violations:
        parts.append(certification.methods(record).for_notebook())
    facts = [f"{heading}: {fact}" for heading, fact in certification.facts(record).items()]
    return notebook.fragment(
        *parts,
        notebook.paragraphs(facts),
        notebook.folded_list("Notes on the data", record.data.notes),
        notebook.folded_list("What this assumes", headline.assumptions),
    )


def _slices_and_calibration(decision: Decision) -> list[str]:
    """Show the classes, gaps, slices and calibration, as far as a decision has those."""
    parts = []
    if decision.has_coverage and decision.certificate.per_class:
        parts.append(notebook.paragraphs([coverage.classes_key(decision.certificate)]))
        parts.append(coverage.classes(decision.certificate).for_notebook())
    if fairness.has_gaps(decision):
        parts.append(fairness.gaps(decision).for_notebook())
        parts.append(notebook.paragraphs([fairness.gaps_key(decision)]))
    if decision.has_slices:
        parts.append(notebook.paragraphs([scorecard.slices_key(decision)]))
        parts += [table.for_notebook() for table in scorecard.slices(decision)]
    if decision.calibration is not None:
        parts.append(notebook.paragraphs(fairness.calibration_findings(decision)))
    return parts


def monitor_html(record: MonitorRecord, notes: list[str]) -> str:
    """Show whether a monitored certificate still holds, and each statement against the batches."""
    headline = record.certificate
    sentences = [*(alarm.text for alarm in record.alarms), *notes]
    table = ""
    if record.counted:
        sentences += [headline.statement, *certification.caveats(headline)]
    if record.counted and not headline.violations:
        table = history.statements(record, is_page=True).for_notebook()
    return notebook.fragment(
        notebook.headline(record.verdict),
        notebook.paragraphs(sentences),
        table,
        notebook.folded_list("What this assumes", headline.assumptions),
    )
