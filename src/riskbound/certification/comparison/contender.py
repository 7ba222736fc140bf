"""One side of a comparison: its predictions, and the rows on which it fails."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskbound.certification.certificate import Certificate
from riskbound.certification.intake import checked_for_model
from riskbound.data import Data, Findings
from riskbound.data.source import listed
from riskbound.inputs import Array, Estimator, Rows, as_labels, as_targets
from riskbound.options import option
from riskbound.predictors.fitted import file_assumptions, name_of, require_shared_labels
from riskbound.preprocessing.step import UnverifiableError
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.categories import foreign_columns, unknown_categories
from riskbound.verification.engine import predict
from riskbound.verification.error import attack_rows
from riskbound.verification.queries import search_by_queries
from riskbound.wrappers import is_regressor

CHALLENGER = "challenger"
CHAMPION = "champion"
_QUERIES = 500
_MOST_ODD_PREDICTIONS = 0.02


class Failures(NamedTuple):
    """For each row: is it `wrong` as it is, was an attack `found` on it, and `may` one exist."""

    wrong: Array
    found: Array
    may: Array
    is_verified: bool = True


@dataclass(frozen=True, eq=False)
class Contender:
    """A model, or its predictions alone, with the rows' labels `y` as that side spells them.

    `foreign_columns` are those whose values the model hardly knows. `certificate` is its own.
    """

    role: str
    name: str
    model: Estimator | None
    predictions: Array
    y: Array
    findings: Findings = field(default_factory=Findings)
    foreign_columns: Sequence[Any] = ()
    certificate: Certificate | None = None

    @classmethod
    def of(
        cls,
        role: str,
        given: Any,
        rows: Data,
        name: str | None = None,
        certificate: Certificate | None = None,
    ) -> "Contender":
        """Make a side from a fitted model, or from an array of its predictions."""
        X = rows.X
        y = rows.y
        if not hasattr(given, "predict"):
            predictions = _validated_predictions(role, given, rows)
            return cls(role, name or "its predictions", None, predictions, y)
        predictions = predict(given, X)
        if not is_regressor(given):
            _require_same_spelling(role, getattr(given, "classes_", pd.unique(predictions)), y)
        side = cls(
            role=role,
            name=name or name_of(given),
            model=given,
            predictions=predictions,
            y=y,
            foreign_columns=foreign_columns(given, X),
            certificate=certificate,
        )
        return side.noting(file_assumptions(given, X), unknown_categories(given, X))

    @property
    def has_sets(self) -> bool:
        """Tell whether this side was certified to give sets of classes."""
        return self.certificate is not None and self.certificate.sets is not None

    def __getitem__(self, rows: Array) -> "Contender":
        return replace(self, predictions=self.predictions[rows], y=self.y[rows])

    def as_it_reads(self, data: Data) -> Data:
        """Give the rows with this side's labels and, if it has no model, its predictions."""
        predictions = self.predictions if self.model is None else None
        return replace(data, y=self.y, predictions=predictions)

    def checked(self, data: Data, attack: Attack, assume: Any, **use: Any) -> Data:
        """Send the rows through the checks, as this side reads and predicts them."""
        return checked_for_model(
            self.as_it_reads(data),
            self.model,
            attack,
            assume=assume,
            role=f"the {self.role}",
            **use,
        )

    def noting(self, assumptions: Iterable[str], warnings: Iterable[str]) -> "Contender":
        """Add assumptions and warnings, each marked with this side's role."""
        role = self.role.capitalize()
        added = Findings(
            assumptions=tuple(f"{role}: {text}" for text in assumptions),
            warnings=tuple(f"{role}: {text}" for text in warnings),
        )
        return replace(self, findings=self.findings + added)

    def failures(self, X: Rows, threat: ThreatModel, attacks: Array) -> Failures:
        """Find the rows that this side gets wrong, given a mask of those that attack.

        A champion that cannot be verified is attacked by a search instead.
        """
        wrong = self.predictions != self.y
        if not (threat.is_active and attacks.any()):
            return Failures(wrong, wrong, wrong)
        assert self.model is not None
        if not attacks.all():
            # This side may spell the attacker's classes in its own way.
            threat = replace(threat, classes=tuple(np.unique(self.y[attacks]).tolist()))
        try:
            verified = attack_rows(self.model, X, self.y, threat)
        except UnverifiableError:
            if self.role == CHALLENGER:
                raise
            rng = np.random.default_rng(0)
            searched = search_by_queries(
                self.model, X, self.y, threat, _QUERIES, rng, is_row_by_row=True
            )
            return Failures(wrong, searched.fooled, wrong | attacks, is_verified=False)
        return Failures(wrong, verified.fooled, ~verified.proven)


