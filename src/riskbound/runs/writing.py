"""Turn a certification into a run's files, and refuse files that would not bear it out."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from numbers import Real
from typing import Any

import numpy as np

from riskbound.certification.decisions.evaluation import Conventions
from riskbound.certification.proof import Proof
from riskbound.data import Data
from riskbound.drift.profile import MOST_ROWS, Numbers, Profile
from riskbound.inputs import Array, Rows, take
from riskbound.runs.draft import Draft
from riskbound.runs.faithful import UnfaithfulError, require_faithful
from riskbound.runs.hashes import data_hash, loose_fingerprints, row_fingerprints, seal, sha256
from riskbound.runs.model_file import model_to_bytes, npz_bytes, reading_like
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
from riskbound.seen import KINDS_OF_KEYS, SeenRows
from riskbound.serialization import as_json_value
from riskbound.sketch import Sketch
from riskbound.verification.engine import predict

_ROWS_TO_CHOOSE_FORM = 1000


def stored_run(draft: Draft, page: str | None = None) -> StoredRun:
    """Make a run's files in memory, with this `page` as the report, and verify them.

    Features that were the caller's own X are stored as a table of them would be read.
    """
    if not isinstance(draft.spec.seed, int):
        raise ValueError(
            "A run stores its seed, so that its split can be drawn again. Certify with a whole "
            "number as random_state."
        )
    if not draft.provenance.is_as_read:
        return _checked_run(tabulated(draft), draft.proof, page)
    X = draft.proof.data.X
    step = X.shape[0] // _ROWS_TO_CHOOSE_FORM
    if step > 1:
        # Some rows nearly always show which form reproduces the model, and all counted ones check.
        with suppress(UnfaithfulError):
            some = take(X, slice(None, None, step))
            return _checked_run(_with_plain_model(draft, some), draft.proof, page)
    return _checked_run(_with_plain_model(draft, X), draft.proof, page)


def _checked_run(draft: Draft, certified: Proof, page: str | None) -> StoredRun:
    """Make the files of a draft in its stored form, if they bear out what was `certified`."""
    run = StoredRun(_files(draft, page))
    require_faithful(run, draft.proof, certified)
    return run


def _with_plain_model(draft: Draft, X: Rows) -> Draft:
    """Put the model of rows that the reader gave into a stored form that reproduces it on X."""
    proof = draft.proof
    if proof.model is None:
        return draft
    model = storable_model(proof.model, X, proof.certificate.threat)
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
        "split": vars(Split([], data.ignored_in_copies)),
        "hashes": asdict(hashes),
    }
    if proof.decision.plan is not None:
        values["plan"] = proof.decision.plan
    values["conventions"] = asdict(Conventions())
    values = as_json_value(values)
    # These are plain already, and may be a million.
    values["split"]["counted_rows"] = proof.counted_rows.tolist()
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

    Those of the run that the model was taken from are among them, or those that it remembers.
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
        old = earlier.row_arrays
        for name, new in arrays.items():
            arrays[name] = np.append(old[name], new[~np.isin(new, old[name])])
        arrays |= {kind: old[kind] for kind in KINDS_OF_KEYS if kind in old}
    elif draft.memories:
        groups = [seen.groups for seen in draft.memories if seen.groups is not None]
        arrays["groups"] = np.unique(np.concatenate([arrays["groups"], *groups]))
        arrays |= _keys_by_kind(draft.memories)
    sketch = _sketch(data, earlier)
    if sketch is not None:
        arrays |= {SKETCH_PREFIX + name: np.asarray(part) for name, part in vars(sketch).items()}
    return arrays


def _keys_by_kind(memories: Sequence[SeenRows]) -> dict[str, Array]:
    """Pool the keys of the rows that a model remembers, for each kind of key that it has."""
    pooled: dict[str, Array] = {}
    for kind, keys_of in KINDS_OF_KEYS.items():
        # A wrapper remembers the rows of the model inside it too, and those are no repeats.
        for keys in (seen.keys for seen in memories if seen.keys_of is keys_of):
            old = pooled.get(kind, keys[:0])
            pooled[kind] = np.append(old, keys[~np.isin(keys, old)])
    return pooled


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
