"""What is to be proven, in the terms of the rows at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from riskbound.inputs import Seed
from riskbound.quantities.goal import Goal
from riskbound.threat import Attack

HOLDOUT = "holdout"


@dataclass(frozen=True, kw_only=True)
class Spec:
    """A request with its columns and classes resolved, whichever interface it came through.

    Attributes
    ----------
    attack : as it was asked for. What it leaves as None is filled in from the model's own.
    tries : how many tries on the same rows share δ, this one among them.
    methods : the theorems to prove it by. Only the hold-out covers a model that is already fitted.
    assume : the checks on the rows that the user overrules.
    max_error : the bound on the error above which the run does not pass.
    needs_threshold : whether a threshold must be chosen, and not just wherever one can be.
    keeps_width : whether a model's intervals or sets are judged as they are, and not made anew.
    """

    attack: Attack = field(default_factory=lambda: Attack.of(None, None))
    goal: Goal = field(default_factory=Goal)
    confidence_level: float = 0.95
    tries: int = 1
    seed: Seed = 0
    methods: Sequence[str] = (HOLDOUT,)
    assume: tuple[str, ...] = ()
    max_error: float | None = None
    needs_threshold: bool = False
    keeps_width: bool = False
