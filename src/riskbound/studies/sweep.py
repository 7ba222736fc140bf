"""Risk, complexity and the certificate over attack sizes, weight radii and sample sizes."""

from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any, cast

import numpy as np
import pandas as pd

from riskbound.bounds.rounding import percent_up
from riskbound.certification.certificate import (
    Certificate,
    Subject,
    amended,
    as_warnings,
    conditions_of,
    limit_of,
)
from riskbound.certification.claim import ONE_TRY
from riskbound.certification.intake import as_data, checked_for_training
from riskbound.certification.ledger import Ledger
from riskbound.certification.scope import Scope
from riskbound.complexity.rademacher import draw_signs
from riskbound.data.source import listed
from riskbound.inputs import Seed, as_generator, check_int, check_positive
from riskbound.models.norm_ball import RobustLinearClassifier, weight_ball
from riskbound.parallel import Progress
from riskbound.quantities import Population
from riskbound.quantities.goal import Goal
from riskbound.studies import sweep_answers, sweep_grid, sweep_local
from riskbound.studies.rows import StudyRows, attack_sizes
from riskbound.studies.sweep_answers import Answer, setting_in_words
from riskbound.studies.sweep_cells import Experiment
from riskbound.studies.sweep_comparison import SweepComparison
from riskbound.threat import Attack

_BALANCED = "Each class's rows were drawn independently, from the distribution of its new rows."


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """What training against an attack does to the complexity, the bound and the held-out error.

    Printing a sweep, or showing it in a notebook, gives the answers.

    Attributes
    ----------
    table : DataFrame
        One row for each sample size, weight radius and attack size. docs/sweep.md lists its
        columns. Only the four that end in "certificate" are guarantees. Each of those columns holds
        for all rows at once.
    certificates : list of Certificate
        The certificate behind each row. It speaks of the scaled features.
    eps_unit : str
        What the column `eps` is measured in.
    comparison : object
        The settings of the largest sample size, on which the `answers` rest.
    local : list of float
        The local radii that were asked for.
    cautions : list of str
        Sentences on what may make the comparison unfair, such as a grid that is too narrow.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound import sweep
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(200, random_state=0)
    >>> found = sweep(X, y, eps=[0.5], radius=2, n_draws=3, random_state=0)
    >>> found.table["eps"].tolist()
    [0.0, 0.5]
    """

    table: pd.DataFrame
    certificates: list[Certificate]
    eps_unit: str
    comparison: SweepComparison
    local: list[float]
    cautions: list[str]

    def to_frame(self) -> pd.DataFrame:
        """Give a copy of the table."""
        return self.table.copy()

    @property
    def best(self) -> pd.Series:
        """Pick the row with the smallest certificate. Every row's bounds the clean error too."""
        return self.table.iloc[self.table["certificate"].argmin()]

    @property
    def answers(self) -> list[Answer]:
        """Answer the three questions, each with its `question`, `verdict` and `sentence`.

        Does defence lower the complexity? Does that tighten the bound on the clean error? Does it
        help on held-out rows?
        """
        return sweep_answers.answers(self.comparison)

    @property
    def attack_tightens_clean_bound(self) -> bool:
        """Tell whether some attack gave a smaller bound on the clean error than none, as printed.

        A vacuous bound does not count, and nor does that of a model with one answer.
        """
        return self.answers[1].verdict == "yes"

    def summary(self) -> list[str]:
        """Write the three questions with their answers, the cautions, and what is proven."""
        return [*map(str, self.answers), *self.cautions, *self.statements()]

    def statements(self) -> list[str]:
        """State in full the least bound on the clean error, and give the least hold-out bounds."""
        best = [setting for setting in self.comparison.by_bound if setting is not None]
        setting = min(best, key=itemgetter("clean_certificate"))
        # The comparison holds the table's last rows.
        least = self.certificates[cast(int, setting.name) - len(self.comparison.table)].clean
        sentences = [
            f"With {100 * least.confidence_level:.10g}% confidence, shared over "
            f"{self.comparison.n_settings} settings, the model with the best bound from the "
            f"complexity ({setting['n']:,} rows, {setting_in_words(setting, self.eps_unit)}) "
            f"{limit_of(least)} when nobody attacks{conditions_of(least)}."
            + (" That is vacuous: no better than guessing." if least.vacuous else "")
        ]
        column = "clean_holdout_certificate"
        undefended, defended = self.comparison.best(column)
        with_defence = "" if defended is None else f" and {percent_up(defended[column])} with it"
        sentences.append(
            "Counting errors on the held-out rows instead bounds the same error by "
            f"{percent_up(undefended[column])} at best without defence{with_defence}."
        )
        if fixed := self.certificates[-1].fixed:
            sentences.append(f"No attack here moves these columns: {listed(fixed)}.")
        return sentences

    def __repr__(self) -> str:
        return "\n".join(self.summary())

    def _repr_html_(self) -> str:
        # Drawing takes matplotlib, which only a notebook should have to load.
        from riskbound.report.sweep_notebook import sweep_output

        typical = self.certificates[-1]
        cautions = [*self.cautions, *as_warnings(typical.warnings)]
        proven = [*self.statements(), *typical.assumptions]
        return sweep_output(self.comparison, self.table, self.local, cautions, proven)


