"""The options that head a run's report."""

from dataclasses import dataclass

from riskbound.options.declaration import OptionGroup, declare_text


@dataclass(frozen=True, kw_only=True)
class ReportOptions(OptionGroup):
    """What the report says of the run that the data cannot. None of it bears on a bound."""

    title: str | None = declare_text("TEXT", "The report's title, such as the model's name.")
    owner: str | None = declare_text("TEXT", "Who is responsible for the model.")
    period: str | None = declare_text(
        "TEXT", "When the data were collected. Default: the period of the `time` column."
    )
