"""Which rows have been used for what, and the one place where δ is handed out."""

from dataclasses import replace

import numpy as np

from riskbound.certification.budget import Budget
from riskbound.certification.claim import Claim
from riskbound.certification.extremes import findings_on_radii, with_extremes_first
from riskbound.certification.scope import Scope
from riskbound.certification.splits import Sample, pilot_size
from riskbound.data import Data, Findings
from riskbound.inputs import Array, Seed, failure_probability, own_stream
from riskbound.quantities import Population
from riskbound.serialization import as_json_value
from riskbound.threat import Attack, ThreatModel

_FEWEST_TO_MEASURE_RADII = 40
_PLANNING_SHARE = 0.15
_MOST_PLANNING_ROWS = 20_000
_LEAST_CONFIDENCE = 0.5


class Ledger:
    """Keeps account of one look at checked rows.

    Rows that shape a statement are set aside here, and so are never among the `counted_rows`.
    The look's δ is spent once, as a whole, and whoever gets it shares it out. If the look is one
    of several `tries` that are allowed on the rows, it has an equal part of δ.

    Attributes
    ----------
    findings : what the checks found, and what setting rows aside adds to that.
    extreme_rows : positions of the rows that were set aside since they would set a radius.
    """

    def __init__(
        self, data: Data, confidence_level: float, tries: int = 1, *, is_replay: bool = False
    ) -> None:
        if not data.is_checked:
            raise RuntimeError("No δ is spent on rows that have not passed the checks.")
        delta = failure_probability(confidence_level)
        if confidence_level < _LEAST_CONFIDENCE and not is_replay:
            raise ValueError(
                f"At a confidence level of {confidence_level:g}, a bound may be false more often "
                f"than true. If you meant the chance of a false bound, write {delta:g}."
            )
        self.data = data
        self.findings = data.findings
        self.extreme_rows: Array = np.zeros(0, dtype=int)
        self._is_set_aside = np.zeros(len(data), dtype=bool)
        self._unspent: Budget | None = Budget(confidence_level, delta / tries, tries)

    @classmethod
    def replaying(cls, data: Data, confidence_level: float, tries: int = 1) -> "Ledger":
        """Open a ledger on rows that were checked before, as a stored run's or a study's were."""
        return cls(replace(data, is_checked=True), confidence_level, tries, is_replay=True)

    def spend(self) -> Budget:
        """Hand out all of δ. Asking for it again is a fault of the program."""
        if self._unspent is None:
            raise RuntimeError("δ has already been spent on these rows.")
        budget = self._unspent
        self._unspent = None
        return budget

    def claim(self, threat: ThreatModel, premises: Findings | None = None) -> Claim:
        """Spend δ on a claim about the rows as they were read. The `premises` are listed first."""
        return Claim(
            threat=threat,
            budget=self.spend(),
            population=Population.ROWS if self.data.groups is None else Population.GROUPS,
            findings=(premises or Findings()) + self.findings,
            scope=self.scope,
        )

    @property
    def scope(self) -> Scope:
        """Confine a statement to rows like those that the reader kept."""
        data = self.data
        kept_classes = (
            None if data.kept_classes is None else tuple(as_json_value(data.kept_classes))
        )
        return Scope(kept_classes=kept_classes, labelled_only=data.n_unlabelled > 0)

    @property
    def counted_rows(self) -> Array:
        """List the positions of the rows that have shaped nothing, and so may be counted."""
        return np.flatnonzero(~self._is_set_aside)

    def counted_data(self) -> Data:
        """Select the rows that may be counted."""
        return self.data[self.counted_rows] if self._is_set_aside.any() else self.data

    def set_aside_for_radii(self, attack: Attack, seed: Seed) -> Sample | None:
        """Take the rows on which radii in sd or % are measured, or None if the attack has none."""
        if not attack.needs_rows:
            return None
        sample = self._shuffled(seed)
        if sample.n_units < _FEWEST_TO_MEASURE_RADII:
            raise ValueError(
                "A radius in sd or % is measured on rows that are then not counted, and there are "
                "too few. Give it in the data's units."
            )
        sample, self.extreme_rows = with_extremes_first(sample, attack)
        pilot, _ = sample.split(max(pilot_size(sample.n_units), sample.n_reserved))
        self.findings += findings_on_radii(len(pilot), len(self.extreme_rows))
        self._is_set_aside[pilot.index] = True
        return pilot

    def set_aside_for_planning(self, seed: Seed) -> Sample:
        """Take the rows, or whole groups, on which the tests of thresholds are planned."""
        sample = self._shuffled(seed)
        if sample.n_units < 2:
            unit = "row" if self.data.groups is None else "group"
            raise ValueError(f"One {unit} is too few: some must plan the tests, and others count.")
        n_draws = int(np.clip(_PLANNING_SHARE * sample.n_units, 1, _MOST_PLANNING_ROWS))
        pilot, _ = sample.split(n_draws)
        self._is_set_aside[pilot.index] = True
        return pilot

    def _shuffled(self, seed: Seed) -> Sample:
        """Put the rows in the order that the seed draws, with each group's together."""
        data = self.data
        return Sample.shuffled(data.X, data.y, None, data.group_codes, own_stream(seed))
