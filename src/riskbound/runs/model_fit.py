"""What was guessed about a model from a file must fit its answers."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from riskbound.bounds.guessing import beats_guessing
from riskbound.data.source import listed
from riskbound.inputs import Array, class_index

_LEVEL = 0.025


def require_best_order(answers: Array, y: Array, classes: Array, option: str) -> None:
    """Refuse an order of the classes if another makes more answers right, and name that one."""
    named, true = class_index(classes, answers), class_index(classes, y)
    is_known = (named >= 0) & (true >= 0)
    table = np.zeros((len(classes), len(classes)))
    np.add.at(table, (named[is_known], true[is_known]), 1)
    places, best = linear_sum_assignment(-table)
    if table[places, best].sum() > np.trace(table):
        order = ",".join(map(str, classes[best]))
        raise ValueError(
            f"The model knows its classes only by number. As {listed(classes)} it is right on "
            f"{np.trace(table) / len(y):.0%} of the rows, and another order fits better: pass "
            f"{option} {order}, or whichever order it was trained with."
        )


def require_fitting_columns(answers: Array, y: Array) -> None:
    """Refuse columns that were matched by position, if the model then does not beat a guess."""
    if not beats_guessing(answers, y, None, _LEVEL):
        raise ValueError(
            "The model's columns were matched by position, and it does hardly better than "
            "guessing. Check their order. If it is right, pass --assume column-order."
        )
