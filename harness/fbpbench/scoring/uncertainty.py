"""Intervals and paired tests from stored resamples. docs/leaderboards.md gives the reasoning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from fbpbench.arrays import Array

ALPHA = 0.05
ENOUGH_SEEDS = 3
MOST_UNDEFINED = 0.05  # The share of resamples on which the metric may be undefined.
ALL_PAIRS_UP_TO = 256  # Rows. Beyond, Bonferroni's bound keeps the cost linear.
LARGE = 1e9  # Degrees of freedom of a variance that is taken as known.


@dataclass(frozen=True, eq=False)
class Estimate:
    """A method's main metric: the mean over its seeds."""

    value: float
    deviations: Array
    """Resampled values minus `value`."""
    seed_variance: float
    """Of the mean."""
    seeds: int

    @property
    def freedom(self) -> float:
        """Two seeds would give a Cauchy tail, so their verdict is marked as weak instead."""
        return self.seeds - 1 if self.seeds >= ENOUGH_SEEDS else LARGE

    def interval(self) -> tuple[float, float]:
        """The percentile interval, each side widened in quadrature by the seeds' t interval."""
        seeds = stdtrit(self.freedom, 1 - ALPHA / 2) * np.sqrt(self.seed_variance)
        below, above = np.quantile(self.deviations, [ALPHA / 2, 1 - ALPHA / 2])
        return self.value - float(np.hypot(min(below, 0), seeds)), self.value + float(np.hypot(max(above, 0), seeds))


@dataclass(frozen=True)
class Difference:
    value: float
    low: float
    high: float
    p_value: float


def estimate(values: Sequence[float | None], resamples: Sequence[Sequence[float | None]] | Array) -> Estimate | None:
    """From each seed's value and resamples. None where the metric is undefined."""
    per_seed, resampled = np.array(values, dtype=float), np.array(resamples, dtype=float).mean(axis=0)
    if np.isnan(per_seed).any() or np.isnan(resampled).mean() > MOST_UNDEFINED:
        return None
    variance = per_seed.var(ddof=1) / len(values) if len(values) > 1 else 0.0
    return Estimate(float(per_seed.mean()), np.nan_to_num(resampled - per_seed.mean()), float(variance), len(values))


def difference(one: Estimate, other: Estimate) -> Difference:
    error, freedom = (array.item() for array in _pair_errors(one, [other]))
    gap, reach = one.value - other.value, float(stdtrit(freedom, 1 - ALPHA / 2) * error)
    return Difference(gap, gap - reach, gap + reach, float(2 * stdtr(freedom, -abs(gap) / error)))


def worse_than_leader(estimates: Sequence[Estimate]) -> list[bool]:
    """Multiple comparisons with the best.

    The leader was picked on the same data, so a row must trail it by more than the largest gap that chance
    opens between any two rows. Rows found worse then leave the field, and the rest are tested again.
    """
    leader = max(estimates, key=lambda one: one.value)
    errors, freedoms = _pair_errors(leader, estimates)
    gaps = leader.value - np.array([one.value for one in estimates])
    z = -ndtri(stdtr(freedoms, -gaps / errors))
    worse = np.zeros(len(estimates), dtype=bool)
    while True:
        field = [one for one, out in zip(estimates, worse, strict=True) if not out]
        if len(field) < 2 or not (found := ~worse & (z > _largest_chance_gap(field))).any():
            return list(worse.tolist())
        worse |= found


def _pair_errors(one: Estimate, others: Sequence[Estimate]) -> tuple[Array, Array]:
    """The standard error of each paired difference, and its Welch-Satterthwaite degrees of freedom."""
    sampling = (np.array([other.deviations for other in others]) - one.deviations).var(axis=1)
    seeds, freedoms = np.array([(other.seed_variance, other.freedom) for other in others]).T
    variance = np.maximum(sampling + seeds + one.seed_variance, 1e-24)
    doubt = seeds**2 / freedoms + one.seed_variance**2 / one.freedom
    return np.sqrt(variance), variance**2 / np.maximum(doubt, variance**2 / LARGE)


def _largest_chance_gap(field: Sequence[Estimate]) -> float:
    """The 95th percentile, over resamples, of the largest standardised difference between two rows."""
    bonferroni = float(-ndtri(ALPHA / (len(field) * (len(field) - 1))))
    if len(field) == 2 or len(field) > ALL_PAIRS_UP_TO:
        return bonferroni
    draws = np.array([one.deviations for one in field])
    noise = np.random.RandomState(0).standard_normal(draws.shape)
    draws = draws + noise * np.sqrt([[one.seed_variance] for one in field])
    draws -= draws.mean(axis=1, keepdims=True)
    largest = np.zeros(draws.shape[1])
    for row in range(1, len(field)):
        gaps = draws[:row] - draws[row]
        scale = np.sqrt(np.maximum(np.einsum("ij,ij->i", gaps, gaps) / gaps.shape[1], 1e-24))
        largest = np.maximum(largest, (np.abs(gaps, out=gaps) / scale[:, None]).max(axis=0))
    return float(np.clip(np.quantile(largest, 1 - ALPHA), -ndtri(ALPHA / 2), bonferroni))
