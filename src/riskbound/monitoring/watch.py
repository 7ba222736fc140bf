"""What was certified, set against the batches that have come since."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from riskbound.bounds.sequential import anytime_limit, log_change_evidence
from riskbound.certification.certificate import Certificate, amended, attack_of, quantity_of, voided
from riskbound.certification.claim import ONE_TRY
from riskbound.certification.decisions.fitted import goal_for
from riskbound.certification.decisions.observed import Observed
from riskbound.certification.decisions.slices import Slices
from riskbound.certification.intake import for_model, with_inherited
from riskbound.certification.reported import Reported
from riskbound.checks.inspection import UnfitRowsError
from riskbound.data import Data
from riskbound.drift.profile import Profile
from riskbound.inputs import FEWEST_NAMED, Array, Estimator, Rows
from riskbound.monitoring.batches import Batch
from riskbound.monitoring.statements import Counts, Statement, counted, rows_by_slice, statements_of
from riskbound.preprocessing.table_coder import such_as
from riskbound.quantities import Population
from riskbound.quantities.goal import Goal
from riskbound.quantities.requirement import Requirement
from riskbound.runs.reported import attackable
from riskbound.runs.stored import StoredRun
from riskbound.seen import SeenRows
from riskbound.threat import ThreatModel
from riskbound.verification.categories import unknown_categories

METHOD = "monitor"
_ASSUMED = (
    "The {0}s of all batches were drawn independently, from the distribution that new {0}s will "
    "come from. For the alarm, each batch need only be such a sample of its own time.",
    "No row was labelled, and no batch was added or withdrawn, because of how the model did on it.",
)
_EVERY_LOOK = "It holds however often you look."
_AFTER_ALARM = (
    "The alarm has been raised. This bound is about all batches together, and new rows may be "
    "worse than their average."
)


@dataclass(frozen=True, eq=False)
class Watch:
    top: Certificate
    card: Sequence[Certificate]
    requirements: Sequence[Requirement]
    model: Estimator
    profile: Profile | None
    known_rows: SeenRows | None = None
    assume: Sequence[str] = ()
    # The labels in the certified file, beside those that the certificate and the model name.
    further_classes: Sequence[Any] = ()

    @classmethod
    def of_run(cls, run: StoredRun) -> "Watch":
        goal = run.goal or Goal()
        known = run.model, run.profile, run.known_rows, run.assume
        classes = [*run.record["classes"], *run.schema.classes]
        return cls(run.certificate, list(run.scorecard), goal.requirements, *known, classes)

    @cached_property
    def statements(self) -> list[Statement]:
        return statements_of(self.top, self.card, self.requirements)

    @property
    def classes(self) -> list[Any]:
        """Every label that the certified rows or the model had, as far as that is known."""
        own = np.asarray(getattr(self.model, "classes_", ())).tolist()
        return list(dict.fromkeys([*self.top.per_class, *own, *self.further_classes]))

    @property
    def is_grouped(self) -> bool:
        return quantity_of(self.top).population is Population.GROUPS

    def checked(self, rows: Data, assume: Any) -> Data:
        """Send a labelled batch through the checks. One that was certified on is refused."""
        model = self.model if rows.X.size else None
        assume = with_inherited(assume, self.assume)
        with warnings.catch_warnings(action="ignore"):
            found = for_model(
                rows,
                model,
                assume=assume,
                seen=self.known_rows,
                takes_groups=False,
                is_monitored=True,
            )
        if found.findings.violations:
            raise UnfitRowsError(
                "Rows of this batch are among the certified ones, so nothing was added. "
                f"Give later ones. {found.findings.violations[0]}"
            )
        return found

    def changes(self, X: Rows, answers: Array | None) -> list[str]:
        """Since the certified rows."""
        found = [] if self.profile is None else self.profile.notes(X, answers)
        knows_categories = self.profile and any(each.categories for each in self.profile.columns)
        if self.model is None or knows_categories or X.ndim != 2:
            return found
        return unknown_categories(self.model, X) + found

    def threat_on(self, X: Rows) -> ThreatModel:
        return attack_of(self.top).on(attackable(X) if X.ndim == 2 else X)

    def observed(self, rows: Data) -> Observed:
        """Work out what became of each row of a batch."""
        if self.is_grouped != (rows.groups is not None):
            raise ValueError(
                "The certificate is about groups of rows. Name the batch's groups too."
                if self.is_grouped
                else "The certificate is about independent rows, so a batch cannot have groups."
            )
        X, y, top, threat = rows.X, rows.y, self.top, self.threat_on(rows.X)
        metrics = tuple(dict.fromkeys(each.quantity.metric for each in self.statements))
        goal = Goal(top.positive, top.costs, (), top.abstains, metrics, two_sided=True)
        if rows.predictions is None and rows.proven is None:
            if top.positive is None and not top.costs:
                goal = goal_for(self.model, y, goal)
            return Observed.of(self.model, X, y, goal, threat)
        return Reported.of(rows.predictions, rows.proven, y, threat).observed(goal)

    def count(self, rows: Data, observed: Observed) -> Mapping[str, Counts]:
        groups = rows.group_codes
        return counted(self.statements, observed, rows.y, groups, Slices.of(rows.slices, groups))

    def unwatched_slices(self, rows: Data) -> list[str]:
        parts = rows_by_slice(self.statements, Slices.of(rows.slices))
        if (
            rows.slices is None
            or not parts
            or (is_watched := np.any(list(parts.values()), axis=0)).all()
        ):
            return []
        return [
            f"{(~is_watched).sum():,} rows are in slices that were not certified"
            f"{such_as(rows.slices[~is_watched].map(str), FEWEST_NAMED)}. They count in the totals "
            "alone."
        ]

    def with_alarms(self, batch: Batch, earlier: Sequence[Batch]) -> Batch:
        raised, found = alarms_in(earlier), []
        for each in self.statements:
            if each.delta and each.key not in raised:
                against = each.against(counts_of(each, [*earlier, batch]))
                if log_change_evidence(*against, each.rate) >= -np.log(each.delta):
                    found.append(each.key)
        return replace(batch, alarms=found)

    def bound(self, statement: Statement, counts: Array) -> float:
        """On the guaranteed side, from these batches."""
        bad, good = counts[:, :2].sum(axis=0)
        limit = anytime_limit(bad, good, self._delta_of(statement.certificate))
        return float(statement.quantity.metric.of_rate(limit))

    def _delta_of(self, certificate: Certificate) -> float:
        """The classes' bounds divide δ, so that they hold together."""
        n_lines = 1 if certificate.label is None else max(1, len(self.top.per_class))
        return (1 - self.top.confidence_level) / n_lines

    def certificate(self, batches: Sequence[Batch]) -> Certificate:
        """The headline and its companions, from the batches alone."""
        batches = [each for each in batches if not each.withdrawn]
        doubts = [f"In {each.name}: {text}" for each in batches for text in each.warnings]
        doubts += [_AFTER_ALARM] * bool(alarms_in(batches))
        # Each later batch answers the question anew, so an earlier rise does not count.
        violations = tuple(e for latest in labelled(batches)[-1:] for e in latest.violations)
        further = [text for each in batches for text in each.assumptions]

        def anew(own: Certificate) -> Certificate:
            statement = Statement(own, "other")
            counts, metric = counts_of(statement, batches), statement.quantity.metric
            bad, good = counts[:, :2].sum(axis=0)
            bound, seen = (
                self.bound(statement, counts),
                float(metric.of_rate(bad / (bad + good) if bad + good else 1)),
            )
            # The first that is no violation says where the certified rows came from.
            kept = [e for e in own.assumptions if e not in (*own.violations, ONE_TRY)][1:]
            assumed = [each.format(statement.quantity.population.unit) for each in _ASSUMED]
            found = replace(
                own,
                bound=bound,
                side=metric.side,
                method=METHOD,
                empirical=seen,
                n=round(bad + good),
                terms={"empirical": seen, "confidence": bound - seen},
                parameters={"delta": self._delta_of(own), "batches": len(counts)},
                assumptions=tuple(dict.fromkeys([*assumed, *kept, *further])),
                labelled_only=own.labelled_only or any(each.lacks_labels for each in batches),
                period=None,
                provisos=tuple(dict.fromkeys(e for each in batches for e in each.provisos)),
                prevalence=None,
                designed_classes=False,
                violations=violations,
                warnings=tuple(doubts),
                remarks=(_EVERY_LOOK,),
            )
            return voided(found) if violations else found

        return amended(self.top, anew)


def labelled(batches: Sequence[Batch]) -> list[Batch]:
    """Those that count: they have labels, and were not withdrawn."""
    return [each for each in batches if each.counts is not None and not each.withdrawn]


def alarms_in(batches: Sequence[Batch]) -> dict[str, int]:
    """For each broken statement's key, the number of the labelled batch that showed it."""
    return {key: i for i, each in enumerate(labelled(batches), 1) for key in each.alarms}


def counts_of(statement: Statement, batches: Sequence[Batch]) -> Array:
    """A row for each labelled batch."""
    measure = statement.measure
    found = [
        each.counts.get(measure, (0,) * 4) for each in labelled(batches) if each.counts is not None
    ]
    return np.reshape(np.array(found, dtype=float), (-1, 4))
