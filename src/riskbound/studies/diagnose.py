"""Choose a model's setting, and split its error on other rows into bias and variance."""

from typing import Any

import numpy as np
import pandas as pd

from riskbound.certification.certificate import as_warnings
from riskbound.certification.intake import checked_for_training
from riskbound.data import Data
from riskbound.inputs import Array, Seed, as_generator, check_int, own_stream, require_finite
from riskbound.options import option
from riskbound.parallel import Progress
from riskbound.quantities.goal import Goal
from riskbound.resampling.decomposition import TERMS
from riskbound.resampling.error_bars import estimates, group_means
from riskbound.resampling.lobag import best_setting
from riskbound.stages import announced
from riskbound.studies.diagnosis import comparison, learners
from riskbound.studies.diagnosis.answers import Answers, Votes
from riskbound.studies.diagnosis.result import Cause, Diagnosis
from riskbound.studies.diagnosis.rows import CHECKS, Part, gathered, require_steady_errors, split
from riskbound.studies.diagnosis.study import Study
from riskbound.threat import Attack, ThreatModel

MODELS = "svm", "linear", "trees"
_KERNELS = "rbf", "poly", "linear"
_MOST_HELD_OUT = 10_000
# Under attack, every model is verified on every held-out row.
_MOST_ATTACKED = 2000
# Variance is a large part of the error where that which adds errors is over this share of it.
_LARGE_SHARE = 1 / 3
# Fewer models understate the variance too much to rest advice on it.
_FEWEST_ROUNDS_TO_ADVISE = 10


