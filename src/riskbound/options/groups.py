"""Every option of `riskbound certify` and `certify_table`, in the groups that commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from riskbound.options import parsers
from riskbound.options.attack import AttackOptions
from riskbound.options.declaration import (
    Form,
    Names,
    OptionGroup,
    declare,
    declare_list,
    declare_path,
    declare_switch,
    declare_text,
)
from riskbound.options.gate import GateOptions
from riskbound.options.goal import GoalOptions, Reports
from riskbound.options.report import ReportOptions

# Below this many cells, starting worker processes takes longer than they save.
_WORTH_WORKERS = 100_000


@dataclass(frozen=True, kw_only=True)
class Layout(OptionGroup):
    """How a file is written, where it does not show that itself."""

    separator: str | None = declare_text(
        "CHAR", "The character between the cells. Default: detected."
    )
    decimal: str | None = declare_text(
        ".|,", "The decimal mark, if numbers such as 1,234 leave it open."
    )
    encoding: str | None = declare_text("NAME", "The encoding of a text file that is not UTF-8.")
    header: bool | None = declare(
        Form.YES_OR_NO, "", "Whether the first row names the columns.", parsers.truth
    )
    sheet: str | None = declare_text(
        "NAME", "The sheet of a workbook to read. Default: the largest."
    )
    percent: str | None = declare_text(
        "points|fraction",
        "Whether the cell 19.5% is read as 19.5 (points) or as 0.195 (fraction). With a run, the "
        "default is how the run read it.",
    )
    keep_footer: bool = declare_switch("Keep last rows that look like totals or notes.")


@dataclass(frozen=True, kw_only=True)
class Columns(OptionGroup):
    """Which column is the label, and which rows and features are used."""

    label: str | None = declare_text(
        "COL", "The column to predict. Default: the last, or y in an npz file."
    )
    classes: Sequence[str] = declare_list("A,B", "Keep only the rows of these classes.")
    drop: Sequence[str] = declare_list("COLS", "Columns that are not features.")
    categorical: Sequence[str] = declare_list(
        "COLS", "Columns whose numbers are codes for categories."
    )
    keep_case: bool = declare_switch(
        "Treat labels that differ only in letter case as different classes."
    )


@dataclass(frozen=True, kw_only=True)
class Sampling(OptionGroup):
    """How the rows were drawn: in groups, or over time."""

    groups: str | None = declare(
        Form.TEXT,
        "COL",
        "A column, or a file, whose equal values mark rows that depend on each other, such as one "
        "patient's. The bound then counts groups instead of rows.",
        parsers.text,
        names=Names.COLUMN_OR_FILE,
    )
    time: str | None = declare_text(
        "COL",
        "A column of dates or numbers, along which the error rate must not rise. A model that is "
        "trained here learns from the earlier rows.",
    )
    time_format: str | None = declare_text(
        "CODES", "How the dates in `time` are written, such as %d/%m/%y, if that is ambiguous."
    )


@dataclass(frozen=True, kw_only=True)
class ModelOptions(OptionGroup):
    """Which model is certified, and by which theorem."""

    model: Any = declare(
        Form.TEXT,
        "NAME",
        "A model to train: auto, linear, sparse, rbf, poly, trees or lobag, or for a numeric "
        "label auto, linear or trees. Or a model that you have: a run, or a file of XGBoost, "
        "LightGBM, CatBoost, skops or ONNX.",
        parsers.as_it_is,
        "auto",
        names=Names.PATH,
    )
    model_classes: Sequence[str] = declare_list(
        "A,B", "The labels that a model file's classes 0, 1, ... stand for, in that order."
    )
    method: Sequence[str] = declare(
        Form.LIST,
        "NAME",
        "The theorem that gives the bound: holdout, pick-to-learn, pick-to-learn-cold, "
        "compression, pac-bayes, margin, rademacher, local-rademacher, vc or out-of-bag. Give "
        "several with commas, or all. Default: holdout.",
        parsers.texts,
        ("holdout",),
    )
    test: Any = declare(
        Form.TEXT,
        "FILE",
        "Also measure the error on the rows of this file, as an estimate.",
        parsers.as_it_is,
        names=Names.PATH,
    )
    examples: bool = declare_switch(
        "Show successful attacks in the report, which then contains rows of your data."
    )


@dataclass(frozen=True, kw_only=True)
class ModelUseOptions(OptionGroup):
    """How production runs a model's file, in the respects that the file leaves open."""

    rounds: int | str | None = declare(
        Form.TEXT,
        "all|best|N",
        "Which boosting rounds predict, for an XGBoost model that stopped early.",
        parsers.rounds,
    )
    missing: float | None = declare(
        Form.NUMBER,
        "X",
        "The number that stands for a missing value in XGBoost's input, or nan.",
        parsers.number,
    )
    model_categories: Any = declare(
        Form.REPEATED,
        "COL=A,B",
        "A column's categories, in the order of the model's codes for them. COL=codes says that "
        "the column holds the codes already, and COL=stored gives it the next list of categories "
        "in a LightGBM file. Repeat it for each column.",
        parsers.by_column,
        (),
    )
    first_index: int | None = declare(
        Form.INTEGER,
        "0|1",
        "The index that the model's first feature has in a LIBSVM data file.",
        parsers.integer,
    )
    absent: str | None = declare_text(
        "zero|missing", "What XGBoost gets for a feature that a LIBSVM row leaves out."
    )


