"""The state as plain values: what `monitor --json` prints, and its page is drawn from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from riskbound.inputs import Array
from riskbound.monitoring.batches import Batch
from riskbound.monitoring.statements import Statement
from riskbound.monitoring.watch import Watch, alarms_in, counts_of, labelled
from riskbound.plain import plain

_FEWEST_SHOWN = 5


def record_of(watch: Watch, batches: Sequence[Batch]) -> dict[str, Any]:
    top, raised, counted = watch.certificate(batches), alarms_in(batches), labelled(batches)
    verdict = "No alarm: nothing shows that the certificate has stopped holding."
    if raised:
        verdict = "Alarm: the certificate no longer holds."
    elif top.violations:
        verdict = "No alarm yet, but the errors rise within the latest batch."
    elif not counted:
        verdict = "No alarm, and no labelled batch to test the certificate on."
    numbers = {each: i for i, each in enumerate(counted, 1)}
    record = {
        "alarm": bool(raised),
        "verdict": verdict,
        "alarms": [
            {"name": each.name, "batch": raised[each.key], "text": text}
            for each, text in alarm_texts(watch, batches)
        ],
        "statement": top.statement,
        "bound": top.bound,
        "clean_bound": top.clean.bound,
        "confidence_level": top.confidence_level,
        "certified": watch.top.statement,
        "violations": top.violations,
        "warnings": top.warnings,
        "n_batches": len(counted),
        "n_rows": sum(each.n_rows for each in counted),
        "certificates": [each.to_dict() for each in (top, *top.companions)],
        "statements": [
            _state(watch, each, batches, raised.get(each.key)) for each in watch.statements
        ],
        "batches": [
            {
                name: getattr(each, name)
                for name in ("name", "added", "n_rows", "changes", "withdrawn")
            }
            | {"number": numbers.get(each)}
            for each in batches
        ],
    }
    return dict(plain(record))


def alarm_texts(watch: Watch, batches: Sequence[Batch]) -> list[tuple[Statement, str]]:
    found, raised = [], alarms_in(batches)
    for each in (each for each in watch.statements if each.key in raised):
        number = raised[each.key]
        seen = _observed(each, counts_of(each, batches)[number - 1 : number])
        text = f"The {each.name} was certified as {_limit(each, each.certificate.bound)}."
        there = "" if seen is None else f", where it was {each.quantity.metric.shown(seen)}"
        found.append((each, f"{text} The evidence against that sufficed at batch {number}{there}."))
    return found


def history_of(
    watch: Watch, statement: Statement, batches: Sequence[Batch]
) -> list[dict[str, Any]]:
    counts = counts_of(statement, batches)
    return [
        {
            "observed": _observed(statement, counts[i : i + 1]),
            "bound": _bound(watch, statement, counts[: i + 1]),
        }
        for i in range(len(counts))
    ]


def _state(
    watch: Watch, statement: Statement, batches: Sequence[Batch], alarm_at: int | None
) -> dict[str, Any]:
    counts, own, metric = (
        counts_of(statement, batches),
        statement.certificate,
        statement.quantity.metric,
    )
    bound = _bound(watch, statement, counts)
    estimates = {
        "last": _observed(statement, counts[-1:]),
        "observed": _observed(statement, counts),
    }
    shown = {name: "too few" if e is None else metric.shown(e) for name, e in estimates.items()}
    shown |= {
        "certified": _limit(statement, own.bound),
        "bound": "" if bound is None else _limit(statement, bound),
    }
    is_plotted = statement.kind != "slice" or alarm_at
    return {
        "name": statement.name,
        **{name: getattr(own, name) for name in ("quantity", "label", "slice", "side")},
        "attacked": statement.quantity.attacked,
        "certified": own.bound,
        **estimates,
        "bound": bound,
        "alarm_at": alarm_at,
        "is_share": metric.is_share,
        "shown": shown,
        "history": history_of(watch, statement, batches) if is_plotted else [],
    }


def _observed(statement: Statement, counts: Array) -> float | None:
    """As the alarm counts it. None if so few rows would show their own labels."""
    against, others = map(np.sum, statement.against(counts))
    if against + others < _FEWEST_SHOWN:
        return None
    bad = against if statement.is_guarantee else others
    return float(statement.quantity.metric.of_rate(bad / (against + others)))


def _bound(watch: Watch, statement: Statement, counts: Array) -> float | None:
    if not statement.is_guarantee or 0 < counts[:, :2].sum() < _FEWEST_SHOWN:
        return None
    return watch.bound(statement, counts)


def _limit(statement: Statement, bound: float) -> str:
    side = statement.certificate.side
    return f"{'≤' if side == 'upper' else '≥'} {statement.quantity.metric.rounded(bound, side)}"
