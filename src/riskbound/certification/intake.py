"""Send rows through the checks: for training, or for judging a model that is already fitted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from riskbound.checks import AFTER_FITTING, Check, checked
from riskbound.checks.inspection import UnfitRowsError
from riskbound.checks.use import Use, as_assumptions
from riskbound.data import Data
from riskbound.inputs import Estimator, Trainable, as_rows, column_names
from riskbound.quantities.goal import Goal
from riskbound.seen import SeenRows, value_keys
from riskbound.sketch import Sketch
from riskbound.stages import announced
from riskbound.threat import Attack
from riskbound.wrappers import unwrap

# These are said of one file, and not of all that come from its source.
_NOT_INHERITED = "unseen-rows", "column-order"


def as_data(X: Any, y: Any) -> Data:
    """Gather a study's rows and labels, unless the command has already read them as `Data`."""
    return X if isinstance(X, Data) else Data.of(as_rows(X), y)


def checked_for_training(
    data: Data,
    estimator: Trainable | str,
    attack: Attack,
    goal: Goal,
    assume: Any,
    checks: Sequence[Check] | None = None,
    **use: Any,
) -> tuple[Data, Attack]:
    """Check rows that will train a model and judge it, and fit the attack to the columns left.

    By default all the `checks` run. `use` has any further fields of a `Use`.
    """
    _require_varied_target(data)
    names = column_names(data.X)
    moved, fixed = attack.named_columns(names)
    purpose = Use(
        is_training=True,
        trains_on_every_column=isinstance(estimator, str),
        may_drop_columns=may_drop_columns(estimator, data),
        attacked_columns=moved,
        fixed_columns=fixed,
        goal=goal,
        assume=as_assumptions(assume),
        **use,
    )
    repaired = _announcing(checked(data, purpose, checks))
    X = repaired.X
    if isinstance(X, pd.DataFrame) and names is not None and X.shape[1] < len(names):
        attack = attack.rearranged(names, X.columns.get_indexer(pd.Index(names)), X.shape[1])
    return repaired, attack


def may_drop_columns(estimator: Trainable | str, data: Data) -> bool:
    """Tell whether the model is one of ours, which will find its columns in new rows by name."""
    names = column_names(data.X) or [0]
    has_names = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return isinstance(estimator, str) and has_names


def check_trained_model(data: Data, model: Estimator, assume: Any) -> None:
    """Raise an error if the fitted model relies on a row number or on a leak of the label."""
    checked(data, Use(model=model, is_training=True, assume=as_assumptions(assume)), AFTER_FITTING)


def checked_for_model(
    data: Data,
    model: Estimator | None,
    attack: Attack | None = None,
    goal: Goal | None = None,
    assume: Any = None,
    **use: Any,
) -> Data:
    """Check rows that will judge a fitted model, or its reported predictions if `model` is None.

    `use` has any further fields of a `Use`.
    """
    if not use.get("is_monitored"):
        _require_varied_target(data)
    names = column_names(data.X)
    moved, fixed = ([], []) if attack is None else attack.named_columns(names)
    if attack is not None:
        # These too spare a column by its name, in part.
        fixed += attack.declared_columns(names)
    if isinstance(data.X, pd.DataFrame) and model is not None and not data.is_from_file:
        data = replace(data, is_by_position=unwrap(model).feature_names is None)
    # A run knows more rows than its model does: those that were counted, too.
    use.setdefault("seen", getattr(model, "known_rows", None))
    purpose = Use(
        model=model,
        attacked_columns=moved,
        fixed_columns=fixed,
        goal=goal or Goal(),
        assume=with_inherited(assume, getattr(model, "assume", None)),
        **use,
    )
    return _announcing(checked(data, purpose))


def with_inherited(assume: Any, earlier: Any) -> tuple[str, ...]:
    """Add what the user vouched for when the model was first certified."""
    inherited = [name for name in as_assumptions(earlier) if name not in _NOT_INHERITED]
    return tuple(dict.fromkeys([*as_assumptions(assume), *inherited]))


def memory_of(data: Data, model: Estimator | None = None) -> SeenRows:
    """Make what a model keeps of the rows that shaped it, in its own order of the columns.

    Copies count again here, so that rows which repeat by nature can be told from reused ones.
    """
    X = data.X if model is None else unwrap(model).aligned(data.X)
    keys = np.repeat(value_keys(X), data.multiplicity)
    return SeenRows(keys, groups=data.group_fingerprints, sketch=Sketch.of(X, data.multiplicity))


def _require_varied_target(data: Data) -> None:
    """Refuse a regression whose rows all have the same target."""
    if data.is_regression and len(data) > 1 and data.y.min() == data.y.max():
        raise UnfitRowsError(
            f"The label {data.schema.label!r} is constant: it is {data.y[0]:g} in all "
            f"{len(data):,} rows, so there is nothing to predict. Is it the right column?"
        )


def _announcing(data: Data) -> Data:
    """Warn of what the checks found, and return the rows."""
    announced([*data.findings.violations, *data.findings.warnings])
    return data
