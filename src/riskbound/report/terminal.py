"""Results as text and tables for a terminal."""

from collections.abc import Mapping

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from riskbound.report import history, scorecard, tables
from riskbound.report.tables import Cells, Noted, Record
from riskbound.report.text import printable

_MOVES_IN_WORDS, _MOST_MOVES_SHOWN = 3, 40


def line(text: str = "", style: str = "") -> Text:
    return Text(printable(text), style)


def _cell(text: str) -> Text:
    aside = f" ({text.aside})" if isinstance(text, Noted) else ""
    return Text.assemble(printable(text), (printable(aside), "dim"))


def table(cells: Cells) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, header in enumerate(cells.headers):
        is_words = position == 0 or header in ("terms", "setting", "may change")
        drawn.add_column(_cell(header), justify="left" if is_words else "right", overflow="fold")
    for row in cells.rows:
        drawn.add_row(*(map(_cell, row)))
    return drawn


def certification(record: Record) -> list[RenderableType]:
    """The guarantee first, then its companions, what was done, and what it assumes."""
    if record["violations"]:
        return [line(record["statement"], "bold"), line(), *_facts(tables.facts(record))]
    parts = _scorecard(record) if "goal" in record else _errors(record)
    top = tables.own_certificates(record)[0]
    if "stored" in record:
        parts += [line(f"The stored run says: {record['stored']['statement']}")]
        parts += [table(scorecard.beside_stored(record))] * bool(record["stored"]["bounds"])
        parts.append(line())
    if _MOVES_IN_WORDS < len(top["moves"] or ()) <= _MOST_MOVES_SHOWN:
        parts += [line(tables.who_attacks(top)), table(tables.moves(top)), line()]
    headlines, assumptions = (
        tables.headlines(record),
        tables.own_certificates(record)[0]["assumptions"],
    )
    if len(headlines) > 1 or record["skipped"]:
        parts += [line("The methods shared the risk of failure, so these hold together:")]
        parts.append(table(tables.methods(record)))
        for each in headlines:
            own = [text for text in each["assumptions"] if text not in assumptions]
            parts.append(line(" ".join([f"{each['method']}: {each['model']}.", *own])))
        parts += [
            *(line(f"Not applicable: {reason}") for reason in record["skipped"].values()),
            line(),
        ]
    return [*parts, *_facts(tables.facts(record)), *_assumptions(assumptions)]


def _errors(record: Record) -> list[RenderableType]:
    remarks = tables.alerts(tables.own_certificates(record)[0]) + scorecard.stored_alerts(record)
    return [
        line(record["statement"], "bold"),
        *map(line, [*remarks, tables.guessing(record), *tables.limit(record)]),
        line(),
        line(tables.statements_key(record)),
        table(tables.statements(record)),
        line(),
    ]


def _scorecard(record: Record) -> list[RenderableType]:
    remarks = tables.alerts(tables.own_certificates(record)[0]) + scorecard.stored_alerts(record)
    parts = [
        *(_verdicts(record) or [line(scorecard.leading(record)["statement"], "bold")]),
        *map(line, [*remarks, *scorecard.remarks(record), *tables.limit(record)]),
        line(),
        line(scorecard.together(record)),
        table(scorecard.metrics(record)),
        line(),
    ]
    if record["worst_slices"]:
        parts += [table(scorecard.slices(record)), line(scorecard.worst_slice(record)), line()]
    return parts


def _verdicts(record: Record) -> list[RenderableType]:
    verdicts = [line(each["verdict"], "bold") for each in record.get("requirements", ())]
    return [*verdicts, line(record["scope"])] if verdicts else []


