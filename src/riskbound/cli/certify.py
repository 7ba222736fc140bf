"""riskbound certify"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import typer

from riskbound.cli.help import GroupedHelp
from riskbound.cli.options import DataSource, Json, typed_options
from riskbound.options.gate import VERDICT_FILES
from riskbound.options.groups import CertifyOptions


class CertifyCommand(GroupedHelp):
    """A command that leaves no earlier verdict behind, even if its own options cannot be parsed."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Remove the summary and the JUnit file of an earlier command, and then parse."""
        words = [part for word in args for part in word.split("=", word.startswith("--"))]
        names = {f"--{name}": name for name in ("config", *VERDICT_FILES)}
        paths = {names[flag]: value for flag, value in pairwise(words) if flag in names}
        if paths and set(args).isdisjoint(ctx.help_option_names):
            from riskbound.runs.verdict_files import remove_earlier_verdicts

            remove_earlier_verdicts(paths)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Run the command, and let a second core compile from before the library is imported."""
        if ctx.params["jobs"] == 1 or not _trains_attacked_trees(ctx.params):
            return super().invoke(ctx)
        from riskbound.verification.families.trees.ahead import compiling_search

        with compiling_search(is_box=ctx.params["norm"] not in ("1", "2")):
            return super().invoke(ctx)


def _trains_attacked_trees(flags: Mapping[str, Any]) -> bool:
    """Tell from the flags alone whether trees will be trained against an attack."""
    if not (flags["eps"] or flags["move"]):
        return False
    # Each of these may leave "auto" without trees, or with nothing to train.
    is_default = not any(flags[name] for name in ("config", "method", "predictions", "scores"))
    return bool(flags["model"] == "trees" or (flags["model"] == "auto" and is_default))


def certify(
    context: typer.Context, data: DataSource, *, options: CertifyOptions, as_json: Json = False
) -> None:
    """Prove bounds on the error, recall, cost and more of your model, or of one trained here."""
    from riskbound.api.table import certify_table
    from riskbound.cli import output
    from riskbound.cli.long_run import long_run
    from riskbound.cli.progress import working
    from riskbound.report import terminal

    with long_run(), working("Reading the data"):
        run = certify_table(data, **typed_options(context, options))
    folder = None if run.folder is None else str(run.folder)
    output.show(run.findings, as_json, terminal.show_certification, folder)
    if not run.passed:
        raise typer.Exit(1)
