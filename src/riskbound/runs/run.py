"""A stored run: a certificate and the model that it speaks of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskbound.certification.certificate import Certificate, attach_subject, attack_of
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.intake import announced
from riskbound.inputs import Array, Estimator, as_rows
from riskbound.preprocessing.step import UnverifiableError
from riskbound.quantities.goal import Goal
from riskbound.runs.stored import NO_MODEL, StoredRun
from riskbound.seen import SeenRows
from riskbound.verification.categories import unknown_categories
from riskbound.verification.engine import Verification, predict
from riskbound.verification.scores import verifiable_scorer
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.wrappers import Wrapper, unwrap


@dataclass(frozen=True, eq=False, repr=False)
class Run(Wrapper):
    """What `riskbound certify --out` wrote.

    Attributes
    ----------
    certificate : the headline guarantee, with its companions.
    model : the model with its preprocessing. `certify` and `robust_error` take it. It is None in
        a run of predictions or verdicts alone.
    scorecard : the metrics, which hold together. With no goal, just the headline.
    record : the content of certificate.json.
    known_rows, assume : for the checks on later rows: what it was made from, and what it overruled.
    goal_ : what `compare` asks of a challenger to this run.

    References
    ----------
    docs/runs.md has the format.

    Examples
    --------
    >>> from riskbound import load_run
    >>> from riskbound.cli import main
    >>> main("certify wine --model linear --out run".split())  # doctest: +ELLIPSIS
    With 95% confidence, ...
    >>> run = load_run("run")
    >>> run.certificate.method, run.record["n_rows"]
    ('holdout', 178)
    """

    record: Mapping[str, Any]
    model: Estimator
    folder: Path
    certificate: Certificate
    scorecard: Scorecard
    known_rows: SeenRows | None = None
    assume: Sequence[str] = ()
    goal_: Goal | None = None

    @property
    def estimator_(self) -> Estimator:
        if self.model is None:
            raise ValueError(f"{self.folder} {NO_MODEL}")
        return self.model

    def predict(self, X: Any) -> Array:
        """Each row's class, or None where it abstains. A DataFrame's columns are matched by name.

        It warns of categories that the model does not know.
        """
        X = as_rows(X)
        announced(unknown_categories(self.estimator_, X, fewest_named=1), stacklevel=2)
        answers = predict(self.estimator_, X)
        return (
            answers if self.certificate.abstains else answers.astype(self.estimator_.classes_.dtype)
        )

    def scores(self, X: Any) -> Array:
        """The number that the certificate's `threshold`, or else 0, is compared with.

        It is the positive class's lead or, where there is none, that of the best class.
        """
        scorer, positive = verifiable_scorer(self.estimator_), self.certificate.positive
        own = ThresholdClassifier.within(self.estimator_)
        return (own or ThresholdClassifier(self.estimator_, scorer, positive, 0.0)).scores(X)

    def stable(self, X: Any) -> Array:
        """Whether each answer is proven to stay the same under the certified attack.

        A row's true class is unknown here, so every row is taken to attack, also if the certificate
        is about attackers of some classes only. A pass is no answer, and so is not stable.
        Nor is any answer of a model that only an outside verifier can verify.
        """
        X = unwrap(self.estimator_).aligned(as_rows(X))
        threat = attack_of(self.certificate).on(X).for_every_class()
        answers = predict(self.estimator_, X)
        try:
            proven = Verification(self.estimator_, X, answers, threat).proven
        except UnverifiableError:
            if not self.record["reading"].get("proven"):
                raise
            proven = np.zeros(len(answers), dtype=bool)
        return np.asarray(proven & pd.notna(answers))

    def outside_range(self, X: Any) -> Array:
        """Whether each row has a value outside the declared range. It is used as it is."""
        X = unwrap(self.estimator_).aligned(as_rows(X))
        return attack_of(self.certificate).on(X).n_outside(X) > 0

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}: {self.certificate!r})"


def run_of(stored: StoredRun) -> Run:
    model = stored.remembering_model()
    attach_subject(model, None, stored.certificate, *stored.scorecard)
    return Run(
        record=stored.written,
        model=model,
        folder=stored.folder,
        certificate=stored.certificate,
        scorecard=stored.scorecard,
        known_rows=stored.known_rows,
        assume=stored.assume,
        goal_=stored.goal,
    )


def load_run(folder: str | PathLike[str]) -> Run:
    """Open a run. Nothing in it is unpickled, and one that was altered is refused.

    References
    ----------
    docs/runs.md has the format.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from riskbound import load_run
    >>> from riskbound.cli import main
    >>> main("certify wine --model linear --out run".split())  # doctest: +ELLIPSIS
    With 95% confidence, ...
    >>> run = load_run("run")
    >>> run.predict(load_wine(as_frame=True).data[:1]).tolist()
    ['class_0']
    """
    return run_of(StoredRun.open_unaltered(Path(folder)))
