"""What a diagnosis found, and the sentences that say so."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from riskbound import notebook
from riskbound.bounds.rounding import amount
from riskbound.inputs import Array
from riskbound.threat.move import joined

_SIGNIFICANT = 0.05
# Larger squared errors are written with an exponent.
LARGEST_IN_FULL = 1e6
# A larger value of each of these settings makes a model more flexible.
_FLEXIBILITY = "C", "gamma", "degree", "max_depth", "n_estimators"

Cause = Literal["bias", "variance"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Diagnosis:
    """The error of the best setting, split into bias and variance. These are estimates.

    Attributes
    ----------
    held_out : DataFrame
        The chosen setting's terms on rows that took no part in training or choosing. Each has a
        `value`, a `stderr`, and a 95% confidence interval from `low` to `high`. If a
        regression's errors have a heavy tail, `high` is infinite for the error and the bias.
    best_params : dict
        The chosen setting, which has the least error in `table`.
    table : DataFrame
        Each setting's out-of-bag terms on the training rows. They made the choice, so those of the
        chosen setting tend to be optimistic.
    main_cause : {"bias", "variance", None}
        It is "variance" if the variance that adds errors is clearly over a third of the error,
        "bias" if that is clearly under a third, and None if the rows and rounds cannot tell.
    baseline : float
        The held-out error of always predicting the training rows' commonest class, or their mean.
    beats_baseline : bool
        Whether the chosen setting is clearly better than that.
    comparison : DataFrame
        The held-out error of Lobag, bagging and one cross-validated model, and the p-value of each
        one's difference from Lobag. It is empty under an attack.
    paired_test : str
        The name of the test behind those p-values.
    always_biased : array of int
        The positions of the rows whose main prediction is wrong under every setting, leaving out
        the settings that are nearer to guessing than to the best one. It is empty for a regression
        and under an attack.
    attack : str or None
        The attack in words.
    without_attack : DataFrame or None
        Under an attack, the terms of the same models on the unchanged held-out rows.
    undecided : float
        The part of the held-out error for which the verifier found no proof and no attack.
    model : str
        The kind of model, in words.
    loss : {"0-1", "squared"}
        The loss that is decomposed. Under the squared loss, `bias` is the squared bias.
    n_training, n_test, n_rounds : int
        The numbers of training rows, held-out rows and bootstrap samples.
    kept_classes : tuple or None
        The classes that the figures are about, if the table's other classes were left out.
    n_copies : int
        The number of duplicate rows that were left out.
    notes : tuple of str
        What the checks on the rows left out, noticed or took on trust.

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
    >>> found.held_out.columns.tolist()
    ['value', 'stderr', 'low', 'high']
    >>> found.comparison.index.tolist()
    ['Lobag', 'bagging', 'one SVM']
    """

    held_out: pd.DataFrame
    best_params: Mapping[str, Any]
    table: pd.DataFrame
    main_cause: Cause | None
    baseline: float
    beats_baseline: bool
    comparison: pd.DataFrame
    paired_test: str
    always_biased: Array
    attack: str | None
    without_attack: pd.DataFrame | None
    undecided: float
    model: str
    loss: str
    n_training: int
    n_test: int
    n_rounds: int
    kept_classes: tuple[Any, ...] | None
    n_copies: int
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """Give `table` with one plainly named column for each setting."""
        return self.table.drop(columns="params").rename(
            columns=lambda name: name.removeprefix("param_")
        )

    @property
    def is_regression(self) -> bool:
        """Tell whether the errors are squared errors, and not shares of the rows."""
        return self.loss == "squared"

    @property
    def lists_rows(self) -> bool:
        """Tell whether `always_biased` was searched for."""
        return not self.is_regression and self.attack is None

    def written(self, value: float) -> str:
        """Write an error or one of its terms: as a percentage, or in the squared unit."""
        if not self.is_regression:
            return f"{value:z.1%}"
        return amount(value, 3) if value < LARGEST_IN_FULL else f"{value:.3g}"

    def summary(self) -> list[str]:
        """Write the findings, with the held-out error first."""
        sentences = [self.headline(), self.terms_in_words(), *self.attack_in_words(), self.advice()]
        if self.attack is None:
            sentences.append(self.verdict())
        if self.lists_rows:
            sentences.append(self.suspects())
        return sentences

    def __repr__(self) -> str:
        return "\n".join([*self.summary(), *self.notes])

    def _repr_html_(self) -> str:
        """Show the findings and the held-out terms in a notebook."""
        terms = self.held_out
        shown = ["bias", "variance", "error"]
        if not self.is_regression:
            shown[1:2] = "unbiased_variance", "biased_variance"
        rows = [
            [
                term.replace("_", " "),
                self.written(terms["value"][term]),
                self.interval_in_words(terms, term),
            ]
            for term in shown
        ]
        headline, *others = self.summary()
        return notebook.fragment(
            notebook.headline(headline),
            notebook.table(["term", "held-out rows", "95% interval"], rows),
            notebook.paragraphs([*others, *self.notes]),
        )

    def headline(self) -> str:
        """State the held-out error, its interval and, if the rows show one, its main cause."""
        value = self.written(self.held_out["value"]["error"])
        subject = f"{'Under attack, the' if self.attack else 'The'} chosen {self.model}"
        error = (
            f"has a mean squared error of {value} on"
            if self.is_regression
            else f"is wrong on {value} of"
        )
        ending = {
            "bias": ", mostly because of bias",
            "variance": ", and variance is a large part of that",
            None: "",
        }[self.main_cause]
        interval = self.interval_in_words(self.held_out, "error")
        if np.isinf(self.held_out["high"]["error"]):
            interval += ", as a few huge errors leave its upper end unknown"
        of_class = f" of class {joined(self.kept_classes, 'or')}" if self.kept_classes else ""
        return f"{subject} {error} unseen rows{of_class} (95% interval {interval}){ending}."

    def interval_in_words(self, terms: pd.DataFrame, term: str) -> str:
        """Write a term's confidence interval, which may have no upper end."""
        low = self.written(terms["low"][term])
        high = terms["high"][term]
        return f"{low} or more" if np.isinf(high) else f"{low} to {self.written(high)}"

    def terms_in_words(self) -> str:
        """Name the chosen setting, and split its held-out error."""
        terms = {name: self.written(value) for name, value in self.held_out["value"].items()}
        if self.is_regression:
            root = amount(self.held_out["value"]["error"] ** 0.5, 3)
            split = (
                f"{terms['bias']} squared bias plus {terms['variance']} variance. The error's "
                f"square root, in the target's own unit, is {root}"
            )
        else:
            split = (
                f"{terms['bias']} bias, plus {terms['unbiased_variance']} variance that adds "
                f"errors, less {terms['biased_variance']} variance that removes them"
            )
        setting = setting_in_words(self.best_params)
        return f"With {setting}, the error on {self.n_test:,} held-out rows is {split}."

    def attack_in_words(self) -> list[str]:
        """Describe any attack, the error without it, and what stayed undecided."""
        if self.without_attack is None:
            return []
        clean = self.written(self.without_attack["value"]["error"])
        sentences = [
            f"In the attack, {self.attack}. Without it, the same models' error is {clean}."
        ]
        error = self.held_out["value"]["error"]
        if (least := self.written(error - self.undecided)) != self.written(error):
            sentences.append(
                "The verifier left some rows undecided, and they count at their worst. With only "
                f"the attacks that it found, the error would be {least}."
            )
        return sentences

    def advice(self) -> str:
        """Say what is likely to lower the error, as far as the held-out rows show it."""
        if self.held_out.loc["error", "value"] == 0:
            return "No held-out row was wrong, so these rows show nothing to cure."
        if not self.beats_baseline:
            constant = "the mean" if self.is_regression else "the commonest class"
            remedies = "more rows, better features or another model"
            return (
                f"These rows do not show that the model beats always predicting {constant}, whose "
                f"error is {self.written(self.baseline)}. Try "
                f"{'a smaller attack, ' if self.attack else ''}{remedies}."
            )
        if self.main_cause is None:
            return (
                "These rows and rounds cannot tell whether variance is a large part of the error, "
                "so neither more training rows nor a more flexible model is the clear next step."
            )
        if self.main_cause == "variance":
            return (
                "The models differ much from one training sample to the next, so more training "
                "rows are worth trying."
            )
        advice = (
            "The models tend to make the same mistakes, whichever sample trains them. That bias "
            f"includes noise in the labels{' and what the attacker gains' if self.attack else ''}. "
            "Better features, cleaner labels or another kind of model are worth trying."
        )
        if largest := self._at_largest():
            advice += f" So is a wider grid: the chosen {largest[0]} is the largest that was tried."
        return advice

    def _at_largest(self) -> list[str]:
        """List the settings whose chosen value is the most flexible one in the grid."""
        table = self.to_frame()
        return [
            name
            for name, value in self.best_params.items()
            if name in _FLEXIBILITY
            and table[name].dtype.kind in "iuf"
            and value == table[name].max()
        ]

    def verdict(self) -> str:
        """Say whether Lobag beats one cross-validated model on the held-out rows."""
        lobag = self.comparison.iloc[0]
        single = self.comparison.iloc[-1]
        verdict = "is not measurably better or worse than"
        if single["p_value"] < _SIGNIFICANT:
            verdict = "beats" if lobag["test_error"] < single["test_error"] else "is worse than"
        return (
            f"Lobag, {'a mean' if self.is_regression else 'a vote'} of {self.n_rounds} models, "
            f"{verdict} one tuned {self.model}: {self.written(lobag['test_error'])} against "
            f"{self.written(single['test_error'])} (p = {single['p_value']:.2g})."
        )

    def suspects(self) -> str:
        """Count the rows that are biased under every setting."""
        count = (
            f"{len(self.always_biased):,} of the {self.n_training + self.n_test:,} rows examined"
        )
        verb = "is" if len(self.always_biased) == 1 else "are"
        hint = " Such rows are hard or mislabelled." if len(self.always_biased) else ""
        return f"{count} {verb} biased under every useful setting.{hint}"


def setting_in_words(params: Mapping[str, Any]) -> str:
    """Write a setting, as in "C=1, gamma=0.1"."""
    return ", ".join(f"{name}={value_in_words(value)}" for name, value in params.items())


def value_in_words(value: Any, digits: int = 4) -> str:
    """Write the value of one setting, with so many digits if it is a number."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return f"{float(f'{value:.{digits}g}'):g}" if is_number else str(value)
