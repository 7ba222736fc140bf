"""What callers hand in (rows, labels, numbers), checked and put in one shape."""

import re
from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import Any, Protocol, Self, TypeAlias, TypeVar, cast, overload

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Array | sparse.csr_array
Rows: TypeAlias = Matrix | pd.DataFrame
# An object of another library's own class, for code that knows that class's attributes.
LibraryModel: TypeAlias = Any
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
_SomeRows = TypeVar("_SomeRows", bound=Rows)

MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"})

_CELLS_PER_BLOCK = 2_000_000
LIBRARY = "riskbound.library"

# What outsiders may read names no category of fewer rows.
FEWEST_NAMED = 10


class Estimator(Protocol):
    """A classifier in scikit-learn's style, which can predict once it is fitted."""

    @property
    def classes_(self) -> Any:
        """List the labels that it can predict. A user's own model may lack this."""

    def predict(self, X: Any, /) -> Any:
        """Give each row's label."""


class Trainable(Estimator, Protocol):
    """A classifier that scikit-learn can clone and fit."""

    def fit(self, X: Any, y: Any, /, **fit_params: Any) -> Self:
        """Learn from labelled rows."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give its settings by name."""

    def set_params(self, **params: Any) -> Self:
        """Change its settings."""


class Transformer(Protocol):
    """A fitted preprocessing step."""

    def transform(self, X: Any, /) -> Any:
        """Give the rows as the next step gets them."""


def as_rows(X: Any, allow_flat: Any = False) -> Rows:
    """Turn `X` into what can be indexed by row: an array, a sparse matrix or a DataFrame.

    With `allow_flat`, rows may be anything that a model takes, such as texts or images.
    """
    X = as_pandas(X)
    if sparse.issparse(X):
        X = cast(sparse.csr_array, X).tocsr()
    elif isinstance(X, list | tuple):
        X = _from_list(X)
    elif not isinstance(X, pd.DataFrame):
        X = np.asarray(X)
    if X.ndim != 2 and not (allow_flat and X.ndim):
        raise ValueError(
            f"X has {X.ndim} dimension(s), but must be rows by features. Reshape your data, "
            "for instance with X.reshape(len(X), -1)."
        )
    if 0 in X.shape:
        kind = "feature" if X.shape[0] else "row"
        raise ValueError(
            f"X is empty: it has 0 {kind}(s) (shape={X.shape}) while a minimum of 1 is required."
        )
    return cast(Rows, X)


def _from_list(rows: Any) -> Array:
    """Make an array of a list of rows, keeping numbers beside text and rows of any length."""
    cells = np.asarray(rows, dtype=object)
    is_numeric = all(isinstance(cell, Real | np.bool_) for cell in cells.flat)
    return np.asarray(rows) if is_numeric else cells


def as_pandas(X: Any) -> Any:
    """Turn a polars or Arrow frame into a pandas one for `as_given`, and leave all else alone."""
    # narwhals is slow to rule out each library that it knows.
    if isinstance(X, pd.DataFrame | np.ndarray):
        return X
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame. Collect it first, so that its rows are fixed.")
    if not isinstance(frame, nw.DataFrame):
        return X
    # In Arrow's types, every value survives the way back: dates, nulls and large integers too.
    converted = frame.to_arrow().to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    enums = {
        name: list(kind.categories)
        for name, kind in frame.schema.items()
        if isinstance(kind, nw.Enum)
    }
    converted.attrs[LIBRARY] = str(frame.implementation), enums
    return converted


def as_given(X: Rows) -> Any:
    """Turn rows back into the kind of frame that the caller passed, which their model takes."""
    if not isinstance(X, pd.DataFrame):
        return X
    library, enums = X.attrs.get(LIBRARY, (None, {}))
    if library not in ("polars", "pyarrow"):
        return X
    frame = nw.from_native(nw.from_native(X.reset_index(drop=True)).to_arrow())
    if library == "pyarrow":
        return frame.to_native()
    casts = (nw.col(name).cast(nw.Enum(known)) for name, known in enums.items() if name in X)
    return nw.from_native(frame.to_polars()).with_columns(*casts).to_native()


def as_labels(y: Any, n_rows: int, name: str = "y") -> Array:
    """Validate `y` as one class label for each of `n_rows` rows."""
    labels: Array = column_or_1d(y, warn=True)
    if len(labels) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(labels)} labels; they must match.")
    missing = np.flatnonzero(pd.isna(labels))
    if missing.size:
        raise ValueError(f"{name} is missing (NaN) at row {missing[0]}. Drop or fill such rows.")
    if labels.dtype == object:
        labels = pd.Series(labels, dtype=object).infer_objects().to_numpy()
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        raise ValueError("Unknown label type: make the labels all strings or all whole numbers.")
    if type_of_target(labels, input_name="y") == "continuous":
        raise ValueError(
            f"Unknown label type: {name} is continuous, and a classifier needs classes. "
            "For a regression, use certify_interval or CertifiedRegressor."
        )
    return labels