def diagnose(
    X: Any,
    y: Any,
    *,
    model: str | None = None,
    kernel: str | None = None,
    param_grid: Any = None,
    task: str | None = None,
    eps: Any = 0.0,
    attack_norm: Any = "inf",
    feature_range: Any = None,
    attack: Attack | None = None,
    groups: Any = None,
    train_size: int | None = None,
    n_rounds: int | None = None,
    standardize: bool = True,
    assume: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Diagnosis:
    """Choose a model's setting, and split its error on held-out rows into bias and variance.

    Every setting of a grid is trained on bootstrap samples of the training rows. The one with the
    least out-of-bag error is chosen, and is then measured on rows that took no part in any of that.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_rows, n_features)
        The rows. A frame may hold categories and missing values.
    y : array of shape (n_rows,)
        The classes, or the numbers to predict.
    model : {"svm", "linear", "trees"}, optional
        The kind of model. By default it is the one that `kernel` or `param_grid` belongs to.
        Without those it is "trees" for a regression or an attack, and else "svm".
    kernel : {"rbf", "poly", "linear"}, optional
        The SVM's kernel, by default "rbf".
    param_grid : dict, optional
        Lists of values to try, each of which replaces the default list of that name. An SVM has
        `C`, and `gamma` or `degree`. A linear model has `C`, and trees `max_depth` and
        `n_estimators`.
    task : {"classification", "regression"}, optional
        By default the values of `y` decide, by the rules of `certify_table`.
    eps : float, str or array of shape (n_features,), default=0.0
        How far an attacker can move each feature, such as 0.5, "0.1sd" or "5%". The models train
        against the attack, and each is judged by its own worst case. A row that the verifier leaves
        undecided counts at its worst.
    attack_norm : {1, 2, "inf"}, default="inf"
        The attacker may add any Δ to a row with ‖Δ / eps‖ ≤ 1 in this norm.
    feature_range : (low, high), optional
        No value is moved out of this range, or further out of it.
    attack : Attack, optional
        A fuller description of the attacker, in place of `eps`, `attack_norm` and `feature_range`.
    groups : array of shape (n_rows,), optional
        Rows with the same value stay together in every split and every bootstrap sample, and each
        such group counts once.
    train_size : int, optional
        The number of training rows: by default half, and at most 1,000. Up to 10,000 others are
        held out, or 2,000 under attack.
    n_rounds : int, optional
        The bootstrap samples for each setting: by default 100 for an SVM on classes, and else 25.
    standardize : bool, default=True
        Whether to scale each feature by the training rows. Trees need no scaling.
    assume : str or list of str, optional
        Checks on the rows to overrule, such as "distinct-rows" or "feature:age". docs/checks.md has
        the names.
    random_state : int, default=0
        Seeds the split, the bootstrap samples and the trees.
    n_jobs : int, optional
        The number of parallel workers. The result does not depend on it.
    progress : callable, optional
        Is called with the number of a stage's finished tasks, and their total.

    Returns
    -------
    Diagnosis
        The chosen setting's held-out terms with error bars, the grid, and advice.

    References
    ----------
    Valentini and Dietterich, Bias-Variance Analysis of Support Vector Machines for the Development
    of SVM-Based Ensemble Methods, JMLR 5, 2004.

    Examples
    --------
    >>> from riskbound import diagnose
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(120, random_state=0)
    >>> found = diagnose(X, y, param_grid={"C": [1, 10]}, n_rounds=10, random_state=0)
    >>> len(found.to_frame()), found.n_training, found.n_test
    (10, 60, 60)
    """
    # A generator goes on from the caller's own draws, whereas a seed could repeat them.
    is_stream = isinstance(random_state, np.random.Generator)
    rng = as_generator(random_state) if is_stream else own_stream(random_state)
    data = gathered(X, y, groups, task)
    require_finite(data.X, allow_nan=True)
    attack = Attack.of(attack, 0.0 if eps is None else eps, attack_norm, feature_range)
    if not isinstance(grid := param_grid or {}, dict):
        raise ValueError("param_grid must be a dict of the values to try for each setting.")
    if model is None:
        model = _default_model(kernel, grid, data.is_regression or attack.is_active)
    _require_suitable(model, kernel, attack.is_active)
    if n_rounds is not None:
        check_int("n_rounds", n_rounds, least=2)
    data, attack = checked_for_training(
        data, model, attack, Goal(), assume, CHECKS, result="the estimate", takes_time=False
    )

    classes, targets = (None, data.y) if data.is_regression else _coded(data.y)
    most_held_out = _MOST_ATTACKED if attack.is_active else _MOST_HELD_OUT
    training, held_out = split(data, targets, train_size, most_held_out, rng)
    threat = _threat(attack, training, classes)
    attack_in_words = str(threat) if threat.is_active else None
    n_classes = None
    if classes is not None:
        n_classes = len(classes)
        threat = threat.for_codes(classes)
    learner = _learner(model, kernel, grid, training, n_classes, threat, standardize)
    study = Study(learner, threat, n_rounds or learner.default_rounds, rng, n_jobs, progress)
    return _tested(study, held_out, attack_in_words, data)


def _notes(data: Data, held_out: Part) -> tuple[str, ...]:
    """Say what the checks left out, noticed or took on trust, and how any groups are counted."""
    notes = [*data.findings.assumptions, *as_warnings(data.findings.warnings)]
    if data.groups is not None:
        notes.append(
            f"The held-out rows are those of {held_out.n_groups:,} groups that no model saw. Each "
            "group counts once, however many rows it has."
        )
    return tuple(notes)


def _default_model(kernel: str | None, grid: learners.Grid, suits_trees: bool) -> str:
    """Choose the model that the given settings belong to, or else the one that suits the task."""
    if kernel is not None or {"C", "gamma", "degree"} & grid.keys():
        return "svm"
    return "trees" if suits_trees or {"max_depth", "n_estimators"} & grid.keys() else "svm"


def _require_suitable(model: str, kernel: str | None, is_attacked: bool) -> None:
    """Refuse an unknown model, and a kernel or an attack that does not go with the model."""
    if not isinstance(model, str) or model not in MODELS:
        raise ValueError(
            f"{option('model')} must be svm, linear or trees; got {model!r}. Choose an SVM's "
            f"kernel with {option('kernel')}. For your own estimator, use bias_variance."
        )
    if kernel is not None and kernel not in _KERNELS:
        raise ValueError(f"kernel must be rbf, poly or linear; got {kernel!r}.")
    if kernel is not None and model != "svm":
        raise ValueError(f"{option('kernel')} is for an SVM, and not for {option('model', model)}.")
    if is_attacked and model == "svm":
        raise ValueError(
            "A kernel SVM cannot be trained against an attack, and proving the worst case of "
            f"thousands of them would take too long. Pass {option('model', 'trees')}, or "
            f"{option('model', 'linear')} for a linear SVM that trains against it."
        )


def _coded(y: Array) -> tuple[Array, Array]:
    """Give the sorted classes, and each row's position among them."""
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"The rows have only one class, {classes.tolist()[0]!r}. Add another.")
    return classes, codes


def _threat(attack: Attack, training: Part, classes: Array | None) -> ThreatModel:
    """Make the threat model, with any radius in sd or % measured on the training rows."""
    threat = attack.on(training.X, training.X)
    if attack.is_active and not threat.is_active:
        raise ValueError("The attack moves nothing: its columns do not vary in the training rows.")
    threat.require_whole_numbers(training.X)
    announced(threat.doubts(training.X))
    if classes is not None:
        threat.require_classes(classes)
    elif threat.classes is not None:
        raise ValueError("The attack names classes that attack, and the label is a number.")
    return threat


