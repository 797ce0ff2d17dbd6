"""Fusions with nothing to fit."""

import numpy as np

from fbpbench import Array, Arrays, Fusion, Task


def mean(task: Task) -> Fusion:
    return Fusion(lambda predictions, fitted: predictions.mean(axis=0))


def vote(task: Task) -> Fusion:
    def apply(predictions: Array, fitted: Arrays) -> Array:
        votes = np.eye(task.outputs)[predictions.argmax(axis=2)].sum(axis=0)
        return np.asarray(votes + predictions.mean(axis=0) / 2)  # Less than a vote, so it only breaks ties.

    return Fusion(apply)
