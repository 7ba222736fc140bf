"""A model's predictions, and an outside verifier's verdicts, taken as the rows report them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from riskbound.data import Data, Findings
from riskbound.inputs import Array, Estimator, Rows, take
from riskbound.options import option
from riskbound.predictors.fitted import FittedModel, require_shared_labels
from riskbound.predictors.observed import Observed, outcomes_of
from riskbound.predictors.predictor import Predictor, Setting
from riskbound.predictors.remarks import constant_predictions
from riskbound.predictors.reported_numbers import ReportedNumbers
from riskbound.quantities.goal import Goal
from riskbound.seen import SeenRows
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.engine import predict
from riskbound.verification.queries import search_by_queries

_ROWS_SEARCHED = 500
_QUERIES = 200
_NO_PREDICTIONS = (
    "Without the answers, a row that is not proven counts as wrong with no attack too."
)
_PROVEN_IS_RIGHT = "A row is marked as proven only if the model gives it its true class."


@dataclass(frozen=True, eq=False)
class Reported(Predictor):
    """Reads the `predictions` and the `proven` marks that come with the rows.

    `verdicts` names the column of those marks. With a `fitted` model, the predictions are its own.
    Without any predictions, a row is right if it is proven, and may else be wrong.
    """

    name: str
    verdicts: str | None = None
    fitted: FittedModel | None = None

    @classmethod
    def of(cls, data: Data, verdicts: str | None = None) -> "Reported":
        """Stand for the model behind these rows' predictions or verdicts."""
        source = "verdicts" if data.predictions is None else "predictions"
        return cls(f"the model behind the {source}", verdicts)

    @property
    def model(self) -> Estimator | None:  # type: ignore[override]
        """Give the fitted model whose predictions the verdicts are about, if it is at hand."""
        return None if self.fitted is None else self.fitted.model

    @property
    def known_rows(self) -> SeenRows | None:  # type: ignore[override]
        """Give the rows of an earlier result on the fitted model, if there was one."""
        return None if self.fitted is None else self.fitted.known_rows

    def attack_meant_by(self, asked: Attack, data: Data) -> Attack:
        if self.verdicts is None:
            return Attack(0.0)
        if self.fitted is None:
            attack = asked.filled_from(Attack(0.0))
        else:
            attack = self.fitted.attack_meant_by(asked, data)
        if attack.needs_rows or not attack.is_active:
            raise ValueError(
                f"{option('proven')} needs the attack that the verifier covered, in the file's "
                f"units. Give it with {option('eps')} or {option('move')}."
            )
        return attack

    def facing(self, attack: Attack, data: Data, measured_on: Rows | None = None) -> Setting:
        predictor = self
        findings = Findings()
        if self.fitted is not None:
            # The model itself is only run, and faces no attacker here.
            fitted, _, findings = self.fitted.facing(attack.scaled(0), data)
            assert isinstance(fitted, FittedModel)
            predictor = Reported(self.name, self.verdicts, fitted)
        elif data.predictions is not None:
            require_shared_labels(np.unique(data.predictions), data.y)
        if self.verdicts is None:
            return Setting(predictor, ThreatModel.none(), findings)

        X = attackable(data.X)
        threat = attack.on(X)
        threat.require_classes(data.y, np.array(data.schema.classes, dtype=object))
        assumptions = [*threat.assumptions(X), trusted_verifier(self.verdicts)]
        if predictor.model is not None:
            predictor._require_no_attack(predictor.model, data, threat)
        elif data.predictions is None:
            assumptions.append(_PROVEN_IS_RIGHT)
        findings += Findings(assumptions=tuple(assumptions), warnings=threat.doubts(X))
        return Setting(predictor, threat, findings)

    def goal_as_it_is(self, goal: Goal, data: Data) -> Goal:
        if self.fitted is not None:
            return self.fitted.goal_as_it_is(goal, data)
        labels = data.y if data.predictions is None else [*data.y, *data.predictions]
        return goal.for_classes(np.unique(labels))

    def goal_with_metrics(self, goal: Goal, data: Data, threat: ThreatModel) -> Goal:
        goal = goal.with_metrics(False, data.groups is not None, data.slices is not None)
        if goal.abstain:
            raise ValueError(
                f"{option('abstain', True)} needs scores, which predictions and verdicts do not "
                "give."
            )
        if goal.two_sided and self.model is None and data.predictions is None:
            raise ValueError(
                f"{option('two_sided', True)} needs the answers too. Add {option('predictions')} "
                f"or {option('model')}."
            )
        return goal

    def observe(self, data: Data, goal: Goal, threat: ThreatModel) -> Observed:
        y = data.y
        predictions = self._predictions(data)
        everyone = np.ones(len(y), dtype=bool)
        if data.proven is None and (threat.is_active or predictions is None):
            raise ValueError("an attack needs a model or verdicts")
        is_stable = everyone if data.proven is None else data.proven
        if predictions is None:
            at_worst = outcomes_of(y, is_stable, y, goal)
            at_best = outcomes_of(y, everyone, y, goal)
            observed = Observed(at_worst, at_worst, at_best, _right_only_where(is_stable, y))
            # Without the predictions, as little is known of the clean rows as of the attacked.
            observed = observed.with_best_case(~everyone)
            return replace(observed, clean=observed.at_worst, is_clean_known=False)
        clean = outcomes_of(predictions, everyone, y, goal)
        at_worst = outcomes_of(predictions, is_stable | ~threat.attacks(y), y, goal)
        observed = Observed(clean, at_worst, clean, predictions)
        # A verifier's verdicts say nothing of the rows that are wrong already.
        return observed.with_best_case(~threat.attacks(y)) if threat.is_active else observed

    def remarks(self, data: Data, threat: ThreatModel, is_attack_harmless: bool) -> tuple[str, ...]:
        predictions = self._predictions(data)
        return (_NO_PREDICTIONS,) if predictions is None else constant_predictions(predictions)

    def _predictions(self, data: Data) -> Array | None:
        """Give the model's predictions, or else those that came with the rows."""
        return data.predictions if self.model is None else predict(self.model, data.X)

    def _require_no_attack(self, model: Estimator, data: Data, threat: ThreatModel) -> None:
        """Refuse verdicts that a quick search disproves, as those on another model would be."""
        is_safe = self.observe(data, Goal(), threat).at_worst.right
        rng = np.random.default_rng(0)
        safe = np.flatnonzero(is_safe & threat.attacks(data.y))
        rows = np.sort(rng.permutation(safe)[:_ROWS_SEARCHED])
        if not len(rows):
            return
        attacks = search_by_queries(model, take(data.X, rows), data.y[rows], threat, _QUERIES, rng)
        if attacks.fooled.any():
            raise ValueError(
                f"Row {data.numbers[rows[attacks.fooled.argmax()]]} is marked as proven, yet this "
                f"attack changes its answer, as it does for {attacks.fooled.sum():,} of the "
                f"{len(rows):,} such rows that were tried. Check the verifier's model, radius, "
                "norm and units."
            )


