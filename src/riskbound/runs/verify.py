"""Recompute a stored guarantee from its model, settings and split, and say what differs."""

import html
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate, attack_of, quantity_of
from riskbound.certification.claim import Theorem
from riskbound.certification.extremes import are_extreme
from riskbound.certification.methods import METHODS
from riskbound.certification.methods.evidence import Evidence
from riskbound.certification.splits import Sample
from riskbound.checks.copies import have_twins
from riskbound.data import Data, ReadOptions, load, load_like
from riskbound.data.containers import path_of
from riskbound.inputs import Estimator, as_generator, blocks, take
from riskbound.runs import format_1
from riskbound.runs.hashes import data_hash, row_fingerprints, text_hashes
from riskbound.runs.reported import attackable, reported_in
from riskbound.runs.stored import DAMAGE, REPORT, StoredRun, certificate_from
from riskbound.runs.verify_decision import bound_change, decision_changes
from riskbound.runs.verify_sentences import sentence_changes
from riskbound.threat import ThreatModel
from riskbound.threat.move import joined
from riskbound.verification.categories import unknown_categories
from riskbound.verification.engine import predict


def differences(run: StoredRun, source: str, overrides: Mapping[str, Any]) -> list[str]:
    """A sound run has none."""
    found = run.alterations() + _report_changes(run)
    try:
        model = run.model
    except DAMAGE as error:
        return [*found, f"The run cannot be opened ({error})."]
    if not path_of(source).exists():
        load(source, ReadOptions())
    # As the run read its file or, for the same rows saved otherwise, as that file shows.
    anew: dict[str, Any] = dict.fromkeys(("separator", "decimal", "encoding", "header", "sheet"))
    anew |= {"time_format": None, "keep_footer": False}
    for layout in (overrides, {**anew, **overrides}):
        try:
            rows = load_like(source, replace(run.reading, **layout), run.schema)
            rows = _without_copies(run, rows)
            changes = _data_changes(run, rows)
        except DAMAGE as error:
            changes = [f"The data no longer read as they did: {error}"]
            continue
        if not changes:
            try:
                return found + _bound_changes(run, rows, is_altered=bool(found))
            except DAMAGE as error:
                return [*found, f"The bound cannot be recomputed ({error})."]
        changes += [] if model is None else unknown_categories(model, rows.X, fewest_named=1)
    return found + changes


