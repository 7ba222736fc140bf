"""Certificates that hold together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from riskbound.certification.certificate import Certificate, as_warnings, quantity_of


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard:
    """With probability `confidence_level`, every one of the `certificates` is true, and so is the
    `clean` companion of each. So any of them may be picked after looking.

    `card["recall"]` is the guarantee on all rows, and `card["recall", "north"]` that on a slice.

    References
    ----------
    docs/theory/metrics.md has the proof.

    Examples
    --------
    >>> from riskbound import certify_metrics
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(1000, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> card = certify_metrics(model, X[200:], y[200:], metrics=["recall", "fpr"])
    >>> card["recall"].side, card["fpr"].side
    ('lower', 'upper')
    """

    certificates: tuple[Certificate, ...]

    @property
    def confidence_level(self) -> float:
        return self.certificates[0].confidence_level

    def __getitem__(self, key: str | tuple[str, Any]) -> Certificate:
        return self._sides(*(key if isinstance(key, tuple) else (key, None)))[0]

    def __contains__(self, key: object) -> bool:
        own = key if isinstance(key, tuple) else (key, None)
        return any((each.metric, each.slice) == own for each in self)

    def __iter__(self) -> Iterator[Certificate]:
        return iter(self.certificates)

    def __len__(self) -> int:
        return len(self.certificates)

    def interval(self, metric: str, slice: Any = None) -> tuple[float, float]:
        """The lower and the upper bound, on a card that is two-sided."""
        bounds = {each.side: each.bound for each in self._sides(metric, slice)}
        if len(bounds) < 2:
            raise ValueError("This card bounds one side only. Ask for two_sided=True.")
        return bounds["lower"], bounds["upper"]

    def worst(self, metric: str) -> Certificate:
        """The weakest guarantee among the slices. That may be a small slice, and not a bad one."""
        slices = dict.fromkeys(each.slice for each in self if each.slice is not None)
        if not slices:
            raise ValueError("This card has no slices. Pass by=.")
        to_rate = quantity_of(self[metric]).metric.to_rate
        found = [self[metric, each] for each in slices]
        return max(found, key=lambda each: (to_rate(each.bound), to_rate(each.empirical)))

    def to_frame(self) -> pd.DataFrame:
        """A row for each certificate, with the figures without the attacker beside it."""
        names = "metric", "slice", "side", "bound", "empirical", "n", "baseline", "vacuous"
        rows = [
            {name: getattr(each, name) for name in names}
            | {"clean_bound": each.clean.bound, "clean_empirical": each.clean.empirical}
            for each in self
        ]
        slices = pd.Series([each.slice for each in self], dtype=object)
        return pd.DataFrame(rows).assign(slice=slices)

    def _sides(self, metric: str, slice: Any) -> list[Certificate]:
        if found := [each for each in self if (each.metric, each.slice) == (metric, slice)]:
            return found
        metrics, slices = ({getattr(e, name): 0 for e in self} for name in ("metric", "slice"))
        if metric not in metrics:
            raise KeyError(f"The card has no metric {metric!r}, only {list(metrics)}.")
        raise KeyError(f"The card has no slice {slice!r}, only {list(slices)[1:]}.")

    def __str__(self) -> str:
        top = self.certificates[0]
        lines = ["All of these hold together:", *(each.statement for each in self)]
        return "\n".join(
            [*([top.statement] if top.violations else lines), *as_warnings(top.warnings)]
        )

    def __repr__(self) -> str:
        return "\n  ".join(["Scorecard:", *map(repr, self)])
