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

    separator: str | None = declare_text("CHAR", "Between the cells, if it is not found.")
    decimal: str | None = declare_text(".|,", "The decimal mark, where that is ambiguous.")
    encoding: str | None = declare_text("NAME", "Of a text file that is not UTF-8.")
    header: bool | None = declare(
        Form.YES_OR_NO, "", "Whether the first row names the columns.", parsers.truth
    )
    sheet: str | None = declare_text("NAME", "The sheet of a workbook. Default: the largest.")
    percent: str | None = declare_text(
        "points|fraction", "Whether 19.5% is 19.5 or 0.195. Default: as in training."
    )
    keep_footer: bool = declare_switch("Read last rows that look like totals or notes.")


@dataclass(frozen=True, kw_only=True)
class Columns(OptionGroup):
    """Which column is the label, and which rows and features are used."""

    label: str | None = declare_text("COL", "The label column. Default: the last; y in an npz.")
    classes: Sequence[str] = declare_list("A,B", "Keep only the rows of these classes.")
    drop: Sequence[str] = declare_list("COLS", "Columns to ignore.")
    categorical: Sequence[str] = declare_list("COLS", "Columns whose numbers are categories.")
    keep_case: bool = declare_switch("Keep labels apart that differ only in case.")


@dataclass(frozen=True, kw_only=True)
class Sampling(OptionGroup):
    """How the rows were drawn: in groups, or over time."""

    groups: str | None = declare(
        Form.TEXT,
        "COL",
        "The column, or a file, that says which rows belong together.",
        parsers.text,
        names=Names.COLUMN_OR_FILE,
    )
    time: str | None = declare_text(
        "COL", "Dates or numbers. Errors must not rise along them, and earlier rows train."
    )
    time_format: str | None = declare_text(
        "CODES", "How the dates are written, such as %d/%m/%y, if that is unclear."
    )


@dataclass(frozen=True, kw_only=True)
class ModelOptions(OptionGroup):
    """Which model is certified, and by which theorem."""

    model: Any = declare(
        Form.TEXT,
        "NAME",
        "To train: auto, linear, sparse, rbf, poly, trees or lobag; for a number, auto, linear or "
        "trees. Or a model that you have: a run, or a file of XGBoost, LightGBM, CatBoost, skops "
        "or ONNX.",
        parsers.as_it_is,
        "auto",
        names=Names.PATH,
    )
    model_classes: Sequence[str] = declare_list(
        "A,B", "The labels that a model file's classes stand for, in order."
    )
    method: Sequence[str] = declare(
        Form.LIST,
        "NAME",
        "holdout, rademacher, local-rademacher, vc, margin, pac-bayes, compression, pick-to-learn, "
        "pick-to-learn-cold or out-of-bag; several, with commas; or all. Default: holdout.",
        parsers.texts,
        ("holdout",),
    )
    test: Any = declare(
        Form.TEXT,
        "FILE",
        "Also measure the error on these rows.",
        parsers.as_it_is,
        names=Names.PATH,
    )
    examples: bool = declare_switch("Show attacks that work in the report, which then holds rows.")


@dataclass(frozen=True, kw_only=True)
class ModelUseOptions(OptionGroup):
    """How production runs a model's file, in the respects that the file leaves open."""

    rounds: int | str | None = declare(
        Form.TEXT,
        "all|best|N",
        "The rounds that answer, of XGBoost that stopped early.",
        parsers.rounds,
    )
    missing: float | None = declare(
        Form.NUMBER, "X", "XGBoost's code for a missing value, or nan.", parsers.number
    )
    model_categories: Any = declare(
        Form.REPEATED,
        "COL=A,B",
        "A column's categories in the order of their codes. Or COL=codes if its numbers are the "
        "codes, or COL=stored for LightGBM's next table. Repeat it for each column.",
        parsers.by_column,
        (),
    )
    first_index: int | None = declare(
        Form.INTEGER,
        "0|1",
        "The number of the model's first column in a LIBSVM file.",
        parsers.integer,
    )
    absent: str | None = declare_text(
        "zero|missing", "What XGBoost gets for a feature that a LIBSVM row lacks."
    )


@dataclass(frozen=True, kw_only=True)
class Seeded(OptionGroup):
    """What decides the random draws."""

    seed: int = declare(
        Form.INTEGER, "N", "Decides the split. Do not shop for one.", parsers.seed, 0
    )


@dataclass(frozen=True, kw_only=True)
class Assumed(OptionGroup):
    """What the user vouches for."""

    assume: Sequence[str] = declare_list(
        "NAMES", "Overrule the check that a message names. It then stands among the assumptions."
    )


@dataclass(frozen=True, kw_only=True)
class Guarantee(Seeded, Assumed):
    """How sure a statement is, and what it rests on."""

    confidence: float = declare(
        Form.NUMBER, "P", "The probability that a bound holds.", parsers.number, 0.95
    )


@dataclass(frozen=True, kw_only=True)
class Output(OptionGroup):
    """Where the results are written."""

    out: str | None = declare_path("DIR", "Write the results and a report to this new folder.")
    force: bool = declare_switch("Replace what an earlier run wrote to `out`.")


@dataclass(frozen=True, kw_only=True)
class Workers(OptionGroup):
    """How many cores to use."""

    jobs: int | None = declare(
        Form.INTEGER, "N", "The cores to use. Default: all, where that pays.", parsers.integer
    )

    def n_jobs(self, n_cells: float, are_threads: bool = False) -> int:
        """Give joblib's `n_jobs` for work on so many cells. Threads are always worth starting."""
        if self.jobs is not None:
            return self.jobs
        return -1 if are_threads or n_cells > _WORTH_WORKERS else 1


@dataclass(frozen=True, kw_only=True)
class Cluster(Workers):
    """How many cores to use, or which cluster."""

    scheduler: str | None = declare_text("ADDRESS", "Spread the work over this Dask cluster.")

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
