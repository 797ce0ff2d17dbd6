"""The fusion of Lin et al. (2019): a fuzzy integral per class, with densities fitted by a swarm."""

from dataclasses import dataclass

import numpy as np

from fbpbench import Array, Arrays, Fusion, InputError, Task
from fbpbench_plugins.fusions.fitness import Accuracy, NegativeRmse
from fbpbench_plugins.fusions.fuzzy_integral import integrate
from fbpbench_plugins.fusions.swarm import search

PRUNING_EFFORT = 0.1  # Each trial while pruning gets this share of the iterations.


@dataclass(frozen=True)
class FuzzyPso:
    classes: bool
    rule: str
    particles: int
    iterations: int
    seed: int
    prune: bool

    def apply(self, predictions: Array, fitted: Arrays) -> Array:
        kept = fitted["kept"].astype(bool)
        scores = integrate(np.atleast_3d(predictions)[kept], fitted["densities"][kept], self.rule)
        return scores if self.classes else scores[:, 0]

    def fit(self, predictions: Array, labels: Array) -> Arrays:
        members, _, classes = np.atleast_3d(predictions).shape
        fitted = {"kept": np.ones(members, dtype=bool), "densities": np.full((members, classes), 1 / members)}
        if self.prune:
            fitted = self._pruned(predictions, labels, fitted)
        return self._search(predictions, labels, fitted, 1.0)

    def _search(self, predictions: Array, labels: Array, start: Arrays, effort: float) -> Arrays:
        kept, densities = start["kept"], np.zeros_like(start["densities"])
        fitness = (Accuracy if self.classes else NegativeRmse)(np.atleast_3d(predictions)[kept], labels, self.rule)
        iterations = round(effort * self.iterations)
        densities[kept] = search(fitness, start["densities"][kept], self.particles, iterations, self.seed)
        return {"kept": kept, "densities": densities}

    def _pruned(self, predictions: Array, labels: Array, start: Arrays) -> Arrays:
        """Drop the member that is missed least, while the rest stay within one standard error of the best fit."""

        def errors(fitted: Arrays) -> Array:
            fused = self.apply(predictions, fitted)
            return np.asarray(fused.argmax(axis=1) != labels if self.classes else (fused - labels) ** 2, dtype=float)

        fitted = self._search(predictions, labels, start, PRUNING_EFFORT)
        best = errors(fitted)
        while fitted["kept"].sum() > 1:
            fewer = [
                fitted | {"kept": fitted["kept"] & (np.arange(len(predictions)) != member)}
                for member in np.flatnonzero(fitted["kept"])
            ]
            trial = self._search(predictions, labels, min(fewer, key=lambda one: errors(one).mean()), PRUNING_EFFORT)
            loss = errors(trial) - best
            if loss.mean() > loss.std() / np.sqrt(len(loss)) + 1e-12:
                break
            fitted, best = trial, min(best, errors(trial), key=np.mean)
        return fitted


def fuzzy_pso(task: Task, rule: str, particles: int, iterations: int, seed: int, prune: bool) -> Fusion:
    if not task.classes and rule == "sugeno":
        raise InputError("The Sugeno integral compares outputs with a measure in 0..1, so it cannot fuse scores.")
    fusion = FuzzyPso(bool(task.classes), rule if task.classes else "choquet", particles, iterations, seed, prune)
    return Fusion(fusion.apply, fusion.fit)
