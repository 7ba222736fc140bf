"""riskbound certify"""

from typing import Annotated

import typer
from typer import Option

from riskbound.cli import options


def certify(
    data: options.Data,
    label: options.Label = None,
    classes: options.Classes = None,
    eps: options.Eps = "0",
    norm: options.Norm = "inf",
    feature_range: options.FeatureRange = None,
    model: Annotated[str, Option(metavar="NAME", help="auto, linear or sparse.")] = "auto",
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="holdout, rademacher, local-rademacher or vc; several, with commas; or all.",
        ),
    ] = "holdout",
    confidence: options.Confidence = 0.95,
    test: Annotated[
        str | None, Option(metavar="FILE", help="Also measure the error on these rows.")
    ] = None,
    max_error: Annotated[
        float | None, Option(metavar="X", help="Exit with status 1 if the bound is above this.")
    ] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    as_json: options.Json = False,
) -> None:
    """Train a robust classifier and prove a bound on its error."""
    from riskbound.certification.classifier import CertifiedClassifier
    from riskbound.cli import output
    from riskbound.data import load
    from riskbound.report.terminal import certification
    from riskbound.runs.record import matched, record_of

    if max_error is not None and not 0 <= max_error <= 1:
        raise ValueError(f"--max-error is a rate from 0 to 1, such as 0.05; got {max_error:g}.")
    rows = load(data, label, options.items(classes))
    test_rows = (
        None if test is None else matched(load(test, rows.label, options.items(classes)), rows)
    )
    classifier = CertifiedClassifier(
        model,
        method=options.items(method) or [],
        eps=options.radius(eps),
        attack_norm=norm,
        feature_range=options.limits(feature_range),
        confidence_level=confidence,
        random_state=seed,
        n_jobs=options.workers(jobs, rows.X.size),
    )
    with output.working("Tuning, training and certifying"):
        classifier.fit(rows.X, rows.y)
        record = record_of(classifier, rows, data, test_rows, max_error)
    output.show(record, as_json, certification)
    if max_error is not None and record["bound"] > max_error:
        raise typer.Exit(1)
