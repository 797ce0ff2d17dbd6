"""Ensemble selection (Caruana et al. 2004): add whichever member helps the mean most, with replacement."""

from functools import partial

import numpy as np

from fbpbench import Array, Arrays, Fusion, Task


def cost(fused: Array, labels: Array) -> tuple[float, ...]:
    """The squared error; or the error rate, with the Brier score to break its many ties."""
    if fused.ndim == 1:
        return (float(((fused - labels) ** 2).mean()),)
    return float((fused.argmax(axis=1) != labels).mean()), float(((fused - np.eye(fused.shape[1])[labels]) ** 2).mean())


def fit(rounds: int, predictions: Array, labels: Array) -> Arrays:
    total, picks, costs = np.zeros(predictions.shape[1:]), [], []
    for size in range(1, rounds + 1):
        best, member = min((cost((total + one) / size, labels), member) for member, one in enumerate(predictions))
        total += predictions[member]
        picks.append(member)
        costs.append(best)
    kept = picks[: costs.index(min(costs)) + 1]
    return {"weights": np.bincount(kept, minlength=len(predictions)) / len(kept)}


def greedy(task: Task, rounds: int) -> Fusion:
    return Fusion(lambda predictions, fitted: np.tensordot(fitted["weights"], predictions, 1), partial(fit, rounds))
