"""Results as text and tables for a terminal."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from riskbound.certification.certificate import percent_up
from riskbound.report.text import printable


def line(text: str = "", style: str = "") -> Text:
    return Text(printable(text), style)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Words in the first column, numbers in the others."""
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, header in enumerate(headers):
        drawn.add_column(line(header), justify="right" if position else "left", overflow="fold")
    for row in rows:
        drawn.add_row(*(line(str(cell)) for cell in row))
    return drawn


def certification(record: Mapping[str, Any]) -> list[RenderableType]:
    """The guarantee first, then its companions, what was done, and what it assumes."""
    own = [each for each in record["certificates"] if each["method"] == record["method"]]
    guessing = f"Always naming the commonest class is wrong on {record['majority_class_error']:.1%}"
    verdict = ", so the bound is vacuous: no better than guessing." if record["vacuous"] else "."
    parts: list[RenderableType] = [line(record["statement"], "bold"), line(guessing + verdict)]
    if "max_error" in record:
        met = "meets" if record["bound"] <= record["max_error"] else "misses"
        parts.append(line(f"The bound {met} the limit of {100 * record['max_error']:g}%."))

    confidence = f"{100 * record['confidence_level']:.10g}%"
    parts += [line(), line(f"Each of these holds with {confidence} confidence, on its own:")]
    parts.append(table(["error", "at most", "observed", "counted"], map(_statement_row, own)))
    if len(own) < len(record["certificates"]) or record["skipped"]:
        parts += [line(), *_methods(record)]
    parts += [line(), *_facts(record), line(), line("This assumes:", "bold")]
    return parts + [line(f"- {assumption}") for assumption in own[0]["assumptions"]]


def _statement_row(certificate: Mapping[str, Any]) -> list[str]:
    rows = "all rows" if certificate["label"] is None else f"class {certificate['label']}"
    attack = "attacked" if "robust" in certificate["quantity"] else "no attack"
    observed = f"{certificate['empirical']:.1%}"
    return [f"{rows}, {attack}", _bound(certificate), observed, f"{certificate['n']:,}"]


def _bound(certificate: Mapping[str, Any]) -> str:
    return ("(vacuous) " if certificate["vacuous"] else "") + percent_up(certificate["bound"])


def _methods(record: Mapping[str, Any]) -> list[RenderableType]:
    headlines: dict[str, Mapping[str, Any]] = {}
    for each in record["certificates"]:
        headlines.setdefault(each["method"], each)
    rows = [
        [name, _bound(each), f"{each['empirical']:.1%}", f"{each['n']:,}"]
        for name, each in headlines.items()
    ]
    return [
        line("The methods shared the risk of failure, so these hold together:"),
        table(["method", "at most", "observed", "counted"], rows),
        *(line(f"Not applicable: {reason}") for reason in record["skipped"].values()),
    ]


def _facts(record: Mapping[str, Any]) -> list[RenderableType]:
    facts = {
        "Data": _data(record),
        "Model": record["model"],
        "Rows": f"{record['n_training_rows']:,} for training, {record['n_counted_rows']:,} counted "
        f"by the {record['method']} bound, drawn at random with seed {record['seed']}",
    }
    if test := record.get("test"):
        facts["Test"] = (
            f"{test['error']:.1%} wrong and {test['robust_error']:.1%} under attack, of "
            f"{test['n_rows']:,} rows (an estimate, not a guarantee)"
        )
    return [Text.assemble((f"{name:<7}", "bold"), printable(fact)) for name, fact in facts.items()]


def _data(record: Mapping[str, Any]) -> str:
    return (
        f"{record['data']}: {record['n_rows']:,} rows, {record['n_features']:,} features, "
        f"{len(record['classes'])} classes in the column {record['label']!r}"
    )


def sweep(record: Mapping[str, Any]) -> list[RenderableType]:
    """The findings, then a table for each sample size and weight radius."""
    first, *others = record["summary"]
    parts: list[RenderableType] = [line(first, "bold"), *map(line, others)]
    headers = ["eps", "train", "test", "relaxation", "lower", "upper", "sum", "certificate"]
    for (n, radius), cells in groupby(record["table"], lambda cell: (cell["n"], cell["radius"])):
        parts += [line(), line(f"{n:,} rows, weight radius {radius:g}")]
        parts.append(table(headers, map(_sweep_row, cells)))
    return [
        *parts,
        line(),
        line(f"Data: {_data(record)}. eps is in {record['eps_unit']}."),
        line(
            "train and test are ramp risks; relaxation, lower and upper are the complexity; sum is "
            "the paper's train + relaxation. Only the certificate, on the error rate, is proven."
        ),
        line("Settings chosen from this table void a later certificate on the same rows."),
    ]


def _sweep_row(cell: Mapping[str, Any]) -> list[str]:
    return [
        f"{cell['eps']:g}",
        *(f"{cell[name]:.3f}" for name in ("empirical_risk", "test_risk", "relaxation")),
        f"{cell['lower']:.3f} ± {cell['lower_stderr']:.3f}",
        f"{math.ceil(1000 * cell['upper']) / 1000:.3f}",
        f"{cell['paper_sum']:.3f}",
        percent_up(cell["certificate"]),
    ]
