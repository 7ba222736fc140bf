"""Recompute a stored guarantee, and say what differs."""

import html
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskbound.certification.certificate import Certificate
from riskbound.certification.claim import Claim
from riskbound.certification.fitted import count_errors
from riskbound.certification.sample import Sample
from riskbound.data import Labelled, Reading, load, load_like
from riskbound.inputs import as_generator, as_groups, take
from riskbound.robustness.audit import Audit, predict
from riskbound.robustness.categories import unknown_categories
from riskbound.runs.hashes import data_hash, file_hash, row_fingerprints
from riskbound.runs.model_file import load_model
from riskbound.runs.record import versions
from riskbound.runs.request import Request, Result, train
from riskbound.runs.run import DAMAGE, MODEL, REPORT, Run, alterations, read_record
from riskbound.threat import Attack

# Training is repeated only to a solver's tolerance, on another machine.
_RETRAINING_TOLERANCE = 1e-4


def verify(
    folder: Path, source: str, overrides: Mapping[str, Any]
) -> tuple[list[str], Mapping[str, Any]]:
    """The differences, of which a sound run has none, and its record."""
    record = read_record(folder)
    found = alterations(folder, record) + _report_changes(folder, record)
    try:
        run = Run(record, load_model(folder / MODEL, record["columns"].get("emptied", ())), folder)
        reading, schema = replace(Reading(**record["reading"]), **overrides), run._schema
    except DAMAGE as error:
        return [*found, f"The run cannot be opened ({error})."], record
    if not Path(source).is_file():
        load(source, reading)
    try:
        # The run's own options about the layout yield to a file that clearly differs.
        like = replace(reading, **dict.fromkeys(schema.dialect) | dict(overrides))
        rows = load_like(source, like, schema)
    except ValueError as error:
        return [*found, f"The data no longer read as they did: {error}"], record
    if changes := _data_changes(run, rows):
        return found + changes + unknown_categories(run.model, rows.X), record
    try:
        return found + _bound_changes(run, rows, is_altered=bool(found)), record
    except DAMAGE as error:
        return [*found, f"The bound cannot be recomputed ({error})."], record


def _report_changes(folder: Path, record: Mapping[str, Any]) -> list[str]:
    """A report that was moved away misleads nobody."""
    if not (folder / REPORT).is_file():
        return []
    if "report" in record["hashes"]:
        is_same = file_hash(folder / REPORT) == record["hashes"]["report"]
    else:
        # The first release stored no hash of it, which leaves the headline to check.
        page = html.unescape((folder / REPORT).read_text(encoding="utf-8", errors="replace"))
        is_same = f"<h1>{record['statement']}</h1>" in page
    return [] if is_same else [f"{REPORT} was changed after it was written."]


def require_faithful(folder: Path, result: Result, rows: Labelled) -> None:
    """Refuse a stored model that does worse on the counted rows than the one that was certified."""
    stored, top = load_model(folder / MODEL, rows.schema.emptied), result.certificate
    X, y = take(rows.X, result.counted_rows), rows.y[result.counted_rows]
    attack = Attack.of(X, top.eps, top.attack_norm, top.feature_range)
    n_differing = int(np.sum(predict(stored, X) != predict(result.model, X)))
    if not n_differing and top.method == "holdout" and attack.is_active:
        groups = None if rows.groups is None else rows.groups[result.counted_rows]
        unsafe = pd.Series(~Audit(stored, X, y, attack).proven)
        error = unsafe.mean() if groups is None else unsafe.groupby(groups).mean().mean()
        n_differing = max(0, int(np.ceil((error - top.empirical) * len(y) - 1e-6)))
    if n_differing:
        raise ValueError(
            f"The stored model would differ from the certified one on {n_differing:,} counted "
            "rows, so nothing was written. Centre or drop columns of very large values."
        )


def _data_changes(run: Run, rows: Labelled) -> list[str]:
    fingerprints, n = row_fingerprints(rows.X), run.record["n_rows"]
    if data_hash(rows, fingerprints) == run.record["hashes"]["data"]:
        return []
    if len(rows.y) != n:
        return [f"The data have {len(rows.y):,} rows, and {n:,} were certified."]
    changed = np.flatnonzero(fingerprints != run._seen("fingerprints")[:n])
    if not len(changed):
        return ["The data's labels or groups differ from the certified ones."]
    return [f"The data differ in {len(changed):,} rows, first in row {rows.numbers[changed[0]]}."]


def _bound_changes(run: Run, rows: Labelled, is_altered: bool) -> list[str]:
    record, stored = run.record, run.certificate
    if stored.method == "holdout":
        fresh, found, tolerance = _recount(run, rows), _split_changes(record, rows), 1e-9
    else:
        # These bounds rest on how the model was trained, so the training is repeated.
        again = train(rows, Request(**record["request"]), n_jobs=None)
        fresh, tolerance = again.certificate, _RETRAINING_TOLERANCE
        differs = np.any(predict(again.model, rows.X) != predict(run.model, rows.X))
        found = ["Training again does not give the stored model."] * bool(differs)
        if differs and record["versions"] != versions():
            made_with = ", ".join(" ".join(pair) for pair in record["versions"].items())
            found.append(f"That may be because the run was made with {made_with}.")
    pairs = [
        ("The bound", record["bound"], fresh),
        ("The clean bound", record["clean_bound"], fresh.clean),
    ]
    for old, new in zip((stored, *stored.companions), (fresh, *fresh.companions), strict=True):
        of_class = "" if old.label is None else f" of class {old.label}"
        pairs.append((f"The certificate for {old.quantity}{of_class}", old.bound, new))
    for name, bound, new in pairs:
        # A later release may prove more rows safe, which leaves an untouched statement true.
        if new.bound > bound + tolerance or (is_altered and new.bound < bound - tolerance):
            found.append(f"{name} is stored as {bound:.6g}, and recomputed as {new.bound:.6g}.")
    return found


def _recount(run: Run, rows: Labelled) -> Certificate:
    counted = np.array(run.record["split"]["counted_rows"])
    X, y = take(rows.X, counted), rows.y[counted]
    level, attack = run.record["confidence_level"], run._attack(X)
    n_methods = len({each["method"] for each in run.record["certificates"]})
    claim = Claim(attack, level, (1 - level) / n_methods, grouped=rows.groups is not None)
    audit = Audit(run.model, X, y, attack)
    groups = None if rows.groups is None else rows.groups[counted]
    return count_errors(claim, audit.wrong, ~audit.proven, y, groups, run.record["model"])


def _split_changes(record: Mapping[str, Any], rows: Labelled) -> list[str]:
    groups, rng = as_groups(rows.groups, len(rows.y)), as_generator(record["seed"])
    last = Sample.shuffled(rows.X, rows.y, None, groups, rng).index[-record["n_counted_rows"] :]
    is_same = np.array_equal(np.sort(last), record["split"]["counted_rows"])
    return [] if is_same else ["The counted rows are not those that the seed draws."]
