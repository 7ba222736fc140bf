"""The attacker's options, resolved against a table's columns and classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from riskbound.data import Data
from riskbound.data.classes import typed_class
from riskbound.options import option
from riskbound.options.attack import AttackOptions
from riskbound.runs.typed_moves import typed_moves
from riskbound.threat import Attack, Position
from riskbound.threat.attack import OTHERS


def attack_from(options: AttackOptions, rows: Data) -> Attack:
    """Make the attack that these options describe, on the columns and classes of the rows."""
    fixed = list(map(Position, rows.schema.positions(options.fixed)))
    attack = Attack.of(None, options.eps, options.norm, options.feature_range, fixed)
    if isinstance(options.move, Mapping):
        attack = replace(attack, moves=by_position(options.move, rows))
    elif options.move:
        attack = replace(attack, moves=typed_moves(options.move, rows))
    return replace(
        attack,
        classes=typed_classes(options.attacker, rows) or None,
        whole=_typed_whole(options.whole, rows) or None,
        limits=_typed_limits(dict(options.limits), rows) or None,
        effort=options.effort,
    )


def _typed_whole(typed: Sequence[str], rows: Data) -> list[Any]:
    """Find the columns that were declared whole-numbered. A * stays, for all numeric ones."""
    means_all = OTHERS in typed and OTHERS not in (rows.schema.names or ())
    named = [name for name in typed if not (means_all and name == OTHERS)]
    positions = list(map(Position, rows.schema.positions(named)))
    return [*positions, OTHERS] if means_all else positions


def _typed_limits(typed: Mapping[Any, Any], rows: Data) -> dict[Position, Any]:
    """Key the limits by the positions of their columns."""
    limits = {}
    for j, ends in zip(rows.schema.positions(list(map(str, typed))), typed.values(), strict=True):
        if j in limits:
            raise ValueError(f"{option('limits')} names {rows.schema.name(j)!r} twice.")
        limits[Position(j)] = ends
    return limits


def require_moves(attack: Attack) -> None:
    """Refuse an attack that names the attackers, and nothing that they may change."""
    if attack.classes is not None and (attack.moves is None or not attack.is_active):
        raise ValueError(
            f"{option('attacker')} says who attacks. Say how too, with {option('move')} or "
            f"{option('eps')}."
        )


def typed_classes(typed: Sequence[str], rows: Data) -> list[Any]:
    """Find the classes of these rows that the user's texts name."""
    known = [*np.unique(rows.y).tolist(), *(rows.kept_classes or rows.schema.classes)]
    return [typed_class(text, known) for text in typed]


def by_position(moves: Any, rows: Data) -> Any:
    """Key moves by position where a frame's column has a number for its name."""
    if type(moves) is not dict:
        return moves
    return {_key_of(column, rows): move for column, move in moves.items()}


def domains_by_position(attack: Attack, rows: Data) -> Attack:
    """Give `whole` and `limits` by position where a frame's column has a number for its name."""
    whole = attack.whole
    if whole is not None:
        whole = [_key_of(column, rows) for column in (whole if np.ndim(whole) else [whole])]
    return replace(attack, whole=whole, limits=by_position(attack.limits, rows))


def _key_of(column: Any, rows: Data) -> Any:
    """Turn a number that is a column's name into its position, and leave all else."""
    names = list(rows.schema.names or ())
    is_named_by_number = not isinstance(column, str | Position) and str(column) in names
    return Position(names.index(str(column))) if is_named_by_number else column
