"""Which rows a fitted model gets wrong, and which are proven right under every attack."""

from collections.abc import Iterator

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, class_index, require_finite, take
from riskbound.robustness.contests import Contest, contest
from riskbound.robustness.slopes import UnverifiableError
from riskbound.robustness.unwrap import ask, unwrap
from riskbound.robustness.view import View
from riskbound.threat import Attack

_CELLS_AT_ONCE = 8_000_000


class Audit:
    """`floors` is positive on the `proven` rows, and lower where the attacker has it easier."""

    def __init__(
        self, model: Estimator, X: Rows, y: Array, attack: Attack, *, is_thorough: bool = True
    ) -> None:
        if attack.is_active:
            require_finite(X, allow_nan=True)
        self.wrong: Array = predict(model, X) != y
        self.floors: Array = np.where(self.wrong, -np.inf, np.inf)
        if attack.is_active:
            for rows, found in contests(model, X, y, attack, is_thorough):
                self.floors[rows] = found.floors
                self.visit(rows, found)
        self.proven: Array = self.floors > 0
        if np.any(self.proven & self.wrong):
            raise UnverifiableError("The model's predictions do not follow from its coefficients.")

    def visit(self, rows: Array, found: Contest) -> None:
        """Sees each contest while it is at hand."""


def contests(
    model: Estimator, X: Rows, y: Array, attack: Attack, is_thorough: bool
) -> Iterator[tuple[Array, Contest]]:
    """Batches of rows of one class that the model knows, each with its contest."""
    parts = unwrap(model)
    if not hasattr(parts.core, "classes_"):
        raise UnverifiableError(
            f"{type(parts.core).__name__} is not a classifier that can be verified."
        )
    truth = class_index(np.asarray(parts.core.classes_), y)
    n_batches = -(-X.size // _CELLS_AT_ONCE)
    for own in np.unique(truth[truth >= 0]).tolist():
        of_class = np.flatnonzero(truth == own)
        for rows in np.array_split(of_class, max(1, round(n_batches * len(of_class) / len(y)))):
            yield rows, contest(model, View.of(parts, take(X, rows), attack, is_thorough), own)


def predict(model: Estimator, X: Rows) -> Array:
    """The model's answers, with columns matched by name."""
    if not hasattr(model, "predict"):
        raise TypeError(f"Expected a fitted classifier; {type(model).__name__} has no predict.")
    if type(model).__name__ == "Booster":
        raise ValueError(
            "A Booster's predict gives scores, not classes. Pass the library's classifier "
            "(XGBClassifier, LGBMClassifier), or give your own answers to certify_predictions."
        )
    answers = ask(model, "predict", X)
    if answers.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise ValueError(f"predict must give one label a row; it gave shape {answers.shape}.")
    if answers.dtype.kind == "f" and (is_score := answers != np.round(answers)).any():
        raise ValueError(
            f"{type(model).__name__}.predict gave {answers[is_score][0]:g}, which is a score and "
            "not a class. Pass a classifier, or give your own answers to certify_predictions."
        )
    return answers.ravel().astype(object)
