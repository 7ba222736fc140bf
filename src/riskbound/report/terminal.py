"""Records as text and tables for a terminal."""

from collections.abc import Iterable, Mapping, Sequence

import rich.table
from rich import box
from rich.console import RenderableType
from rich.text import Text

from riskbound.certification.certificate import as_warnings
from riskbound.certification.decisions.decision import Decision
from riskbound.certification.decisions.verdict import scope_in_words
from riskbound.records.certification import CertificationRecord
from riskbound.records.comparison import ComparisonRecord
from riskbound.records.diagnosis import DiagnosisRecord
from riskbound.records.monitoring import MonitorUpdate
from riskbound.records.studies import ReproductionRecord
from riskbound.records.sweep import SweepRecord
from riskbound.records.verification import VerificationRecord
from riskbound.report import (
    certification,
    comparison,
    coverage,
    diagnosis,
    fairness,
    history,
    scorecard,
    studies,
    sweep_tables,
)
from riskbound.report.cells import Noted, Table
from riskbound.report.text import printable
from riskbound.studies.defence import DefenceSweep
from riskbound.studies.sweep import Sweep
from riskbound.studies.sweep_answers import Answer, on_equivalent_radius

# Up to so many moves stand in the statement itself, and up to so many get a table.
_MOVES_IN_WORDS = 3
_MOST_MOVES_SHOWN = 40

Screen = list[RenderableType]


def show_certification(record: CertificationRecord) -> Screen:
    """Lay out the guarantee first, then its companions, what was done, and what it assumes."""
    headline = record.certificate
    facts = _facts(certification.facts(record))
    if headline.violations:
        return [_bold(headline.statement), _line(), *facts]
    screen = _errors(record) if record.decision.goal is None else _scorecard(record)
    if record.earlier is not None:
        screen.append(_line(f"The stored run says: {record.earlier.statement}"))
        if record.earlier.bounds:
            screen.append(_table(certification.beside_earlier(record.earlier)))
        screen.append(_line())
    if _MOVES_IN_WORDS < len(headline.moves or ()) <= _MOST_MOVES_SHOWN:
        screen += [
            _line(certification.who_attacks(headline.threat)),
            _table(certification.moves(headline.threat)),
            _line(),
        ]
    if len(record.by_method) > 1 or record.skipped:
        screen += _methods(record)
    return [*screen, *facts, *_assumptions(headline.assumptions)]


def _errors(record: CertificationRecord) -> Screen:
    """Lay out the statement and the table of errors, for a run without a goal."""
    headline = record.certificate
    return [
        _bold(headline.statement),
        *_lines(certification.alerts(record)),
        _line(certification.guessing(headline)),
        *_lines(certification.limit_verdict(record)),
        _line(),
        _line(certification.errors_key(headline)),
        _table(certification.errors(record)),
        _line(),
    ]


def _scorecard(record: CertificationRecord) -> Screen:
    """Lay out the verdicts and the table of metrics, for a run with a goal."""
    decision = record.decision
    screen = [
        *_verdicts(decision, decision.beside_verdicts),
        *([] if decision.verdicts else [_bold(decision.leading.statement)]),
        *_lines(fairness.findings(decision)),
        *_lines(certification.alerts(record)),
        *_lines(scorecard.remarks(decision)),
        *_lines(certification.limit_verdict(record)),
        _line(),
        _line(scorecard.metrics_key(decision)),
    ]
    if (table := scorecard.metrics(decision)).rows:
        screen += [_table(table), _line()]
    if decision.has_coverage and (headline := record.certificate).per_class:
        screen += [
            _line(coverage.classes_key(headline)),
            _table(coverage.classes(headline)),
            _line(),
        ]
    if fairness.has_gaps(decision):
        screen += [_table(fairness.gaps(decision)), _line(fairness.gaps_key(decision)), _line()]
    if decision.has_slices:
        screen.append(_line(scorecard.slices_key(decision)))
        for table in scorecard.slices(decision):
            screen += [_table(table), _line()]
    if decision.calibration is not None:
        screen += [*_lines(fairness.calibration_findings(decision)), _line()]
    return screen


