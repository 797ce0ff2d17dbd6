"""Sugeno's λ-measure and the two integrals over it, for many sets of densities at once.

Densities are (members, classes, particles) throughout.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fbpbench import Array

NEWTON_STEPS = 100


def solve_lambda(densities: Array) -> Array:
    """The root of 1 + λ = ∏(1 + λg) above -1, other than the trivial 0.

    Dividing out that root leaves G(λ) = 1, where G is the measure of all members. G rises and is convex, so
    its tangent at 0 crosses 1 to the right of the root, and Newton's method walks in from there. For λ > 0
    it walks in log λ on log G, which is convex too and nearly straight even where λ reaches the millions.
    """
    total: Array = densities.sum(axis=0)
    if len(densities) == 1:
        return np.zeros_like(total)
    root = (1 - total) / (densities[1:] * densities.cumsum(axis=0)[:-1]).sum(axis=0)
    positive = root > 0
    for _ in range(NEWTON_STEPS):
        growth = 1 + root * densities
        measure, slope = densities[0], np.zeros_like(root)
        for density, factor in zip(densities[1:], growth[1:], strict=True):
            slope = slope * factor + measure * density
            measure = measure * factor + density
        # The floor keeps a measure that is 1 up to rounding from sending a tiny λ across the axis.
        elasticity = np.maximum(root * slope / measure, 1e-15)
        in_logs = root * np.exp(-np.log(np.maximum(measure, 1)) / elasticity)
        root = np.where(positive, in_logs, root - (measure - 1) / slope)
        if np.abs(measure - 1).max() < 1e-8:  # The step just taken squared this error.
            break
    return np.asarray(root)


@dataclass(frozen=True)
class Measure:
    """The λ-measure's recurrence G' = G·growth + density, with a row for each member and class."""

    density: Array
    growth: Array

    @classmethod
    def of(cls, densities: Array) -> "Measure":
        rows = (-1, densities.shape[2])
        return cls(densities.reshape(rows), (1 + solve_lambda(densities) * densities).reshape(rows))


@dataclass(frozen=True)
class Level:
    """The distinct sets of the i highest members. Each is a set of the level before, plus one member."""

    parent: Array
    row: Array
    of_column: Array


class Integrands:
    """Columns of members' outputs, each for one class, sorted once.

    Columns that rank the same members highest share the measure of that set. Only sets that occur are
    computed, so the cost is that of a table over all subsets while that is small, and linear beyond.
    """

    def __init__(self, outputs: Array, classes: Array, class_count: int) -> None:
        order = np.argsort(-outputs, axis=0, kind="stable")
        self.sorted = np.take_along_axis(outputs, order, axis=0)
        rows = order * class_count + classes
        # A set is known by the sum of its rows' random 64-bit tags.
        tags = np.random.default_rng(0).integers(2**64, size=len(outputs) * class_count, dtype=np.uint64)
        sets, before = tags[rows].cumsum(axis=0), classes
        self.levels = []
        for level in range(len(outputs) - 1):  # The measure of all members is 1.
            _, first, of_column = np.unique(sets[level], return_index=True, return_inverse=True)
            self.levels.append(Level(before[first], rows[level, first], of_column))
            before = of_column

    @cached_property
    def drops(self) -> Array:
        return np.asarray(self.sorted[:-1] - self.sorted[1:])

    def integrate(self, measure: Measure, rule: str) -> Array:
        """(columns, particles). Sugeno = max min(hᵢ, Gᵢ). Choquet, summed by parts, = Σ (hᵢ - hᵢ₊₁) Gᵢ."""
        sugeno: Array = np.repeat(self.sorted[-1][:, None], measure.density.shape[1], axis=1)
        choquet, column, spare = sugeno.copy(), np.empty_like(sugeno), np.empty_like(sugeno)
        for number, level in enumerate(self.levels):
            if number == 0:
                sets = measure.density.take(level.row, axis=0)
            else:
                sets = sets.take(level.parent, axis=0)
                sets *= measure.growth.take(level.row, axis=0)
                sets += measure.density.take(level.row, axis=0)
            sets.take(level.of_column, axis=0, out=column, mode="clip")  # The default mode would buffer.
            if rule != "choquet":
                np.maximum(sugeno, np.minimum(column, self.sorted[number][:, None], out=spare), out=sugeno)
            if rule != "sugeno":
                column *= self.drops[number][:, None]
                choquet += column
        np.maximum(sugeno, choquet, out=sugeno)  # The one not asked for is still the lowest output.
        return sugeno


def integrate(outputs: Array, densities: Array, rule: str) -> Array:
    """Outputs (members, samples, classes) under densities (members, classes), as (samples, classes)."""
    members, samples, classes = outputs.shape
    integrands = Integrands(outputs.reshape(members, -1), np.tile(np.arange(classes), samples), classes)
    return integrands.integrate(Measure.of(densities[..., None]), rule).reshape(samples, classes)