@dataclass(frozen=True, kw_only=True)
class Seeded(OptionGroup):
    """What decides the random draws."""

    seed: int = declare(
        Form.INTEGER,
        "N",
        "The seed of the split and other random choices. Trying several and keeping the best "
        "voids a guarantee.",
        parsers.seed,
        0,
    )


@dataclass(frozen=True, kw_only=True)
class Assumed(OptionGroup):
    """What the user vouches for."""

    assume: Sequence[str] = declare_list(
        "NAMES",
        "Overrule checks on the rows, by the names that their messages give. Each is then listed "
        "among the assumptions.",
    )


@dataclass(frozen=True, kw_only=True)
class Guarantee(Seeded, Assumed):
    """How sure a statement is, and what it rests on."""

    confidence: float = declare(
        Form.NUMBER, "P", "The probability that a bound is true.", parsers.number, 0.95
    )


@dataclass(frozen=True, kw_only=True)
class Output(OptionGroup):
    """Where the results are written."""

    out: str | None = declare_path("DIR", "Write the results and a report to this new folder.")
    force: bool = declare_switch("Replace what an earlier command wrote to `out`.")


@dataclass(frozen=True, kw_only=True)
class Workers(OptionGroup):
    """How many cores to use."""

    jobs: int | None = declare(
        Form.INTEGER,
        "N",
        "The number of cores to use. Default: all, unless the data are too small to gain.",
        parsers.integer,
    )

    def n_jobs(self, n_cells: float, are_threads: bool = False) -> int:
        """Give joblib's `n_jobs` for work on so many cells. Threads are always worth starting."""
        if self.jobs is not None:
            return self.jobs
        return -1 if are_threads or n_cells > _WORTH_WORKERS else 1


@dataclass(frozen=True, kw_only=True)
class Cluster(Workers):
    """How many cores to use, or which cluster."""

    scheduler: str | None = declare_text(
        "ADDRESS", "Spread the work over the Dask cluster whose scheduler has this address."
    )

    def n_jobs(self, n_cells: float, are_threads: bool = False) -> int:
        return -1 if self.scheduler else super().n_jobs(n_cells, are_threads)


# A dataclass lists its bases' fields from the last base to the first, and so does the help.
@dataclass(frozen=True, kw_only=True)
class CertifyOptions(
    Layout,
    Cluster,
    ReportOptions,
    Output,
    GateOptions,
    Guarantee,
    Reports,
    ModelOptions,
    Sampling,
    ModelUseOptions,
    AttackOptions,
    GoalOptions,
    Columns,
):
    """All that can be asked of `riskbound certify`, and of `certify_table`."""
