"""Turn a certification into a run's files, and refuse files that would not bear it out."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from riskbound.certification.decisions.evaluation import Conventions
from riskbound.certification.proof import Proof
from riskbound.data import Data
from riskbound.drift.profile import MOST_ROWS, Numbers, Profile
from riskbound.inputs import Array, blocks, take
from riskbound.runs.draft import Draft
from riskbound.runs.hashes import data_hash, loose_fingerprints, row_fingerprints, seal, sha256
from riskbound.runs.model_file import model_to_bytes, npz_bytes, reading_like
from riskbound.runs.replay import bound_differences
from riskbound.runs.storable import storable_model
from riskbound.runs.stored import (
    FORMAT,
    MODEL,
    RECORD,
    REPORT,
    ROWS,
    SKETCH_PREFIX,
    Hashes,
    Split,
    StoredRun,
)
from riskbound.runs.tabulating import tabulated
from riskbound.serialization import as_json_value
from riskbound.sketch import Sketch
from riskbound.verification.engine import predict

_SINGLE_SUMS = 1e-4


def stored_run(draft: Draft, page: str | None = None) -> StoredRun:
    """Make a run's files in memory, with this `page` as the report, and verify them.

    Features that were the caller's own X are stored as a table of them would be read.
    """
    if not isinstance(draft.spec.seed, int):
        raise ValueError(
            "A run stores its seed, so that its split can be drawn again. Certify with a whole "
            "number as random_state."
        )
    certified = draft.proof
    draft = _with_plain_model(draft) if draft.provenance.is_as_read else tabulated(draft)
    run = StoredRun(_files(draft, page))
    _require_faithful(run, draft.proof, certified)
    return run


def _with_plain_model(draft: Draft) -> Draft:
    """Put the model of rows that the reader gave into the form that is stored."""
    proof = draft.proof
    if proof.model is None:
        return draft
    model = storable_model(proof.model, proof.data.X, proof.certificate.threat)
    if draft.provenance.earlier is None:
        model = reading_like(model, proof.data.schema)
    return replace(draft, proof=replace(proof, model=model))


def _files(draft: Draft, page: str | None) -> dict[str, bytes]:
    """Write each file of a run, and seal the record with the hashes of the others."""
    proof = draft.proof
    data = proof.data
    fingerprints = row_fingerprints(data.X)
    arrays = {
        "fingerprints": fingerprints,
        "training": proof.training_rows,
        "copies": data.copies,
        "extreme_rows": np.asarray(proof.extreme_rows, dtype=int),
        "profile": np.array(_profile(proof).to_json()),
        **remembered_rows(draft),
    }
    files = {ROWS: npz_bytes(arrays)}
    if proof.model is not None:
        files[MODEL] = model_to_bytes(proof.model)
    if page is not None:
        files[REPORT] = page.encode()
    digests = {name: sha256(content) for name, content in files.items()}
    hashes = Hashes(
        data=data_hash(data, fingerprints),
        model=digests.get(MODEL),
        rows=digests[ROWS],
        report=digests.get(REPORT),
    )

    values = draft.shown_record.to_dict() | {
        "format": FORMAT,
        "request": _request(draft),
        "reading": asdict(draft.provenance.reading),
        "columns": asdict(data.schema),
        "split": vars(Split(proof.counted_rows.tolist(), data.ignored_in_copies)),
        "hashes": asdict(hashes),
    }
    if proof.decision.plan is not None:
        values["plan"] = proof.decision.plan
    values["conventions"] = asdict(Conventions())
    values = as_json_value(values)
    sealed = json.dumps({**values, "seal": seal(values)}, indent=1, allow_nan=False)
    return {RECORD: sealed.encode(), **files}


def _request(draft: Draft) -> dict[str, Any]:
    """List what was asked for, under the keys that a run's `request` has."""
    spec = draft.spec
    attack = spec.attack
    goal = spec.goal.to_dict()
    options = draft.provenance.options
    schema = draft.proof.data.schema
    fixed: list[Any] = []
    if attack.fixed is not None:
        _, fixed = attack.named_columns([schema.name(j) for j in range(schema.n_features)])
    eps = attack.moves if isinstance(attack.moves, str) else None
    return {
        "model": draft.provenance.model_name,
        "methods": spec.methods,
        "confidence": spec.confidence_level,
        "tries": spec.tries,
        "seed": spec.seed,
        "eps": float(attack.moves) if isinstance(attack.moves, Real) else eps,
        "norm": attack.norm,
        "feature_range": attack.feature_range and draft.record.certificate.feature_range,
        "fixed": fixed,
        "moves": options.move if isinstance(options.move, tuple) else (),
        "attacker": options.attacker,
        **goal,
        "positive": options.positive,
        "costs": options.cost,
        "model_classes": options.model_classes,
        "assume": spec.assume,
        "examples": options.examples,
        "model_use": asdict(draft.provenance.model_use),
    }