def passed_by_both(data: Data, first: Data, second: Data) -> Data:
    """Keep the rows that each side's checks kept, with all that those found."""
    is_shared = np.isin(first.positions, second.positions)
    shared = first[np.flatnonzero(is_shared)]
    multiplicity = shared.multiplicity.copy()
    multiplicity[0] += first.multiplicity[~is_shared].sum()
    return replace(
        data[shared.positions],
        multiplicity=multiplicity,
        assume=first.assume,
        dates=shared.dates,
        may_start_with_training=shared.may_start_with_training,
        findings=first.findings + second.findings,
        is_checked=first.is_checked and second.is_checked,
    )


def require_agreed_order(
    role: str, columns: Sequence[Any], others_columns: Sequence[Any], assume: Sequence[str]
) -> None:
    """Refuse `columns` for a side that takes them by position, if the other side's order differs.

    Both were likely trained on one table, so this side would get its columns mixed up.
    """
    shared = set(map(str, columns)) & set(map(str, others_columns))
    own = [name for name in map(str, columns) if name in shared]
    others = [name for name in map(str, others_columns) if name in shared]
    if own != others and "column-order" not in assume:
        raise ValueError(
            f"The {role} has no names for its columns, and would get them in the order "
            f"{listed(own)}, while the other side was trained on {listed(others)}. Put them in the "
            f"{role}'s order. If they are in it, pass {option('assume', 'column-order')}."
        )


def mixed_tasks(regressor: str) -> ValueError:
    """Make the error for sides of which only the one in this role predicts a number."""
    other = CHAMPION if regressor == CHALLENGER else CHALLENGER
    return ValueError(
        f"The {regressor} predicts a number, and the {other} predicts classes, so they cannot be "
        "compared. Give two regressors, or two classifiers."
    )


def _validated_predictions(role: str, given: Any, rows: Data) -> Array:
    """Check that a side's predictions are one a row, and written as the labels are."""
    if np.ndim(given) == 0:
        raise TypeError(
            f"The {role} must be a fitted model or its predictions; got {given!r}. Open a "
            "file with load_model, and a run with load_run."
        )
    y = rows.y
    if rows.is_regression:
        return as_targets(given, len(y), f"the {role}'s prediction")
    predictions = as_labels(given, len(y), f"The {role}'s predictions")
    _require_same_spelling(role, np.unique(predictions), y)
    is_odd = ~pd.Series(predictions).isin(y).to_numpy()
    if role == CHAMPION and is_odd.mean() > _MOST_ODD_PREDICTIONS:
        raise ValueError(
            f"{is_odd.sum():,} of the champion's answers are no row's label, such as "
            f"{predictions[is_odd].tolist()[0]!r}. Write them as the labels are written."
        )
    return predictions.astype(object)


def _require_same_spelling(role: str, classes: Any, y: Array) -> None:
    """Refuse classes that are spelled otherwise than the labels.

    A champion that is misread looks worse than it is, and would let any challenger pass.
    """
    require_shared_labels(classes, y)
    predicted = set(np.asarray(classes).tolist()) - {None}
    labels = set(y.tolist())
    if (spare := predicted - labels) and (lacking := labels - predicted):
        raise ValueError(
            f"The {role} answers {min(spare, key=str)!r}, which is no row's label, and never "
            f"{min(lacking, key=str)!r}, which is one. Write its answers as the labels are written."
        )
