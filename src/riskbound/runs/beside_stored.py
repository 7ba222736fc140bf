"""A run's bounds beside what its model does on new rows."""

from typing import Any

from riskbound.bounds.binomial import binomial_limit, hoeffding_limit
from riskbound.certification.certificate import Certificate, quantity_of, title_of, with_companions
from riskbound.data import Data
from riskbound.plain import plain
from riskbound.quantities import Population
from riskbound.quantities.metrics import BALANCED_ERROR, ERROR
from riskbound.quantities.tally import from_below
from riskbound.runs.result import Result
from riskbound.runs.stored import StoredRun
from riskbound.verification.engine import predict

# Two certificates bound the same number if they agree in these.
_SCOPE = (
    "quantity", "label", "side", "positive", "costs", "slice", "threshold", "abstains", "eps",
    "attack_norm", "moves", "attacker", "kept_classes", "feature_range", "prevalence",
)  # fmt: skip


def beside_stored(run: StoredRun, found: Result, rows: Data) -> dict[str, Any]:
    old = _by_scope(run.certificate, *run.scorecard)
    new = _by_scope(found.certificate, *(found.decision.scorecard if found.decision else ()))
    pairs = [(old[key], new[key]) for key in old if key in new]
    # A bound without the attacker would only repeat the one with.
    titles = {title_of(before.clean) for before, _ in pairs if before.clean is not before}
    pairs = [pair for pair in pairs if title_of(pair[0]) not in titles]
    delta = (1 - found.certificate.confidence_level) / max(1, len(pairs))
    return {
        "statement": run.certificate.statement,
        "bound": run.certificate.bound,
        "bounds": [
            {
                "name": title_of(before),
                "stored": before.to_dict(),
                "bound": now.bound,
                "empirical": now.empirical,
                "is_exceeded": _is_exceeded(before, now, delta),
            }
            for before, now in pairs
        ],
        "changes": run.profile.notes(rows.X, predict(run.model, rows.X)),
    }


def _by_scope(*certificates: Certificate) -> dict[str, Certificate]:
    """Of the guarantees on all rows, and on each class."""
    found: dict[str, Certificate] = {}
    for each in with_companions(*certificates):
        if each.slice is None and each.side == quantity_of(each).metric.side:
            # The error is the same whichever class is positive, and at any costs.
            ignored = ["positive", "costs"] if each.metric == ERROR.name else []
            ignored += [] if quantity_of(each).attacked else ["attack_norm"]
            scope = [getattr(each, name) for name in _SCOPE if name not in ignored]
            found.setdefault(repr(plain(scope)), each)
    return found


def _is_exceeded(before: Certificate, now: Certificate, delta: float) -> bool:
    """Whether the new rows are worse than the stored bound by more than chance explains."""
    quantity = quantity_of(now)
    metric = quantity.metric
    if now.prevalence is not None and metric.depends_on_shares and now.label is None:
        # It is a mix of two rates, and those are compared themselves.
        return False
    is_count = metric.limit is binomial_limit and quantity.population is not Population.GROUPS
    bad = metric.to_rate(now.empirical) * now.n
    least = from_below(binomial_limit if is_count else hoeffding_limit)(bad, now.n - bad, delta)
    # The balanced error's n is that of both classes, which overstates how well it is known.
    return bool(now.n and metric != BALANCED_ERROR and least > metric.to_rate(before.bound))