def _verdicts(decision: Decision, scope: list[str]) -> Screen:
    """Lay out the verdict on each requirement, and their scope. Without any, it is empty."""
    if not decision.verdicts:
        return []
    verdicts = [_bold(str(verdict)) for verdict in decision.verdicts]
    return [*verdicts, *_lines(scope)]


def _methods(record: CertificationRecord) -> Screen:
    """Lay out the methods side by side, with what each assumes and why others do not apply."""
    screen: Screen = [
        _line("The methods shared the risk of failure, so these hold together:"),
        _table(certification.methods(record)),
    ]
    for certificate in record.by_method:
        further = certification.further_assumptions(certificate, record.certificate)
        screen.append(_line(" ".join([f"{certificate.method}: {certificate.model}.", *further])))
    screen += _lines(f"Not applicable: {reason}" for reason in record.skipped.values())
    return [*screen, _line()]


def show_verification(record: VerificationRecord) -> Screen:
    """Lay out what differs or, if nothing does, what the run states."""
    if not record.verified:
        return [_bold("Not verified."), *_lines(f"- {text}" for text in record.differences)]
    headline = record.run.certificate
    if headline.violations:
        return [_bold(headline.statement), _line("The run's files are as they were written.")]
    decision = record.run.decision
    screen = [
        _bold("Verified: the model and the data give the stored bound."),
        *_verdicts(decision, [scope_in_words(decision.leading)]),
    ]
    if (limit := record.run.limit) is not None and not limit.meets_max_error:
        screen.append(_line(f"Not met: the {certification.limit_in_words(record.run)}."))
    screen.append(_line(record.statement))
    if decision.has_coverage:
        screen.append(_line(" ".join(coverage.size_beside_constant(decision))))
    return [
        *screen,
        *_lines([*headline.remarks, *record.unchecked, *as_warnings(headline.warnings)]),
        *_lines(record.trusted),
    ]


def show_comparison(record: ComparisonRecord) -> Screen:
    """Lay out whether the challenger passes, then the differences, the sides and assumptions."""
    headline = record.comparison.certificate
    if headline.violations:
        return [_bold(record.verdict), _line(headline.statement)]
    return [
        _bold(record.verdict),
        *_lines(str(verdict) for verdict in record.comparison.verdicts if verdict.is_met),
        *_lines([headline.statement, *certification.caveats(headline)]),
        _line(),
        _line(comparison.differences_key(headline)),
        _table(comparison.differences(headline)),
        _line(),
        *_facts(comparison.facts(record)),
        *_assumptions(headline.assumptions),
    ]


def show_monitoring(update: MonitorUpdate) -> Screen:
    """Lay out any alarm and what this batch did, and then the state of all batches."""
    state = update.state
    headline = state.certificate
    screen = [
        _bold(state.verdict),
        *_lines(alarm.text for alarm in state.alarms),
        _line(update.summary),
        *_lines(
            f"Changed since the certified rows (an estimate): {text}" for text in update.changes
        ),
    ]
    if not state.counted:
        return screen
    screen += [_line(), _line(headline.statement)]
    if headline.violations:
        return screen
    return [
        *screen,
        *_lines(certification.caveats(headline)),
        _table(history.statements(state, is_page=False)),
        *_lines(history.statements_key(state)),
        *_assumptions(headline.assumptions),
    ]


def show_sweep(record: SweepRecord) -> Screen:
    """Lay out a sweep's questions and answers, then what is proven, and the data."""
    sweep = record.sweep
    screen = _defence(sweep) if isinstance(sweep, DefenceSweep) else _three_questions(sweep)
    return [
        *screen,
        *_lines(as_warnings(record.typical.warnings)),
        _bold("What is proven"),
        *_lines([*sweep.statements(), studies.NO_REUSE]),
        _line(),
        _line(f"Data: {record.data}. Attack sizes are in {sweep.eps_unit}."),
        *_assumptions(record.typical.assumptions),
    ]


