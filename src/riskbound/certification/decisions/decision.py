"""What the counted rows proved of one model: its certificates, and the verdict on its goal."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from riskbound.certification.certificate import Certificate, amended, as_warnings
from riskbound.certification.decisions.calibration import Calibration
from riskbound.certification.decisions.plan import Plan
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.decisions.verdict import Verdict, advice, scope_in_words
from riskbound.certification.scope import OTHER_ROWS
from riskbound.quantities.goal import Goal
from riskbound.quantities.outcomes import Counts


@dataclass(frozen=True, eq=False, kw_only=True)
class Decision:
    """The result of one method. It holds no model and no row, so a stored run gives it back whole.

    Attributes
    ----------
    certificate : the bound on the error, with its companions.
    beats_guessing : whether the predictions are shown to go with the labels.
    goal : the metrics and requirements, or None if the error alone was asked for.
    metric_bounds : the certificates of the goal's metrics.
    weaknesses : bounds from below on the gaps between slices, and on those of weak segments. They
        hold together, apart from the scorecard.
    calibration : whether the positive class's probability comes true, if the model gives one.
    clean_counts, worst_counts : the counted rows' confusion, without the attacker and at worst.
    rows_needed : if a requirement is missed, an estimate of the counted rows that would prove it.
    is_threshold_chosen : whether these rows chose a threshold, or the width of intervals or sets.
    plan : the thresholds that were tested, in order, if the requirements needed that.
    """

    certificate: Certificate
    beats_guessing: bool
    goal: Goal | None = None
    metric_bounds: tuple[Certificate, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    weaknesses: tuple[Certificate, ...] = ()
    calibration: Calibration | None = None
    clean_counts: Counts | None = None
    worst_counts: Counts | None = None
    rows_needed: int | None = None
    is_threshold_chosen: bool = False
    plan: Plan | None = None

    @property
    def scorecard(self) -> Scorecard:
        """Give the bounds that hold together. Without a goal, the error is the one metric."""
        return Scorecard(self.metric_bounds or (self.certificate,))

    @property
    def leading(self) -> Certificate:
        """Give the certificate that a summary speaks of first."""
        return self.certificate if self.goal is None else self.scorecard[self.goal.leading.name]

    @property
    def has_slices(self) -> bool:
        """Tell whether any slice has bounds of its own."""
        return any(certificate.slice is not None for certificate in self.metric_bounds)

    @property
    def proven_gaps(self) -> list[Certificate]:
        """List the gaps that are proven to exist between slices, with the largest first."""
        candidates = [*self.weaknesses, *self.metric_bounds]
        gaps = [each for each in candidates if each.bounded.metric.is_gap and each.segment is None]
        return _largest_first(gaps)

    @property
    def weak_segments(self) -> list[Certificate]:
        """List the segments whose error is proven to be higher than that of the other rows."""
        segments = [each for each in self.weaknesses if each.segment is not None]
        proven = _largest_first(segments)
        return [each for each in proven if each.between and each.between[1] == OTHER_ROWS]

    @property
    def met(self) -> bool | None:
        """Tell whether every requirement is proven. None if nothing was required."""
        return all(verdict.is_met for verdict in self.verdicts) if self.verdicts else None

    @property
    def advice(self) -> list[str]:
        """Say what it would take to meet the requirements, if they are missed for lack of rows."""
        if self.met is not False or self.certificate.violations or not self.beats_guessing:
            return []
        assert self.clean_counts is not None
        unit = self.certificate.bounded.population.unit
        n_counted = self.certificate.n if unit == "group" else self.clean_counts.n
        return advice(self.verdicts, self.rows_needed, n_counted, unit)

    @property
    def has_coverage(self) -> bool:
        """Tell whether the model gives intervals or sets, so that its error is a miss."""
        return self.certificate.scope.level is not None

    @property
    def beside_verdicts(self) -> list[str]:
        """Give the verdicts' scope and any guarantee on coverage, which gives a width its worth."""
        coverage = [self.certificate.statement] if self.has_coverage else []
        return [scope_in_words(self.leading), *coverage]

    @property
    def summary(self) -> str:
        """Write the verdicts, their scope and any advice, a line each."""
        headline = self.certificate
        scope = [headline.statement] if headline.violations else self.beside_verdicts
        lines = [*map(str, self.verdicts), *scope, *self.advice, *as_warnings(headline.warnings)]
        return "\n".join(lines)

    def amended(self, change: Callable[[Certificate], Certificate]) -> "Decision":
        """Make the same change to every certificate in it, companions included."""
        calibration = self.calibration
        return replace(
            self,
            certificate=amended(self.certificate, change),
            weaknesses=tuple(map(change, self.weaknesses)),
            calibration=calibration and replace(calibration, brier=change(calibration.brier)),
            metric_bounds=tuple(amended(bound, change) for bound in self.metric_bounds),
            verdicts=tuple(
                replace(verdict, certificate=amended(verdict.certificate, change))
                for verdict in self.verdicts
            ),
        )

    def remarking(self, remarks: tuple[str, ...]) -> "Decision":
        """Add remarks to the bound on the error."""
        headline = self.certificate
        return replace(self, certificate=replace(headline, remarks=headline.remarks + remarks))


def _largest_first(gaps: list[Certificate]) -> list[Certificate]:
    """Keep the certificates that prove a gap to exist, and sort them by its size."""
    proven = [each for each in gaps if each.between is not None and not each.violations]
    return sorted(proven, key=lambda certificate: -certificate.bound)
