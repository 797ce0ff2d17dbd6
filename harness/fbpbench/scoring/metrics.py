"""The metrics. An undefined one is None, never 0 or NaN."""

import numpy as np

from fbpbench.arrays import Array
from fbpbench.results.record import Metrics


def moments(x: Array, y: Array) -> Array:
    """Per-sample terms whose sums, under any weights, give the Pearson correlation."""
    x, y = (np.zeros(len(v)) if np.ptp(v) == 0 else (v - v.mean()) / v.std() for v in (x, y))
    return np.column_stack([np.ones(len(x)), x, y, x * x, y * y, x * y])


def correlation(sums: Array) -> Array:
    """From summed `moments` along the last axis. NaN where either side is constant."""
    n, x, y, xx, yy, xy = np.moveaxis(sums, -1, 0)
    spread_x, spread_y = n * xx - x * x, n * yy - y * y
    varies = np.minimum(spread_x, spread_y) > 1e-12 * n * n
    return np.asarray((n * xy - x * y) / np.sqrt(np.where(varies, spread_x * spread_y, np.nan))).clip(-1, 1)


def pearson(x: Array, y: Array) -> float | None:
    return defined(correlation(moments(x, y).sum(axis=0)).item())


def defined(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def ranks(values: Array) -> Array:
    """Ties share their mean rank."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(np.cumsum(counts) - (counts - 1) / 2)[position]


def regression_metrics(predicted: Array, true: Array, spread: Array) -> Metrics:
    """`spread` is each sample's rating deviation, NaN where it is unknown."""
    error = np.abs(predicted - true)
    # Where all raters agree, the ε-error's limit is 0 for an exact answer and 1 for any other.
    closeness = np.exp(-(error**2) / (2 * np.maximum(spread, 1e-12) ** 2))
    return {
        "pc": pearson(predicted, true),
        "mae": float(error.mean()),
        "rmse": float(np.sqrt((error**2).mean())),
        "epsilon": defined(1 - closeness.mean()),
        "srcc": pearson(ranks(predicted), ranks(true)),
    }


def confusion(probabilities: Array, true: Array) -> Array:
    classes = probabilities.shape[1]
    return np.bincount(true * classes + probabilities.argmax(axis=1), minlength=classes**2).reshape(classes, -1)


def classification_metrics(probabilities: Array, true: Array) -> Metrics:
    """As scikit-learn: recall is averaged over the classes present, F1 over those present or predicted."""
    counts = confusion(probabilities, true)
    right, present, answered = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    either = present + answered > 0
    return {
        "accuracy": float(right.sum() / len(true)),
        "balanced_accuracy": float((right[present > 0] / present[present > 0]).mean()),
        "macro_f1": float((2 * right[either] / (present + answered)[either]).mean()),
    }


def main_metric(predicted: Array, true: Array) -> float | None:
    return pearson(predicted, true) if predicted.ndim == 1 else classification_metrics(predicted, true)["accuracy"]
