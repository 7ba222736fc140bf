"""What a report shows of intervals and sets beside their guarantee. All of it is an estimate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskbound.certification.certificate import Certificate
from riskbound.data import Data
from riskbound.inputs import Array, Rows
from riskbound.report.density import Density, density_of
from riskbound.report.shuffling import FEATURES_SHOWN, MOST_COLUMNS_SHUFFLED, with_column_shuffled
from riskbound.threat import ThreatModel
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.set_classifier import SetClassifier
from riskbound.verification.worst_residuals import WorstResiduals

# Each costs one quick enclosure of the examined rows.
_ATTACK_SIZES = 0.0, 0.5, 1.0, 1.5, 2.0
_SIZES_LISTED_SINGLY = 5


@dataclass(eq=False)
class CoverageIllustrations:
    """Estimates on some of the counted rows, of which none shows a single row.

    Attributes
    ----------
    widths : by multiple of the attack, the mean half-width that would cover as many rows as now.
    set_sizes : how many rows get sets of each size, or range of sizes.
    reliance : for the columns that matter most, what shuffling one does: the mean change of the
        prediction, or the share of sets that change.
    """

    density: Density | None = None
    widths: pd.Series | None = None
    set_sizes: pd.Series | None = None
    reliance: pd.Series | None = None


def of_reported_numbers(drawn: Data, headline: Certificate) -> CoverageIllustrations:
    """Illustrate intervals of one width around the predictions that come with the rows."""
    if drawn.predictions is None or (half_width := headline.half_width) is None:
        return CoverageIllustrations()
    ends = drawn.predictions[:, None] + [-half_width, half_width]
    return CoverageIllustrations(density_of(drawn.predictions, drawn.y, ends, half_width))


def of_model(
    model: IntervalRegressor | SetClassifier,
    headline: Certificate,
    drawn: Data,
    examined: Data,
    threat: ThreatModel,
) -> CoverageIllustrations:
    """Illustrate a model on the `drawn` rows or, where that costs more, on the `examined` ones."""
    shown = CoverageIllustrations(reliance=_reliance(model, examined))
    if isinstance(model, SetClassifier):
        shown.set_sizes = _set_sizes(model.predict_set(drawn.X).sum(axis=1))
        return shown
    ends = model.predict_interval(drawn.X)
    shown.density = density_of(model.predict(drawn.X), drawn.y, ends, headline.half_width)
    if threat.radii.any():
        shown.widths = _widths(model, examined, threat, 1 - headline.empirical)
    return shown


def _widths(model: IntervalRegressor, rows: Data, threat: ThreatModel, share: float) -> pd.Series:
    """Estimate the mean half-width that covers this share of rows, at each size of the attack."""
    groups = rows.group_codes
    weights = np.ones(len(rows)) if groups is None else 1 / np.bincount(groups)[groups]
    widths = {}
    for size in _ATTACK_SIZES:
        worst = WorstResiduals(model, rows.X, rows.y, threat.scaled(size))
        offset = float(np.quantile(worst.enough, share, weights=weights, method="inverted_cdf"))
        widths[size] = np.average(worst.half_widths(offset), weights=weights)
    return pd.Series(widths)


def _set_sizes(sizes: Array) -> pd.Series:
    """Count the rows by the size of their set, with the large sizes in ranges that double."""
    counts = {"empty": int((sizes == 0).sum())} if sizes.min() == 0 else {}
    most = 0
    while most < sizes.max():
        least = most + 1
        most = least if least <= _SIZES_LISTED_SINGLY else min(2 * most, sizes.max())
        name = f"{least}" if least == most else f"{least} to {most}"
        n_rows = int(((least <= sizes) & (sizes <= most)).sum())
        counts[f"{name} class{'es' if most > 1 else ''}"] = n_rows
    return pd.Series(counts)


def _reliance(model: IntervalRegressor | SetClassifier, rows: Data) -> pd.Series | None:
    """Measure how much the answers change if one column is shuffled among the rows."""
    X = rows.X
    if X.ndim != 2 or not 1 < X.shape[1] <= MOST_COLUMNS_SHUFFLED:
        return None
    answer = model.predict_set if isinstance(model, SetClassifier) else model.predict
    before = answer(X)

    def change(shuffled: Rows) -> float:
        after = answer(shuffled)
        if isinstance(model, SetClassifier):
            return float((after != before).any(axis=1).mean())
        return float(np.abs(after - before).mean())

    changes = pd.Series([change(with_column_shuffled(X, j)) for j in range(X.shape[1])])
    return changes[changes > 0].nlargest(FEATURES_SHOWN).rename(index=rows.schema.name)
