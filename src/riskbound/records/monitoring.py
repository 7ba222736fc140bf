"""Where a monitored certificate stands after its batches."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from riskbound.certification.certificate import Certificate
from riskbound.records import JSON_FORMAT
from riskbound.records.origin import Origin
from riskbound.serialization import as_json_value


@dataclass(frozen=True)
class Alarm:
    """A certified statement that has been broken, and the labelled batch that showed it."""

    name: str
    batch: int
    text: str


@dataclass(frozen=True)
class Look:
    """What one batch showed of a statement, and the bound from all batches up to it."""

    observed: float | None
    bound: float | None


@dataclass(frozen=True, kw_only=True)
class StatementState:
    """One certified statement against the batches. A figure is None if too few rows give it.

    `last` is observed on the latest batch, and `observed` and `bound` are from all of them. If it
    `is_required`, its certificate has a requirement's level for a bound.
    """

    name: str
    certificate: Certificate
    is_required: bool
    last: float | None
    observed: float | None
    bound: float | None
    alarm_at: int | None
    history: Sequence[Look]

    def shown(self) -> dict[str, str]:
        """Write its four figures as a table shows them."""
        metric = self.certificate.bounded.metric
        side = self.certificate.side
        sign = "≤" if side == "upper" else "≥"
        return {
            "certified": f"{sign} {metric.rounded(self.certificate.bound, side)}",
            "last": "too few" if self.last is None else metric.shown(self.last),
            "observed": "too few" if self.observed is None else metric.shown(self.observed),
            "bound": "" if self.bound is None else f"{sign} {metric.rounded(self.bound, side)}",
        }

    def to_dict(self) -> dict[str, Any]:
        """Give it as plain values."""
        certificate = self.certificate
        return {
            "name": self.name,
            "quantity": certificate.quantity,
            "label": certificate.label,
            "slice": certificate.slice,
            "side": certificate.side,
            "attacked": certificate.bounded.attacked,
            "certified": certificate.bound,
            "last": self.last,
            "observed": self.observed,
            "bound": self.bound,
            "alarm_at": self.alarm_at,
            "is_share": certificate.bounded.metric.is_share,
            "shown": self.shown(),
            "history": list(map(asdict, self.history)),
        }


@dataclass(frozen=True, kw_only=True)
class BatchEntry:
    """One batch of the log. Its `number` among the labelled ones is None if it does not count."""

    name: str
    added: str
    n_rows: int
    changes: Sequence[str]
    withdrawn: str | None
    number: int | None


@dataclass(frozen=True, eq=False, kw_only=True)
class MonitorRecord:
    """A log's state. `certificate` is from the batches alone, and `certified` is the run's own.

    `in_scorecard` is the bound on that same error which the run's scorecard shows.
    """

    certificate: Certificate
    certified: Certificate
    in_scorecard: Certificate
    alarms: Sequence[Alarm]
    statements: Sequence[StatementState]
    batches: Sequence[BatchEntry]

    @property
    def counted(self) -> list[BatchEntry]:
        """List the batches that have labels, and were not withdrawn."""
        return [batch for batch in self.batches if batch.number is not None]

    @property
    def verdict(self) -> str:
        """Say in a sentence whether the certificate still holds."""
        if self.alarms:
            return "Alarm: the certificate no longer holds."
        if self.certificate.violations:
            return "No alarm yet, but the errors rise within the latest batch."
        if not self.counted:
            return "No alarm, and no labelled batch to test the certificate on."
        return "No alarm: nothing shows that the certificate has stopped holding."


@dataclass(frozen=True, eq=False, kw_only=True)
class MonitorUpdate:
    """What one command did to the log of a `run` with the file `data`, and the `state` after it.

    `changes` are those in the batch's columns, and `notes` are the reader's.
    """

    state: MonitorRecord
    run: str
    data: str
    origin: Origin
    summary: str
    is_counted: bool = False
    changes: Sequence[str] = ()
    notes: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        """Give the record as the command prints it in JSON."""
        state = self.state
        headline = state.certificate
        values = {
            "format": JSON_FORMAT,
            "alarm": bool(state.alarms),
            "verdict": state.verdict,
            "alarms": list(map(asdict, state.alarms)),
            "statement": headline.statement,
            "bound": headline.bound,
            "clean_bound": headline.clean.bound,
            "confidence_level": headline.confidence_level,
            "certified": state.certified.statement,
            "violations": headline.violations,
            "warnings": headline.warnings,
            "n_batches": len(state.counted),
            "n_rows": sum(batch.n_rows for batch in state.counted),
            "certificates": [each.to_dict() for each in (headline, *headline.companions)],
            "statements": [statement.to_dict() for statement in state.statements],
            "batches": list(map(asdict, state.batches)),
            "run": self.run,
            "command": self.origin.command,
            "versions": self.origin.versions,
            "data": self.data,
            "counted": self.is_counted,
            "summary": self.summary,
            "changes": self.changes,
            "notes": [*self.changes, *self.notes],
        }
        return dict(as_json_value(values))
