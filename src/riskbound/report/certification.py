"""The sentences and tables on a certification's error, attack and data, as plain text."""

import math

import pandas as pd

from riskbound.bounds.rounding import decimals_up, percent_up
from riskbound.certification.certificate import (
    Certificate,
    as_warnings,
    shown_estimate,
    shown_limit,
    title_of,
)
from riskbound.certification.decisions.decision import Decision
from riskbound.certification.decisions.verdict import why_uninformative
from riskbound.certification.scope import confidence_in_words
from riskbound.certification.spec import HOLDOUT
from riskbound.options import option
from riskbound.quantities.metrics import ERROR
from riskbound.records.certification import CertificationRecord
from riskbound.records.sections import EarlierRun, ErrorLimit, Estimates, Retest
from riskbound.report import coverage
from riskbound.report.cells import Noted, Table
from riskbound.report.wording import metric_of
from riskbound.threat import ThreatModel
from riskbound.threat.move import joined

_MOST_EXCEEDED_NAMED = 3


def title(record: CertificationRecord) -> str:
    """Sum up the result in a few words. The sentence under them has the scope."""
    decision = record.decision
    leading = decision.leading
    if leading.violations:
        return "No guarantee: an assumption is violated"
    if record.limit is not None and not record.limit.meets_max_error:
        return f"The {limit_in_words(record)} is not met"
    if len(decision.verdicts) == 1:
        return f"The requirement is {'met' if decision.met else 'not met'}"
    if decision.verdicts:
        n_required = len(decision.verdicts)
        n_missed = sum(not verdict.is_met for verdict in decision.verdicts)
        if n_missed:
            return f"{n_missed} of {n_required} requirements not met"
        return f"All {n_required} requirements are met"
    if decision.has_coverage:
        return coverage.title(record.certificate)
    metric = leading.bounded.metric
    name = metric.title[0].upper() + metric.title[1:]
    if leading.bounded.attacked:
        name += " under attack"
    if leading.abstains and metric == ERROR:
        name += " among its answers"
    limit = f"at {'most' if leading.side == 'upper' else 'least'} {metric.rounded(leading.bound)}"
    return f"{name}: {limit}{', no better than guessing' if leading.vacuous else ''}"


def limit_in_words(record: CertificationRecord) -> str:
    """Name the user's limit, as in "limit of 5% on the error"."""
    assert record.limit is not None
    return (
        f"limit of {100 * record.limit.max_error:g}% on the {metric_of(record.certificate).title}"
    )


def caveats(certificate: Certificate) -> list[str]:
    """List what makes a certificate doubtful or worth little. Its statement has any violations."""
    return [*certificate.remarks, *as_warnings(certificate.warnings)]


def alerts(record: CertificationRecord) -> list[str]:
    """List the headline's caveats, and what the rows say against the run that it came from."""
    sentences = caveats(record.certificate)
    if record.earlier is None:
        return sentences
    if exceeded := record.earlier.exceeded:
        parts = "; ".join(
            f"its {title_of(retest.stored)} was proven {shown_limit(retest.stored)}, and is "
            f"{retest.stored.bounded.metric.shown(retest.empirical)} here"
            for retest in exceeded[:_MOST_EXCEEDED_NAMED]
        )
        sentences.append(f"Failed: The stored certificate does not fit these rows: {parts}.")
    changes = record.earlier.changes
    return sentences + [f"Changed since the stored run (an estimate): {text}" for text in changes]


def guessing(certificate: Certificate) -> str:
    """Say how often a constant prediction is wrong, and whether the bound beats that."""
    verdict = ", so the bound is vacuous: no better than guessing" if certificate.vacuous else ""
    return f"Always naming the commonest class is wrong on {certificate.baseline:.1%}{verdict}."


