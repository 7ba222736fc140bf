"""Train an estimator many times, and decompose its error."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from riskbound.generators import Generator
from riskbound.inputs import (
    Array,
    Estimator,
    LibraryModel,
    Rows,
    Seed,
    as_generator,
    as_labels,
    as_rows,
    as_weights,
    check_int,
    class_index,
    require_finite,
    take,
)
from riskbound.parallel import run_tasks
from riskbound.resampling.any_model import AnyModel, has_tags, kind_of, own_copy
from riskbound.resampling.decomposition import BiasVariance, count_votes
from riskbound.resampling.members import (
    Training,
    bootstrap,
    fit_members,
    is_pairwise,
    is_weight,
    out_of_bag,
    predictions_of,
)
from riskbound.resampling.shared_kernel import can_share
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.engine import predict
from riskbound.verification.error import attack_rows
from riskbound.verification.readers.scikit_learn import is_svm

_GENERATED_SIZES = 100, 10_000


def bias_variance(
    estimator: LibraryModel,
    X: Any,
    y: Any = None,
    X_test: Any = None,
    y_test: Any = None,
    *,
    n_rounds: int = 200,
    train_size: int | None = None,
    sample_weight: Any = None,
    probabilities: Any = None,
    eps: Any = 0.0,
    attack_norm: Any = "inf",
    feature_range: Any = None,
    attack: Attack | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> BiasVariance:
    """Split an estimator's error into bias and variance, by training it many times.

    Classifiers are judged by the 0-1 loss, and regressors by the squared loss, under which the bias
    is squared. A model that declares neither kind is a regressor if its targets or predictions have
    fractions.

    Parameters
    ----------
    estimator : estimator
        Anything with `fit` and `predict`. It is left untouched.
    X : array, sparse matrix or frame of shape (n_rows, n_features), or a generator
        The rows to resample. With one of `riskbound.generators`, each round draws fresh rows, the
        test set is 10,000 more unless you give one, and the noise is known.
    y : array of shape (n_rows,), optional
        The true labels or values. A generator needs none.
    X_test, y_test : arrays, optional
        A test set. Without one, each row is judged by the models that were not trained on it.
    n_rounds : int, default=200
        The number of models to train.
    train_size : int, optional
        Train on subsamples of this size, and not on bootstrap samples. For a generator the default
        is 100.
    sample_weight : array of shape (n_rows,), optional
        Weights for training, which are resampled with their rows.
    probabilities : array of shape (n_test_rows, n_classes), optional
        The test rows' true class probabilities, with the classes sorted. They set the noise apart
        from the bias.
    eps : float or array of shape (n_features,), default=0.0
        How far an attacker can move each feature of a test row. Each model faces its own worst
        attack, and a row that stays undecided counts as an error.
    attack_norm : {1, 2, "inf"}, default="inf"
        The attacker may add any Δ to a row with ‖Δ / eps‖ ≤ 1 in this norm. Under "inf", every
        feature can move by its full radius at once.
    feature_range : (low, high), optional
        Two numbers, or two arrays with one for each feature. No value is moved out of this range,
        or further out of it.
    attack : Attack, optional
        A fuller description of the attacker, in place of `eps`, `attack_norm` and `feature_range`.
    random_state : int, optional
        Seeds the samples and the models.
    n_jobs : int, optional
        The number of parallel workers. The result does not depend on it.

    Returns
    -------
    BiasVariance
        The terms, with their standard errors.

    References
    ----------
    Domingos, A Unified Bias-Variance Decomposition, 2000.

    Valentini and Dietterich, Bias-Variance Analysis of Support Vector Machines for the Development
    of SVM-Based Ensemble Methods, JMLR 5, 2004.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from riskbound import bias_variance
    >>> from riskbound.generators import P2
    >>> found = bias_variance(SVC(), P2(), n_rounds=10, random_state=0)
    >>> bool(found.bias > found.net_variance)
    True
    """
    rng, n_rounds = as_generator(random_state), check_int("n_rounds", n_rounds)
    if (X_test is None) != (y_test is None):
        raise ValueError("Pass both X_test and y_test, or neither.")
    attack, classes, resamples = Attack.of(attack, eps, attack_norm, feature_range), None, None
    if isinstance(X, Generator):
        size = check_int("train_size", train_size or _GENERATED_SIZES[0])
        if X_test is None:
            X_test, y_test = X.sample(_GENERATED_SIZES[1], rng)
        probabilities = X.probabilities(X_test)
        classes = X.classes
        X, y = X.sample(size * n_rounds, rng)
        resamples = list(np.arange(size * n_rounds).reshape(n_rounds, size))
    if not (has_tags(estimator) and hasattr(estimator, "get_params")):
        estimator = AnyModel(estimator)
    kind = kind_of(estimator) or ("regressor" if _has_fractions(y) else None)
    X, y, X_test, y_test = _checked(estimator, X, y, X_test, y_test, kind == "regressor")
    n = len(y)
    if resamples is None and train_size is None:
        resamples = bootstrap(n, n_rounds, rng)
    elif resamples is None:
        if check_int("train_size", train_size) > n - (X_test is None):
            raise ValueError(f"train_size={train_size} is too large for {n} rows.")
        resamples = [rng.choice(n, train_size, replace=False) for _ in range(n_rounds)]
    weights = None if sample_weight is None else as_weights(sample_weight, n)
    training = Training.weighted(estimator, X, y, weights)
    seeds = rng.integers(2**31, size=n_rounds).tolist()
    (members,), base = fit_members([estimator], training, resamples, seeds, n_jobs=n_jobs)

    tested = None
    if X_test is None:
        X_test = X
        y_test = y
        tested = out_of_bag(resamples, n)
    predictions = predictions_of(members, X_test, None if tested is None else base)
    if kind == "regressor" or (kind is None and _has_fractions(predictions)):
        if attack.is_active or probabilities is not None:
            raise ValueError("An attack and class probabilities are for classifiers only.")
        return BiasVariance.from_predictions(predictions, y_test, loss="squared", tested=tested)
    classes = np.union1d(y, y_test) if classes is None else classes
    if attack.is_active:
        threat = attack.on(X_test)
        threat.require_classes(classes)
        masks = np.ones(predictions.shape, dtype=bool) if tested is None else tested
        tasks = [
            partial(_under_attack, member, mask)
            for member, mask in zip(members, masks, strict=True)
        ]
        predictions = np.stack(run_tasks(tasks, (X_test, y_test, threat, classes), n_jobs))
    return BiasVariance.from_predictions(
        predictions, y_test, tested=tested, probabilities=probabilities, classes=classes
    )


def _under_attack(
    member: Estimator, tested: Array, X: Rows, y: Array, threat: ThreatModel, classes: Array
) -> Array:
    """Predict the `tested` rows under the member's worst attack on each.

    An undecided row gets a wrong class, and an untested one its own label.
    """
    codes = class_index(classes, y)
    rows = np.flatnonzero(tested)
    if len(rows):
        attacked = attack_rows(member, take(X, rows), y[rows], threat)
        undecided = ~attacked.fooled & ~attacked.proven
        codes[rows] = (class_index(classes, predict(member, attacked.examples)) + undecided) % len(
            classes
        )
    return np.asarray(classes[codes])


def bias_variance_decomp(
    estimator: LibraryModel,
    X_train: Any,
    y_train: Any,
    X_test: Any,
    y_test: Any,
    loss: str = "0-1_loss",
    num_rounds: int = 200,
    random_seed: int | None = None,
    **fit_params: Any,
) -> tuple[float, float, float]:
    """Compute the mean loss, bias and variance as mlxtend's function of this name does.

    The results are the same for the same seed. Under the 0-1 loss the three do not add up.
    `bias_variance` gives terms that do.

    Parameters
    ----------
    estimator : estimator
        Anything with `fit` and `predict`.
    X_train, y_train : arrays
        The rows and labels from which the bootstrap samples are drawn.
    X_test, y_test : arrays
        The rows and labels on which the models are judged.
    loss : {"0-1_loss", "mse"}, default="0-1_loss"
        The loss, for classes or for numbers.
    num_rounds : int, default=200
        The number of bootstrap samples.
    random_seed : int, optional
        Seeds the bootstrap samples.
    **fit_params
        Further arguments of the estimator's `fit`.

    Returns
    -------
    loss, bias, variance : float
        The means over the test rows. Under "mse" the bias is squared.

    References
    ----------
    Domingos, A Unified Bias-Variance Decomposition, 2000.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound import bias_variance_decomp
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(400, random_state=0)
    >>> parts = X[:200], y[:200], X[200:], y[200:]
    >>> found = bias_variance_decomp(LogisticRegression(), *parts, num_rounds=9, random_seed=0)
    >>> [round(float(each), 2) for each in found]
    [0.02, 0.01, 0.0]
    """
    if loss not in ("0-1_loss", "mse"):
        raise NotImplementedError(f'loss must be "0-1_loss" or "mse"; got {loss!r}.')
    is_native = has_tags(estimator) and (
        can_share([estimator], fit_params) or is_pairwise(estimator)
    )
    model = estimator if is_native else AnyModel(own_copy(estimator))
    # Only the model reads the training targets. Outside scikit-learn, it may want them as a matrix.
    is_matrix = np.ndim(y_train) == 2 and (np.shape(y_train)[1] > 1 or not has_tags(estimator))
    X, y, X_test, y_test = _checked(
        estimator,
        X_train,
        y_train,
        X_test,
        y_test,
        loss == "mse",
        keep_y=is_matrix and not is_native,
    )
    # mlxtend's draws come from the legacy generator.
    state = np.random.RandomState(random_seed)
    n = len(y)
    resamples = [state.randint(0, n, n) for _ in range(check_int("num_rounds", num_rounds))]
    params = {
        name: as_weights(value, n) if is_weight(name) and value is not None else value
        for name, value in fit_params.items()
    }
    if is_native or any(is_weight(name) and params[name] is not None for name in params):
        (members,), _ = fit_members(
            [model], Training(X, y, params), resamples, [None] * num_rounds, n_jobs=None
        )
        predictions = predictions_of(members, X_test)
    else:
        predictions = np.stack(
            [
                _refitted_predictions(model, take(X, rows), y[rows], X_test, params)
                for rows in resamples
            ]
        )
    if loss == "mse":
        terms = BiasVariance.from_predictions(predictions, y_test, loss="squared")
        return terms.error, terms.bias, terms.variance
    if _has_fractions(predictions):
        warnings.warn(
            "The predictions have fractions, which the 0-1 loss cuts off as mlxtend does: 0.9 "
            'counts as class 0. Make predict return labels, or pass loss="mse".',
            stacklevel=2,
        )
        predictions = np.trunc(predictions)
    classes, codes = np.unique(np.vstack([y_test, predictions]), return_inverse=True)
    truth, codes = codes[0], codes[1:]
    main = count_votes(codes, len(classes)).argmax(axis=1)
    return (
        float(np.mean(codes != truth)),
        float(np.mean(main != truth)),
        float(np.mean(codes != main)),
    )


def _refitted_predictions(
    model: AnyModel, X: Rows, y: Array, X_test: Rows, params: dict[str, Any]
) -> Array:
    """Refit the model in place on one resample, and predict the test rows.

    mlxtend refits one object, so a warm start or a RandomState carries over between rounds. A
    classifier that refuses a resample of one class predicts that class.
    """
    try:
        model.fit(X, y, **params)
    except ValueError:
        if kind_of(model) != "classifier" or len(np.unique(y)) > 1:
            raise
        return np.repeat(y[:1], X_test.shape[0])
    return model.predict(X_test)


def _has_fractions(values: Any) -> bool:
    """Tell whether any value is a float that is not a whole number."""
    values = np.asarray(values)
    return values.dtype.kind == "f" and bool(np.any(np.modf(values)[0] != 0))


def _checked(
    estimator: Estimator,
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    is_numeric: bool,
    *,
    keep_y: bool = False,
) -> tuple[Rows, Array, Any, Any]:
    """Check the training rows and any test rows, and give both the same columns.

    With `is_numeric` the targets are numbers, and else labels. `keep_y` leaves the training targets
    in the shape that they have.
    """

    def pair(rows: Any, targets: Any, keep: bool = False) -> tuple[Rows, Array]:
        """Check one set of rows with its targets, which `keep` leaves as they are."""
        rows = as_rows(rows, allow_flat=True)
        if targets is None:
            raise ValueError("y is required, unless X is a generator.")
        # Other models refuse for themselves what they cannot take. The shared kernel does not.
        if is_svm(estimator):
            require_finite(as_rows(rows))
        flat = np.asarray(targets)
        if keep and len(flat) == rows.shape[0]:
            return rows, flat
        flat = flat[:, 0] if flat.shape[1:] == (1,) else flat
        if is_numeric and flat.shape == rows.shape[:1]:
            return rows, flat if flat.dtype.kind in "iuf" else flat.astype(float)
        return rows, as_labels(flat, rows.shape[0])

    X, y = pair(X, y, keep_y)
    if has_tags(estimator) and is_pairwise(estimator) and X.shape[0] != X.shape[1]:
        raise ValueError(f"A precomputed kernel must be square; X has shape {X.shape}.")
    if X_test is None:
        return X, y, None, None
    X_test, y_test = pair(X_test, y_test)
    are_frames = isinstance(X, pd.DataFrame) and isinstance(X_test, pd.DataFrame)
    if are_frames and not X.columns.equals(X_test.columns):
        if missing := [name for name in X if name not in X_test]:
            raise ValueError(f"X_test lacks the column {missing[0]!r}.")
        X_test = X_test[X.columns]
    if min(X.ndim, X_test.ndim) <= 2 and X_test.shape[1:] != X.shape[1:]:
        raise ValueError(f"X_test has shape {X_test.shape}, which does not match X's {X.shape}.")
    if (y.dtype.kind in "OU") != (y_test.dtype.kind in "OU"):
        raise ValueError("One of y and y_test holds text and the other numbers. Encode them alike.")
    return X, y, X_test, y_test
