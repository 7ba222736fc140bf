"""Values as JSON holds them, and models as JSON and arrays. Nothing is ever pickled."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np
from scipy import sparse

from riskbound.inputs import Array

_SPARSE_PARTS = "data", "indices", "indptr", "shape"


class Storable:
    """A dataclass of numbers, text, arrays, tuples and other storables.

    `kind` and the names of its fields are part of the run format.
    """

    kinds: ClassVar[dict[str, type]] = {}
    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None, **others: Any) -> None:
        super().__init_subclass__(**others)
        if kind is not None:
            Storable.kinds[kind], cls.kind = cls, kind

    def stored_form(self) -> "Storable":
        """Give what is stored in place of this object."""
        return self


def to_arrays(model: Storable) -> dict[str, Array]:
    """Take a model apart into arrays, and a `description` in JSON that refers to them by name."""
    arrays: dict[str, Array] = {}
    # Members of an ensemble may share an array. Holding it keeps its id from being reused.
    known: dict[int, tuple[Any, Any]] = {}

    def describe(value: Any, path: str) -> Any:
        if isinstance(value, Storable):
            value = value.stored_form()
            own = (f.name for f in fields(value) if f.compare)
            parts = {name: describe(getattr(value, name), f"{path}{name}.") for name in own}
            return {"kind": value.kind, **parts}
        if isinstance(value, list | tuple):
            return [describe(each, f"{path}{i}.") for i, each in enumerate(value)]
        if isinstance(value, np.ndarray) or sparse.issparse(value):
            if id(value) not in known:
                known[id(value)] = value, describe_array(value, path)
            return known[id(value)][1]
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, str | int | float | None):
            raise ValueError(f"{value!r} cannot be stored as plain arrays.")
        return value

    def describe_array(value: Any, path: str) -> dict[str, Any]:
        if sparse.issparse(value):
            rows = sparse.csr_array(cast(Any, value))
            arrays.update({path + name: np.asarray(getattr(rows, name)) for name in _SPARSE_PARTS})
            return {"sparse": path}
        if value.dtype == object:
            return {"objects": describe(value.tolist(), path)}
        arrays[path[:-1]] = value
        return {"array": path[:-1]}

    return {"description": np.array(json.dumps(describe(model, ""))), **arrays}


def from_arrays(arrays: Mapping[str, Array]) -> Any:
    """Build the model that `to_arrays` took apart."""
    shared: dict[str, Any] = {}

    def build(value: Any) -> Any:
        if not isinstance(value, dict):
            return tuple(map(build, value)) if isinstance(value, list) else value
        if "kind" in value:
            parts = {name: build(each) for name, each in value.items() if name != "kind"}
            return Storable.kinds[value["kind"]](**parts)
        if "objects" in value:
            return np.array(value["objects"], dtype=object)
        if "array" in value:
            return arrays[value["array"]]
        if value["sparse"] not in shared:
            shared[value["sparse"]] = sparse_rows(arrays, value["sparse"])
        return shared[value["sparse"]]

    return build(json.loads(arrays["description"].item()))


def with_stored_fields_only(value: Any) -> Any:
    """Copy a model without what is never stored, such as the library's object it was read from."""
    if type(value) is tuple:
        return tuple(map(with_stored_fields_only, value))
    if not (isinstance(value, Storable) and is_dataclass(value)):
        return value
    kept = {
        each.name: with_stored_fields_only(getattr(value, each.name))
        if each.compare
        else each.default
        for each in fields(value)
    }
    return replace(value, **kept)


def sparse_rows(arrays: Mapping[str, Array], prefix: str) -> Any:
    """Build the sparse matrix whose parts are stored under names with this prefix."""
    *parts, shape = (arrays[prefix + name] for name in _SPARSE_PARTS)
    rows = sparse.csr_array(tuple(parts), shape=tuple(shape))
    rows.check_format()
    return rows


def as_json_value(value: Any) -> Any:
    """Convert arrays, tuples and numpy scalars to JSON's types, and inf and NaN to text."""
    if isinstance(value, Mapping):
        return {key: as_json_value(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [as_json_value(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    is_infinite = isinstance(value, float) and not np.isfinite(value)
    return str(value) if is_infinite or isinstance(value, str) else value