def as_targets(y: Any, n_rows: int, name: str = "y") -> Array:
    """Validate `y` as one finite number for each of `n_rows` rows, and give those as floats."""
    cells: Array = column_or_1d(y, warn=True)
    if len(cells) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but {name} has {len(cells)} values; they must match."
        )
    if len(missing := np.flatnonzero(pd.isna(cells))):
        raise ValueError(f"{name} is missing (NaN) at row {missing[0]}. Drop or fill such rows.")
    if cells.dtype == object:
        cells = pd.Series(cells, dtype=object).infer_objects().to_numpy()
    if cells.dtype.kind not in "iufb":
        raise ValueError(
            f"Unknown label type: a regression needs numbers, and {name} holds {cells[:1]!r}."
        )
    targets = cells.astype(float)
    if len(infinite := np.flatnonzero(np.isinf(targets))):
        raise ValueError(f"{name} is infinity at row {infinite[0]}. Correct or drop such rows.")
    return targets


def in_order_of(columns: Sequence[Any] | None, X: Any) -> Rows:
    """Validate rows, and put a frame's columns in this order if it has them all."""
    rows = as_rows(X, allow_flat=True)
    if isinstance(rows, pd.DataFrame) and columns and set(columns) <= set(rows):
        return rows.loc[:, list(columns)]
    return rows


def as_groups(groups: Any, n_rows: int) -> Array | None:
    """Number each row's group from 0, and refuse a row without one."""
    if groups is None:
        return None
    codes: Array = pd.factorize(np.asarray(groups, dtype=object).ravel())[0]
    if len(codes) != n_rows:
        raise ValueError(f"X has {n_rows} rows but groups has {len(codes)}; they must match.")
    if codes.min() < 0:
        raise ValueError(f"Row {codes.argmin()} has no group. Give every row one.")
    return codes


def as_weights(sample_weight: Any, n_rows: int) -> Array:
    """Validate sample weights as one finite, non-negative number a row."""
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=float)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({n_rows},).")
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("Every sample weight is zero: give some rows a positive weight.")
    return weights


def as_generator(random_state: Seed) -> np.random.Generator:
    """Make a random generator from any kind of seed that scikit-learn or numpy takes."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1))
    return np.random.default_rng(random_state)


def own_stream(random_state: Seed) -> np.random.Generator:
    """Make a generator whose draws are not those that a caller gets from the same seed.

    Rows must be split independently of their values. A caller may have shuffled or simulated them
    with this very seed, and the seed's own first permutation would put them back in order.
    """
    return np.random.default_rng(as_generator(random_state).integers(2**63))


def take(X: _SomeRows, index: Array | slice) -> _SomeRows:
    """Select the rows at these positions."""
    return cast(_SomeRows, X.iloc[index] if isinstance(X, pd.DataFrame) else X[index])


def take_columns(X: Rows, index: Array) -> Rows:
    """Copy the columns at these positions, with each row still in one piece in memory."""
    return X[:, index] if sparse.issparse(X) else X.take(index, axis=1)


def column_names(X: Rows) -> list[Any] | None:
    """List a frame's column names, or return None for rows without any."""
    return list(X.columns) if isinstance(X, pd.DataFrame) else None


def as_identifier(name: Any) -> str:
    """Spell a column's name as skl2onnx records it."""
    return re.sub(r"^(?=\d)|\W", "_", str(name))


def numeric_columns(X: Rows) -> Array:
    """Mark the columns that hold numbers, as opposed to categories or text."""
    if isinstance(X, pd.DataFrame):
        kinds = X.dtypes.to_numpy()
        numeric = np.array([kind.kind in "biuf" for kind in kinds], dtype=bool)
        for j in np.flatnonzero([kind is np.dtype(object) for kind in kinds]).tolist():
            cells = X.iloc[:, j]
            inferred = pd.api.types.infer_dtype(cells, skipna=True)
            is_number = inferred in ("integer", "floating", "mixed-integer-float")
            numeric[j] = is_number and not cells.isna().all()
        return numeric
    if X.dtype == object:
        return numeric_columns(pd.DataFrame(cast(Array, X)))
    return np.full(X.shape[1], X.dtype.kind in "biuf")


@overload
def to_float(X: Array | pd.DataFrame) -> Array: ...
@overload
def to_float(X: sparse.csr_array) -> sparse.csr_array: ...
def to_float(X: Rows) -> Matrix:
    """Convert rows to floats, with NaN for missing values and in all of a column of text."""
    X = as_pandas(X)
    if sparse.issparse(X):
        # The stubs accept no dtype with a sparse matrix whose own is unknown.
        return cast(sparse.csr_array, sparse.csr_array(cast(Array, X), dtype=float))
    numeric = numeric_columns(X)
    if numeric.all():
        if isinstance(X, pd.DataFrame):
            return X.to_numpy(float, na_value=np.nan)
        return cast(Array, X).astype(float, copy=False)
    values = np.full(X.shape, np.nan)
    numbers = pd.DataFrame(X).take(np.flatnonzero(numeric), axis=1)
    values[:, numeric] = numbers.to_numpy(float, na_value=np.nan)
    return values