def _learner(
    model: str,
    kernel: str | None,
    grid: learners.Grid,
    training: Part,
    n_classes: int | None,
    threat: ThreatModel,
    standardize: bool,
) -> learners.Learner:
    """Set up the named model on the training rows."""
    if model == "trees":
        return learners.BoostedTrees(training, n_classes, grid, threat)
    if model == "linear":
        return learners.LinearModels(training, n_classes, grid, threat, standardize)
    if n_classes is None:
        return learners.SvmRegressors(training, grid, kernel or "rbf", standardize)
    return learners.SvmClassifiers(training, n_classes, grid, kernel or "rbf", standardize)


def _tested(study: Study, held_out: Part, attack: str | None, data: Data) -> Diagnosis:
    """Choose a setting by the training rows alone, and then measure it on the held-out rows."""
    learner = study.learner
    is_regression = learner.n_classes is None
    loss = "squared" if is_regression else "0-1"
    best = best_setting(study.table, "error")
    test = comparison.paired_test(held_out.groups, is_regression)
    baseline = _baseline_losses(learner.training.y, held_out.y, is_regression)

    def estimated(answers: Answers) -> pd.DataFrame:
        """Estimate the terms, and the two differences that the advice rests on."""

        def terms(rounds: Array) -> dict[str, Array]:
            per_row = answers.terms(rounds)
            error = per_row["error"]
            excess = per_row["unbiased_variance"] - _LARGE_SHARE * error
            return per_row | {"excess_variance": excess, "lead": baseline - error}

        return estimates(terms, study.n_rounds, held_out.groups, loss)

    without_attack = None
    undecided = 0.0
    always_biased = np.zeros(0, dtype=int)
    if study.threat.is_active:
        answers, reached = study.attacked(best, held_out)
        (clean,) = study.answers([study.bagged(best)], held_out)
        if isinstance(clean, Votes):
            clean = clean.right_or_wrong()
        without_attack = estimated(clean).loc[list(TERMS)]
        unproven = answers.terms()["error"] - reached.terms()["error"]
        undecided = float(group_means(unproven, held_out.groups).mean())
        compared = comparison.no_comparison()
    else:
        answers, compared = _compared(study, best, held_out, test)
        clean = answers
        if not is_regression:
            always_biased = study.always_biased(held_out, np.flatnonzero(answers.terms()["bias"]))
    require_steady_errors(data, held_out, clean.terms()["error"], answers.terms()["error"])
    found = estimated(answers)
    return Diagnosis(
        held_out=found.loc[list(TERMS)],
        best_params=learner.settings[best],
        table=study.table,
        main_cause=_main_cause(found, study.n_rounds),
        baseline=float(group_means(baseline, held_out.groups).mean()),
        beats_baseline=bool(found["low"]["lead"] > 0),
        comparison=compared,
        paired_test=test,
        always_biased=always_biased,
        attack=attack,
        without_attack=without_attack,
        undecided=undecided,
        model=learner.noun,
        loss=loss,
        n_training=len(learner.training),
        n_test=len(held_out),
        n_rounds=study.n_rounds,
        kept_classes=tuple(data.kept_classes) if data.kept_classes else None,
        n_copies=len(data.copies),
        notes=_notes(data, held_out),
    )


def _compared(study: Study, best: int, held_out: Part, test: str) -> tuple[Answers, pd.DataFrame]:
    """Give the best setting's held-out answers, and compare Lobag, bagging and one model."""
    learner = study.learner
    least_biased = best_setting(study.table, "bias")
    validated = int(study.validation.argmin())
    ensembles = [study.bagged(least_biased), study.bagged(best), study.single(validated)]
    lobag, bagging, single = study.answers(ensembles, held_out)
    one = f"one {learner.noun}"
    losses = {
        "Lobag": lobag.ensemble_losses(),
        "bagging": bagging.ensemble_losses(),
        one: single.ensemble_losses(),
    }
    chosen = {"Lobag": least_biased, "bagging": best, one: validated}
    settings = {name: learner.settings[number] for name, number in chosen.items()}
    return bagging, comparison.compared(losses, settings, held_out.groups, test)


def _baseline_losses(training: Array, held_out: Array, is_regression: bool) -> Array:
    """Give each held-out row's loss under the training rows' mean, or their commonest class."""
    if is_regression:
        return np.asarray((held_out - training.mean()) ** 2)
    return np.asarray(held_out != np.bincount(training).argmax(), dtype=float)


def _main_cause(found: pd.DataFrame, n_rounds: int) -> Cause | None:
    """Name the cause of the error, if the interval of the excess variance leaves out 0."""
    if n_rounds < _FEWEST_ROUNDS_TO_ADVISE:
        return None
    if found["low"]["excess_variance"] > 0:
        return "variance"
    return "bias" if found["high"]["excess_variance"] < 0 else None