def verification(result: Record) -> list[RenderableType]:
    if not result["verified"]:
        return [
            line("Not verified.", "bold"),
            *(line(f"- {each}") for each in result["differences"]),
        ]
    if result["violations"]:
        return [
            line(result["statement"], "bold"),
            line("The run's files are as they were written."),
        ]
    sentences = [result["statement"], *tables.alerts(result), *result.get("trusted", ())]
    if result.get("meets_max_error") is False:
        sentences.insert(0, f"Not met: the limit of {100 * result['max_error']:g}% on the error.")
    return [
        line("Verified: the model and the data give the stored bound.", "bold"),
        *_verdicts(result),
        *map(line, sentences),
    ]


def comparison(record: Record) -> list[RenderableType]:
    top = record["certificates"][0]
    if record["violations"]:
        return [line(record["verdict"], "bold"), line(record["statement"])]
    return [
        line(record["verdict"], "bold"),
        *(line(each["verdict"]) for each in record["requirements"] if each["met"]),
        *map(line, [record["statement"], *tables.alerts(top)]),
        line(),
        line(tables.differences_key(record)),
        table(tables.differences(record)),
        line(),
        *_facts(tables.contenders(record)),
        *_assumptions(top["assumptions"]),
    ]


def monitoring(record: Record) -> list[RenderableType]:
    top = record["certificates"][0]
    parts: list[RenderableType] = [line(record["verdict"], "bold")]
    parts += map(line, [*(each["text"] for each in record["alarms"]), record["summary"]])
    parts += [
        line(f"Changed since the certified rows (an estimate): {e}") for e in record["changes"]
    ]
    if not record["n_batches"]:
        return parts
    if record["violations"]:
        return [*parts, line(), line(record["statement"])]
    return [
        *parts,
        line(),
        *map(line, [record["statement"], *tables.alerts(top)]),
        table(history.statements(record, is_page=False)),
        *_assumptions(top["assumptions"]),
    ]


def _facts(facts: Mapping[str, str]) -> list[RenderableType]:
    width = 2 + max(map(len, facts))
    return [Text.assemble((name.ljust(width), "bold"), printable(e)) for name, e in facts.items()]


def _assumptions(assumptions: list[str]) -> list[RenderableType]:
    return [line(), line("This assumes:", "bold"), *(line(f"- {each}") for each in assumptions)]


def sweep(record: Record) -> list[RenderableType]:
    parts = _summary(record) + [line(f"Warning: {each}") for each in record["warnings"]]
    for (n, radius), cells in tables.sweep_curves(record):
        parts += [line(), line(f"{n:,} rows, weight radius {radius:g}"), table(cells)]
    parts += [line(), line("Hold-out bounds on the error"), table(tables.holdout_bounds(record))]
    where = f"Data: {tables.data(record)}. eps is in {record['eps_unit']}."
    return [*parts, line(), *map(line, (where, tables.SWEEP_KEY, tables.NO_REUSE))]


def defence(record: Record) -> list[RenderableType]:
    parts = _summary(record) + [line(f"Warning: {each}") for each in record["warnings"]]
    where = f"Data: {tables.data(record)}. eps is in {record['eps_unit']}."
    notes = map(line, (where, tables.DEFENCE_KEY, tables.NO_REUSE))
    return [*parts, line(), table(tables.defences(record)), line(), *notes]


def diagnosis(record: Record) -> list[RenderableType]:
    return [
        *_summary(record),
        line(),
        table(tables.comparison(record)),
        line(),
        line(f"Out of bag, on {record['n_training_rows']:,} training rows:"),
        table(tables.decomposition(record)),
        line(),
        line(tables.biased_rows(record)),
        line(f"Data: {tables.data(record)}."),
        line(f"All of these are estimates. {tables.NO_REUSE}"),
    ]


def reproduction(record: Record) -> list[RenderableType]:
    parts = _summary(record)
    for name, rows in record["tables"].items():
        cells = tables.of_rows(rows, record["upper_bounds"].get(name, ()))
        parts += [line(), line(name, "bold"), table(cells)]
    return parts


def _summary(record: Record) -> list[RenderableType]:
    first, *others = record["summary"]
    return [line(first, "bold"), *map(line, others)]
