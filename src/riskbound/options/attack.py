"""The options that describe the attacker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from riskbound.options import parsers
from riskbound.options.declaration import (
    Form,
    OptionGroup,
    declare,
    declare_list,
)
from riskbound.options.limits import column_limits


@dataclass(frozen=True, kw_only=True)
class AttackOptions(OptionGroup):
    """What an attacker may change."""

    eps: Any = declare(
        Form.TEXT,
        "E",
        "How far the attacker may move each numeric feature: 0.05 in the file's units, 5% of the "
        "feature's range, or 0.1sd in standard deviations. Default: no attack.",
        parsers.radius,
    )
    move: Any = declare(
        Form.REPEATED,
        "COL=SPEC",
        "In place of `eps`, what the attacker may do to one column: move it either way (5000, "
        "0.1sd, 5%), add an amount in a range (0:20), set it to some categories (a,b) or to any "
        "(any), or leave it empty (blank). Repeat it for each column; * means all other numeric "
        "ones.",
        parsers.by_column,
        (),
    )
    attacker: Sequence[str] = declare_list(
        "CLASSES", "Only rows of these true classes attack. Default: all."
    )
    norm: Any = declare(
        Form.TEXT,
        "inf|2|1",
        "How the features' moves combine. With inf, each may move by its full radius at once. "
        "With 2 or 1, they share one budget: their Euclidean length, or their sum. Default: inf.",
        parsers.as_it_is,
    )
    feature_range: Any = declare(
        Form.TEXT,
        "LO,HI",
        "The range that all features lie in, such as 0,255. The attacker cannot leave it, and a "
        "trained model scales the features by it.",
        parsers.limits,
    )
    fixed: Sequence[str] = declare_list("COLS", "Columns that the attacker cannot change.")
    whole: Sequence[str] = declare_list(
        "COLS", "Columns that the attacker can set to whole numbers only; * means all numeric ones."
    )
    limits: Any = declare(
        Form.REPEATED,
        "COL=LO:HI",
        "The lowest and highest value that the attacker can give one column, as in age=18:100, or "
        "debts=0: with an open end. Repeat it for each column.",
        column_limits,
        (),
    )
    effort: int | None = declare(
        Form.INTEGER,
        "N",
        "Let the verifier spend N times its usual work on a row. That can prove rows which stay "
        "undecided, and so count as errors. Default: 1.",
        parsers.count,
    )

    @property
    def is_attacked(self) -> bool:
        """Tell whether these options ask for an attack."""
        has_radius = self.eps is not None and not (isinstance(self.eps, float) and self.eps == 0)
        return has_radius or bool(self.move or self.attacker)
