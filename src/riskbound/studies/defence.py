"""How much defence to buy: a named model trained at each attack size, and certified at all."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from riskbound.bounds.rounding import percent_up
from riskbound.certification.certificate import Certificate, as_warnings, conditions_of, limit_of
from riskbound.certification.decisions.evaluation import Evaluation
from riskbound.certification.intake import as_data, checked_for_training, memory_of
from riskbound.certification.job import Job, without_wild_rows
from riskbound.certification.ledger import Ledger
from riskbound.certification.methods.holdout import prepare_after
from riskbound.certification.proof import is_attack_harmless
from riskbound.certification.selection.named_models import MODELS
from riskbound.certification.spec import Spec
from riskbound.certification.training import Training, Untrained
from riskbound.inputs import Estimator, Seed, as_generator, check_int
from riskbound.parallel import Progress, run_tasks
from riskbound.predictors.fitted import FittedModel
from riskbound.quantities.goal import Goal
from riskbound.stages import announced
from riskbound.studies.rows import attack_in_words, attack_sizes, require_no_violation
from riskbound.studies.sweep_answers import ALL_COLLAPSED, Answer, is_gain
from riskbound.threat import Attack, RelativeRadius


@dataclass(frozen=True, eq=False, repr=False)
class DefenceSweep:
    """A table with one row for each size of the training attack and of the real one.

    Attributes
    ----------
    table : DataFrame
        It has `training_eps`, `eps`, the `model`, its `test_error` on the held-out rows, the
        `certificate`, and whether the model has collapsed to `one_answer`. The certificates hold
        for all rows at once, so any row may be chosen.
    certificates : list of Certificate
        The certificate behind each row.
    estimators : dict
        The fitted models, by `training_eps`.
    eps_unit : str
        What both sizes are measured in.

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
        """Give a copy of the table."""
        return self.table.copy()

    @property
    def best(self) -> pd.DataFrame:
        """Pick, for each attack, the row with the smallest bound; of equals, the least defence."""
        return self.table.loc[self.table.groupby("eps")["certificate"].idxmin()]

    @property
    def answers(self) -> list[Answer]:
        """Say whether defence lowers the bound under the largest useful attack, and without one."""
        attacked = self.best[1:]
        # Against too large an attack every bound is vacuous, which says nothing about defence.
        useful = [row for row in attacked.index if not self.certificates[row].vacuous]
        eps = attacked["eps"][useful[-1] if useful else attacked.index[0]]
        return [
            self._answer("Does defence lower the bound on the error under attack?", eps),
            self._answer("Does defence lower the bound on the clean error?", 0.0),
        ]

    def _answer(self, question: str, eps: float) -> Answer:
        """Compare the undefended model's bound against one attack with the best defended one's."""
        settings = self.table[self.table["eps"] == eps]
        plain = self.certificates[settings.index[0]]
        defended = settings[(settings["training_eps"] > 0) & ~settings["one_answer"]]
        if defended.empty:
            return Answer(question, "one answer", ALL_COLLAPSED)
        best = defended.iloc[defended["certificate"].argmin()]
        against = f"against an attack of {attack_in_words(eps, self.eps_unit)}, " if eps else ""
        figures = (
            f"{against}the proven bound is {percent_up(plain.bound)} without defence and "
            f"{percent_up(best['certificate'])} with the best one, which trains against "
            f"{attack_in_words(best['training_eps'], self.eps_unit)}"
        )
        if min(plain.bound, best["certificate"]) >= plain.baseline:
            return Answer(question, "vacuous", f"Not provably: {figures}, and both are vacuous.")
        if is_gain(plain.bound, best["certificate"], plain.baseline):
            return Answer(question, "yes", f"Yes: {figures}.")
        return Answer(question, "no", f"No: {figures}.")

    def summary(self) -> list[str]:
        """Write the findings: for each attack from the largest down, and then for none."""
        return [*self.statements(), str(self.answers[-1])]

    def statements(self) -> list[str]:
        """State in full the least bound against each attack, from the largest down."""
        bounds = self.table.set_index(["eps", "training_eps"])["certificate"]
        sentences = []
        for row, eps, chosen in self.best[["eps", "training_eps"]][:0:-1].itertuples():
            top = self.certificates[row]
            sentences.append(
                f"Against eps {attack_in_words(eps, self.eps_unit)}, train at "
                f"{attack_in_words(chosen, self.eps_unit)}: with "
                f"{100 * top.confidence_level:.10g}% confidence, that model {limit_of(top)}, even "
                f"if {top.attack}{conditions_of(top)}. "
                f"Undefended, the bound is {percent_up(bounds[eps, 0])}."
                + (" That is vacuous: no better than guessing." if top.vacuous else "")
                + "".join(f" {remark}" for remark in top.remarks)
            )
        return sentences

    def __repr__(self) -> str:
        bounds = self.table.pivot(index="training_eps", columns="eps", values="certificate")
        return "\n".join([bounds.map(percent_up).to_string(), *self.summary()])

    def _repr_html_(self) -> str:
        # Drawing takes matplotlib, which only a notebook should have to load.
        from riskbound.report.sweep_notebook import defence_output

        typical = self.certificates[-1]
        proven = [*self.statements(), *as_warnings(typical.warnings), *typical.assumptions]
        return defence_output(self.table, self.eps_unit, self.answers, proven)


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
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
    assume: Any = None,
) -> DefenceSweep:
    """Train a model against each attack size, and bound its error under each, on one split.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_rows, n_features)
        The rows.
    y : array of shape (n_rows,)
        The true class of each row.
    eps : list of float or str
        Attack sizes, all numbers or all like "0.1sd" or "5%". 0 is always added.
    model : str, default="trees"
        A name, as for `CertifiedClassifier`. Kernels cannot train against an attack, so the attack
        only decides their settings.
    n : int, optional
        The number of rows that train, by default half. The others are counted.
    attack_norm : {1, 2, "inf"}, default="inf"
        The attacker may add any Δ to a row with ‖Δ / eps‖ ≤ 1 in this norm. Under "inf", every
        feature can move by its full radius at once.
    feature_range : (low, high), optional
        Two numbers, or two arrays with one for each feature. No value is moved out of this range,
        or further out of it.
    fixed : list of str or int, optional
        The names or positions of columns that the attacker cannot change.
    attack : Attack, optional
        A fuller description of the attacker, in place of `attack_norm`, `feature_range` and
        `fixed`. `eps` then holds multiples of its moves. Categories and missing values can change
        at every size above 0.
    confidence_level : float, default=0.95
        The least probability that all the certificates are true together.
    random_state : int, default=0
        Seeds the split and the training.
    n_jobs : int, optional
        The number of parallel workers. The result does not depend on it.
    progress : callable, optional
        Is called with the number of finished models and their total.
    assume : str or list of str, optional
        Checks on the rows to overrule, such as "distinct-rows" or "feature:age". The certificate
        lists each as an assumption. docs/checks.md has the names.

    Returns
    -------
    DefenceSweep
        The models, and a bound for each of them under each attack.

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
    amounts, unit, unit_name = attack_sizes(eps)
    if not isinstance(model, str) or model not in MODELS:
        raise ValueError(f"Unknown model {model!r}. Choose {', '.join(MODELS)}.")
    if len(amounts) < 2:
        raise ValueError("There is no attack to defend against. Give an eps above 0.")
    # With one seed, all sizes get the same order of the rows.
    seed = int(as_generator(random_state).integers(2**63))
    if attack is not None and RelativeRadius.parse(unit):
        raise ValueError("With an attack's own moves, eps holds multiples of them, such as 0.5, 1.")
    whole = Attack.of(attack, unit if attack is None else None, attack_norm, feature_range, fixed)
    data, whole = checked_for_training(
        as_data(X, y), model, whole, Goal(), assume, takes_groups=False, takes_time=False
    )
    n = len(data) // 2 if n is None else check_int("n", n, least=10)
    if n >= len(data):
        raise ValueError(f"n must leave some of the {len(data):,} rows for testing; got {n}.")
    attacks = [whole.scaled(each) for each in amounts]
    unit_name = unit_name if attack is None else "multiples of the attack"
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        # Each job claims all of δ, and `_defend` divides that among the table's cells.
        jobs = [
            Training(Untrained(model), Spec(attack=size, seed=seed)).job(
                Ledger(data, confidence_level)
            )
            for size in attacks
        ]
    # Without an attack no row is moved forward to measure it, yet all must share one split.
    jobs = [replace(each, splits=jobs[-1].splits) for each in jobs]
    tasks = [partial(_defend, position, n) for position in range(len(jobs))]
    models, proven = zip(*run_tasks(tasks, (jobs,), n_jobs, progress), strict=True)
    certificates = [each for own in proven for each in own]
    require_no_violation(certificates[0].violations)
    announced([e for e in certificates[-1].warnings if e not in data.findings.warnings])
    columns = {
        "training_eps": np.repeat(amounts, len(amounts)),
        "eps": np.tile(amounts, len(amounts)),
        "model": [each.model for each in certificates],
        "test_error": [each.empirical for each in certificates],
        "certificate": [each.bound for each in certificates],
        # Each model's first certificate is the one without an attack.
        "one_answer": np.repeat([_has_one_answer(own[0]) for own in proven], len(amounts)),
    }
    estimators = dict(zip(amounts, models, strict=True))
    return DefenceSweep(pd.DataFrame(columns), certificates, estimators, unit_name)


def _has_one_answer(certificate: Certificate) -> bool:
    """Tell whether a model is right on every row of one class, and on no other."""
    errors = sorted(each.empirical for each in certificate.per_class.values())
    return errors == [0, *[1] * (len(errors) - 1)]


def _defend(position: int, n: int, jobs: list[Job]) -> tuple[Estimator, list[Certificate]]:
    """Train against one size of the attack, and certify that model against every size."""
    prepared = prepare_after(jobs[position], n)
    data = jobs[position].data
    vars(prepared.model)["seen_rows_"] = memory_of(data[prepared.training.index])
    predictor = FittedModel(prepared.model, str(prepared.candidate))
    counted = data[prepared.held_out.index]
    certificates: list[Certificate] = []
    for job in jobs:
        first, _ = job.splits.after(n)
        _, claim = without_wild_rows(job, first, first, job.claim(first))
        claim = replace(claim, budget=claim.budget.shared(len(jobs) ** 2))
        # One test for drift is enough, and more would raise false alarms.
        is_first_cell = position == 0 and not certificates
        decision = Evaluation(counted, claim, Goal(), tests_drift=is_first_cell).decide(predictor)
        remarks = predictor.remarks(counted, claim.threat, is_attack_harmless(decision.certificate))
        certificates.append(decision.remarking(remarks).certificate)
    return prepared.model, certificates
