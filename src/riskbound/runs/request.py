"""What was asked of `certify_table`, and that in the terms of the rows once they are read."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskbound.certification.selection.named_models import MODELS
from riskbound.certification.spec import Spec
from riskbound.checks.use import as_assumptions
from riskbound.data import Data, ReadOptions
from riskbound.options import option
from riskbound.options.attack import AttackOptions
from riskbound.options.declaration import OptionGroup
from riskbound.options.goal import Reports
from riskbound.options.groups import CertifyOptions, Columns, Layout, Sampling
from riskbound.options.parsers import items
from riskbound.quantities.coverage_goal import task_of
from riskbound.quantities.goal import Goal
from riskbound.runs.typed_attack import attack_from, by_position, domains_by_position, typed_classes
from riskbound.threat import Attack
from riskbound.verification.files.use import CODES, STORED, ModelUse, as_pairs


@dataclass(frozen=True, eq=False)
class Request:
    """The options of one certification. In Python, an `attack` may stand for the attacker's.

    What is misspelt or contradictory is refused as it is made, before any file is read.
    """

    options: CertifyOptions
    attack: Attack | None = None

    def __post_init__(self) -> None:
        options = self.options
        self._open_goal.require_slices(bool(options.by))
        task_of(self._open_goal)
        self._require_usable_threshold()
        as_assumptions(options.assume)
        if options.abstain and not options.require:
            raise ValueError(
                f"{option('abstain', True)} needs a level to reach, as in "
                f"{option('require', 'error<=0.02')}."
            )
        if options.move and options.eps is not None:
            raise ValueError(
                f"Give either {option('eps')} or {option('move')}. To move all the other numeric "
                f"columns, add {option('move', f'*={options.eps}')}."
            )
        if self.attack is not None:
            Attack.of(self.attack, None)
            if given := options.given(AttackOptions):
                raise ValueError(
                    f"Give either {option(next(iter(given)))} or attack=, not both: the Attack "
                    "holds it all."
                )

    @property
    def _open_goal(self) -> Goal:
        """Make the goal as it was typed, allowing for costs or a cap that come from a run."""
        most = np.finfo(float).max
        goal = self.goal_on(None, usual_costs={"any class": most}, usual_cap=most)
        return replace(goal, costs=goal.costs if self.options.cost else None, cap=self.options.cap)

    @property
    def is_regression(self) -> bool | None:
        """Tell whether the options are for a regression, or None if either task could have them."""
        return task_of(self._open_goal)

    def _require_usable_threshold(self) -> None:
        """Refuse a given threshold beside options that leave nothing for it to cut."""
        options = self.options
        if options.threshold is None:
            return
        is_default_model = isinstance(options.model, str) and options.model == "auto"
        if options.proven or (options.predictions and is_default_model):
            raise ValueError(
                f"{option('threshold')} needs the model or its {option('scores')}. Predictions and "
                "verdicts are judged as they are."
            )
        if options.abstain:
            raise ValueError(
                f"{option('threshold')} flags one class, and {option('abstain', True)} lets the "
                "model give no answer. Give one of them."
            )
        is_named = isinstance(options.model, str) and options.model in MODELS
        if is_named and options.model != "trees" and not options.scores:
            raise ValueError(
                f"{option('threshold')} is a probability, and of the models by name only trees "
                f"give one. Pass {option('model', 'trees')}, or your own model."
            )

    @property
    def is_attacked(self) -> bool:
        """Tell whether an attack was asked for."""
        return self.options.is_attacked if self.attack is None else self.attack.is_active

    @property
    def names_columns(self) -> bool:
        """Tell whether the attack depends on which columns the rows have."""
        declared = self.attack or self.options
        if declared.limits or (declared.whole is not None and np.size(declared.whole)):
            return True
        if self.attack is None:
            return bool(self.options.move or self.options.fixed or np.ndim(self.options.eps))
        return bool(self.attack.is_by_column or self.attack.fixed or np.ndim(self.attack.moves))

    @property
    def model_use(self) -> ModelUse:
        """Give what the user has said of how production runs a model's file."""
        options = self.options
        given = options.model_categories
        is_typed = not isinstance(given, Mapping)
        categories = tuple(map(_typed_categories, given)) if is_typed else as_pairs(given)
        return ModelUse(
            rounds=options.rounds,
            missing=options.missing,
            categories=categories or None,
            first_index=options.first_index,
            absent=options.absent,
        )

    def spec_on(self, rows: Data, goal: Goal | None = None) -> Spec:
        """Resolve the request's columns against these rows, and its classes unless `goal` has."""
        options = self.options
        if rows.is_regression:
            _require_no_attackers(options.attacker or (self.attack and self.attack.classes))
        return Spec(
            attack=self.attack_on(rows),
            goal=goal or self.goal_on(rows),
            confidence_level=options.confidence,
            seed=options.seed,
            methods=options.method,
            assume=tuple(options.assume),
            max_error=options.max_error,
        )

    def attack_on(self, rows: Data) -> Attack:
        """Make the attack on these rows. What the user left open stays None."""
        if self.attack is None:
            return attack_from(self.options, rows)
        attack = domains_by_position(self.attack, rows)
        classes = attack.classes
        if classes is not None:
            classes = typed_classes(np.atleast_1d(classes).astype(str).tolist(), rows)
        return replace(attack, moves=by_position(attack.moves, rows), classes=classes)

    def goal_on(
        self, rows: Data | None, usual_costs: Any = None, usual_cap: float | None = None
    ) -> Goal:
        """Make the goal, with its classes spelled as the labels are or, without rows, as typed."""
        options = self.options

        def as_label(typed: str) -> Any:
            return typed if rows is None or rows.is_regression else typed_classes([typed], rows)[0]

        costs = {as_label(name): cost for name, cost in map(_typed_cost, options.cost)}
        if len(costs) < len(options.cost):
            raise ValueError(f"{option('cost')} names a class twice. Give each one cost.")
        return Goal.of(
            positive=None if options.positive is None else as_label(options.positive),
            costs=costs or usual_costs,
            require=options.require,
            abstain=options.abstain,
            metrics=options.metrics,
            two_sided=options.two_sided,
            prevalence=options.prevalence,
            cutoff=options.threshold,
            interval=options.interval,
            sets=options.sets,
            each_class=options.each_class,
            tolerance=options.tolerance,
            cap=usual_cap if options.cap is None else options.cap,
        )