def predictor_for(
    model: Estimator | None, data: Data, name: str, half_width: float | None = None
) -> Predictor:
    """Choose how to judge rows: by what they report, where they do, or else by the model.

    Reported numbers get the `half_width` that their run certified.
    """
    if half_width is not None and data.predictions is not None:
        return ReportedNumbers(half_width, name)
    fitted = None if model is None else FittedModel(model, name)
    if fitted is not None and data.proven is None and data.predictions is None:
        return fitted
    return Reported(name, fitted=fitted if data.predictions is None else None)


def attackable(X: Rows) -> Rows:
    """Give the rows or, where no features were read, one unknown column that stands for all."""
    return X if X.ndim != 2 or X.shape[1] else np.full((1, 1), np.nan)


def trusted_verifier(column: str) -> str:
    """Write the assumption that the verdicts in this column are right."""
    return (
        f"An outside verifier is right wherever {column!r} says that a row is proven: no change "
        "that this attack allows alters the model's answer to it. It judged each row on its "
        "own, with settings that were fixed beforehand. riskbound has not proven this."
    )


def _right_only_where(is_right: Array, y: Array) -> Array:
    """Make up predictions that equal the label on these rows, and are another class elsewhere."""
    codes, labels = pd.factorize(y)
    return np.asarray(labels[np.where(is_right, codes, (codes + 1) % len(labels))])
