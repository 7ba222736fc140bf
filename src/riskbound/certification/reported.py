"""A model's answers, and an outside verifier's verdicts, taken as they are reported."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from riskbound.certification.certificate import Certificate
from riskbound.certification.claim import Claim, Theorem
from riskbound.certification.decisions.decision import Counted, Decision
from riskbound.certification.decisions.observed import Observed, of_answers
from riskbound.certification.methods.holdout import count_errors, mean_bound
from riskbound.checks.timeline import Timeline
from riskbound.data import Data
from riskbound.inputs import Array, Estimator
from riskbound.quantities.goal import Goal
from riskbound.threat import ThreatModel


@dataclass(frozen=True, eq=False)
class Reported:
    """Where there are no `answers`, a row is right if it `is_stable`, and may else be wrong."""

    answers: Array | None
    is_stable: Array
    y: Array

    @classmethod
    def of(
        cls, answers: Array | None, proven: Array | None, y: Array, threat: ThreatModel
    ) -> "Reported":
        if proven is None:
            if threat.is_active or answers is None:
                raise ValueError("an attack needs a model or verdicts")
            return cls(answers, np.ones(len(y), dtype=bool), y)
        return cls(answers, proven if answers is None else proven | ~threat.attacks(y), y)

    @property
    def wrong(self) -> Array:
        return ~self.is_stable if self.answers is None else self.answers.astype(object) != self.y

    @property
    def unsafe(self) -> Array:
        return self.wrong | ~self.is_stable

    @property
    def worst_answers(self) -> Array:
        """The answers or, if only verdicts are known, another class for each unproven row."""
        if self.answers is not None:
            return self.answers
        codes, labels = pd.factorize(self.y)
        return np.asarray(labels[np.where(self.is_stable, codes, (codes + 1) % len(labels))])

    def __getitem__(self, rows: Array) -> "Reported":
        answers = None if self.answers is None else self.answers[rows]
        return Reported(answers, self.is_stable[rows], self.y[rows])

    def theorem(self, groups: Array | None) -> Theorem:
        return partial(mean_bound, self.wrong, self.unsafe, self.y, groups)

    def certificate(self, claim: Claim, data: Data, name: str) -> Certificate:
        claim = claim.after_counting(Timeline.of(data), self.y, self.wrong, self.unsafe)
        return count_errors(claim, self.wrong, self.unsafe, self.y, data.group_codes, name)

    def decision(self, rows: Counted, model: Estimator) -> Decision:
        goal = rows.goal.with_metrics(False, rows.groups is not None)
        if goal.abstain:
            raise ValueError("--abstain needs scores, which predictions and verdicts do not give.")
        if self.answers is None and goal.two_sided:
            raise ValueError("--two-sided needs the answers too. Add --predictions or --model.")
        return replace(rows, goal=goal).decision(model, self.observed(goal))

    def observed(self, goal: Goal) -> Observed:
        """No attack is in hand. Without the answers, neither is any mistake."""
        answers = self.y if self.answers is None else self.answers
        at_worst = of_answers(answers, self.is_stable, self.y, goal)
        at_best = of_answers(answers, np.ones(len(self.y), dtype=bool), self.y, goal)
        return Observed(
            at_worst if self.answers is None else at_best, at_worst, at_best, self.worst_answers
        )
