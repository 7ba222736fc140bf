"""A named model as plain arrays in an npz file. docs/runs.md gives the format."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Estimator, Rows, numbers
from riskbound.resampling.decomposition import count_votes
from riskbound.resampling.members import answers_of
from riskbound.robustness.kernels import Kernel
from riskbound.robustness.scores import is_svm
from riskbound.robustness.slopes import flattened
from riskbound.robustness.support_model import SupportModel
from riskbound.robustness.table_coder import TableCoder
from riskbound.robustness.transparent import Constant, FixedScaler, HardVote, LinearScorer
from riskbound.robustness.unwrap import Unwrapped, unwrap


@dataclass(eq=False)
class StoredVote(HardVote):
    estimators_: list[Any]
    classes_: Array

    def predict(self, X: Rows) -> Array:
        votes = count_votes(answers_of(self.estimators_, numbers(X)), len(self.classes_))
        return np.asarray(self.classes_[votes.argmax(axis=1)])


def arrays_of(model: Estimator) -> dict[str, Array]:
    parts = unwrap(model)
    core = parts.core
    arrays: dict[str, Array] = {}
    description: dict[str, Any] = {}
    for step in flattened(parts.steps):
        if isinstance(step, TableCoder):
            description["table"] = {"names": step.names, "categories": step.categories}
            arrays |= {"fills": step.fills, "flagged": step.flagged}
        else:
            arrays |= {"centre": np.asarray(step.centre), "scale": np.asarray(step.scale)}
    description["classes"] = core.classes_.tolist()
    if isinstance(core, LinearScorer):
        description["kind"] = "linear"
        arrays |= {"coef": core.coef_, "intercept": core.intercept_}
    else:
        is_vote = isinstance(core, HardVote)
        members = core.estimators_ if is_vote else [SupportModel.of(core) if is_svm(core) else core]
        description["kind"] = "vote" if is_vote else "svm"
        description["members"], svm_arrays = _describe(members)
        arrays |= svm_arrays
    return {"description": np.array(json.dumps(description)), **arrays}


def _describe(members: list[Estimator]) -> tuple[list[dict[str, Any]], dict[str, Array]]:
    svms = [each for each in members if isinstance(each, SupportModel)]
    used = np.unique(np.concatenate([each.support for each in svms]))
    vectors = sparse.csr_array(svms[0].vectors[used])
    arrays = {
        f"vectors_{name}": np.asarray(getattr(vectors, name))
        for name in ("data", "indices", "indptr", "shape")
    }
    described = []
    for number, member in enumerate(members):
        described.append({"classes": member.classes_.tolist()})
        if isinstance(member, SupportModel):
            described[-1]["kernel"] = asdict(member.kernel)
            arrays[f"support_{number}"] = np.searchsorted(used, member.support)
            arrays[f"weights_{number}"], arrays[f"intercepts_{number}"] = (
                member.weights,
                member.intercepts,
            )
    return described, arrays


def model_of(arrays: Mapping[str, Array]) -> Unwrapped:
    description = json.loads(arrays["description"].item())
    steps: list[Estimator] = [FixedScaler(arrays["centre"], arrays["scale"])]
    if table := description.get("table"):
        steps.insert(
            0, TableCoder(table["names"], table["categories"], arrays["fills"], arrays["flagged"])
        )
    classes = _classes(description)
    if description["kind"] == "linear":
        linear = LinearScorer()
        linear.coef_, linear.intercept_, linear.classes_ = (
            arrays["coef"],
            arrays["intercept"],
            classes,
        )
        return Unwrapped(tuple(steps), linear)
    stored = tuple(arrays[f"vectors_{name}"] for name in ("data", "indices", "indptr"))
    vectors = sparse.csr_array(stored, shape=tuple(arrays["vectors_shape"]))
    vectors.check_format()
    vectors = vectors.toarray() if table else vectors
    members = [
        _member(each, arrays, number, vectors) for number, each in enumerate(description["members"])
    ]
    return Unwrapped(
        tuple(steps), StoredVote(members, classes) if description["kind"] == "vote" else members[0]
    )


def _member(
    described: Mapping[str, Any], arrays: Mapping[str, Array], number: int, vectors: Any
) -> Estimator:
    if "kernel" not in described:
        return Constant(_classes(described))
    own = {name: arrays[f"{name}_{number}"] for name in ("support", "weights", "intercepts")}
    return SupportModel(Kernel(**described["kernel"]), vectors, classes_=_classes(described), **own)


def _classes(described: Mapping[str, Any]) -> Array:
    classes = described["classes"]
    return np.array(classes, dtype=object if isinstance(classes[0], str) else None)


def save_model(model: Estimator, path: Path) -> None:
    np.savez_compressed(path, allow_pickle=False, **arrays_of(model))


def load_model(path: Path, emptied: Sequence[int] = ()) -> Unwrapped:
    """`emptied` lists the columns that the file reader set to 0, as the model then must."""
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    if len(emptied):
        arrays["scale"][list(emptied)] = np.inf
    return model_of(arrays)
