"""Domingos' decomposition of the error, from a matrix of predictions. See docs/bias-variance.md."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from riskbound.inputs import Array, as_labels, class_index

TERMS = "error", "bias", "variance", "unbiased_variance", "biased_variance", "net_variance"
_NOISE_TERMS = "noise", "noise_effect"
_GROUPS_OF_ROUNDS = 10


class KohaviWolpert(NamedTuple):
    """Kohavi and Wolpert's three terms of the 0-1 loss."""

    squared_bias: float
    variance: float
    noise: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BiasVariance:
    """An error split into bias and variance, as `bias_variance` returns it. These are estimates.

    The terms add up: error = noise_effect + bias + unbiased_variance - biased_variance. A row's
    *main prediction* is the one that most of the trained models make. The row is *biased* if that
    prediction is wrong.

    Attributes
    ----------
    error : float
        The mean loss, over models and test rows.
    bias : float
        The share of biased rows. Under the squared loss it is the squared bias: the mean of (mean
        prediction - target)².
    variance : float
        How often a model departs from the main prediction.
    unbiased_variance : float
        The part of the variance on unbiased rows, where it adds errors.
    biased_variance : float
        The part on biased rows that lands on the right class, and so removes errors.
    net_variance : float
        The unbiased variance less the biased variance.
    noise : float
        The least error that any model can have. It is 0 unless the true class probabilities were
        given. Without them, noise counts as bias.
    noise_effect : float
        What the noise adds to the error: the mean of each row's noise times Domingos' factor c1.
    stderr : dict
        Each term's standard error, from the choice of test rows and of training sets.
    per_row : DataFrame
        The terms for each test row. They are NaN for a row that no model was tested on.
    n_rounds : int
        The number of models that were trained.
    loss : {"0-1", "squared"}
        The loss that was decomposed.

    References
    ----------
    Domingos, A Unified Bias-Variance Decomposition, 2000.

    Examples
    --------
    >>> from riskbound import BiasVariance
    >>> found = BiasVariance.from_predictions([[0, 1], [0, 1], [1, 1]], [0, 0])
    >>> round(float(found.bias), 2), round(float(found.unbiased_variance), 2)
    (0.5, 0.17)
    """

    error: float
    bias: float
    variance: float
    unbiased_variance: float
    biased_variance: float
    net_variance: float
    noise: float
    noise_effect: float
    stderr: Mapping[str, float]
    per_row: pd.DataFrame
    n_rounds: int
    loss: str = "0-1"

    @classmethod
    def from_predictions(
        cls,
        predictions: Any,
        y: Any,
        *,
        loss: str = "0-1",
        tested: Any = None,
        probabilities: Any = None,
        classes: Any = None,
    ) -> "BiasVariance":
        """Decompose the error of predictions that you have already made.

        Parameters
        ----------
        predictions : array of shape (n_models, n_rows)
            Each model's prediction for each test row.
        y : array of shape (n_rows,)
            The true labels or values.
        loss : {"0-1", "squared"}, default="0-1"
            "0-1" for classes, and "squared" for regression.
        tested : array of bool of shape (n_models, n_rows), optional
            Marks the predictions to use, such as those out of bag. By default all are used.
        probabilities : array of shape (n_rows, n_classes), optional
            Each test row's true class probabilities, which set the noise apart from the bias.
        classes : array of shape (n_classes,), optional
            The class of each column of `probabilities`. By default, all labels that occur, sorted.

        Returns
        -------
        BiasVariance
            The terms, with their standard errors.
        """
        predicted = np.asarray(predictions)
        if predicted.ndim != 2 or predicted.size == 0:
            raise ValueError(
                f"predictions must be a models x rows matrix; got shape {predicted.shape}."
            )
        mask = np.ones(predicted.shape, dtype=bool) if tested is None else np.asarray(tested, bool)
        if mask.shape != predicted.shape or not mask.any():
            raise ValueError("No row was tested on any model, or `tested` has the wrong shape.")
        if loss == "squared":
            values = predicted.astype(float)
            truth = np.asarray(y, dtype=float).ravel()
            if truth.shape != predicted.shape[1:] or not np.isfinite(
                values[mask].sum() + truth.sum()
            ):
                raise ValueError("Need finite predictions, and one finite target for each column.")
            return cls._of(
                lambda rounds: _squared(values[rounds], mask[rounds], truth), len(predicted), loss
            )
        if loss != "0-1":
            raise ValueError(f'loss must be "0-1" or "squared"; got {loss!r}.')

        labels = as_labels(y, predicted.shape[1])
        numbered, given = pd.factorize(predicted.ravel(), use_na_sentinel=False)
        given = as_labels(given, len(given), "predictions")
        if not set(given.tolist()) & set(labels.tolist()) and given.dtype.kind != labels.dtype.kind:
            raise ValueError("The predictions and y have no label in common. Encode them alike.")
        classes = np.union1d(given, labels) if classes is None else np.asarray(classes)
        codes = class_index(classes, given)[numbered].reshape(predicted.shape)
        right = class_index(classes, labels)
        if min(codes.min(), right.min()) < 0:
            raise ValueError("classes must list every label in the predictions and in y.")
        true_probabilities = (
            np.eye(len(classes))[right]
            if probabilities is None
            else np.asarray(probabilities, float)
        )
        if true_probabilities.shape != (len(labels), len(classes)) or not (
            np.all(true_probabilities >= 0) and np.allclose(true_probabilities.sum(axis=1), 1)
        ):
            raise ValueError(
                f"probabilities must be {len(labels)} x {len(classes)}, with rows that sum to 1."
            )
        true_probabilities = true_probabilities / true_probabilities.sum(axis=1, keepdims=True)

        def terms(rounds: Array) -> dict[str, Array]:
            """Compute each row's terms from the votes of these rounds."""
            per_row = zero_one(
                count_votes(codes[rounds], len(classes), mask[rounds]), true_probabilities
            )
            return per_row | {"main_prediction": classes[per_row["main_prediction"]]}

        return cls._of(terms, len(predicted), loss)

    @classmethod
    def _of(
        cls, terms: Callable[[Array], dict[str, Array]], n_rounds: int, loss: str
    ) -> "BiasVariance":
        """Average each row's terms, and estimate their standard errors.

        `terms` computes them from the rounds that it is given.
        """
        rounds = np.arange(n_rounds)
        names = [*TERMS, *_NOISE_TERMS]
        table = pd.DataFrame(terms(rounds))
        table = table.where(table["n_models"] > 0).assign(n_models=table["n_models"])
        squares = table[names].sem() ** 2
        if (n_groups := min(_GROUPS_OF_ROUNDS, n_rounds)) > 1:
            # A jackknife over groups of rounds measures the luck of the training sets.
            parts = [pd.DataFrame(terms(rounds[rounds % n_groups != g])) for g in range(n_groups)]
            means = pd.DataFrame([part.loc[part["n_models"] > 0, names].mean() for part in parts])
            squares += (n_groups - 1) * means.var(ddof=0)
        overall = cast(dict[str, float], table[names].mean().to_dict())
        return cls(
            **overall,
            stderr=np.sqrt(squares).to_dict(),
            per_row=table,
            n_rounds=n_rounds,
            loss=loss,
        )

    def kohavi_wolpert(self, *, corrected: bool = False) -> KohaviWolpert:
        """Give the terms that Weka reports, which also add up to the error.

        `corrected` moves the part of the squared bias that is due to few rounds to the variance.
        """
        if "kw_variance" not in self.per_row:
            raise ValueError("Kohavi and Wolpert's terms are defined for the 0-1 loss.")
        rows = self.per_row
        shift = corrected * (rows["kw_variance"] / np.maximum(rows["n_models"] - 1, 1)).mean()
        bias, variance, noise = rows[["kw_squared_bias", "kw_variance", "kw_noise"]].mean()
        return KohaviWolpert(float(bias - shift), float(variance + shift), noise)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each term with its standard error.

        Under the squared loss, "bias" is the squared bias.
        """
        names = [*TERMS, *(_NOISE_TERMS if self.noise > 0 else ())]
        rows = [(getattr(self, name), self.stderr[name]) for name in names]
        index = pd.Index(names, name="bias is squared" if self.loss == "squared" else None)
        return pd.DataFrame(rows, index=index, columns=["value", "stderr"])

    def __repr__(self) -> str:
        if self.loss == "squared":
            return (
                f"BiasVariance(mean squared error {self.error:.4f} = squared bias {self.bias:.4f} "
                f"+ variance {self.variance:.4f})"
            )
        noise = f"noise effect {self.noise_effect:.4f} + " if self.noise > 0 else ""
        return (
            f"BiasVariance(error {self.error:.4f} = {noise}bias {self.bias:.4f} "
            f"+ unbiased variance {self.unbiased_variance:.4f} "
            f"- biased variance {self.biased_variance:.4f})"
        )


def count_votes(codes: Array, n_classes: int, tested: Array | None = None) -> Array:
    """Count how many models predict each class, for each test row, among the `tested` entries."""
    cells = codes + n_classes * np.arange(codes.shape[1])
    chosen = cells.ravel() if tested is None else cells[tested]
    return np.bincount(chosen, minlength=n_classes * codes.shape[1]).reshape(-1, n_classes)


def zero_one(votes: Array, probabilities: Array) -> dict[str, Array]:
    """Compute each row's terms under the 0-1 loss, from its votes and true class probabilities.

    A tie counts as biased.
    """
    rows = np.arange(len(votes))
    n_models = votes.sum(axis=1)
    shares = votes / np.maximum(n_models, 1)[:, None]
    best = probabilities.argmax(axis=1)
    is_best = np.arange(votes.shape[1]) == best[:, None]
    main = (votes - 0.5 * is_best).argmax(axis=1)
    bias = 1.0 * (main != best)
    variance = 1 - shares[rows, main]
    right = shares[rows, best]
    unbiased = (1 - bias) * variance
    biased = bias * right
    noise = (probabilities * ~is_best).sum(axis=1)
    lucky = (shares * probabilities * ~is_best).sum(axis=1)
    c1 = right - np.where(noise > 0, lucky / np.where(noise > 0, noise, 1), 1 - right)
    return {
        "error": 1 - (shares * probabilities).sum(axis=1),
        "bias": bias,
        "variance": variance,
        "unbiased_variance": unbiased,
        "biased_variance": biased,
        "net_variance": unbiased - biased,
        "noise": noise,
        "noise_effect": c1 * noise,
        "c1": c1,
        "c2": np.where(bias > 0, -right / np.where(variance > 0, variance, 1), 1),
        "kw_squared_bias": ((probabilities - shares) ** 2).sum(axis=1) / 2,
        "kw_variance": (1 - (shares**2).sum(axis=1)) / 2,
        "kw_noise": (1 - (probabilities**2).sum(axis=1)) / 2,
        "main_prediction": main,
        "n_models": n_models,
    }


def _squared(values: Array, tested: Array, truth: Array) -> dict[str, Array]:
    """Compute each row's terms under the squared loss, from the `tested` predictions."""
    n_models = tested.sum(axis=0)

    def mean(cells: Array) -> Array:
        """Average each column over the models that were tested on it."""
        return np.asarray(np.where(tested, cells, 0).sum(axis=0) / np.maximum(n_models, 1))

    main = mean(values)
    variance = mean((values - main) ** 2)
    nothing = np.zeros(len(truth))
    return {
        "error": mean((values - truth) ** 2),
        "bias": (main - truth) ** 2,
        **dict.fromkeys(("variance", "unbiased_variance", "net_variance"), variance),
        **dict.fromkeys(("biased_variance", *_NOISE_TERMS), nothing),
        "main_prediction": main,
        "n_models": n_models,
    }


def worst_squared(low: Array, high: Array, tested: Array, truth: Array) -> dict[str, Array]:
    """Compute each row's terms when an attacker can move each prediction from `low` to `high`.

    The error lets each model be pushed to whichever end is further from the truth. The bias is the
    squared error of the models' mean when all are pushed the same way, and the variance is the
    rest. If the two ends are equal, these are the usual terms.
    """
    n_models = np.maximum(tested.sum(axis=0), 1)

    def mean(cells: Array) -> Array:
        """Average each column over the models that were tested on it."""
        return np.asarray(np.where(tested, cells, 0).sum(axis=0) / n_models)

    below = truth - low
    above = high - truth
    error = mean(np.maximum(below, above) ** 2)
    # Only rounding could take it above the error.
    bias = np.minimum(np.maximum(mean(below), mean(above)) ** 2, error)
    variance = error - bias
    return {
        "error": error,
        "bias": bias,
        "variance": variance,
        "unbiased_variance": variance,
        "biased_variance": np.zeros(len(truth)),
        "net_variance": variance,
    }
