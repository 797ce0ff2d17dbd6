"""One iteration of the swarm, 50 particles, against the same done one particle at a time."""

import time

import numpy as np
import pytest

import fuzzy_oracle
from fbpbench_plugins.fusions.fitness import Accuracy


@pytest.mark.parametrize("samples", [2800, 28_000])
@pytest.mark.parametrize("members", [3, 9, 30])
def test_swarm_fitness(benchmark, members, samples):
    outputs, labels = fuzzy_oracle.members(members, samples)
    swarm = np.random.default_rng(1).uniform(1e-4, 1 - 1e-4, (members, 7, 50))
    plain = []
    for _ in range(5 if samples == 2800 else 1):
        started = time.perf_counter()
        expected = fuzzy_oracle.accuracies(outputs, labels, swarm)
        plain.append(time.perf_counter() - started)
    assert benchmark(Accuracy(outputs, labels, "max"), swarm).tolist() == expected.tolist()
    ours, theirs = benchmark.stats.stats.median, np.median(plain)
    print(f"\n{members} members, {samples} samples: {ours:.4f} s against {theirs:.3f} s, {theirs / ours:.1f}x")
