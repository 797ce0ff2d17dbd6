"""Quick simulations. tests/benchmarks/test_calibration.py runs longer ones, and 200 methods."""

import numpy as np
import pytest
from scipy import stats

import simulation
from fbpbench.scoring.bootstrap import resample_main_metric
from fbpbench.scoring.uncertainty import difference, estimate, worse_than_leader


def test_resamples_are_the_documented_draws():
    random = np.random.default_rng(0)
    true, predicted = random.normal(size=(2, 30))
    draws = np.random.RandomState(5500).randint(30, size=(1000, 30), dtype=np.int64)
    resamples = resample_main_metric(predicted, true, np.ones(30), [f"{n:02}" for n in range(30)])
    assert resamples == pytest.approx([np.corrcoef(true[rows], predicted[rows])[0, 1] for rows in draws])


def test_the_interval_covers_the_true_correlation():
    assert 0.93 <= simulation.rate(simulation.covers_pc, 1500) <= 0.97


def test_the_interval_covers_the_true_accuracy_only_if_subjects_are_resampled():
    assert 0.93 <= simulation.rate(simulation.covers_accuracy, 1500) <= 0.97
    assert simulation.rate(simulation.covers_accuracy, 100, by_subject=False) < 0.85


@pytest.mark.parametrize(("count", "boards"), [(2, 600), (20, 200)])
def test_equal_methods_are_seldom_called_worse(count, boards):
    assert simulation.rate(simulation.false_alarm, boards, count=count) <= 0.08


def test_training_noise_does_not_pass_for_a_difference():
    assert simulation.rate(simulation.false_alarm, 300, count=2, seeds=5, training_noise=0.05) <= 0.08
    assert simulation.rate(simulation.false_alarm, 100, count=2, seeds=1, training_noise=0.05) > 0.2


def test_a_gap_of_four_standard_errors_is_found():
    assert simulation.finds_four_standard_errors(np.random.default_rng(0), 100) >= 0.95


def test_without_sampling_error_the_test_is_welchs():
    one, other = [0.90, 0.91, 0.93, 0.905], [0.89, 0.88, 0.90]
    gap = difference(*(estimate(seeds, [[value] * 1000 for value in seeds]) for seeds in (one, other)))
    welch = stats.ttest_ind(one, other, equal_var=False)
    assert (gap.p_value, gap.low, gap.high) == pytest.approx((welch.pvalue, *welch.confidence_interval()))


@pytest.mark.parametrize("count", [3, 300])
def test_identical_rows_tie_and_a_far_worse_one_does_not(count):
    resamples = np.random.default_rng(0).normal(0, 0.01, (2, 1, 1000))
    rows = [estimate([0.9], 0.9 + resamples[0])] * count + [estimate([0.5], 0.5 + resamples[1])]
    assert worse_than_leader(rows) == [False] * count + [True]
