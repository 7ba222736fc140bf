"""What rows are about to be used for, and what their owner vouches for."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from riskbound.inputs import Estimator
from riskbound.quantities.goal import Goal
from riskbound.seen import SeenRows

FEATURE = "feature:"
# What can be assumed, and how a certificate then lists it.
ASSUMPTIONS = {
    "distinct-rows": "Equal rows are separate observations, and not copies",
    "real-rows": "Every row was observed, and none was made from others",
    "independent-rows": "Rows that share a value are not from one person, and are independent",
    "unseen-rows": "Neither the model nor an earlier result saw these rows or their groups",
    "no-leak": "Every feature is known before the outcome, however well it predicts that",
    "no-drift": "Nothing drifts along a column of dates",
    "natural-shares": "Each class is as common in these rows as in new ones",
    "no-labels": "The batch has no labels, under any name",
    "new-classes": "Labels that were not certified are new classes, and not old ones recoded",
    "new-slices": "Slices that were not certified are new, and not old ones recoded",
    "same-units": "The labels are in the certified units, though they look so different",
    "own-labels": "The labels and the model's answers were not copied from each other",
    "poor-champion": "The champion's answers are read as they were meant, though they are so poor",
    "column-order": "The columns stand in the order in which the model takes them",
}


def as_assumptions(assume: Any) -> tuple[str, ...]:
    """Validate the argument `assume`: nothing, one name, or several."""
    names = () if assume is None else (assume,) if isinstance(assume, str) else tuple(assume)
    for name in names:
        if name not in ASSUMPTIONS and not str(name).startswith(FEATURE):
            raise ValueError(
                f"Cannot assume {name!r}. Choose from {', '.join(ASSUMPTIONS)} and {FEATURE}COLUMN."
            )
    return names


def assumption_in_words(name: str) -> str:
    """Write an entry of `assume` as a certificate lists it."""
    column = name.removeprefix(FEATURE)
    ordinary = f"Column {column!r} is an ordinary feature, which is known before the outcome"
    return f"{ASSUMPTIONS.get(name, ordinary)}. That is the user's word, and was not checked."


@dataclass(frozen=True, kw_only=True)
class Use:
    """What the checks need to know about the job that the rows are for.

    Attributes
    ----------
    model : the fitted model that the rows will judge, if there is one.
    role : what messages call that model.
    result : what messages call the figure that the job gives.
    seen : what an earlier run or fit remembers of its rows, beyond what the model itself does.
    is_training : whether a model will be trained on some of the rows.
    is_monitored : whether the model has a certificate already, which says how it usually does.
    trains_on_every_column : whether that model is known to read all of X.
    may_drop_columns : whether columns can be taken out of X without harm to that model.
    attacked_columns : the columns that the attack moves by name.
    fixed_columns : the columns that the attack spares by name.
    assume : the stops that the user overrules.
    takes_groups, takes_time : whether the job can count by group, or split by time.
    """

    model: Estimator | None = None
    role: str = "the model"
    result: str = "the bound"
    seen: SeenRows | None = None
    is_training: bool = False
    is_monitored: bool = False
    trains_on_every_column: bool = False
    may_drop_columns: bool = False
    attacked_columns: Collection[Any] = ()
    fixed_columns: Collection[Any] = ()
    goal: Goal = field(default_factory=Goal)
    assume: tuple[str, ...] = ()
    takes_groups: bool = True
    takes_time: bool = True
