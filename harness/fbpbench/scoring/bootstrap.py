"""The main metric on a fixed list of resamples, so that records can be paired without the labels."""

from collections.abc import Sequence

import numpy as np

from fbpbench.arrays import Array
from fbpbench.results.record import RESAMPLES
from fbpbench.scoring.metrics import correlation, moments

SEED = 5500
DRAWS_AT_ONCE = 2_000_000


def resample_main_metric(predicted: Array, true: Array, folds: Array, units: Sequence[str]) -> Array:
    """Draw whole units (subjects, else samples) with replacement. NaN where the metric is undefined."""
    _, unit = np.unique(np.array(units), return_inverse=True)
    if predicted.ndim == 2:
        terms = np.column_stack([predicted.argmax(axis=1) == true, np.ones(len(true))])
        right, total = _resampled_sums(terms, unit).T
        return np.asarray(right / total)
    numbers = np.unique(folds)
    terms = np.zeros((len(true), len(numbers), 6))
    for column, number in enumerate(numbers):
        inside = folds == number
        terms[inside, column] = moments(predicted[inside], true[inside])
    sums = _resampled_sums(terms.reshape(len(true), -1), unit)
    return np.asarray(correlation(sums.reshape(RESAMPLES, -1, 6)).mean(axis=1))


def _resampled_sums(terms: Array, unit: Array) -> Array:
    count = int(unit.max()) + 1
    per_unit = np.column_stack([np.bincount(unit, weights=column) for column in terms.T])
    generator = np.random.RandomState(SEED)  # NumPy guarantees this generator's stream, unlike default_rng's.
    step, sums = max(DRAWS_AT_ONCE // count, 1), []
    for start in range(0, RESAMPLES, step):
        draws = generator.randint(count, size=(min(step, RESAMPLES - start), count), dtype=np.int64)
        sums.append(np.array([np.bincount(row, minlength=count) for row in draws], dtype=float) @ per_unit)
    return np.concatenate(sums)
