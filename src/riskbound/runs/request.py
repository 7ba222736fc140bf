"""What the certify command was asked, with columns and classes as they were typed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from riskbound.checks.use import as_assumptions
from riskbound.data import Data
from riskbound.quantities.goal import Goal
from riskbound.runs.typed_attack import typed_classes, typed_moves
from riskbound.threat import Attack, Position
from riskbound.verification.files.use import ModelUse


@dataclass(frozen=True)
class Request:
    model: str
    methods: Sequence[str]
    confidence: float
    seed: int
    eps: float | str | None
    norm: str | None
    feature_range: Sequence[float] | None
    fixed: Sequence[str]
    moves: Sequence[str]
    attacker: Sequence[str]
    positive: str | None = None
    require: Sequence[str] = ()
    costs: Sequence[str] = ()
    abstain: bool = False
    metrics: Sequence[str] = ()
    two_sided: bool = False
    model_classes: Sequence[str] = ()
    prevalence: float | None = None
    assume: Sequence[str] = ()
    examples: bool = False
    model_use: ModelUse = field(default_factory=ModelUse)

    def __post_init__(self) -> None:
        # What is misspelt shows before any file is read. The costs may yet come from a run.
        self.goal_on(None, {"any class": np.finfo(float).max})
        as_assumptions(self.assume)
        if self.abstain and not self.require:
            raise ValueError("--abstain needs a level to reach, as in --require 'error<=0.02'.")
        if self.moves and self.eps is not None:
            raise ValueError(
                "Give either --eps or --move. To move all the other numeric columns, add "
                f"--move '*={self.eps}'."
            )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def attack_on(self, rows: Data) -> Attack:
        return Attack(
            typed_moves(self.moves, rows) if self.moves else self.eps,
            norm=self.norm,
            feature_range=self.feature_range,
            classes=typed_classes(self.attacker, rows) or None,
            fixed=list(map(Position, rows.schema.positions(self.fixed))),
        )

    @property
    def is_attacked(self) -> bool:
        return bool(self.eps or self.moves or self.attacker)

    def goal_on(self, rows: Data | None, usual_costs: Any = None) -> Goal:
        """Without rows, the classes stay as they were typed."""
        typed = [self.positive] if self.positive is not None else []
        prices = [_typed_cost(each) for each in self.costs]
        typed += [name for name, _ in prices]
        classes = typed if rows is None else typed_classes(typed, rows)
        positive = classes.pop(0) if self.positive is not None else None
        if len(set(classes)) < len(classes):
            raise ValueError("--cost names a class twice. Give each one cost.")
        return Goal.of(
            positive=positive,
            costs=dict(zip(classes, (cost for _, cost in prices), strict=True)) or usual_costs,
            require=self.require,
            abstain=self.abstain,
            metrics=self.metrics,
            two_sided=self.two_sided,
            prevalence=self.prevalence,
        )


def _typed_cost(text: str) -> tuple[str, float]:
    name, _, cost = text.rpartition("=")
    with suppress(ValueError):
        if name.strip():
            return name.strip(), float(cost)
    raise ValueError(f"--cost prices a mistake on each class, as in bad=5,good=1; got {text!r}.")
