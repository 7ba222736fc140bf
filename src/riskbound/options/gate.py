"""The options of a gate that runs every day: its policy, its tries, and its files for CI."""

from dataclasses import dataclass

from riskbound.options import parsers
from riskbound.options.declaration import Form, OptionGroup, declare, declare_path

# The options that name a file in which CI finds the verdict.
VERDICT_FILES = "summary", "junit"


@dataclass(frozen=True, kw_only=True)
class GateOptions(OptionGroup):
    """Where the options are kept, how often the rows may be tried, and where the verdict goes."""

    config: str | None = declare_path(
        "FILE", "A policy: a TOML file whose keys are these options. The command line overrides it."
    )
    tries: int | None = declare(
        Form.INTEGER,
        "N",
        "Allow N certifications on the same rows, and widen the bounds so that all of them hold "
        "together. It needs `ledger`.",
        parsers.count,
    )
    ledger: str | None = declare_path("FILE", "The text file in which `tries` are counted.")
    summary: str | None = declare_path(
        "FILE.md", "Write the verdict as Markdown, for a pull request."
    )
    junit: str | None = declare_path(
        "FILE.xml", "Write a JUnit report, with a test for each requirement."
    )