def remembered_rows(draft: Draft) -> dict[str, Array]:
    """Fingerprint and sketch the rows and groups that later rows must not repeat.

    Those of the run that the model was taken from are among them.
    """
    proof = draft.proof
    data = proof.data
    earlier = draft.provenance.earlier
    keys = loose_fingerprints(data.X)
    shaping = np.arange(len(data)) if proof.decision.is_threshold_chosen else proof.training_rows
    # Copies count again, so that rows which repeat by nature can be told from reused ones.
    arrays = {
        "known": np.repeat(keys, data.multiplicity),
        "shaping": np.repeat(keys[shaping], data.multiplicity[shaping]),
        "groups": data.group_fingerprints,
    }
    if earlier is not None:
        for name, new in arrays.items():
            old = earlier.row_arrays[name]
            arrays[name] = np.append(old, new[~np.isin(new, old)])
    sketch = _sketch(data, earlier)
    if sketch is not None:
        arrays |= {SKETCH_PREFIX + name: np.asarray(part) for name, part in vars(sketch).items()}
    return arrays


def _sketch(data: Data, earlier: StoredRun | None) -> Sketch | None:
    """Sketch these rows, on top of those that an earlier run has sketched."""
    if earlier is None or earlier.known_rows.sketch is None:
        return Sketch.of(data.X, data.multiplicity)
    return earlier.known_rows.sketch.adding(data.X, data.multiplicity)


def _profile(proof: Proof) -> Profile:
    """Summarise the rows that new ones are meant to be like, and the counted ones' predictions."""
    data = proof.data
    some = np.sort(np.random.default_rng(0).permutation(proof.counted_rows)[:MOST_ROWS])
    counted = take(data.X, some)
    predictions = data.predictions if proof.model is None else predict(proof.model, counted)
    names = list(map(data.schema.name, range(data.X.shape[1])))
    profile = Profile.of(counted if data.times else data.X, predictions, data.groups, names)
    return replace(profile, labels=Numbers.of(data.y[some])) if data.is_regression else profile


def _require_faithful(run: StoredRun, stored: Proof, certified: Proof) -> None:
    """Refuse a run whose model, as it is stored and on its rows, is not the certified one."""
    differences = []
    if run.model is not None and certified.model is not None:
        count_differing: Callable[[Array, Array], int] = _count_differing_numbers
        if not certified.data.is_regression:
            spelling = dict(zip(certified.data.y.tolist(), stored.data.y.tolist(), strict=True))
            count_differing = partial(_count_differing_classes, spelling)
        n_differing = 0
        counted = certified.counted_rows
        for block in blocks(len(counted), stored.data.X.size // len(stored.data)):
            before = predict(certified.model, take(certified.data.X, counted[block]))
            after = predict(run.model, take(stored.data.X, counted[block]))
            n_differing += count_differing(before, after)
        if n_differing:
            differences = [f"It answers {n_differing:,} counted rows otherwise."]
    if differences := differences or bound_differences(run, stored.data, is_altered=False):
        raise ValueError(
            f"The stored model would differ from the certified one, so nothing was written. "
            f"{differences[0]} Centre or drop columns of very large values."
        )


def _count_differing_classes(spelling: dict[Any, Any], before: Array, after: Array) -> int:
    """Count the predicted classes that differ by more than the reader's `spelling` of them."""
    pairs = zip(before.tolist(), after.tolist(), strict=True)
    return sum(spelling.get(old, old) != new for old, new in pairs)


def _count_differing_numbers(before: Array, after: Array) -> int:
    """Count the predicted numbers that differ by more than sums in float32 explain."""
    return int(np.sum(np.abs(after - before) > _SINGLE_SUMS * np.abs(before).max()))