def require_faithful(run: StoredRun, certified: Estimator, rows: Data) -> None:
    """Refuse a run whose model, as it was stored, is not the one that was certified."""
    counted, n_differing = np.array(run.record["split"]["counted_rows"]), 0
    for part in blocks(len(counted) if run.has_model else 0, rows.X.size // len(rows.y)):
        X = take(rows.X, counted[part])
        n_differing += int(np.sum(predict(run.model, X) != predict(certified, X)))
    found = [f"It answers {n_differing:,} counted rows otherwise."] if n_differing else []
    if found := found or _bound_changes(run, rows, is_altered=False):
        raise ValueError(
            f"The stored model would differ from the certified one, so nothing was written. "
            f"{found[0]} Centre or drop columns of very large values."
        )


def _report_changes(run: StoredRun) -> list[str]:
    """A report that was moved away misleads nobody."""
    if not (path := run.folder / REPORT).is_file():
        return []
    if run.is_format_1:
        # It has no hash of the report, which leaves the headline to check.
        page = html.unescape(path.read_text(encoding="utf-8", errors="replace"))
        is_same = f"<h1>{run.record['statement']}</h1>" in page
    else:
        is_same = run.record["hashes"].get("report") in text_hashes(path)
    return [] if is_same else [f"{REPORT} was changed after it was written."]


def _without_copies(run: StoredRun, rows: Data) -> Data:
    """Leave out the rows that the run took for copies, if each equals a row that it kept."""
    if not len(copies := run.positions("copies")):
        return rows
    if len(rows) != (n := run.record["n_rows"] + len(copies)):
        raise ValueError(f"they have {len(rows):,} rows, and had {n:,} with their copies.")
    kept = np.setdiff1d(np.arange(n), copies)
    if not (
        is_copy := have_twins(rows, copies, kept, run.record["split"]["ignored_in_copies"])
    ).all():
        row = rows.numbers[copies[is_copy.argmin()]]
        raise ValueError(f"row {row} was left out as a copy, and no row that was kept equals it.")
    return rows[kept]


def _data_changes(run: StoredRun, rows: Data) -> list[str]:
    fingerprints, n = row_fingerprints(rows.X), run.record["n_rows"]
    if data_hash(rows, fingerprints) == run.record["hashes"]["data"]:
        return _scope_changes(run.certificate, rows)
    if len(rows.y) != n:
        return [f"The data have {len(rows.y):,} rows, and {n:,} were certified."]
    changed = np.flatnonzero(fingerprints != run.rows("fingerprints")[:n])
    if not len(changed):
        further = {
            "slices": rows.slices,
            "predictions": rows.predictions,
            "verdicts": rows.proven,
            "times": rows.times,
        }
        what = joined(["labels", "groups", *(k for k in further if further[k] is not None)], "or")
        return [f"The data's {what} differ from the certified ones."]
    return [f"The data differ in {len(changed):,} rows, first in row {rows.numbers[changed[0]]}."]


def _scope_changes(top: Certificate, rows: Data) -> list[str]:
    if rows.n_other_classes and not top.kept_classes:
        return ["The statement does not name the classes that were kept."]
    if rows.n_unlabelled and not top.labelled_only:
        return [f"The data have {rows.n_unlabelled:,} rows without a label, which the run did not."]
    return []


def _bound_changes(run: StoredRun, rows: Data, is_altered: bool) -> list[str]:
    record, top, rng = run.record, run.certificate, as_generator(run.record["seed"])
    # Only training splits the rows by time, or minds where copies stood.
    is_trained = len(run.rows("training")) or record["method"] != "holdout"
    if is_trained:
        sample = Sample.for_training(rows, rng)
    else:
        sample = Sample.shuffled(rows.X, rows.y, None, rows.group_codes, rng)
    times = rows.times if is_trained else None
    extreme_rows = run.positions("extreme_rows")
    if len(extreme_rows) and not are_extreme(rows.X, extreme_rows):
        return ["Rows were kept out of the count for extreme values, and hold none."]
    sample = sample.with_first(extreme_rows)
    first, counted = sample.split(
        sample.n_units - sample.among(record["split"]["counted_rows"]).n_units
    )
    if not np.array_equal(np.sort(counted.index), record["split"]["counted_rows"]):
        return ["The counted rows are not those that the seed draws."]
    if times and not times.is_period(top.period or "", counted.index):
        return ["The statement does not name the period of the counted rows."]
    own = [part for each in run.own_certificates for part in (each, each.get("clean")) if part]
    stored = {quantity_of(each): each for each in map(certificate_from, own)}
    training, threat = sample.among(run.rows("training")), attack_of(top).on(attackable(rows.X))
    if "goal" in record:
        if len(counted.among(training.index)):
            return ["The model was trained on counted rows."]
        found = _wording_changes(run, [*stored.values(), *run.scorecard], threat)
        return found + decision_changes(run, rows, np.sort(counted.index), threat, is_altered)
    evidence = Evidence(
        run.model,
        training,
        first.among(training.index),
        counted,
        None if rows.groups is None else counted.units,
        threat,
        {quantity: each.parameters for quantity, each in stored.items()},
    )
    if run.is_format_1:
        further = format_1.parameters(record, evidence, rng)
        parameters = {key: {**further, **each} for key, each in evidence.parameters.items()}
        evidence = replace(evidence, parameters=parameters)

    theorem: Theorem
    if (reported := reported_in(rows, run.model, threat)) is None:
        theorem = METHODS[top.method].recompute(evidence)
    else:
        theorem = reported[counted.index].theorem(evidence.groups)
    n_methods = len({each["method"] for each in record["certificates"]})
    budget = Budget.of(record["confidence_level"]).shared(n_methods)
    found = _wording_changes(run, list(stored.values()), threat)
    if record.get("scorecard", run.own_certificates[:1]) != run.own_certificates[:1]:
        found.append("The scorecard is not that of the certificate.")
    for quantity, certificate in stored.items():
        shares = max(1, int(evidence.parameters[quantity]["shares"]))
        new = theorem(quantity, budget.shared(shares)).bound
        of_class = "" if quantity.label is None else f" of class {quantity.label}"
        claimed = {f"The certificate for {quantity.name}{of_class}": certificate.bound}
        if quantity == quantity_of(top):
            claimed["The bound"] = record["bound"]
        if quantity == quantity_of(top.clean):
            claimed["The clean bound"] = record["clean_bound"]
        for name, bound in claimed.items():
            found += bound_change(name, bound, new, certificate.side, is_altered)
    return found


def _wording_changes(
    run: StoredRun, certificates: list[Certificate], threat: ThreatModel
) -> list[str]:
    if any(each.confidence_level != run.record["confidence_level"] for each in certificates):
        return ["The certificates differ in their confidence level."]
    return sentence_changes(run, threat)