def limit_verdict(record: CertificationRecord) -> list[str]:
    """Say how the bound on the error compares with the user's limit, if there is one."""
    limit = record.limit
    if limit is None:
        return []
    headline = record.certificate
    bound = "The bound"
    if record.decision.has_coverage:
        bound += f" on the share missed, {percent_up(headline.bound)},"
    elif record.decision.goal is not None:
        bound += f" on the error alone, {percent_up(headline.bound)},"
    level = f"the limit of {100 * limit.max_error:g}%"
    if limit.meets_max_error:
        return [f"{bound} meets {level}."]
    if not limit.is_above:
        return [f"{bound} is within {level}, but fails. {why_uninformative(headline.scope)}"]
    return [f"{bound} misses {level}.", rows_needed(headline, limit)]


def rows_needed(headline: Certificate, limit: ErrorLimit) -> str:
    """Say how many more rows would meet a limit, or that none would."""
    needed = limit.estimated_rows_needed
    unit = f"{headline.bounded.population.unit}s"
    error = metric_of(headline).title
    if needed is None:
        return (
            f"More held-out {unit} would not help, as the observed {error} is "
            f"{headline.empirical:.1%}: it takes a better model or a smaller attack."
        )
    more = f", {needed - headline.n:,} more than now," if headline.method == HOLDOUT else ""
    return (
        f"An estimate: about {needed:,} held-out {unit}{more} would meet it, if the observed "
        f"{error} stays at {headline.empirical:.1%}. Looking again spends the risk of failure (δ) "
        f"again: gather them all first, and look once or raise {option('confidence')} to pay for "
        "each look."
    )


def errors_key(certificate: Certificate) -> str:
    """Say which of the bounds in the table of errors hold together."""
    level = confidence_in_words(certificate.confidence_level)
    return (
        f"Each bound on all rows holds with {level} confidence. The bounds on single classes hold "
        f"together, with {level} confidence."
    )


def errors(record: CertificationRecord) -> Table:
    """Tabulate the bounds on the error: on all rows, without the attacker, and by class."""
    headline = record.certificate
    everyone = "all kept rows" if headline.kept_classes or headline.labelled_only else "all rows"
    # A model that was made for another goal is not to be judged by its error.
    marks_vacuous = record.decision.goal is None
    rows = []
    for certificate in (headline, *headline.companions):
        who = everyone if certificate.label is None else f"class {certificate.label}"
        attack = "attacked" if certificate.bounded.attacked else "no attack"
        rows.append([f"{who}, {attack}", *_error_figures(certificate, marks_vacuous)])
    counted = "groups" if headline.bounded.population.unit == "group" else "counted"
    return Table(["error", "at most", "observed", counted], rows)


def methods(record: CertificationRecord) -> Table:
    """Tabulate each method's bound on the error, with its terms."""
    rows = [[each.method, *_error_figures(each, True), terms(each)] for each in record.by_method]
    return Table(["method", "at most", "observed", "counted", "terms"], rows)


def _error_figures(certificate: Certificate, marks_vacuous: bool) -> list[str]:
    """Write a bound on an error, the observed error, and how many rows were counted."""
    mark = "(vacuous) " if marks_vacuous and certificate.vacuous else ""
    return [mark + percent_up(certificate.bound), shown_estimate(certificate), f"{certificate.n:,}"]


def terms(certificate: Certificate) -> str:
    """Write a bound as the sum of its terms."""
    parts = (f"{name} {decimals_up(value, 3)}" for name, value in certificate.terms.items())
    return " + ".join(parts)


def further_assumptions(certificate: Certificate, headline: Certificate) -> list[str]:
    """List what one method assumes beyond what the headline does."""
    return [text for text in certificate.assumptions if text not in headline.assumptions]


def who_attacks(threat: ThreatModel, label: str = "true class") -> str:
    """Say whose rows attack, as the heading of the table of moves."""
    who = "Every row attacks"
    if threat.attacker:
        who = f"Only rows whose {label} is {joined(threat.attacker, 'or')} attack"
    return f"{who}. Columns that are not listed cannot change."


def moves(threat: ThreatModel) -> Table:
    """Tabulate what the attacker may do to each column."""
    rows = []
    for position, move in (threat.moves or {}).items():
        changes = [
            f"{way} by up to {limit.size:.6g}"
            for way, limit in (("down", move.down), ("up", move.up))
            if limit.size
        ]
        if move.is_any:
            changes.append("to any value, also a blank or one that the model never saw")
        else:
            if move.categories:
                changes.append(f"to {move.listed_categories}")
            if move.may_blank:
                changes.append("to a blank")
        name = threat.name(position)
        rows.append([name if isinstance(name, str) else f"{name} (from 0)", ", or ".join(changes)])
    return Table(["column", "may change"], rows)