def sweep(
    X: Any,
    y: Any,
    *,
    eps: Any = None,
    radius: Any = None,
    n: Any = None,
    local: Any = None,
    attack_norm: Any = "inf",
    weight_norm: int = 1,
    fit_intercept: bool | None = None,
    feature_range: Any = None,
    fixed: Any = None,
    standardize: bool = False,
    balanced: bool = False,
    n_draws: int = 30,
    refine: bool = True,
    confidence_level: float = 0.95,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
    assume: Any = None,
) -> Sweep:
    """Find out whether training against an attack helps a linear model to generalise.

    This is the experiment of Oneto et al., Figs 5 to 8, on any data with two classes. It trains a
    `RobustLinearClassifier` for each weight radius and attack size, and compares the best model
    with defence to the best without.

    The rows are shuffled. The first `n` train each model, and up to 10,000 of the others test it.
    The hold-out bounds count all of those but the first third, at most 1,000. One set of signs
    serves all settings of a sample size, so that their differences are not noise.

    Parameters
    ----------
    X : array or frame of shape (n_rows, n_features)
        The rows.
    y : array of shape (n_rows,)
        The labels, of two classes.
    eps : list of float or str, optional
        Attack sizes, all numbers or all like "0.1sd" or "5%". 0 is always added. By default, four
        sizes up to one that wipes out the difference between the classes.
    radius : float or list of float, optional
        Weight radii. By default, a grid around the radii that are best without an attack.
    n : int or list of int, optional
        Sample sizes. By default, half the rows and at most 1,000.
    local : float or list of float, optional
        Radii from 0 to 1, at which to add the local Rademacher complexity to the table. Samples of
        up to 50 rows then get their global and local VC entropies too.
    attack_norm : {1, 2, "inf"}, default="inf"
        The attacker may add any Δ to a row with ‖Δ / eps‖ ≤ 1 in this norm. Under "inf", every
        feature can move by its full radius at once.
    weight_norm : {1, 2}, default=1
        The norm in which the weights are limited.
    fit_intercept : bool, optional
        Whether the models have a free intercept. The paper's have none. By default they get one
        with `standardize`, which would else force each plane through the rows' mean.
    feature_range : (low, high), optional
        Scales the features from this range to [0, 1]. It does not confine the attack.
    fixed : list of str or int, optional
        Columns that the attacker cannot touch. Nor can categories be changed.
    standardize : bool, default=False
        Whether to scale the features instead by the mean and standard deviation of the test rows
        that the hold-out bounds do not count.
    balanced : bool, default=False
        Whether to draw equally many rows of each class, as the paper does. All risks, and the
        certificates, then weigh the two classes equally.
    n_draws : int, default=30
        The number of draws of random signs behind each complexity.
    refine : bool, default=True
        Whether to improve on the paper's estimate of the complexity, as for
        `rademacher_complexity`.
    confidence_level : float, default=0.95
        The level of each column of certificates, and of the tests behind the answers.
    random_state : int, default=0
        Seeds the order of the rows, the signs and the search.
    n_jobs : int, optional
        The number of parallel workers. The result does not depend on it.
    progress : callable, optional
        Is called with the number of finished tasks and their total, in each stage of the work.
    assume : str or list of str, optional
        Checks on the rows to overrule, such as "distinct-rows" or "feature:age". The certificate
        lists each as an assumption. docs/checks.md has the names.

    Returns
    -------
    Sweep
        The answers, and a table of every setting.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound import sweep
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(200, random_state=0)
    >>> found = sweep(X, y, eps=[0.5], radius=2, n_draws=3, random_state=0)
    >>> len(found.table), found.certificates[0].method
    (2, 'rademacher')
    """
    rng = as_generator(random_state)
    radii = None if radius is None else _checked_radii(radius)
    local_radii = sweep_local.checked_local_radii(local)
    check_int("n_draws", n_draws)
    fit_intercept = standardize if fit_intercept is None else fit_intercept
    default_unit = "1sd" if feature_range is None else "100%"
    amounts, eps_of_unit, unit_name = attack_sizes(default_unit if eps is None else eps)
    unit = Attack.of(None, eps_of_unit, "inf", feature_range, fixed)
    data, unit = checked_for_training(
        as_data(X, y), "linear", unit, Goal(), assume, takes_groups=False, takes_time=False
    )
    ledger = Ledger(data, confidence_level)
    budget = ledger.spend()
    rows = StudyRows.of(data, unit, unit_name, n, standardize, balanced, rng)
    template = RobustLinearClassifier(
        eps=rows.eps_unit,
        attack_norm=attack_norm,
        weight_norm=weight_norm,
        fit_intercept=fit_intercept,
    )
    if eps is None:
        amounts = sweep_grid.default_attack_sizes(*rows.measured(), template)
    candidates = radii or sweep_grid.candidate_radii(rows.measured()[0], weight_ball(template)[1])
    # Counted rows decide which candidates are shown, so δ is shared over all of them.
    n_settings = len(rows.sizes) * len(candidates) * len(amounts)
    experiment = Experiment(
        rows=rows,
        template=template,
        signs={size: draw_signs(size, n_draws, rng) for size in rows.sizes},
        refine=refine,
        budget=budget.shared(n_settings),
        rng=rng,
    )
    compare = partial(
        SweepComparison.of,
        n_settings=n_settings,
        delta=budget.delta,
        guessing=rows.guessing,
        eps_unit=unit_name,
    )
    if radii is None:
        trial = replace(experiment, refine=False)
        undefended = compare(trial.run(rows.sizes[-1:], candidates, [0.0], n_jobs, progress))
        radii = sweep_grid.around(candidates, undefended.best_radii())
    cells = experiment.run(rows.sizes, radii, amounts, n_jobs, progress)
    comparison = compare(cells)
    table = pd.DataFrame([cell.record for cell in cells])
    cautions = sweep_answers.cautions(comparison, radius is None, fit_intercept)
    if len(rows.sizes) > 1:
        cautions.append(f"The answers are for the largest sample, of {rows.sizes[-1]:,} rows.")
    if local_radii:
        # The local complexity is slow, so of a default grid only the radius on show gets it.
        weight_radii = [comparison.shown_radius] if radius is None else radii
        table = sweep_local.with_local_columns(
            table, experiment, weight_radii, local_radii, n_jobs, progress
        )
        cautions += sweep_local.on_entropies(table, experiment.dimension)
    restate = partial(_of_whole_table, rows, ledger.scope, confidence_level, balanced)
    certificates = [amended(cell.certificate, restate) for cell in cells]
    return Sweep(table, certificates, unit_name, comparison, local_radii, cautions)


def _checked_radii(radius: Any) -> list[float]:
    """Check one weight radius or several, and sort them."""
    radii = sorted({check_positive("radius", each) for each in np.atleast_1d(radius).tolist()})
    if not radii:
        raise ValueError("radius is empty. Give at least one, or None for the default grid.")
    return radii


def _of_whole_table(
    rows: StudyRows, scope: Scope, confidence_level: float, balanced: bool, certificate: Certificate
) -> Certificate:
    """Restate one cell's certificate at the whole table's confidence, and about the raw rows."""
    findings = replace(
        certificate.findings,
        provisos=rows.findings.provisos,
        assumptions=(*certificate.findings.assumptions, *rows.findings.assumptions),
        warnings=rows.findings.warnings,
    )
    restated = replace(
        certificate,
        confidence_level=confidence_level,
        scope=scope,
        fixed=rows.fixed if np.any(certificate.eps) else (),
        findings=findings,
        subject=Subject(),
    )
    if not balanced:
        return restated
    quantity = certificate.bounded
    if quantity.population is Population.ROWS:
        quantity = replace(quantity, population=Population.BALANCED)
    return replace(restated, bounded=quantity, sampling=(_BALANCED, ONE_TRY))
