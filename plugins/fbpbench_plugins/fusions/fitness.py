"""The swarm's fitness on validation data, for all particles at once."""

from itertools import pairwise

import numpy as np

from fbpbench import Array
from fbpbench_plugins.fusions.fuzzy_integral import Integrands, Measure

COLUMNS_AT_ONCE = 1024  # With 50 particles, the working arrays then stay in the processor's cache.


class Accuracy:
    """Both integrals lie between the lowest and the highest output, which settles many samples in advance."""

    def __init__(self, outputs: Array, labels: Array, rule: str) -> None:
        self.rule, self.count = rule, len(labels)
        samples = np.arange(self.count)
        low, high = outputs.min(axis=0), outputs.max(axis=0)
        rivals = high >= low[samples, labels, None]
        rivals[samples, labels] = False
        hopeless = (low > high[samples, labels, None]).any(axis=1)
        counts = np.where(hopeless, 0, rivals.sum(axis=1))
        self.certain = int((~hopeless & (counts == 0)).sum())
        self.ceiling = (self.count - int(hopeless.sum())) / self.count
        self.contests = []
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for part in np.array_split(alike, -(-len(alike) * (count + 1) // COLUMNS_AT_ONCE)):
                # Row 0 holds each sample's true class, and the other rows its rivals.
                classes = np.vstack([labels[part], np.nonzero(rivals[part])[1].reshape(len(part), count).T])
                columns = outputs[:, part, classes].reshape(len(outputs), -1)
                # As in argmax, a tie goes to the earlier class, so against one of those the lead must be real.
                lead = np.where(classes[1:] < classes[0], np.finfo(float).tiny, 0)[..., None]
                self.contests.append((Integrands(columns, classes.ravel(), outputs.shape[2]), lead))

    def __call__(self, densities: Array) -> Array:
        measure, right = Measure.of(densities), np.full(densities.shape[2], self.certain)
        for integrands, lead in self.contests:
            scores = integrands.integrate(measure, self.rule).reshape(len(lead) + 1, -1, len(right))
            right += (scores[0] - scores[1:] >= lead).all(axis=0).sum(axis=0)
        return np.asarray(right / self.count)


class NegativeRmse:
    ceiling = 0.0

    def __init__(self, outputs: Array, labels: Array, rule: str) -> None:
        self.rule, self.count = rule, len(labels)
        self.parts = [
            (Integrands(outputs[:, start:end, 0], np.zeros(end - start, dtype=int), 1), labels[start:end, None])
            for start, end in pairwise([*range(0, self.count, COLUMNS_AT_ONCE), self.count])
        ]

    def __call__(self, densities: Array) -> Array:
        measure = Measure.of(densities)
        squares = sum(((part.integrate(measure, self.rule) - labels) ** 2).sum(axis=0) for part, labels in self.parts)
        return np.asarray(-np.sqrt(squares / self.count))
