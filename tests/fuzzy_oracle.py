"""The fuzzy-integral fusion written the obvious way, one particle at a time. The tests' oracle."""

import numpy as np
from scipy.optimize import brentq


def sugeno_lambda(densities):
    total = densities.sum()
    if abs(total - 1) < 1e-9:
        return 0.0

    def excess(root):
        return np.expm1(np.log1p(root * densities).sum()) / root - 1

    if total < 1:
        return brentq(excess, 1e-13, 1e9, xtol=1e-15, maxiter=500)
    return brentq(excess, -1, -1e-13, xtol=1e-15) if excess(-1) < 0 else -1.0


def scores(outputs, densities, rule):
    """Outputs (members, samples, classes) under densities (members, classes)."""
    roots = np.array([sugeno_lambda(column) for column in densities.T])
    order = np.argsort(-outputs, axis=0)
    h = np.take_along_axis(outputs, order, axis=0)
    g = densities[order, np.arange(outputs.shape[2])]
    measure, sugeno, choquet = (np.zeros(outputs.shape[1:]) for _ in range(3))
    for i in range(len(outputs)):
        grown = measure + g[i] + roots * measure * g[i]
        sugeno = np.maximum(sugeno, np.minimum(h[i], grown))
        choquet += h[i] * (grown - measure)
        measure = grown
    return {"sugeno": sugeno, "choquet": choquet, "max": np.maximum(sugeno, choquet)}[rule]


def accuracies(outputs, labels, swarm, rule="max"):
    particles = np.moveaxis(swarm, 2, 0)
    return np.array([(scores(outputs, densities, rule).argmax(axis=1) == labels).mean() for densities in particles])


def members(count, samples, classes=7, seed=0):
    """Softmax outputs of members that are each right about half the time and err alike, as real ones do."""
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=samples)
    logits = 1.5 * np.eye(classes)[labels] + random.normal(size=(samples, classes))
    outputs = np.exp(1.5 * (logits + 0.7 * random.normal(size=(count, samples, classes))))
    return outputs / outputs.sum(axis=2, keepdims=True), labels