def reliance(shares: pd.DataFrame) -> Table:
    """Tabulate how much a model depends on each column, and what attacking it alone gains."""
    shares = shares.dropna(axis="columns", how="all")
    rows = [
        [name, *("cannot move" if math.isnan(share) else f"{share:.1%}" for share in values)]
        for name, *values in shares.itertuples()
    ]
    headers = ["column", "answers that depend on it", "error added by it alone"]
    return Table(headers[: 1 + shares.shape[1]], rows)


def beside_earlier(earlier: EarlierRun) -> Table:
    """Tabulate an earlier run's bounds beside those on the new rows."""
    headers = ["", Noted("stored run", "observed"), Noted("these rows", "observed")]
    return Table(headers, list(map(_retest_row, earlier.bounds)))


def against_earlier(earlier: EarlierRun) -> Table:
    """Tabulate what an earlier run promised beside what the new rows show."""
    rows = []
    for retest in earlier.bounds:
        observed = retest.stored.bounded.metric.shown(retest.empirical)
        rows.append([_retest_row(retest)[0], shown_limit(retest.stored), observed])
    return Table(["", "it promised", "observed here"], rows)


def _retest_row(retest: Retest) -> list[str]:
    """Write one stored bound, and the same on the new rows."""
    stored = retest.stored
    metric = stored.bounded.metric
    name = Noted(title_of(stored), "exceeded") if retest.is_exceeded else title_of(stored)
    limit = f"{'≤' if stored.side == 'upper' else '≥'} {metric.rounded(retest.bound, stored.side)}"
    return [
        name,
        Noted(shown_limit(stored), shown_estimate(stored)),
        Noted(limit, metric.shown(retest.empirical)),
    ]


def facts(record: CertificationRecord) -> dict[str, str]:
    """Describe the data, the model, what the rows were used for, and any test, by heading."""
    headline = record.certificate
    rows = f"{record.n_counted_rows:,} counted by the {headline.method} bound"
    seed = "" if record.origin.seed is None else f", with seed {record.origin.seed}"
    if record.n_training_rows:
        rows = f"{record.n_training_rows:,} for training, {rows}{seed}"
    elif n_pilot := record.data.n_rows - record.n_counted_rows:
        may_have_set_radii = record.model_origin is not None or headline.bounded.attacked
        task = "set radii or plan tests" if may_have_set_radii else "plan the tests of thresholds"
        rows = f"{n_pilot:,} to {task}, {rows}{seed}"
    described = {"Data": str(record.data), "Model": headline.model, "Rows": rows}
    if record.policy is not None:
        described["Policy"] = str(record.policy)
    if record.tries is not None:
        described["Tries"] = str(record.tries)
    if (test := record.test) is not None:
        sentences = _on_test_rows(test, record.decision)
        described["Test"] = ". ".join([*sentences, *(note.rstrip(".") for note in test.notes)])
    return described


def _on_test_rows(test: Estimates, decision: Decision) -> list[str]:
    """Say how the model did on a separate table, in sentences without their full stops."""
    rows = f"of {test.n_rows:,} rows (an estimate, not a guarantee)"
    attacked = f" and {test.robust_error:.1%} under attack"
    if not decision.has_coverage:
        sentences = [f"{test.error:.1%} wrong{attacked}, {rows}"]
        if (name := decision.leading.metric) != ERROR.name:
            sentences.append(f"Its {name} there is {test.metrics[name]:.3g}")
        return sentences
    if not decision.certificate.bounded.attacked:
        attacked = ""
    sentences = [f"{test.error:.1%} missed{attacked}, {rows}"]
    for name, value in test.metrics.items():
        if name != ERROR.name:
            metric = decision.scorecard[name].bounded.metric
            sentences.append(f"Its {metric.title} there is {metric.shown(value)}")
    return sentences
