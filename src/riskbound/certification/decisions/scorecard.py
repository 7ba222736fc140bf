"""Certificates that hold together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from riskbound import notebook
from riskbound.certification.certificate import Certificate, as_warnings, table_of
from riskbound.certification.decisions.verdict import scope_in_words
from riskbound.certification.scope import confidence_in_words
from riskbound.quantities.requirement import Requirement


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard:
    """Bounds on several metrics, which all hold together.

    With probability `confidence_level`, every certificate on the card is true, and so is the
    `clean` companion of each. So you may pick any of them after looking.

    `card["recall"]` is the `Certificate` on all rows, and `card["recall", "north"]` is that on a
    slice. If several columns slice the rows, name the column last:
    `card["recall", "yes", "owner"]`, or `card["fpr_gap", None, "owner"]`.

    Attributes
    ----------
    certificates : tuple of Certificate
        All the bounds. Iterating over the card gives them too.
    confidence_level : float
        The probability that all of them are true.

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
        """Give the probability that all of the certificates are true."""
        return self.certificates[0].confidence_level

    def __getitem__(self, key: str | tuple[Any, ...]) -> Certificate:
        return self.sides(*(key if isinstance(key, tuple) else (key,)))[0]

    def __contains__(self, key: object) -> bool:
        return bool(self._matching(*(key if isinstance(key, tuple) else (key,))))

    def __iter__(self) -> Iterator[Certificate]:
        return iter(self.certificates)

    def __len__(self) -> int:
        return len(self.certificates)

    def interval(
        self, metric: str, slice: Any = None, by: str | None = None
    ) -> tuple[float, float]:
        """Give a metric's lower and upper bound, from a card that is two-sided."""
        bounds = {each.side: each.bound for each in self.sides(metric, slice, by)}
        if len(bounds) < 2:
            raise ValueError("This card bounds one side only. Ask for two_sided=True.")
        return bounds["lower"], bounds["upper"]

    def worst(self, metric: str) -> Certificate:
        """Find the slice with the weakest guarantee, which may be a small one and not a bad one."""
        if not any(each.slice is not None for each in self):
            raise ValueError("This card has no slices. Pass by=.")
        return _weakest([each for each in self._guarantees(metric) if each.slice is not None])

    def in_place_of(self, certificate: Certificate) -> Certificate:
        """Give the card's guarantee on a certificate's metric or, lacking one, that certificate.

        The card's is the looser one, since it holds together with the card's others.
        """
        if certificate.metric not in self:
            return certificate
        return self[certificate.metric]

    def deciding(self, requirement: Requirement) -> Certificate:
        """Find the weakest of the guarantees that a requirement is about."""
        name = requirement.metric.name
        if not requirement.needs_slices:
            return self[name]
        by_one_column = [each for each in self._guarantees(name) if len(each.sliced_by or ()) == 1]
        # Nothing is known of a slice that is too small to show.
        return _weakest([each for each in by_one_column if each.omits_slices] or by_one_column)

    def _guarantees(self, metric: str) -> list[Certificate]:
        """List the bounds that say how bad a metric can be, on all rows and by slice."""
        side = self[metric].bounded.metric.side
        return [each for each in self if (each.metric, each.side) == (metric, side)]

    def to_frame(self) -> pd.DataFrame:
        """Make a row for each certificate, with the figures without the attacker beside it."""
        names = "metric", "slice", "side", "bound", "empirical", "n", "baseline", "vacuous"
        rows = [
            {name: getattr(each, name) for name in names}
            | {"clean_bound": each.clean.bound, "clean_empirical": each.clean.empirical}
            for each in self
        ]
        slices = pd.Series([each.slice for each in self], dtype=object)
        return pd.DataFrame(rows).assign(
            slice=slices, by=pd.Series([each.by for each in self], dtype=object)
        )

    def sides(self, metric: str, slice: Any = None, by: str | None = None) -> list[Certificate]:
        """List a metric's guarantee, and then any bound on it from the other side.

        `by` names the column, if several have that slice. Without it, a gap is the widest column's.
        """
        matches = self._matching(metric, slice, by)
        columns = list(dict.fromkeys(each.by for each in matches))
        if len(columns) == 1:
            return matches
        if columns and slice is None:
            singles = [each for each in matches if len(each.sliced_by or ()) == 1]
            widest = _weakest([each for each in singles if each.side == matches[0].side])
            return self._matching(metric, None, widest.by)
        if columns:
            raise KeyError(f"{columns} all have a slice {slice!r}. Name one, after the slice.")
        metrics = dict.fromkeys(each.metric for each in self)
        slices = dict.fromkeys(each.slice for each in self)
        if metric not in metrics:
            raise KeyError(f"The card has no metric {metric!r}, only {list(metrics)}.")
        raise KeyError(f"The card has no slice {slice!r}, only {list(slices)[1:]}.")

    def _matching(self, metric: Any, slice: Any = None, by: str | None = None) -> list[Certificate]:
        """List the certificates on this metric and slice, of one column or of any."""
        return [
            each
            for each in self
            if (each.metric, each.slice) == (metric, slice) and by in (None, each.by)
        ]

    def __str__(self) -> str:
        top = self.certificates[0]
        lines = ["All of these hold together:", *(each.statement for each in self)]
        return "\n".join(
            [*([top.statement] if top.violations else lines), *as_warnings(top.warnings)]
        )

    def __repr__(self) -> str:
        return "\n  ".join(["Scorecard:", *map(repr, self)])

    def _repr_html_(self) -> str:
        """Show a table of all bounds, and the assumptions."""
        first = self.certificates[0]
        if first.violations:
            return first._repr_html_()
        level = confidence_in_words(self.confidence_level)
        return notebook.fragment(
            notebook.headline(f"All of these hold together, with {level} confidence"),
            notebook.paragraphs([scope_in_words(first), *as_warnings(first.warnings)]),
            table_of(self.certificates),
            notebook.folded_list("What this assumes", first.assumptions),
        )


def _weakest(guarantees: list[Certificate]) -> Certificate:
    """Pick, of guarantees on one metric, that with the worst bound."""
    to_rate = guarantees[0].bounded.metric.to_rate
    return max(guarantees, key=lambda each: (to_rate(each.bound), to_rate(each.empirical)))
