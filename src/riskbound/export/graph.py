"""An ONNX graph under construction, in which a tensor is known by its name."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from riskbound import __version__
from riskbound.inputs import Array
from riskbound.verification.files.extras import library

Tensor = str

# What one operation can round away in the runtime and in the run together, as a share, twice over.
ROUNDING = 2 * float(np.finfo(float).eps)
# The first operator set with regular expressions, and the file format that came with it.
_OPSET = 20
_IR_VERSION = 9
# Protocol buffers end at 2 GiB.
_MOST_BYTES = 2_000_000_000


class UnexportableError(ValueError):
    """No ONNX file would be faithful to this run."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"Nothing was exported. {cause}")


class Graph:
    """Inputs, constants, operators and outputs, which become a file's content.

    Equal constants and equal operations are written once, so members that code their inputs alike
    share that coding. `shared` holds, by any key, tensors that are costly even to describe again.
    """

    def __init__(self) -> None:
        self.shared: dict[Hashable, Tensor] = {}
        self._onnx = library("onnx")
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._results: dict[Hashable, list[Tensor]] = {}
        self._stored: dict[Hashable, Tensor] = {}
        self._n_bytes = 0

    def add_input(self, name: str, dtype: type, *widths: int) -> Tensor:
        """Declare an input that has any number of rows."""
        self._inputs.append(self._declaration(name, dtype, widths))
        return name

    def add_output(self, name: str, tensor: Tensor, dtype: Any, *widths: int) -> None:
        """Declare a tensor as an output. Its name gains a "_" if an input has the same."""
        while name in {each.name for each in self._inputs}:
            name += "_"
        self._nodes.append(self._onnx.helper.make_node("Identity", [tensor], [name]))
        self._outputs.append(self._declaration(name, dtype, widths))

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> Tensor:
        """Apply an operator to tensors, and to arrays or numbers, which become constants."""
        return self.apply_for_several(operator, 1, *operands, **attributes)[0]

    def apply_for_several(
        self, operator: str, n_results: int, *operands: Any, **attributes: Any
    ) -> list[Tensor]:
        """Apply an operator, and give its first `n_results`."""
        inputs = [each if isinstance(each, str) else self.constant(each) for each in operands]
        settings = frozenset(each for each in attributes.items() if each[0] != "name")
        key = operator, n_results, tuple(inputs), settings
        if key in self._results:
            return self._results[key]
        node = f"riskbound/{len(self._nodes)}"
        results = self._results[key] = [f"{node}/{k}" for k in range(n_results)]
        # Some releases of onnxruntime fail to optimise nodes that have no names.
        attributes.setdefault("name", node)
        self._nodes.append(self._onnx.helper.make_node(operator, inputs, results, **attributes))
        return results

    def constant(self, values: Any) -> Tensor:
        """Store an array in the graph, with numbers as doubles or as 64-bit integers."""
        array = np.asarray(values)
        wide_types: dict[str, type] = {"f": np.float64, "i": np.int64, "u": np.int64, "b": np.bool_}
        array = array.astype(wide_types.get(array.dtype.kind, object))
        content = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
        key = array.dtype, array.shape, hashlib.sha256(content).digest()
        if key in self._stored:
            return self._stored[key]
        self.require_room(array.size)
        self._n_bytes += array.nbytes
        name = self._stored[key] = f"riskbound/constant/{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def require_room(self, n_numbers: int) -> None:
        """Refuse a model that so many further numbers would make too large for a file."""
        if self._n_bytes + 8 * n_numbers > _MOST_BYTES:
            raise UnexportableError("The model needs more than the 2 GB that an ONNX file holds.")

    def cast(self, tensor: Tensor, dtype: type) -> Tensor:
        """Convert a tensor to another type."""
        return self.apply("Cast", tensor, to=self._element_type(dtype))

    def as_column(self, vector: Tensor) -> Tensor:
        """Turn a value for each row into a matrix of one column."""
        return self.apply("Unsqueeze", vector, [1])

    def columns(self, matrix: Tensor, positions: Array | Sequence[int]) -> Tensor:
        """Take the columns at these positions."""
        return self.apply("Gather", matrix, np.asarray(positions, dtype=int), axis=1)

    def side_by_side(self, matrices: Sequence[Tensor]) -> Tensor:
        """Join the columns of several matrices."""
        return self.apply("Concat", *matrices, axis=1)

    def row_sums(self, matrix: Tensor) -> Tensor:
        """Sum each row, into a matrix of one column."""
        return self.apply("ReduceSum", matrix, [1])

    def first_highest(self, matrix: Tensor) -> Tensor:
        """Find the position of each row's highest value. A tie goes to the first."""
        return self.apply("ArgMax", matrix, axis=1, keepdims=0)

    def finite(self, matrix: Tensor) -> Tensor:
        """Pass a matrix on, but make the runtime fail if a value is missing or infinite."""
        is_refused = self.apply("IsNaN", self.row_sums(self.apply("Sub", matrix, matrix)))
        # ONNX has no assertion. An index out of range is an error, which quotes the node's name.
        name = f"A value is missing or infinite, and the model takes none ({len(self._nodes)})"
        zeros = self.apply("Gather", [0.0], self.cast(is_refused, np.int64), name=name)
        return self.apply("Add", matrix, zeros)

    def to_bytes(self, description: str, metadata: Mapping[str, str]) -> bytes:
        """Write the graph as the content of an ONNX file."""
        helper = self._onnx.helper
        model = helper.make_model(
            helper.make_graph(self._nodes, "model", self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="riskbound",
            producer_version=__version__,
            doc_string=description,
        )
        helper.set_model_props(model, dict(metadata))
        return bytes(model.SerializeToString())

    def _declaration(self, name: str, dtype: Any, widths: Sequence[int]) -> Any:
        shape = ["rows", *widths]
        return self._onnx.helper.make_tensor_value_info(name, self._element_type(dtype), shape)

    def _element_type(self, dtype: Any) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
