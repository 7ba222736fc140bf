"""The options that say what is to be proven, and of which columns."""

from collections.abc import Sequence
from dataclasses import dataclass

from riskbound.options import parsers
from riskbound.options.declaration import (
    Form,
    OptionGroup,
    declare,
    declare_list,
    declare_switch,
    declare_text,
)


@dataclass(frozen=True, kw_only=True)
class Reports(OptionGroup):
    """The columns that report on a model, and the one that slices the rows."""

    predictions: str | None = declare_text(
        "COL",
        "Certify this column of predictions, for rows that the model was not trained on. With "
        "`model`, they are production's predictions, which the model must reproduce.",
    )
    scores: str | None = declare_text(
        "COL",
        "Certify this column of scores, which are higher for the positive class. With a `model` "
        "file, they are production's scores, which the model must reproduce.",
    )
    proven: str | None = declare_text(
        "COL",
        "Trust this column, in which another verifier says whether each row is safe under the "
        "attack.",
    )
    by: Sequence[str] = declare(
        Form.REPEATED,
        "COL",
        "Also bound the metrics for each value of this column, and the gaps between those slices. "
        "Repeat it for further columns and their combinations.",
        parsers.names,
        (),
    )


@dataclass(frozen=True, kw_only=True)
class GoalOptions(OptionGroup):
    """What to prove beyond the error, and what must be met."""

    positive: str | None = declare_text(
        "CLASS",
        "The class that the model is to find. It adds bounds on recall, precision and more.",
    )
    require: Sequence[str] = declare_list(
        "RULE",
        "A level that must be proven, such as 'recall>=0.8'. A threshold is chosen that proves "
        "every such rule. If there is none, the exit status is 1.",
    )
    threshold: float | None = declare(
        Form.NUMBER,
        "P",
        "Certify your own cut-off: a row is flagged if its probability of the positive class is "
        "at least this.",
        parsers.finite_number,
    )
    interval: float | None = declare(
        Form.TEXT,
        "P",
        "For a numeric label: the share of new rows whose prediction interval must contain the "
        "true value. Default: 0.9.",
        parsers.level,
    )
    tolerance: str | None = declare_text(
        "X",
        "For a numeric label: also bound the share of rows whose prediction is within X of the "
        "true value. X is in the label's units, or a percentage such as 10%.",
    )
    cap: float | None = declare(
        Form.NUMBER,
        "X",
        "For a numeric label: also bound the mean absolute error, where no row's error counts for "
        "more than X.",
        parsers.finite_number,
    )
    sets: float | None = declare(
        Form.TEXT,
        "P",
        "Give each row a set of classes, which contains the true class on this share of new rows.",
        parsers.level,
    )
    each_class: bool = declare_switch(
        "Make `sets` reach its share on the rows of each class separately."
    )
    cost: Sequence[str] = declare(
        Form.LIST,
        "CLASS=C",
        "The cost of a mistake on a row of each true class, as in bad=5,good=1.",
        parsers.costs,
        (),
    )
    prevalence: float | None = declare(
        Form.TEXT,
        "P",
        "The share of the positive class in real use, if the file is a balanced sample.",
        parsers.share,
    )
    abstain: bool = declare_switch(
        "Let the model give no prediction on doubtful rows, in order to meet `require`."
    )
    metrics: Sequence[str] = declare(
        Form.LIST,
        "NAMES",
        "Bound only these metrics, which makes each bound tighter.",
        parsers.lowercase_texts,
        (),
    )
    two_sided: bool = declare_switch("Give each metric both a lower and an upper bound.")
    max_error: float | None = declare(
        Form.NUMBER,
        "X",
        "Exit with status 1 if the bound on the error is above this.",
        parsers.rate,
    )
