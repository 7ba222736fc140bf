"""riskbound certify"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from riskbound.cli import options
from riskbound.cli.options import text

if TYPE_CHECKING:
    from riskbound.data import Data
    from riskbound.runs.request import Request
    from riskbound.runs.result import Result
    from riskbound.runs.stored import StoredRun


@dataclass(frozen=True)
class Asked:
    positive: Annotated[
        str | None, text("CLASS", "The class to find. It adds recall, precision and the like.")
    ] = None
    require: Annotated[
        list[str] | None,
        text(
            "RULE",
            "Such as 'recall>=0.8'. It picks a threshold that proves every one, or exits with 1.",
        ),
    ] = None
    cost: Annotated[
        list[str] | None, text("CLASS=C", "The cost of a mistake on each true class: bad=5,good=1.")
    ] = None
    prevalence: Annotated[
        str | None,
        text("P", "The positive class's real share, if the rows were drawn class by class."),
    ] = None
    abstain: Annotated[
        bool, Option("--abstain", help="Let the model pass on rows, to meet --require.")
    ] = False
    metrics: Annotated[
        list[str] | None, text("NAMES", "Bound only these metrics, and so more tightly.")
    ] = None
    two_sided: Annotated[bool, Option("--two-sided", help="Bound each metric from both sides.")] = (
        False
    )
    model: Annotated[
        str,
        Option(
            metavar="NAME",
            help="To train: auto, linear, sparse, rbf, poly, trees or lobag. Or a model that you "
            "have: a run, or a file of XGBoost, LightGBM, CatBoost, skops or ONNX.",
        ),
    ] = "auto"
    model_classes: Annotated[
        list[str] | None, text("A,B", "The labels that a model file's classes stand for, in order.")
    ] = None
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="holdout, rademacher, local-rademacher, vc, margin, pac-bayes, compression, "
            "pick-to-learn, pick-to-learn-cold or out-of-bag; several, with commas; or all.",
        ),
    ] = "holdout"
    confidence: options.Confidence = 0.95
    seed: options.Seed = 0
    assume: options.Assume = None
    examples: Annotated[
        bool,
        Option("--examples", help="Show attacks that work in the report, which then holds rows."),
    ] = False

    def request(self, attack: options.AttackOptions) -> "Request":
        from riskbound.runs.request import Request

        return Request(
            self.model,
            options.items(self.method),
            self.confidence,
            self.seed,
            *attack.as_requested(),
            self.positive,
            options.items(self.require),
            options.items(self.cost),
            self.abstain,
            [each.casefold() for each in options.items(self.metrics)],
            self.two_sided,
            options.items(self.model_classes),
            None if self.prevalence is None else options.share("--prevalence", self.prevalence),
            options.items(self.assume),
            self.examples,
        )


def certify(
    context: typer.Context,
    data: options.DataSource,
    *,
    columns: options.Columns,
    asked: Asked,
    attack: options.AttackOptions,
    use: options.UseOptions,
    groups: options.Groups = None,
    time: Annotated[
        str | None,
        text("COL", "Dates or numbers. Train on the earlier rows; test the later for drift."),
    ] = None,
    time_format: options.TimeFormat = None,
    predictions: Annotated[
        str | None,
        text(
            "COL",
            "Bound the error of these held-out answers. With --model: production's answers, "
            "which the model must reproduce.",
        ),
    ] = None,
    scores: Annotated[
        str | None,
        text(
            "COL",
            "Choose a threshold for these held-out scores. With a --model file: "
            "production's scores, which it must reproduce.",
        ),
    ] = None,
    proven: Annotated[
        str | None,
        text("COL", "Verify nothing: trust an outside verifier's verdicts in this column."),
    ] = None,
    by: Annotated[str | None, text("COL", "Also bound the metrics for each value here.")] = None,
    test: Annotated[str | None, text("FILE", "Also measure the error on these rows.")] = None,
    max_error: Annotated[
        float | None, text("X", "Exit with status 1 if the bound is above this.")
    ] = None,
    results: options.Output,
    workers: options.Workers,
    layout: options.Layout,
) -> None:
    """Prove bounds on the error, recall, cost and more of your model, or of one trained here."""
    from riskbound.certification.selection.named_models import MODELS
    from riskbound.cli import output
    from riskbound.cli.long_run import long_run
    from riskbound.cli.progress import working
    from riskbound.data import load_like
    from riskbound.data.classes import require_same_classes
    from riskbound.report import terminal
    from riskbound.runs import record as records
    from riskbound.runs.folder import new_folder, require_room
    from riskbound.runs.gates import has_passed
    from riskbound.runs.sources import source_for

    if max_error is not None and not 0 <= max_error <= 1:
        raise ValueError(f"--max-error is a rate from 0 to 1, such as 0.05; got {max_error:g}.")
    request, out = replace(asked.request(attack), model_use=use.as_requested()), results.out
    reading = columns.reading(
        layout,
        groups=groups,
        predictions=predictions,
        scores=scores,
        proven=proven,
        by=by,
        time=time,
        time_format=time_format,
    )
    source = source_for(request, reading, has_test=test is not None)
    model_path = None if request.model in MODELS else request.model
    require_room(out, results.force, [data, test, groups, model_path])
    with long_run():
        with working("Reading the data"):
            rows, test_rows = output.noted(source.read(data)), None
        with working("Checking the rows"):
            rows = source.check(rows)
        if test is not None:
            ungrouped = replace(source.reading, groups=None, by=None, time=None, time_format=None)
            test_rows = output.noted(load_like(test, ungrouped, rows.schema))
            require_same_classes(test_rows.y, rows.y, test)
        with working("Certifying"):
            result = source.certify(rows, workers.count(rows.X.size, request.model != "lobag"))
            origin = records.about(rows, data, options.command_line(context), request.seed)
            record = records.record_of(result, rows, origin, test_rows, max_error)
        positive = result.certificate.positive
        if request.positive is None and source.earlier is None and positive is not None:
            output.note(f"The positive class is {positive}. For another, pass --positive.")
        if out is not None:
            stored = records.for_storage(record, result, rows, source.reading, source.request)
            with (
                working("Writing the run and its report"),
                new_folder(out, results.force) as folder,
            ):
                _write_run(folder, stored, result, rows, source.earlier)
    output.show(record, results.as_json, terminal.certification, out)
    if not has_passed(record):
        raise typer.Exit(1)


def _write_run(
    folder: Path,
    record: dict[str, Any],
    result: "Result",
    rows: "Data",
    earlier: "StoredRun | None",
) -> None:
    from riskbound.report.files import write_certification
    from riskbound.runs.report_data import report_data
    from riskbound.runs.stored import save_run
    from riskbound.runs.verify import require_faithful

    write_certification(folder, record, report_data(result, rows, record["request"]["examples"]))
    run = save_run(folder, record, result, rows, earlier)
    require_faithful(run, result.model, rows)
