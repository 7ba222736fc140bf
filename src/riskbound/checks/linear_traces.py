"""What a linear regressor shows of its training rows: residuals that no weight could lessen."""

import numpy as np
from scipy.stats import chi2

from riskbound.inputs import Array, Rows, dense, to_float
from riskbound.verification.families.linear import Linear
from riskbound.verification.families.network.model import Network
from riskbound.verification.families.regression import Regression
from riskbound.verification.model import Scorer

_LEVEL = 1e-7
_FEWEST_ROWS = 30
_MOST_CELLS = 20_000_000
_MOST_STEPS = 5_000_000_000
# Residuals below this share of the targets' spread are rounding errors.
_EXACT = 1e-6
# The statistic is only roughly chi-squared, so it gets leeway.
_LEEWAY = 0.6


def trace_in_residuals(model: Regression, X: Rows, y: Array) -> str | None:
    """Say so if the weights are nearer to these rows' best fit than any could be by chance."""
    if (weights := _weights_of(model.scorer)) is None:
        return None
    used = np.flatnonzero(weights)
    n_cells = len(y) * (len(used) + 1)
    is_too_large = n_cells > _MOST_CELLS or n_cells * min(len(y), len(used)) > _MOST_STEPS
    if len(y) < _FEWEST_ROWS or is_too_large or not np.isfinite(y).all():
        return None
    features = dense(to_float(X)[:, used])
    if not np.isfinite(features).all():
        return None
    predictions = model.predict(X)
    if np.abs(y - predictions).max() <= _EXACT * y.std():
        is_free = len(used) >= len(y) - 1
        return "it has a weight for each of them, and fits them exactly" if is_free else None
    # A generalised linear model balances the first kind of residual, and a log target the second.
    residuals = [y - predictions]
    if model.links and np.isfinite([model.unlinked(y), model.unlinked(predictions)]).all():
        residuals.append(model.unlinked(y) - model.unlinked(predictions))
    if min(_chance_of_balance(features, each, weights[used]) for each in residuals) < _LEVEL:
        return "its weights are those that fit these very rows best"
    return None


def _weights_of(scorer: Scorer) -> Array | None:
    """Give a linear scorer's weights, or None for any other. ONNX holds one as a single layer."""
    if isinstance(scorer, Linear):
        return np.asarray(scorer.coef[-1])
    if isinstance(scorer, Network) and len(scorer.layers) == 1:
        return np.asarray(dense(scorer.layers[0].weights) @ np.array([-1.0, 1.0]))
    return None


def _chance_of_balance(features: Array, residuals: Array, weights: Array) -> float:
    """Give the chance that new rows' residuals would go so little with every feature.

    On new rows the gradient of the squared error, over its own scatter, is chi-squared or larger.
    On training rows it is 0, or just offsets a penalty on the weights or on their sizes.
    """
    scales = np.append(features.std(axis=0), 1.0)
    scales[scales == 0] = 1.0
    design = np.column_stack([features - features.mean(axis=0), np.ones(len(features))]) / scales
    # A category of one row is fitted exactly, and that row still needs a scatter.
    sizes = np.hypot(residuals, 0.1 * np.abs(residuals).mean())
    _, scatter, axes = np.linalg.svd(design * sizes[:, None], full_matrices=False)
    is_free = scatter > 1e-6 * scatter[0]
    whitening = axes[is_free] / scatter[is_free, None]
    gradient = whitening @ (design.T @ residuals)
    penalties = np.column_stack([np.append(weights, 0), np.append(np.sign(weights), 0)])
    penalties = whitening @ (penalties / scales[:, None])
    rest = gradient - penalties @ np.linalg.lstsq(penalties, gradient, rcond=None)[0]
    chances = [chi2.cdf(gradient @ gradient / _LEEWAY, len(gradient))]
    # With few weights, a penalty could explain any gradient.
    if len(gradient) >= 5:
        chances.append(chi2.cdf(rest @ rest / _LEEWAY, len(gradient) - 2))
    return float(min(chances))
