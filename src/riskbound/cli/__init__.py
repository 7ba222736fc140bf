"""The command line. Commands import the library when they run, so that help is instant."""

import atexit
import gc
import io
import logging
import os
import shlex
import sys
import traceback
import warnings
from itertools import pairwise

import typer

from riskbound import __version__
from riskbound.cli.certify import CertifyCommand, certify
from riskbound.cli.compare import compare
from riskbound.cli.diagnose import diagnose
from riskbound.cli.export import export
from riskbound.cli.help import GroupedHelp
from riskbound.cli.monitor import monitor
from riskbound.cli.options import ungrouped
from riskbound.cli.predict import predict
from riskbound.cli.reproduce import reproduce
from riskbound.cli.sweep import sweep
from riskbound.cli.verify import verify
from riskbound.options import spelled_as_flags

_CLOSED_PIPE = 141

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (certify, predict, export, verify, compare, monitor, sweep, diagnose, reproduce):
    summary = str(command.__doc__).partition(". ")[0].rstrip(".") + "."
    kind = CertifyCommand if command is certify else GroupedHelp
    app.command(cls=kind, short_help=summary)(ungrouped(command))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"riskbound {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Prove how often a model can be wrong on new data, even if its inputs are tampered with.

    To start: riskbound certify breast-cancer --eps 0.1sd
    """


def main(arguments: list[str] | None = None) -> int:
    """Run a command. The status is 0 if done, 1 if a gate failed, and 2 on any error."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Importing and compiling make many objects that last, which the collector would rescan.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Dask logs a traceback for what our error says in a line.
    logging.getLogger("distributed.client").disabled = True
    with warnings.catch_warnings(), spelled_as_flags(_as_recorded(arguments)):
        warnings.showwarning = lambda message, *_: _complain("warning", message)
        try:
            status = app(arguments, prog_name="riskbound", standalone_mode=False)
            sys.stdout.flush()
            return int(status or 0)
        except (BrokenPipeError, SystemExit):
            # typer and rich answer a closed pipe with status 1, which here is for gates.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            return _CLOSED_PIPE
        except typer.TyperException as error:
            _complain("error", f"{error.format_message()} See riskbound --help.")
        except (ValueError, OSError) as error:
            _complain("error", error)
        except MemoryError:
            _complain("error", "There is not enough memory. Use fewer rows, columns or --jobs.")
        except Exception as error:
            if sys.flags.dev_mode:
                traceback.print_exc()
            _complain(
                "error",
                f"riskbound failed with {error!r}. That is a fault of its own; python -X dev -m "
                "riskbound shows where.",
            )
    return 2


def _as_recorded(arguments: list[str]) -> str:
    """Write the command as a record keeps it: without a scheduler, which changes no result."""
    kept = [
        word
        for before, word in pairwise(["", *arguments])
        if "--scheduler" not in (before, word.partition("=")[0])
    ]
    return shlex.join(["riskbound", *kept])


def _complain(kind: str, message: object) -> None:
    """Print an error or a warning on one line of standard error."""
    from riskbound.report.text import printable

    print(f"{kind}: {printable(' '.join(str(message).split()))}", file=sys.stderr)
