"""Join a policy with the options that overrule it, and blame its keys for what is refused."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from riskbound.certification.decisions.cutoff import require_probability
from riskbound.certification.methods import METHODS
from riskbound.certification.selection.named_models import MODELS
from riskbound.data.readers import BUILT_IN
from riskbound.inputs import failure_probability
from riskbound.options import option
from riskbound.options.attack import AttackOptions
from riskbound.options.groups import CertifyOptions
from riskbound.options.policy import Policy, read_policy
from riskbound.records.gate import PolicyOrigin
from riskbound.runs.request import Request
from riskbound.runs.sources.choice import source_for
from riskbound.runs.sources.from_run import FromRun
from riskbound.runs.sources.source import ModelSource
from riskbound.runs.typed_attack import require_moves
from riskbound.serialization import as_json_value
from riskbound.threat import Attack
from riskbound.threat.move import joined

# Their help lists all that they take, with bars between.
_CHOICES = "decimal", "percent", "absent"


def source_under_policy(
    given: Mapping[str, Any], attack: Attack | None
) -> tuple[ModelSource, PolicyOrigin | None]:
    """Choose the model's source for the `given` options, with the rest from any policy among them.

    An `attack` overrules all that the policy says of the attacker. No table is read.
    """
    config = CertifyOptions(config=given.get("config")).config
    if config is None:
        return _source(given, attack), None
    policy = read_policy(Path(config), _is_built_in)
    for name in policy.options.keys() & given.keys():
        if isinstance(given[name], Collection) and not len(given[name]):
            raise ValueError(
                f"{option(name)} is empty, and would remove {policy.keys[name]} from the policy "
                f"{policy.path}. Give it a value, or leave it out."
            )
    replaced = {*given, *(() if attack is None else AttackOptions.declarations())}
    in_force = {name: value for name, value in policy.options.items() if name not in replaced}
    try:
        source = _checked_source({**in_force, **given}, attack)
    except ValueError as error:
        if keys := [policy.keys[name] for name in _causes(error, in_force, given, attack)]:
            raise ValueError(f"In {policy.path}, {joined(keys, 'and')}: {error}") from None
        raise
    return source, _origin(policy, source.request.options, replaced)


def _is_built_in(name: str, text: str) -> bool:
    """Tell whether an option's text is a model's name, or that of a table which is no file."""
    if name == "test":
        return text in (*BUILT_IN, "-") or text.startswith("openml:")
    return name == "model" and text in MODELS


def _source(options: Mapping[str, Any], attack: Attack | None) -> ModelSource:
    """Choose the model's source, and refuse options that contradict each other."""
    asked = CertifyOptions(**options)
    if (asked.tries is None) != (asked.ledger is None):
        raise ValueError(
            f"Give {option('tries')} and {option('ledger')} together: how many tries the rows "
            "allow, and the file that counts them."
        )
    return source_for(Request(asked, attack))


def _checked_source(options: Mapping[str, Any], attack: Attack | None) -> ModelSource:
    """Choose the source, and also refuse what would otherwise show only once a table is read."""
    asked = CertifyOptions(**options)
    failure_probability(asked.confidence)
    if isinstance(asked.model, str) and not (asked.model in MODELS or Path(asked.model).exists()):
        raise ValueError(
            f"There is no model {asked.model}. Give a file, a run, or one of {', '.join(MODELS)}."
        )
    if not asked.method or (set(asked.method) - set(METHODS) and set(asked.method) != {"all"}):
        raise ValueError(f"{option('method')} takes {', '.join(METHODS)}, several, or all.")
    for name in _CHOICES:
        choices = CertifyOptions.declarations()[name].metavar.split("|")
        if (value := getattr(asked, name)) not in (None, *choices):
            allowed = " or ".join(map(repr, choices))
            raise ValueError(f"{option(name)} takes {allowed}; got {value!r}.")
    if asked.time_format and not asked.time:
        raise ValueError(f"{option('time_format')} is for the column that {option('time')} names.")
    if asked.jobs == 0:
        raise ValueError(f"{option('jobs')} takes a number of cores, and not 0.")
    _require_readable_attack(asked)
    source = _source(options, attack)
    # A run may supply what the options lack.
    if not isinstance(source, FromRun):
        _require_complete(source.request)
    return source


def _require_complete(request: Request) -> None:
    """Refuse attackers without a move, and a goal that no two classes would suit."""
    asked = request.options
    if asked.attacker and not asked.move:
        require_moves(Attack(asked.eps, classes=asked.attacker))
    if asked.threshold is not None and not (asked.scores and asked.model == "auto"):
        require_probability(asked.threshold)
    goal = request.goal_on(None)
    if goal.regression_options:
        return
    costs = goal.costs and tuple(enumerate(2 * [max(cost for _, cost in goal.costs)]))
    needs_class = goal.positive is not None or (goal.prevalence is not None and not goal.abstain)
    replace(goal, positive=1 if needs_class else None, costs=costs).for_classes([0, 1])


def _require_readable_attack(asked: AttackOptions) -> None:
    """Refuse a radius, a norm or a range that would fit no table, by trying it on one cell."""
    is_by_column = not isinstance(asked.eps, str | float | None) or np.ndim(asked.feature_range) > 1
    if not is_by_column:
        attack = Attack.of(None, asked.eps, asked.norm, asked.feature_range)
        attack.filled_from(Attack(0.0)).unmeasured_on(np.zeros((1, 1)))
    for text in asked.move if isinstance(asked.move, tuple) else ():
        if not all(text.partition("=")):
            raise ValueError(f"{option('move')} takes COL=SPEC, such as age=5; got {text!r}.")


def _causes(
    error: ValueError, in_force: Mapping[str, Any], given: Mapping[str, Any], attack: Attack | None
) -> list[str]:
    """Name the policy's options that an error comes from: those without which it does not recur."""
    needed = dict(in_force)
    for name in in_force:
        others = {other: value for other, value in needed.items() if other != name}
        try:
            _checked_source({**others, **given}, attack)
        except ValueError as again:
            if str(again) == str(error):
                needed = others
    return list(needed)


def _origin(policy: Policy, asked: CertifyOptions, replaced: set[str]) -> PolicyOrigin:
    """Describe a policy for the record, with the keys that the caller gave another value."""
    return PolicyOrigin(
        name=str(policy.path),
        sha256=policy.sha256,
        options=as_json_value({policy.keys[name]: value for name, value in policy.written.items()}),
        overruled=[
            policy.keys[name]
            for name in policy.options
            if name in replaced and not _is_kept(policy, name, asked)
        ],
    )


def _is_kept(policy: Policy, name: str, asked: CertifyOptions) -> bool:
    """Tell whether an option has the policy's value. A faulty one cannot have been kept."""
    try:
        own = CertifyOptions(**{name: policy.options[name]})
    except ValueError:
        return False
    return repr(getattr(own, name)) == repr(getattr(asked, name))
