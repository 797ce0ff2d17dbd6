"""Longer simulations of the leaderboard's statistics."""

import numpy as np
import pytest

import simulation


@pytest.mark.parametrize("trial", [simulation.covers_pc, simulation.covers_accuracy])
def test_coverage(trial):
    covered = simulation.rate(trial, 4000, seed=1)
    print(f"\n{trial.__name__}: {covered:.1%} of 4000")
    assert 0.93 <= covered <= 0.97


@pytest.mark.parametrize(
    ("boards", "options"),
    [
        (2000, {"count": 2}),
        (500, {"count": 20}),
        (250, {"count": 200}),
        (1000, {"count": 2, "seeds": 5, "training_noise": 0.05}),
    ],
)
def test_false_alarms(boards, options):
    alarms = simulation.rate(simulation.false_alarm, boards, seed=1, **options)
    print(f"\n{options}: a method is called worse on {alarms:.1%} of {boards} boards")
    assert alarms <= 0.08


def test_power():
    found = simulation.finds_four_standard_errors(np.random.default_rng(1), 500)
    print(f"\nA gap of four standard errors is found on {found:.1%} of 500 boards")
    assert found >= 0.95