def _require_no_attackers(classes: Any) -> None:
    """Refuse attackers of some classes only, for a label that has none."""
    if np.size(classes or ()):
        raise ValueError(f"{option('attacker')} names classes, and the label is a number. Drop it.")


def reading_from(*groups: OptionGroup) -> ReadOptions:
    """Gather from these options all that says how to read a table."""
    given: dict[str, Any] = {}
    for group in groups:
        given |= group.given(Layout, Columns, Sampling, Reports)
    return ReadOptions(**given)


def _typed_cost(text: str) -> tuple[str, float]:
    """Read a class and the cost of a mistake on it, from a text such as "bad=5"."""
    name, _, cost = text.rpartition("=")
    with suppress(ValueError):
        if name.strip():
            return name.strip(), float(cost)
    raise ValueError(
        f"{option('cost')} prices a mistake on each class, as in bad=5,good=1; got {text!r}."
    )


def _typed_categories(text: str) -> tuple[str, list[Any] | str]:
    """Read a column and its categories, from a text such as "job=clerk,cook"."""
    column, _, table = text.partition("=")
    if not (column and table):
        raise ValueError(f"{option('model_categories')} takes COL=A,B,C; got {text!r}.")
    if table in (CODES, STORED):
        return column, table
    with suppress(ValueError):
        return column, list(map(float, items(table)))
    return column, items(table)
