"""What is being claimed, apart from the theorem that proves it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
from scipy import sparse

from riskbound.certification.certificate import Certificate, Quantity, plain
from riskbound.inputs import Array, Rows, numbers
from riskbound.threat import Attack, RelativeRadius

SAME_SOURCE = "The {}s were drawn independently, from the distribution that new {}s will come from."
ONE_TRY = (
    "Nothing was chosen by looking at these rows or at an earlier result on them. Trying seeds, "
    "settings or methods until the bound looks good voids it."
)
_MOST_NAMED = 8


def limits_of_attack(X: Rows, attack: Attack) -> tuple[str, ...]:
    """For a table with categories or gaps, the assumption that the attacker leaves them alone."""
    if attack.is_active and not sparse.issparse(X) and np.isnan(numbers(X)).any():
        return ("The attacker cannot change a category, fill a gap or make one.",)
    return ()


@dataclass(frozen=True)
class Finding:
    """What a theorem gives on some rows."""

    empirical: float
    n: int
    terms: Mapping[str, float]
    parameters: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of_bound(cls, bound: float, empirical: float, n: int, **parameters: float) -> "Finding":
        return cls(
            empirical, n, {"empirical": empirical, "confidence": bound - empirical}, parameters
        )

    @property
    def total(self) -> float:
        return float(sum(self.terms.values()))


# Applies a theorem to the counted rows that the mask selects, with the attacker or without.
Theorem = Callable[[Array, bool], Finding]


@dataclass(frozen=True)
class Claim:
    """The attack and the confidence. `delta` is what one method may spend."""

    attack: Attack
    confidence_level: float
    delta: float
    relative: RelativeRadius | None = None
    assumptions: tuple[str, ...] = ()
    grouped: bool = False
    warnings: tuple[str, ...] = ()

    def prove(
        self,
        theorem: Theorem,
        y: Array,
        *,
        method: str,
        model: str,
        by_class: bool = True,
        groups: Array | None = None,
    ) -> Certificate:
        """The robust statement on the rows labelled `y`, with the clean and per-class ones."""
        labels, codes = np.unique(y, return_inverse=True)
        weights = None
        if groups is not None:
            # Guessing is judged as the model is: with all groups weighted equally.
            _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
            weights = 1 / sizes[members]
        counts = np.bincount(codes, weights)

        def certificate(rows: Array, attacked: bool, label: Any = None) -> Certificate:
            found = theorem(rows, attacked)
            attack = self.attack if attacked else Attack(0 * self.attack.radii, self.attack.q)
            prefix = "group_" if self.grouped else "" if label is None else "class_"
            right_by_guessing = (
                counts.max() / counts.sum() if label is None else 1 / max(2, len(labels))
            )
            return Certificate(
                bound=min(1.0, found.total),
                confidence_level=self.confidence_level,
                quantity=cast(Quantity, prefix + ("robust_error" if attacked else "error")),
                method=method,
                empirical=float(found.empirical),
                n=int(found.n),
                terms=plain(found.terms),
                parameters=plain({"delta": self.delta, **found.parameters}),
                assumptions=self._assumptions(attacked),
                eps=attack.eps,
                attack_norm=attack.attack_norm,
                feature_range=attack.feature_range,
                attack=self.words() if attacked else "nothing is changed",
                model=model,
                baseline=float(1 - right_by_guessing),
                label=plain(label),
                fixed=tuple(plain(attack.fixed)),
                warnings=self.warnings,
            )

        def with_clean(rows: Array, label: Any = None) -> Certificate:
            if not self.attack.is_active:
                return certificate(rows, False, label)
            clean = certificate(rows, False, label)
            return replace(certificate(rows, True, label), companions=(clean,))

        headline = with_clean(np.ones(len(y), dtype=bool))
        if self.grouped or not by_class:
            return headline
        classes = (with_clean(y == label, label) for label in labels)
        return replace(headline, companions=(*headline.companions, *classes))

    def _assumptions(self, attacked: bool) -> tuple[str, ...]:
        unit = "group" if self.grouped else "row"
        listed = [SAME_SOURCE.format(unit, unit), ONE_TRY, *self.assumptions]
        if attacked:
            listed.append("The attacker changes new rows only, and not their true class.")
        return tuple(listed)

    def words(self) -> str:
        """The attack, as a clause."""
        attack = self.attack
        moving = attack.radii[attack.radii > 0]
        if self.relative is not None:
            size = str(self.relative)
        elif np.ptp(moving) == 0:
            size = f"{moving[0]:.10g}"
        else:
            size = f"its own radius ({moving.min():.3g} to {moving.max():.3g})"
        if attack.q == np.inf:
            words = f"every {'movable ' if attack.fixed else ''}feature is moved by up to {size}"
        elif self.relative is None and np.ptp(moving) == 0:
            words = f"each row is moved by up to {size} in the L{attack.q:g} norm"
        else:
            words = (
                f"each row is moved by up to one L{attack.q:g} unit, a feature's unit being {size}"
            )
        notes = ["within the declared range"] if attack.is_confined else []
        if fixed := attack.fixed:
            named = ", ".join(map(str, fixed[:_MOST_NAMED]))
            if attack.names is None:
                named = f"counting from 0, number {named}"
            if len(fixed) > _MOST_NAMED:
                named += f" and {len(fixed) - _MOST_NAMED:,} more"
            notes.append(
                f"{len(fixed):,} of the {len(attack.radii):,} features cannot be moved: {named}"
            )
        return words + (f" ({'; '.join(notes)})" if notes else "")
