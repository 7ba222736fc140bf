"""The gaps between slices, weak segments and calibration, as plain text."""

from riskbound.bounds.rounding import percent_down, percent_up
from riskbound.certification.certificate import Certificate, shown_estimate, shown_limit
from riskbound.certification.decisions.calibration import Calibration, ReliabilityBin
from riskbound.certification.decisions.decision import Decision
from riskbound.certification.decisions.verdict import metric_name
from riskbound.certification.scope import confidence_in_words, slice_in_words
from riskbound.quantities.metrics import SELECTION_RATE
from riskbound.report.cells import Noted, Table
from riskbound.report.wording import metric_of

# A gap that may be wider than this has not been ruled out in any useful sense.
_NARROW = 0.1


def findings(decision: Decision) -> list[str]:
    """Say which gap is the largest that is proven, where rows are too few, and what is weak."""
    return [*largest_gaps(decision), *undecided(decision), *weak_segments(decision)]


def largest_gaps(decision: Decision) -> list[str]:
    """Say which gap is the largest that is proven, and which is the largest in mistakes."""
    sentences = []
    if gaps := decision.proven_gaps:
        sentences.append(f"The largest proven gap: {_gap_in_words(gaps[0])}")
        # Slices may be flagged at other rates just because their labels differ.
        in_mistakes = [
            each for each in gaps if each.bounded.metric.between_slices != SELECTION_RATE
        ]
        if in_mistakes and in_mistakes[0] is not gaps[0]:
            sentences.append(f"The largest proven gap in mistakes: {_gap_in_words(in_mistakes[0])}")
    return sentences


def weak_segments(decision: Decision) -> list[str]:
    """Say by how much the error is proven to be higher in each weak segment."""
    return [f"A weak segment: {_gap_in_words(each)}" for each in decision.weak_segments]


def _gap_in_words(evidence: Certificate) -> str:
    """Say that a metric is higher in one slice than in another, by how much, and what was seen."""
    metric = metric_of(evidence)
    base = metric.between_slices
    assert base is not None
    assert evidence.between is not None
    higher, lower = (slice_in_words(evidence.scope, value) for value in evidence.between)
    seen = [base.shown(evidence.parameters[end]) for end in ("higher", "lower")]
    return (
        f"the {base.title} is at least {metric.rounded(evidence.bound, 'lower')} higher {higher} "
        f"than {lower} ({seen[0]} against {seen[1]} observed)."
    )


def undecided(decision: Decision) -> list[str]:
    """Name, for each column, the widest gap that is neither proven nor ruled out."""
    proven = {(each.metric, each.by) for each in decision.proven_gaps}
    widest: dict[str | None, Certificate] = {}
    for guarantee in sorted(_guarantees(decision), key=lambda each: -each.clean.bound):
        is_open = (guarantee.metric, guarantee.by) not in proven and guarantee.clean.bound > _NARROW
        if guarantee.bounded.metric.is_gap and is_open and len(guarantee.sliced_by or ()) == 1:
            widest.setdefault(guarantee.by, guarantee.clean)
    unit = decision.certificate.bounded.population.unit
    return [
        f"By {by}, the {unit}s are too few to tell whether there is {metric_of(each).article} "
        f"{metric_of(each).title}: it may be up to {each.bounded.metric.rounded(each.bound)} "
        f"({shown_estimate(each)} observed)."
        for by, each in widest.items()
    ]


def _guarantees(decision: Decision) -> list[Certificate]:
    """List the scorecard's bounds on how much the slices can differ."""
    return [
        each
        for each in decision.metric_bounds
        if each.bounded.metric.between_slices is not None and each.side == each.bounded.metric.side
    ]


def has_gaps(decision: Decision) -> bool:
    """Tell whether the scorecard compares any slices."""
    return bool(_guarantees(decision))


def gaps_key(decision: Decision) -> str:
    """Say what the table of gaps is about, and with what its bounds hold together."""
    key = "A gap is the highest slice's rate less the lowest's. A ratio is lowest over highest."
    if not decision.weaknesses or (decision.goal is not None and decision.goal.two_sided):
        return key
    level = confidence_in_words(decision.certificate.confidence_level)
    return (
        f"{key} What is proven to exist, weak segments included, holds together with {level} "
        "confidence of its own, and with no attacker."
    )


def gaps(decision: Decision) -> Table:
    """Tabulate each gap and ratio by each column: how large it can be, and is proven to be."""
    is_attacked = decision.certificate.bounded.attacked
    evidence = {
        (each.metric, each.by): each
        for each in (*decision.weaknesses, *decision.metric_bounds)
        if each.between is not None
    }
    rows = []
    for guarantee in _guarantees(decision):
        views = [guarantee, guarantee.clean] if is_attacked else [guarantee]
        existing = evidence.get((guarantee.metric, guarantee.by))
        rows.append(
            [
                f"{metric_name(guarantee)} by {guarantee.by}",
                *(Noted(shown_limit(each), shown_estimate(each)) for each in views),
                "" if existing is None else shown_limit(existing),
            ]
        )
    headers = ["under attack", "no attack"] if is_attacked else ["proven"]
    return Table(["between slices", *(Noted(each, "observed") for each in headers), "exists"], rows)


def calibration_findings(decision: Decision) -> list[str]:
    """Say where the probabilities are proven to be off, after any Brier bound not on the card."""
    calibration = decision.calibration
    if calibration is None:
        return []
    brier = calibration.brier
    metric = brier.bounded.metric
    sentences = []
    if brier.metric not in decision.scorecard:
        sentences.append(
            f"With no attacker, the Brier score is at most {metric.rounded(brier.bound)} "
            f"({shown_estimate(brier)} observed; one probability for all rows gives "
            f"{metric.shown(brier.baseline)})."
        )
    wrong_bins = [each for each in calibration.bins if each.is_miscalibrated]
    if not wrong_bins:
        return [*sentences, "No range of probabilities is proven to be too high or too low."]
    worst = max(wrong_bins, key=lambda each: max(each.lower - each.end, each.start - each.upper))
    return [
        *sentences,
        f"The probabilities are proven to be off in {len(wrong_bins)} of {len(calibration.bins)} "
        f"ranges. Of the rows with {_range_of(worst)}, {_limits_of(worst)} are {brier.positive}.",
    ]


def reliability(calibration: Calibration) -> Table:
    """Tabulate, for each range of probabilities, the share of its rows that are positive."""
    unit = calibration.brier.bounded.population.unit
    rows = [
        [
            Noted(_range_of(each), f"{each.predicted:.1%}"),
            Noted(_limits_of(each), f"{each.observed:.1%}"),
            f"{each.n:,}",
        ]
        for each in calibration.bins
    ]
    share = Noted(f"share that is {calibration.brier.positive}", "observed")
    return Table([Noted("probability", "mean"), share, f"{unit}s"], rows)


def _range_of(reliability_bin: ReliabilityBin) -> str:
    """Write a bin's range of probabilities, as in "10% to 20%"."""
    return f"{reliability_bin.start:.0%} to {reliability_bin.end:.0%}"


def _limits_of(reliability_bin: ReliabilityBin) -> str:
    """Write the proven limits on a bin's share of positives, rounded outwards."""
    return f"{percent_down(reliability_bin.lower)} to {percent_up(reliability_bin.upper)}"
