"""Simulated test sets and methods whose true scores are known."""

import numpy as np

from fbpbench.scoring.bootstrap import resample_main_metric
from fbpbench.scoring.metrics import main_metric
from fbpbench.scoring.uncertainty import difference, estimate, worse_than_leader

NOISE = 0.48  # Beside labels of unit variance, a true PC of 0.90.
TRUE_PC = 1 / np.hypot(1, NOISE)


def measured(seeds, true, units=None):
    units = [f"{unit:05}" for unit in (range(len(true)) if units is None else units)]
    resamples = [resample_main_metric(own, true, np.ones(len(true)), units) for own in seeds]
    return estimate([main_metric(own, true) for own in seeds], resamples)


def covers_pc(random, samples=400):
    true = random.normal(size=samples)
    low, high = measured([true + NOISE * random.normal(size=samples)], true).interval()
    return low <= TRUE_PC <= high


def covers_accuracy(random, subjects=118, frames=8, by_subject=True):
    """A subject's frames tend to be right or wrong together. The true accuracy is 0.75."""
    right = random.random((subjects, frames)) < random.beta(1.5, 0.5, (subjects, 1))
    units = np.repeat(np.arange(subjects), frames) if by_subject else None
    low, high = measured([np.eye(2)[right.ravel().astype(int)]], np.ones(right.size, dtype=int), units).interval()
    return low <= 0.75 <= high


def methods(random, noises, samples=300, seeds=1, training_noise=0.0):
    """Methods that err partly alike, as real ones do."""
    true, shared = random.normal(size=(2, samples))

    def train(noise):
        return true + (noise + training_noise * random.normal()) * (0.8 * shared + 0.6 * random.normal(size=samples))

    return [measured([train(noise) for _ in range(seeds)], true) for noise in noises]


def false_alarm(random, count, **options):
    return any(worse_than_leader(methods(random, [NOISE] * count, **options)))


def finds_four_standard_errors(random, boards, samples=1000):
    """The gap is set from the spread of the difference over independent test sets, not from the bootstrap."""

    def true_pc(noise):
        return 1 / np.hypot(1, noise)

    noise = NOISE
    for _ in range(3):
        true, shared, one, other = random.normal(size=(4, 400, samples))
        pairs = zip(
            true, true + NOISE * (0.8 * shared + 0.6 * one), true + noise * (0.8 * shared + 0.6 * other), strict=True
        )
        error = np.std([np.corrcoef(t, a)[0, 1] - np.corrcoef(t, b)[0, 1] for t, a, b in pairs])
        noise = np.sqrt(1 / (TRUE_PC - 4 * error) ** 2 - 1)
    assert np.isclose(TRUE_PC - true_pc(noise), 4 * error)
    found = []
    for _ in range(boards):
        pair = methods(random, [NOISE, noise], samples)
        found.append(worse_than_leader(pair) == [False, True] and difference(*pair).p_value < 0.05)
    return np.mean(found)


def rate(trial, trials, seed=0, **options):
    random = np.random.default_rng(seed)
    return np.mean([trial(random, **options) for _ in range(trials)])