def _three_questions(sweep: Sweep) -> Screen:
    """Lay out each question with its answer and its chart, then any local values and cautions."""
    comparison = sweep.comparison
    charts: list[Screen] = [
        [_table(sweep_tables.complexity_bars(comparison))],
        [_table(sweep_tables.bound_bars(comparison)), _line(sweep_tables.BARS_KEY)],
        [_table(sweep_tables.held_out_bars(comparison))] if comparison.n_held_out else [],
    ]
    screen = _answers(sweep.answers, charts)
    if sentence := on_equivalent_radius(comparison):
        screen += [_bold("An attack, or a smaller radius?"), _line(sentence), _line()]
    if sweep.local:
        for curve in sweep_tables.local_curves(sweep.table, comparison):
            values = sweep_tables.local_table(curve, sweep.local, sweep.eps_unit)
            screen += [_bold(curve.title), _table(values), _line()]
        screen += [_line(sweep_tables.LOCAL_KEY), _line()]
    if sweep.cautions:
        screen += [_bold("Take care"), *_lines(sweep.cautions), _line()]
    return screen


def _defence(sweep: DefenceSweep) -> Screen:
    """Lay out a named model's two questions, and each defence against each attack."""
    return [
        *_answers(sweep.answers, [[], []]),
        _table(sweep_tables.defences(sweep.table, sweep.eps_unit)),
        _line(sweep_tables.DEFENCE_KEY),
        _line(),
    ]


def _answers(answers: Sequence[Answer], charts: Sequence[Screen]) -> Screen:
    """Number the questions, and put its answer and its chart under each."""
    screen: Screen = []
    for number, (answer, chart) in enumerate(zip(answers, charts, strict=True), start=1):
        screen += [_bold(f"{number}. {answer.question}"), _line(answer.sentence), _line()]
        if chart:
            screen += [*chart, _line()]
    return screen


def show_diagnosis(record: DiagnosisRecord) -> Screen:
    """Lay out a diagnosis: its findings, the held-out terms, any comparison, and the grid."""
    found = record.diagnosis
    screen = [*_summary(found.summary()), *_lines(found.notes), _line()]
    screen += [_line(diagnosis.held_out_key(found)), _table(diagnosis.held_out(found)), _line()]
    if not found.comparison.empty:
        screen += [_line(diagnosis.bagging_key(found)), _table(diagnosis.bagging(found)), _line()]
    screen += [_line(diagnosis.grid_key(found)), _table(diagnosis.decomposition(found)), _line()]
    if found.lists_rows:
        screen.append(_line(diagnosis.biased_rows(record)))
    return [
        *screen,
        _line(f"Data: {record.data}."),
        _line(f"All of these are estimates. {studies.NO_REUSE}"),
    ]


def show_reproduction(record: ReproductionRecord) -> Screen:
    """Lay out an experiment's findings and each of its tables."""
    screen = _summary(record.summary)
    for name, frame in record.tables.items():
        table = studies.of_frame(frame, record.upper_bounds.get(name, ()))
        screen += [_line(), _bold(name), _table(table)]
    return screen


def _line(text: str = "") -> Text:
    return Text(printable(text))


def _bold(text: str) -> RenderableType:
    return Text(printable(text), "bold")


def _lines(texts: Iterable[str]) -> Screen:
    return list(map(_line, texts))


def _summary(sentences: Sequence[str]) -> Screen:
    """Lay out findings, with the first in bold."""
    return [_bold(sentences[0]), *_lines(sentences[1:])]


def _facts(facts: Mapping[str, str]) -> Screen:
    """Lay out facts behind their headings, which line up."""
    width = 2 + max(map(len, facts))
    return [
        Text.assemble((heading.ljust(width), "bold"), printable(fact))
        for heading, fact in facts.items()
    ]


def _assumptions(assumptions: Sequence[str]) -> Screen:
    """Lay out assumptions as a list."""
    return [_line(), _bold("This assumes:"), *_lines(f"- {text}" for text in assumptions)]


def _table(table: Table) -> rich.table.Table:
    """Draw a table with words to the left and figures to the right."""
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, header in enumerate(table.headers):
        is_words = position == 0 or header in ("", "terms", "setting", "may change")
        drawn.add_column(_cell(header), justify="left" if is_words else "right", overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(_cell, row))
    return drawn


def _cell(text: str) -> Text:
    """Draw a cell, with any aside dimmed in brackets."""
    aside = f" ({text.aside})" if isinstance(text, Noted) else ""
    return Text.assemble(printable(text), (printable(aside), "dim"))
