"""Try a verifier's attacks on the model's own `predict`, and keep those that work."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.inputs import Array, Matrix, Rows, blocks, dense, take, to_float
from riskbound.threat import ThreatModel
from riskbound.threat.whole_moves import INWARDS, NEAREST, OUTWARDS, moved
from riskbound.verification.model import ClassVerifier
from riskbound.verification.options import Options


class Replay:
    """The attacks that were found on the rows X, which mark their rows as `fooled`.

    `succeeds` gets attacked rows and their positions in X, and marks those that fool the model.
    """

    def __init__(
        self, X: Rows, threat: ThreatModel, succeeds: Callable[[Rows, Array], Array]
    ) -> None:
        self.X = X
        self.threat = threat
        self.succeeds = succeeds
        self.fooled = np.zeros(X.shape[0], dtype=bool)
        self._options = Options({})
        self._successes: list[tuple[Array, Matrix, Array]] = []

    def try_on(
        self, rows: Array, verifier: ClassVerifier, is_open: Array, options: Options
    ) -> None:
        """Try the attempts of the verifier of these rows, on those of them that are open."""
        self._options = options
        open_ = np.flatnonzero(is_open)
        for block in blocks(len(open_), self.X.shape[1]):
            chosen = rows[open_[block]]
            part = take(self.X, chosen)
            everyone = np.arange(len(chosen))
            for values, picks in self._attempts(verifier, open_[block], dense(to_float(part))):
                attacked = with_values(part, everyone, values, self.threat)
                attacked = options.applied(attacked, everyone, picks)
                works = self.succeeds(attacked, chosen) & ~self.fooled[chosen]
                self.fooled[chosen[works]] = True
                kept = sparse.csr_array(values[works]) if sparse.issparse(part) else values[works]
                self._successes.append((chosen[works], kept, picks[works]))
                if self.fooled[chosen].all():
                    break

    def examples(self) -> Rows:
        """Copy X, with each fooled row replaced by its attack."""
        if not self._successes:
            return self.X.copy()
        rows, values, picks = zip(*self._successes, strict=True)
        stack = sparse.vstack if sparse.issparse(self.X) else np.vstack
        examples = with_values(self.X, np.concatenate(rows), stack(values), self.threat)
        return self._options.applied(examples, np.concatenate(rows), np.vstack(picks))

    def _attempts(
        self, verifier: ClassVerifier, rows: Array, values: Array
    ) -> Iterator[tuple[Array, Array]]:
        """Yield the moved values and the picks of each attempt, made whole in several ways."""
        roundings = (NEAREST, OUTWARDS, INWARDS) if self.threat.is_whole.any() else (NEAREST,)
        for shifts, picks in verifier.attempts(rows):
            for rounding in roundings:
                yield moved(values, shifts, self.threat, rounding), picks


def with_values(X: Rows, rows: Array, values: Any, threat: ThreatModel) -> Rows:
    """Copy `X`, with `values` in the movable columns of these rows."""
    if sparse.issparse(X):
        source = np.arange(X.shape[0])
        source[rows] = X.shape[0] + np.arange(len(rows))
        return type(X)(sparse.vstack([X, sparse.csr_array(values)], format="csr")[source])
    if not len(moving := np.flatnonzero(threat.radii)):
        return X.copy()
    if isinstance(X, np.ndarray) and X.dtype != object:
        changed = X.astype(float)
        changed[rows] = np.where(threat.radii > 0, values, changed[rows])
        return changed
    columns = to_float(X)[:, moving]
    columns[rows] = values[:, moving]
    if isinstance(X, pd.DataFrame):
        frame = X.copy()
        # The stubs omit a DataFrame as the value.
        frame.isetitem(list(moving), pd.DataFrame(columns, index=X.index))  # type: ignore[arg-type]
        return frame.copy()
    changed = X.astype(object)
    changed[:, moving] = columns
    return changed
