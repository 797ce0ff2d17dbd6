"""Particle swarm optimisation of densities, as in Lin et al. (2019)."""

import numpy as np

from fbpbench import Array
from fbpbench_plugins.fusions.fitness import Accuracy, NegativeRmse

LOWEST, HIGHEST = 1e-4, 1 - 1e-4  # At 0 or 1, λ has no root.
INERTIA = (0.8, 0.2)
PULL = 2.0
TOP_SPEED = 0.2


def search(fitness: Accuracy | NegativeRmse, start: Array, particles: int, iterations: int, seed: int) -> Array:
    """The fittest densities found. One particle begins at `start`, so they are never worse than that."""
    random = np.random.default_rng(seed)
    position = random.uniform(LOWEST, HIGHEST, (*start.shape, particles))
    position[..., 0] = start.clip(LOWEST, HIGHEST)
    velocity = np.zeros_like(position)
    own_best, own_fitness = position.copy(), fitness(position)
    leader = own_fitness.argmax()
    for inertia in np.linspace(*INERTIA, iterations):
        if own_fitness[leader] >= fitness.ceiling:
            break
        to_own, to_leader = PULL * random.random((2, *position.shape))
        velocity = (
            inertia * velocity + to_own * (own_best - position) + to_leader * (own_best[..., leader, None] - position)
        )
        velocity = velocity.clip(-TOP_SPEED, TOP_SPEED)
        position = (position + velocity).clip(LOWEST, HIGHEST)
        found = fitness(position)
        if found.max() > own_fitness[leader]:
            leader = found.argmax()
        better = found > own_fitness
        own_best[..., better], own_fitness[better] = position[..., better], found[better]
    return np.asarray(own_best[..., leader])
