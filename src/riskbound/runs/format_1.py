"""Runs of format 1, brought up to date as they are read. Its constants are that release's."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from riskbound.certification.methods.evidence import Evidence
from riskbound.certification.splits import pilot_size
from riskbound.drift.profile import Column, Numbers, Profile
from riskbound.inputs import Array, numeric_columns, to_float
from riskbound.plain import sparse_rows
from riskbound.preprocessing.affine import FixedScaler
from riskbound.preprocessing.table_coder import TableCoder
from riskbound.threat import standard_deviations
from riskbound.verification.families.kernel.kernels import Kernel
from riskbound.verification.families.kernel.support_model import SupportModel
from riskbound.verification.families.linear import Linear
from riskbound.verification.families.votes import Constant, Vote
from riskbound.verification.model import Family, VerifiableModel

Record = Mapping[str, Any]
LIMITS = (
    "This run has format 1, which kept no warnings about its rows, and no hash of its report: of "
    "that, only the headline was checked."
)
_UNLABELLED = "The results speak of labelled rows only."
_KERNEL_SHAPES = {"rbf": 4, "poly": 2}
_COLD_STOPS, _COLD_CANDIDATES = 4, {"rbf": 2, "poly": 2, "lobag": 1}


def upgraded(record: Record) -> dict[str, Any]:
    """With the keys that it lacks."""
    given = ("separator", "decimal", "encoding", "header", "sheet")
    dialect = {
        name: record["reading"][name] for name in given if record["reading"][name] is not None
    }
    kept = record["classes"] if record["reading"]["classes"] else None
    scope = {"kept_classes": kept, "labelled_only": any(_UNLABELLED in e for e in record["notes"])}
    certificates = [
        {**scope, "violations": _marked_violations(each["assumptions"]), **each}
        for each in record["certificates"]
    ]
    columns = {"dialect": dialect, "classes": record["classes"], **record["columns"]}
    return {**record, "columns": columns, "certificates": certificates}


def row_arrays(record: Record, stored: Mapping[str, Array]) -> dict[str, Array]:
    """Pick-to-Learn's picks were not stored, only their number."""
    training, counted = np.arange(record["n_rows"]), record["split"]["counted_rows"]
    if record["method"] in ("holdout", "pick-to-learn"):
        training = np.setdiff1d(training, counted)
    elif record["method"] == "pick-to-learn-cold":
        training = training[:0]
    shaping = np.delete(stored["fingerprints"], np.setdiff1d(counted, training).astype(int))
    return {**stored, "training": training, "known": stored["fingerprints"], "shaping": shaping}


def profile(record: Record, model: VerifiableModel) -> Profile:
    """From what its model learnt: each column's median, and whether it had gaps."""
    coder = next((each for each in model.steps if isinstance(each, TableCoder)), None)
    columns = []
    for i, j in enumerate([] if coder is None else coder.numeric.tolist()):
        assert coder is not None
        numbers = Numbers([float(coder.fills[i])], [0.5], [0.5], None)
        gaps = None if i in coder.flagged else 0.0
        columns.append(Column(record["columns"]["names"][j], j, gaps, numbers, None))
    is_all = record["method"] in ("holdout", "pick-to-learn")
    n = record["n_rows"] - record["n_counted_rows"] if is_all else pilot_size(record["n_rows"])
    # Rows of one group are alike, and how many groups trained the model was not stored.
    draws = record["certificates"][0]["n"] / record["n_counted_rows"]
    return Profile(n, columns, draws_per_row=draws if record["reading"]["groups"] else 1.0)


def parameters(record: Record, stored: Evidence, rng: np.random.Generator) -> dict[str, float]:
    """Those that were not stored. `rng` has just shuffled the rows."""
    method, name = record["method"], record["request"]["model"]
    if method == "compression":
        core, reach = stored.model.core, 0.0
        if isinstance(core, Linear):
            coder, scaler = _coder(stored), stored.model.steps[-1]
            threat = stored.threat
            if coder:
                threat = threat.with_indicators(coder.numeric, coder.n_indicators)
            ball = threat.enclosing_ball()
            strength = 0.5 if "training_attack=0.5" in record["model"] else 1.0
            reach = strength * ball.reach(core.coef[0] / scaler.scale)
        shares = next(iter(stored.parameters.values()))["candidates"]
        return {"shares": shares, "training_reach": reach}
    if method == "out-of-bag":
        return {"shares": 1, "resampling_seed": int(rng.integers(2**31))}
    if method == "pick-to-learn-cold":
        return {"shares": _COLD_STOPS * _COLD_CANDIDATES.get(name, 3)}
    if method in ("holdout", "pick-to-learn"):
        return {"shares": 1}
    return {"shares": _n_scalings(stored) * _KERNEL_SHAPES.get(name, 1)}


def _coder(stored: Evidence) -> TableCoder | None:
    return next((each for each in stored.model.steps if isinstance(each, TableCoder)), None)


def _n_scalings(stored: Evidence) -> int:
    """By the range if there was one; else by deviation and, if that differs, by the attack."""
    everyone, coder, threat = stored.training, _coder(stored), stored.threat
    n_pilot = min(int(np.clip(0.1 * len(everyone), 30, 2000)), len(everyone) // 4)
    X = everyone[: max(n_pilot, everyone.units_until_two_classes())].X
    numeric = numeric_columns(X)
    if np.isfinite(threat.high - threat.low)[numeric].all():
        return 1
    deviations = standard_deviations(coder.transform(X) if coder else to_float(X))[: numeric.sum()]
    radii, own = threat.radii[numeric], np.where(deviations > 0, deviations, 1.0)
    unit = np.ones(len(radii)) if np.all(radii == radii[0]) else radii
    usable = (unit > 0) & (deviations > 0)
    size = np.sqrt(np.mean((deviations[usable] / unit[usable]) ** 2)) if usable.any() else 1.0
    return 1 if np.allclose(np.where(unit > 0, unit * size, own), own, rtol=0.2, atol=0) else 2


def load_model(path: Path) -> VerifiableModel:
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    described = json.loads(arrays["description"].item())
    steps: tuple[Any, ...] = (FixedScaler(arrays["centre"], arrays["scale"]),)
    if table := described.get("table"):
        steps = (
            TableCoder(table["names"], table["categories"], arrays["fills"], arrays["flagged"]),
            *steps,
        )
    core: Family
    if described["kind"] == "linear":
        core = Linear(arrays["coef"], arrays["intercept"], _classes(described))
    else:
        vectors = sparse_rows(arrays, "vectors_")
        vectors = vectors.toarray() if table else vectors
        members = [_member(each, arrays, i, vectors) for i, each in enumerate(described["members"])]
        core = members[0]
        if described["kind"] == "vote":
            core = Vote(tuple(VerifiableModel((), each) for each in members), _classes(described))
    return VerifiableModel(steps, core, table and table["names"])


def _member(described: Record, arrays: Mapping[str, Array], number: int, vectors: Any) -> Family:
    if "kernel" not in described:
        return Constant(_classes(described))
    support, weights, intercepts = (
        arrays[f"{n}_{number}"] for n in ("support", "weights", "intercepts")
    )
    kernel = Kernel(**described["kernel"])
    return SupportModel(kernel, vectors, support, weights, intercepts, _classes(described))


def _classes(described: Record) -> Array:
    classes = described["classes"]
    return np.array(classes, dtype=object if isinstance(classes[0], str) else None)


def _marked_violations(assumptions: Sequence[str]) -> tuple[str, ...]:
    """Format 1 keeps its violations among the assumptions."""
    return tuple(each for each in assumptions if each.startswith("VIOLATED"))
