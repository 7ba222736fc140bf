"""Two sides on the same counted rows, under one threat and one claim."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from riskbound.certification.claim import Claim
from riskbound.certification.comparison.contender import Contender
from riskbound.certification.ledger import Ledger
from riskbound.certification.spec import Spec
from riskbound.data import Data, Findings
from riskbound.data.source import listed
from riskbound.inputs import Array, Rows
from riskbound.options import option, speaks_in_flags
from riskbound.preprocessing.step import UnverifiableError
from riskbound.quantities.requirement import Requirement
from riskbound.stages import announced
from riskbound.threat import Attack, Position, ThreatModel
from riskbound.verification.categories import require_known_categories, threat_model_for

# The levels of the tests by which a champion's column seems shuffled.
DOUBTFUL = 0.005
SURE = 1e-6
_UNSEEN = (
    "Neither model saw {}, in preprocessing, tuning or training, and no other challenger was "
    "tried on them."
)
_ABSTAINS = "A row on which a model abstains counts as a mistake."


@dataclass(frozen=True, eq=False)
class Pairing:
    """The counted rows, the two sides as they answer those, and the claim that δ is spent on."""

    challenger: Contender
    champion: Contender
    data: Data
    claim: Claim

    @classmethod
    def of(cls, challenger: Contender, champion: Contender, checked: Data, spec: Spec) -> "Pairing":
        """Pair two sides on checked rows. They still hold the rows that the checks left out."""
        if checked.is_regression and spec.attack.classes is not None:
            raise ValueError(
                f"{option('attacker')} names classes, and the label is a number. Drop it."
            )
        ledger = Ledger(checked, spec.confidence_level)
        pilot = ledger.set_aside_for_radii(spec.attack, spec.seed)
        data = ledger.counted_data()
        challenger = challenger[data.positions]
        champion = champion[data.positions]
        if champion.foreign_columns and "poor-champion" not in data.assume:
            raise ValueError(
                f"The champion knows few of the values in {listed(champion.foreign_columns)}, so "
                "it would look worse than it is. Write them as in its own data. If it gets these "
                f"in production too, pass {option('assume', 'poor-champion')}."
            )
        measured_on = None if pilot is None else pilot.X
        threat = _threat_to_both(challenger, champion, data.X, spec.attack, measured_on)
        claim = ledger.claim(threat, _premises(challenger, champion, data, threat))
        return cls(challenger, champion, data, claim)

    @property
    def name(self) -> str:
        """Name both sides, as a certificate does."""
        return f"{self.challenger.name}, against {self.champion.name}"

    def mean(self, values: Array) -> float:
        """Average a value of each row, with all groups weighted equally."""
        return float(self.draws(values).mean())

    def draws(self, values: Array) -> Array:
        """Give the value of each independent draw: of each row, or the mean of each group."""
        groups = self.data.group_codes
        if groups is None:
            return values.astype(float)
        return np.asarray(pd.Series(values, dtype=float).groupby(groups).mean())


def require_slices_for(required: Sequence[Requirement], data: Data) -> None:
    """Refuse rows without slices, if one of the champion's requirements is about those."""
    if data.slices is None and (on_slices := [each for each in required if each.needs_slices]):
        raise ValueError(
            f"The champion requires '{on_slices[0]}', so the challenger's slices are needed. Save "
            "the champion's run, and compare with the command."
        )


def on_more_columns(attack: Attack, order: Array, width: int) -> Attack:
    """Carry an attack over to rows of this width, in which its columns stand at `order`."""
    if len(order) < width and not attack.is_by_column:
        # One radius for all would reach the further columns too.
        attack = replace(attack, moves=np.broadcast_to(attack.moves, len(order)))
    return attack.rearranged(None, order, width)


def _threat_to_both(
    challenger: Contender, champion: Contender, X: Rows, attack: Attack, measured_on: Rows | None
) -> ThreatModel:
    """Work out the one threat that both face. A radius spares what either reads as categories."""
    if not attack.is_active:
        return ThreatModel.none()
    if challenger.model is None or champion.model is None:
        role = challenger.role if challenger.model is None else champion.role
        nobody = option("eps", 0) if speaks_in_flags() else "attack=Attack(0)"
        raise ValueError(
            f"An attack needs the {role}'s model, and not its predictions alone. To compare "
            f"without the attacker, pass {nobody}."
        )
    with suppress(UnverifiableError):
        _, spared = threat_model_for(champion.model, X, challenger.y, attack, measured_on)
        attack = attack.also_fixing(map(Position, spared.tolist()))
    threat, _ = threat_model_for(challenger.model, X, challenger.y, attack, measured_on)
    return threat


def _premises(
    challenger: Contender, champion: Contender, data: Data, threat: ThreatModel
) -> Findings:
    """Gather what a comparison assumes of the two sides and the attack, and warn of any doubt."""
    rows = "these rows" if data.groups is None else "any row of these groups"
    of_sides = challenger.findings + champion.findings
    assumptions = [_UNSEEN.format(rows), *of_sides.assumptions]
    doubts = list(of_sides.warnings)
    if pd.isna(challenger.predictions).any() or pd.isna(champion.predictions).any():
        assumptions.append(_ABSTAINS)
    if data.X.size:
        require_known_categories(threat, data.X, challenger.model)
        threat.require_fitting_range(data.X)
        doubts += threat.doubts(data.X)
        assumptions += threat.assumptions(data.X)
    return Findings(assumptions=tuple(assumptions), warnings=announced(doubts))
