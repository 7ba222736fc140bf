"""The sentences and tables on intervals and on sets of classes, as plain text."""

from riskbound.bounds.rounding import amount, amount_up
from riskbound.certification.certificate import Certificate, shown_estimate, shown_limit
from riskbound.certification.decisions.decision import Decision
from riskbound.certification.scope import confidence_in_words, in_percent, share_covered
from riskbound.quantities.metrics import HALF_WIDTH, MAX_FALL, MAX_RISE
from riskbound.report.cells import Table

CONSTANT_KEY = (
    "Observed values are estimates. A constant answer reads no column and is the same for every "
    "row. Its figures are those of the best one on the counted rows."
)


def answer(headline: Certificate) -> str:
    """Name what the model gives each row."""
    return "interval" if headline.sets is None else "set"


def title(headline: Certificate) -> str:
    """Sum up the coverage and the size in a few words."""
    attack = " under attack" if headline.bounded.attacked else ""
    each = " in each class" if headline.each_class else ""
    vacuous = ", no better than a constant answer" if headline.vacuous else ""
    covered = f"Coverage{attack}: at least {share_covered(headline.bound)}{each}"
    return f"{covered}, with {answer(headline)}s of {size_in_words(headline)}{vacuous}"


def size_in_words(headline: Certificate) -> str:
    """Write the size of the intervals or sets, as in "±2.5" or "1.3 classes on average"."""
    if headline.half_width is not None:
        return f"±{amount_up(headline.half_width)}"
    return f"{written_size(headline, mean_size(headline))} on average"


def written_size(headline: Certificate, size: float) -> str:
    """Write a half-width, or a mean number of classes."""
    return f"±{amount(size)}" if headline.sets is None else f"{size:.2f} classes"


def mean_size(headline: Certificate) -> float:
    """Give the mean half-width, or number of classes, on the counted rows with no attacker."""
    return headline.parameters["mean_size"]


def constant_size(decision: Decision) -> float | None:
    """Give the size of the best constant answer that covers as many rows, if the run has it."""
    if HALF_WIDTH.name in decision.scorecard:
        return decision.scorecard[HALF_WIDTH.name].baseline
    return decision.certificate.parameters.get("constant_size")


def size_beside_constant(decision: Decision) -> list[str]:
    """Say how large the intervals or sets are, and how a constant answer compares."""
    headline = decision.certificate
    kind = answer(headline)
    size = f"Every interval is the prediction {size_in_words(headline)}."
    if headline.half_width is None:
        size = f"The {kind}s vary by row: {size_in_words(headline)} (an estimate)."
    rival = f"The best constant {kind}, which reads no column,"
    if constant := constant_size(decision):
        rival += f" needs {written_size(headline, constant)} to cover as many rows. It"
    same = "width" if headline.sets is None else "size"
    vacuous = ", so the bound is vacuous" if headline.vacuous else ""
    sentences = [size, f"{rival} misses {headline.baseline:.1%} at the model's {same}{vacuous}."]
    if headline.sets is not None and min(headline.offsets or [0]) < 0:
        sentences.append("A doubtful row's set can be empty, which counts as a miss.")
    return sentences


def how_to_read(headline: Certificate, label: str) -> list[str]:
    """Explain coverage to a reader who has not met it, with what it does not promise."""
    if headline.sets is None:
        given = f"The model gives each row an interval: a range for its {label}."
        others = f"one range of {label}"
    else:
        given = f"The model gives each row a set: the values that its {label} may have."
        others = "one size of set" if headline.each_class else "one class"
    rows = "all rows of a class" if headline.each_class else "all rows"
    return [
        f"{given} A row is covered if the true one is in it, and missed if not.",
        f"Coverage is a share of {rows} together. It is no promise for one row, or for {others}: "
        "some kinds of row can be missed far more often than others.",
    ]


def how_widened(decision: Decision) -> str:
    """Say where the size of the intervals or sets comes from."""
    headline = decision.certificate
    kind = answer(headline)
    if not decision.is_threshold_chosen:
        return f"Its {kind}s were fixed before these rows were seen, and were tested as they are."
    return (
        f"Its {kind}s were made just large enough, on the counted rows, to prove a coverage of "
        f"{in_percent(headline.scope.level or 0)}. A weaker model therefore shows in larger "
        f"{kind}s, and not in more misses."
    )


def moves_key(decision: Decision) -> list[str]:
    """Say which rows the limits on a prediction's rise and fall are about, if there are any."""
    names = [each.name for each in (MAX_RISE, MAX_FALL) if each.name in decision.scorecard]
    if not names:
        return []
    level = in_percent(decision.certificate.scope.level or 0)
    return [f"A limit on {' or '.join(names)} holds on at least {level} of new rows, not on all."]


def classes_key(headline: Certificate) -> str:
    """Say what the bounds on the classes are about, and that they hold together."""
    attack = ", under attack" if headline.bounded.attacked else ""
    level = confidence_in_words(headline.confidence_level)
    own = "" if headline.each_class else " of their own"
    together = f"These hold together, with {level} confidence{own}."
    return f"The share missed in each class{attack}. {together}"


def classes(headline: Certificate) -> Table:
    """Tabulate the bound on the share of each class's rows that their sets miss."""
    rows = [
        [str(label), shown_limit(each), shown_estimate(each), f"{each.n:,}"]
        for label, each in headline.per_class.items()
    ]
    return Table(["class", "proven", "observed", "rows"], rows)
