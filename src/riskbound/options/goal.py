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
        "Bound the error of these held-out answers. With `model`: production's answers, which the "
        "model must reproduce.",
    )
    scores: str | None = declare_text(
        "COL",
        "Choose a threshold for these held-out scores. With a `model` file: production's scores, "
        "which it must reproduce.",
    )
    proven: str | None = declare_text(
        "COL", "Verify nothing: trust an outside verifier's verdicts in this column."
    )
    by: Sequence[str] = declare(
        Form.REPEATED,
        "COL",
        "Also bound the metrics for each value or bin here, and the gaps between those. Repeat it "
        "for further columns and their crossing.",
        parsers.names,
        (),
    )


@dataclass(frozen=True, kw_only=True)
class GoalOptions(OptionGroup):
    """What to prove beyond the error, and what must be met."""

    positive: str | None = declare_text(
        "CLASS", "The class to find. It adds recall, precision and the like."
    )
    require: Sequence[str] = declare_list(
        "RULE",
        "Such as 'recall>=0.8'. It picks a threshold that proves every one, or exits with 1.",
    )
    threshold: float | None = declare(
        Form.NUMBER,
        "P",
        "Certify the cut-off in use: a row is flagged if its probability is at least this.",
        parsers.finite_number,
    )
    interval: float | None = declare(
        Form.TEXT,
        "P",
        "For a numeric label: the share of new rows whose interval must hold it. Default: 0.9.",
        parsers.level,
    )
    tolerance: str | None = declare_text(
        "X", "Also bound the share of rows predicted within this: in units, or such as 10%."
    )
    cap: float | None = declare(
        Form.NUMBER,
        "X",
        "Also bound the mean absolute error, with each row's counted up to this.",
        parsers.finite_number,
    )
    sets: float | None = declare(
        Form.TEXT,
        "P",
        "Give each row a set of classes, which holds the true one on this share of new rows.",
        parsers.level,
    )
    each_class: bool = declare_switch("Make `sets` hold that share of each class's rows.")
    cost: Sequence[str] = declare(
        Form.LIST,
        "CLASS=C",
        "The cost of a mistake on each true class: bad=5,good=1.",
        parsers.costs,
        (),
    )
    prevalence: float | None = declare(
        Form.TEXT,
        "P",
        "The positive class's real share, if the rows were drawn class by class.",
        parsers.share,
    )
    abstain: bool = declare_switch("Let the model pass on rows, to meet `require`.")
    metrics: Sequence[str] = declare(
        Form.LIST,
        "NAMES",
        "Bound only these metrics, and so more tightly.",
        parsers.lowercase_texts,
        (),
    )
    two_sided: bool = declare_switch("Bound each metric from both sides.")
    max_error: float | None = declare(
        Form.NUMBER, "X", "Exit with status 1 if the bound is above this.", parsers.rate
    )
