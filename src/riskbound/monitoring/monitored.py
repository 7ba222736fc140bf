"""What was certified, set against the batches that have come since."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from riskbound.bounds.sequential import anytime_limit, log_change_evidence
from riskbound.certification.certificate import MONITOR, Certificate, amended, voided
from riskbound.certification.decisions.certified_slices import (
    require_same_slices,
    rows_by_slice,
    slice_columns,
)
from riskbound.certification.decisions.evaluation import GIVEN_SHARE
from riskbound.certification.decisions.moves import Moves
from riskbound.certification.decisions.slices import BLANK
from riskbound.certification.intake import checked_for_model, with_inherited
from riskbound.checks.inspection import UnfitRowsError
from riskbound.data import Data, Findings
from riskbound.drift.profile import Profile
from riskbound.inputs import FEWEST_NAMED, Array, Estimator, Rows
from riskbound.monitoring.batches import Batch, BatchCounts, alarms_in, labelled
from riskbound.monitoring.statements import Statement, count_outcomes, statements_of
from riskbound.predictors.fitted import FittedModel
from riskbound.predictors.observed import Observed
from riskbound.predictors.reported import attackable, predictor_for
from riskbound.preprocessing.table_coder import such_as
from riskbound.quantities import Population
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import BRIER
from riskbound.quantities.requirement import Requirement
from riskbound.quantities.residuals import Tolerance
from riskbound.runs.stored import StoredRun
from riskbound.seen import SeenRows
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.categories import unknown_categories

_SAMPLING = (
    "The {0}s of all batches were drawn independently, from the distribution that new {0}s will "
    "come from. For the alarm, each batch need only be such a sample of its own time.",
    "No row was labelled, and no batch was added or withdrawn, because of how the model did on it.",
)
_EVERY_LOOK = "It holds however often you look."
_AFTER_ALARM = (
    "The alarm has been raised. This bound is about all batches together, and new rows may be "
    "worse than their average."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Monitored:
    """The certificates that are tested on each batch, and what it takes to judge one.

    Attributes
    ----------
    headline, scorecard, requirements : what was certified.
    model : what that is about. Without one, a batch brings its predictions.
    profile : a summary of the certified rows, to notice changes against.
    known_rows, assume : the rows that may not come again, and the checks that were overruled.
    further_classes : the certified file's labels, beside those that the certificates name.
    """

    headline: Certificate
    scorecard: Sequence[Certificate] = ()
    requirements: Sequence[Requirement] = ()
    model: Estimator | None = None
    profile: Profile | None = None
    known_rows: SeenRows | None = None
    assume: Sequence[str] = ()
    further_classes: Sequence[Any] = ()

    @classmethod
    def of_run(cls, run: StoredRun) -> "Monitored":
        """Monitor all that a stored run certifies."""
        decision = run.record.decision
        return cls(
            headline=decision.certificate,
            scorecard=list(decision.scorecard),
            requirements=(decision.goal or Goal()).requirements,
            model=run.model,
            profile=run.profile,
            known_rows=run.known_rows,
            assume=run.asked.assume,
            further_classes=[*run.record.data.classes, *run.schema.classes],
        )

    @cached_property
    def statements(self) -> list[Statement]:
        """List the statements that can raise an alarm, each with its share of δ."""
        return statements_of(self.headline, self.scorecard, self.requirements)

    @property
    def is_regression(self) -> bool:
        """Tell whether the label is a number to predict."""
        return self.headline.interval is not None

    @cached_property
    def goal(self) -> Goal:
        """Give the goal by which a batch is judged as the certified rows were, from both sides."""
        headline = self.headline
        return Goal(
            positive=headline.positive,
            costs=headline.costs,
            abstain=headline.abstains,
            metrics=tuple(dict.fromkeys(each.quantity.metric for each in self.statements)),
            two_sided=True,
            interval=headline.interval,
            sets=headline.sets,
            tolerance=None if headline.tolerance is None else Tolerance.parse(headline.tolerance),
            cap=headline.cap,
        )

    @property
    def classes(self) -> list[Any]:
        """List every label that the certified rows or the model had, as far as that is known."""
        of_model = np.asarray(getattr(self.model, "classes_", ())).tolist()
        return list(dict.fromkeys([*self.headline.per_class, *of_model, *self.further_classes]))

    def checked(self, rows: Data, assume: Any) -> Data:
        """Send a labelled batch through the checks. One that was certified on is refused."""
        with warnings.catch_warnings(action="ignore"):
            rows = checked_for_model(
                rows,
                self.model if rows.X.size else None,
                assume=with_inherited(assume, self.assume),
                seen=self.known_rows,
                takes_groups=False,
                is_monitored=True,
            )
        if rows.findings.violations:
            raise UnfitRowsError(
                "Rows of this batch are among the certified ones, so nothing was added. "
                f"Give later ones. {rows.findings.violations[0]}"
            )
        require_same_slices(self.scorecard, rows)
        return rows

    def changes(self, X: Rows, predictions: Array | None) -> list[str]:
        """Say how these rows and their predictions differ from the certified ones."""
        changes = [] if self.profile is None else self.profile.notes(X, predictions)
        knows_categories = self.profile and any(each.categories for each in self.profile.columns)
        if self.model is None or knows_categories or X.ndim != 2:
            return changes
        return unknown_categories(self.model, X) + changes

    def threat_on(self, X: Rows) -> ThreatModel:
        """Carry the certified attack over to the columns of a batch."""
        return Attack.from_threat(self.headline.threat).on(attackable(X))

    def observe(self, rows: Data) -> Observed:
        """Work out what became of each row of a batch."""
        headline = self.headline
        is_grouped = headline.bounded.population is Population.GROUPS
        if is_grouped and rows.groups is None:
            raise ValueError(
                "The certificate is about groups of rows. Name the batch's groups too."
            )
        if not is_grouped and rows.groups is not None:
            raise ValueError(
                "The certificate is about independent rows, so a batch cannot have groups."
            )
        goal = self.goal
        predictor = predictor_for(self.model, rows, headline.model, headline.half_width)
        is_plain = goal.level is None and goal.positive is None and not goal.costs
        if isinstance(predictor, FittedModel) and is_plain:
            goal = predictor.goal_as_it_is(goal, rows)
        observed = predictor.observe(rows, goal, self.threat_on(rows.X))
        if BRIER not in goal.metrics:
            return observed
        probabilities = predictor.probabilities(rows, goal.positive)
        if probabilities is None:
            raise ValueError("The Brier score is monitored, so a batch needs the model and its X.")
        return replace(observed, clean=observed.clean.with_probabilities(probabilities))

    def count(self, rows: Data, observed: Observed) -> Mapping[str, BatchCounts]:
        """Count a batch's outcomes for each monitored number."""
        return count_outcomes(
            self.statements, observed, rows.y, rows.group_codes, rows.slices, self._moves(rows)
        )

    def _moves(self, rows: Data) -> Moves | None:
        """Bound a batch's predictions under attack, if their rise or fall is monitored."""
        if self.model is None or not any(each.move for each in self.statements):
            return None
        return Moves.of(self.model, rows.X, self.threat_on(rows.X))

    def uncertified_slices(self, rows: Data) -> list[str]:
        """Warn of a batch's rows that are in none of the certified slices."""
        if rows.slices is None:
            return []
        masks = rows_by_slice(self.scorecard, rows.slices)
        doubts = []
        for column, (_, cells) in zip(
            slice_columns(self.scorecard), rows.slices.items(), strict=False
        ):
            own = [mask for (by, _), mask in masks.items() if by == column.name]
            is_outside = ~np.any(own, axis=0)
            if own and is_outside.any():
                examples = such_as(
                    cells[is_outside].map(str, na_action="ignore").astype(object).fillna(BLANK),
                    FEWEST_NAMED,
                )
                doubts.append(
                    f"{is_outside.sum():,} rows are in slices that were not certified{examples}. "
                    "They count in the totals alone."
                )
        return doubts

    def with_alarms(self, batch: Batch, earlier: Sequence[Batch]) -> Batch:
        """Mark a batch with the statements that it is the first to break."""
        already_raised = alarms_in(earlier)
        broken = []
        for statement in self.statements:
            if statement.delta and statement.key not in already_raised:
                against = statement.against(counts_of(statement, [*earlier, batch]))
                if log_change_evidence(*against, statement.rate) >= -np.log(statement.delta):
                    broken.append(statement.key)
        return replace(batch, alarms=broken)

    def bound(self, statement: Statement, counts: Array) -> float:
        """Bound a statement's metric on its guaranteed side, from these batches' counts."""
        n_bad, n_good = counts[:, :2].sum(axis=0)
        limit = anytime_limit(n_bad, n_good, self._delta_of(statement.certificate))
        return float(statement.quantity.metric.of_rate(limit))

    def _delta_of(self, certificate: Certificate) -> float:
        """Give a bound's part of δ. The classes' bounds divide it, so that they hold together."""
        n_sharing = 1 if certificate.label is None else max(1, len(self.headline.per_class))
        return (1 - self.headline.confidence_level) / n_sharing

    def certificate(self, batches: Sequence[Batch]) -> Certificate:
        """Prove the headline and its companions anew, from the batches alone."""
        current = [batch for batch in batches if not batch.withdrawn]
        return amended(self.headline, partial(self._from_batches, batches=current))

    def _from_batches(self, certified: Certificate, batches: Sequence[Batch]) -> Certificate:
        """Bound the number that one certificate is about, from these batches."""
        statement = Statement(certified, "other")
        counts = counts_of(statement, batches)
        metric = certified.bounded.metric
        n_bad, n_good = counts[:, :2].sum(axis=0)
        bound = self.bound(statement, counts)
        observed = float(metric.of_rate(n_bad / (n_bad + n_good) if n_bad + n_good else 1))
        scope = replace(
            certified.scope,
            labelled_only=certified.labelled_only or any(batch.lacks_labels for batch in batches),
            period=None,
            prevalence=None,
            designed_classes=False,
            each_class=False,
        )
        unit = certified.bounded.population.unit
        # The batches are counted as they come, so their bound rests on no prevalence.
        assumptions = tuple(text for text in certified.findings.assumptions if text != GIVEN_SHARE)
        proven = replace(
            certified,
            bound=bound,
            side=metric.side,
            scope=scope,
            sampling=tuple(assumption.format(unit) for assumption in _SAMPLING),
            findings=Findings(assumptions=assumptions) + _findings_in(batches),
            method=MONITOR,
            empirical=observed,
            n=round(n_bad + n_good),
            terms={"empirical": observed, "confidence": bound - observed},
            parameters={"delta": self._delta_of(certified), "batches": len(counts)},
            remarks=(_EVERY_LOOK,),
        )
        return voided(proven) if proven.violations else proven


def _findings_in(batches: Sequence[Batch]) -> Findings:
    """Gather what the checks found in these batches."""
    doubts = [f"In {batch.name}: {text}" for batch in batches for text in batch.warnings]
    if alarms_in(batches):
        doubts.append(_AFTER_ALARM)
    return Findings(
        provisos=tuple(text for batch in batches for text in batch.provisos),
        assumptions=tuple(text for batch in batches for text in batch.assumptions),
        # Each later batch answers the question anew, so an earlier rise does not count.
        violations=tuple(text for batch in labelled(batches)[-1:] for text in batch.violations),
        warnings=tuple(doubts),
    )


def counts_of(statement: Statement, batches: Sequence[Batch]) -> Array:
    """Stack a statement's counts, with a row for each labelled batch."""
    rows = [(batch.counts or {}).get(statement.measure, (0,) * 4) for batch in labelled(batches)]
    return np.reshape(np.array(rows, dtype=float), (-1, 4))
