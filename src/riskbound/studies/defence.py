"""How much defence to buy: a named model trained at each attack size, and certified at all."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from riskbound.bounds.rounding import percent_up
from riskbound.certification.certificate import Certificate, in_words
from riskbound.certification.fitted import certify_claim
from riskbound.certification.job import Job, without_wild_rows
from riskbound.certification.methods.holdout import prepare_after
from riskbound.certification.overlap import announced
from riskbound.certification.selection.named_models import MODELS
from riskbound.certification.training import Training
from riskbound.inputs import Estimator, Seed, as_generator, as_rows, check_int
from riskbound.parallel import Progress, run_tasks
from riskbound.seen import SeenRows, value_keys
from riskbound.studies.rows import attack_sizes
from riskbound.studies.sweep import effect_on_clean_bound
from riskbound.threat import Attack, RelativeRadius


@dataclass(frozen=True, eq=False, repr=False)
class DefenceSweep:
    """A table with one row for each size of the training attack and of the real one.

    Attributes
    ----------
    table : `training_eps`, `eps`, the `model`, its `test_error` on the held-out rows, and the
        `certificate`. That column holds for all rows at once, so any row may be chosen.
    certificates : the `Certificate` behind each row.
    estimators : the fitted models, by `training_eps`.
    eps_unit : what both sizes are measured in.

    References
    ----------
    docs/theory/holdout.md has the proof.

    Examples
    --------
    >>> from riskbound import sweep_defence
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(200, random_state=0)
    >>> found = sweep_defence(X, y, eps=[0.5], model="linear", random_state=0)
    >>> found.table["training_eps"].tolist()
    [0.0, 0.0, 0.5, 0.5]
    """

    table: pd.DataFrame
    certificates: list[Certificate]
    estimators: dict[float, Estimator]
    eps_unit: str

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    @property
    def best(self) -> pd.DataFrame:
        """For each attack, the row with the smallest bound; of equals, the least defence."""
        return self.table.loc[self.table.groupby("eps")["certificate"].idxmin()]

    def summary(self) -> list[str]:
        """The findings: for each attack from the largest down, and then for none."""
        bounds = self.table.set_index(["eps", "training_eps"])["certificate"]
        sentences = []
        for row, eps, chosen in self.best[["eps", "training_eps"]][:0:-1].itertuples():
            top = self.certificates[row]
            sentences.append(
                f"Against eps {eps:g}, train at {chosen:g}: with "
                f"{100 * top.confidence_level:.10g}% confidence, that model {in_words(top)}, even "
                f"if {top.attack}. Undefended, the bound is {percent_up(bounds[eps, 0])}."
                + (" That is vacuous: no better than guessing." if top.vacuous else "")
                + "".join(f" {remark}" for remark in top.remarks)
            )
        clean = bounds[0].to_numpy()
        return [*sentences, f"Without an attack, {effect_on_clean_bound(clean[0], min(clean[1:]))}"]

    def __repr__(self) -> str:
        bounds = self.table.pivot(index="training_eps", columns="eps", values="certificate")
        return "\n".join([bounds.map(percent_up).to_string(), *self.summary()])


def sweep_defence(
    X: Any,
    y: Any,
    *,
    eps: Any,
    model: str = "trees",
    n: int | None = None,
    attack_norm: Any = "inf",
    feature_range: Any = None,
    fixed: Any = None,
    attack: Attack | None = None,
    confidence_level: float = 0.95,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> DefenceSweep:
    """Train a model against each attack size, and bound its error under each, on one split.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_rows, n_features).
    y : labels of shape (n_rows,).
    eps : attack sizes, all numbers or all like "0.1sd" or "5%". 0 is always added.
    model : a name, as for `CertifiedClassifier`. Kernels cannot train against an attack, so it
        only decides their settings.
    n : the rows that train, by default half. The others are counted.
    attack_norm, feature_range, fixed : as for `CertifiedClassifier`.
    attack : an `Attack`, in place of those three. `eps` then holds multiples of its moves.
        Categories and blanks can change at every size above 0.
    progress : called with the number of finished models and their total.

    References
    ----------
    docs/theory/holdout.md has the proof.

    Examples
    --------
    >>> from riskbound import sweep_defence
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(200, random_state=0)
    >>> found = sweep_defence(X, y, eps=[0.5], model="linear", random_state=0)
    >>> len(found.estimators), len(found.certificates)
    (2, 4)
    """
    X, (amounts, unit, unit_name) = as_rows(X), attack_sizes(eps)
    if not isinstance(model, str) or model not in MODELS:
        raise ValueError(f"Unknown model {model!r}. Choose {', '.join(MODELS)}.")
    if len(amounts) < 2:
        raise ValueError("There is no attack to defend against. Give an eps above 0.")
    n = X.shape[0] // 2 if n is None else check_int("n", n, least=10)
    if n >= X.shape[0]:
        raise ValueError(f"n must leave some of the {X.shape[0]:,} rows for testing; got {n}.")
    # With one seed, all sizes get the same order of the rows.
    seed = int(as_generator(random_state).integers(2**63))
    if attack is not None and RelativeRadius.parse(unit):
        raise ValueError("With an attack's own moves, eps holds multiples of them, such as 0.5, 1.")
    whole = Attack.of(attack, unit if attack is None else None, attack_norm, feature_range, fixed)
    attacks = [whole.scaled(each) for each in amounts]
    unit_name = unit_name if attack is None else "multiples of the attack"
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        jobs = [Training(model, each, confidence_level, seed).job(X, y) for each in attacks]
    tasks = [partial(_defend, position, n) for position in range(len(jobs))]
    models, proven = zip(*run_tasks(tasks, (jobs,), n_jobs, progress), strict=True)
    certificates = [each for own in proven for each in own]
    announced(certificates[-1].warnings, stacklevel=2)
    columns = {
        "training_eps": np.repeat(amounts, len(amounts)),
        "eps": np.tile(amounts, len(amounts)),
        "model": [each.model for each in certificates],
        "test_error": [each.empirical for each in certificates],
        "certificate": [each.bound for each in certificates],
    }
    estimators = dict(zip(amounts, models, strict=True))
    return DefenceSweep(pd.DataFrame(columns), certificates, estimators, unit_name)


def _defend(position: int, n: int, jobs: list[Job]) -> tuple[Estimator, list[Certificate]]:
    found = prepare_after(jobs[position], n)
    model, counted, certificates = found.model, found.held_out, []
    model.seen_rows_ = SeenRows(value_keys(found.training.X))
    for job in jobs:
        first, _ = job.splits.after(n)
        _, claim = without_wild_rows(job, first, first, job.claim(first))
        claim = replace(claim, budget=claim.budget.shared(len(jobs) ** 2))
        name = str(found.candidate)
        certificates.append(certify_claim(model, counted.X, counted.y, None, claim, name))
    return model, certificates
