"""Refuse a batch whose classes were sampled up or down, which would distort most metrics."""

import numpy as np
from scipy.stats import binomtest, chi2_contingency

from riskbound.certification.certificate import Certificate
from riskbound.checks.class_shares import looks_designed
from riskbound.checks.inspection import UnfitRowsError
from riskbound.data import Data
from riskbound.inputs import Array

# A batch that was drawn like the certified rows is refused about this rarely, at most.
_LEVEL = 1e-4
# A prevalence is a rough figure, so a batch's odds may be off by this factor.
_ODDS_TOLERATED = 2


def require_natural_shares(rows: Data, certified: Certificate) -> None:
    """Refuse a batch whose classes seem to be as common as someone chose, and not as they come."""
    if rows.is_regression or rows.groups is not None or "natural-shares" in rows.assume:
        return
    if certified.prevalence is None:
        sign = _designed_otherwise(rows.y, certified)
    else:
        sign = _far_from_prevalence(rows.y == certified.positive, certified.prevalence)
    if sign:
        raise UnfitRowsError(
            f"{sign} If the classes were sampled up or down, the error, the precision and the cost "
            "on this batch say nothing about new rows. Nothing was added. Give rows that were "
            "drawn without regard to their class. If the classes really are this common now, pass "
            f"{rows.option('assume', 'natural-shares')}."
        )


def _far_from_prevalence(is_positive: Array, prevalence: float) -> str | None:
    """Say so if the batch's share of positive rows cannot be the prevalence that was given."""
    n_positive = int(is_positive.sum())
    n_rows = len(is_positive)
    is_designed = looks_designed(np.array([n_positive, n_rows - n_positive]))
    factor = 1 if is_designed else _ODDS_TOLERATED
    odds = prevalence / (1 - prevalence) * np.array([1 / factor, factor])
    nearest = np.clip(n_positive / n_rows, *(odds / (1 + odds)))
    if binomtest(n_positive, n_rows, nearest).pvalue >= _LEVEL:
        return None
    return (
        f"The certificate is for a prevalence of {100 * prevalence:.10g}%, but "
        f"{n_positive / n_rows:.1%} of this batch's rows are positive."
    )


def _designed_otherwise(y: Array, certified: Certificate) -> str | None:
    """Say so if the classes' counts look designed, and are unlike those of the certified rows."""
    # An abstaining model's certificates count only the rows that it answers.
    classes = [] if certified.abstains else list(certified.per_class.values())
    now = np.array([each.bounded.rows(y).sum() for each in classes])
    if not classes or not looks_designed(now):
        return None
    before = np.array([each.n for each in classes])
    if not before.any() or chi2_contingency([before, now]).pvalue >= _LEVEL:
        return None
    return (
        f"The classes' counts, {now.max():,} to {now.min():,}, look designed, as in a balanced "
        "sample, and are unlike those of the certified rows."
    )