def magnitudes(X: Rows) -> Matrix:
    """Give each cell's absolute value, and 0 where it is not a number."""
    values = cast(Matrix, abs(to_float(X)))
    if not sparse.issparse(values):
        np.fmax(values, 0, out=values)
    return values


def machine_epsilon(*arrays: Rows) -> float:
    """Give the relative rounding error of the coarsest kind of float among these arrays."""
    kinds: set[Any] = {np.dtype(float)}
    for array in arrays:
        dtypes = set(array.dtypes) if isinstance(array, pd.DataFrame) else [array.dtype]
        kinds.update(
            np.dtype(getattr(kind, "numpy_dtype", kind)) for kind in dtypes if kind.kind == "f"
        )
        # Small integers times float32 weights stay float32.
        if all(kind.kind in "biu" and getattr(kind, "itemsize", 8) <= 2 for kind in dtypes):
            kinds.add(np.dtype(np.float32))
    return max(float(np.finfo(kind).eps) for kind in kinds)


def dense(X: Matrix) -> Array:
    """Convert a sparse matrix to an array, and leave an array as it is."""
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut rows into slices that are each small enough to hold densely at this width."""
    step = max(1, _CELLS_PER_BLOCK // max(1, width))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def require_finite(X: Rows, *, allow_nan: bool = False) -> None:
    """Refuse infinite values, and NaN unless allowed, naming the first such cell."""
    values = to_float(X)
    cells = values.data if sparse.issparse(values) else values
    bad = np.isinf(cells) if allow_nan else ~np.isfinite(cells)
    if not bad.any():
        return
    first = int(bad.argmax())
    if sparse.issparse(values):
        row, column = (int(axis[first]) for axis in values.tocoo().coords)
    else:
        row, column = divmod(first, X.shape[1])
    names = column_names(X)
    where = f"column {names[column] if names else column!r}"
    if not numeric_columns(X)[column]:
        raise ValueError(f"X has text in {where}. Drop the column, or encode it in a Pipeline.")
    if np.isnan(values[row, column]):
        raise ValueError(
            f"X contains NaN (first at row {row}, {where}). "
            "Drop such rows, or put a SimpleImputer before the model in a Pipeline."
        )
    raise ValueError(f"X contains infinity (first at row {row}, {where}). Correct or drop the row.")


def check_positive(name: str, value: Any, *, allow_inf: bool = False) -> float:
    """Validate an argument as a number above zero."""
    if not isinstance(value, Real) or not float(value) > 0 or (value == np.inf and not allow_inf):
        kind = "a number" if allow_inf else "a finite number"
        raise ValueError(f"{name} must be {kind} above 0; got {value!r}.")
    return float(value)


def check_int(name: str, value: Any, *, least: int = 1) -> int:
    """Validate an argument as a whole number of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def failure_probability(confidence_level: Any) -> float:
    """Validate a confidence level, and return δ, which is 1 less that level."""
    is_number = isinstance(confidence_level, Real)
    if is_number and 0 < confidence_level < 1:
        return 1 - float(confidence_level)
    is_percent = is_number and 1 < confidence_level < 100
    advice = f"For {confidence_level:g}%, write {confidence_level / 100:g}." if is_percent else ""
    raise ValueError(
        f"The confidence level must lie strictly between 0 and 1; got {confidence_level!r}. "
        + (advice or "A usual choice is 0.95.")
    )


def class_index(classes: Array, y: Array) -> Array:
    """Give each label's position in `classes`, or -1 for a label that is not there."""
    return np.asarray(pd.Index(classes.astype(object)).get_indexer(y.astype(object)))


def row_keys(X: Matrix) -> Array:
    """Give each row of numbers a key that equal rows share, and others almost never do."""
    direction = np.random.default_rng(0).uniform(1, 2, int(X.shape[1]))
    # BLAS may round a row differently depending on its position; these two do not.
    if sparse.issparse(X):
        return np.asarray(X.sorted_indices() @ direction)
    return np.asarray(np.einsum("ij,j->i", np.ascontiguousarray(X), direction))


def row_hashes(X: Rows) -> Array:
    """Hash each row, of any kind, by its values alone."""
    cells = row_keys(X) if sparse.issparse(X) else X
    if not isinstance(cells, pd.DataFrame):
        cells = pd.DataFrame(cells.reshape(len(cells), -1), copy=False)
    try:
        return np.asarray(pd.util.hash_pandas_object(cells, index=False))
    except TypeError:
        # Lists and dicts, as vectorisers take them.
        return np.asarray(pd.util.hash_pandas_object(cells.map(repr), index=False))


def as_signs(y: Any, n_rows: int) -> Array:
    """Write two classes as -1 and +1, in sorted order, and a lone class as +1."""
    labels = as_labels(y, n_rows)
    classes = np.unique(labels)
    if len(classes) > 2:
        raise ValueError(f"This is defined for two classes, and y has {len(classes)}. Keep two.")
    return np.where(labels == classes[-1], 1.0, -1.0)


def against_the_rest(y: Array, positive: Any) -> Array:
    """Join all classes but one, and name the two as text, such as "7" and "not 7"."""
    return np.where(y.astype(object) == positive, str(positive), f"not {positive}").astype(object)
