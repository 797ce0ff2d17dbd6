import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fuzzy_oracle
from fbpbench_plugins.fusions.fitness import Accuracy, NegativeRmse
from fbpbench_plugins.fusions.fuzzy_integral import integrate, solve_lambda
from support import WORKED

RULES = ["sugeno", "choquet", "max"]
densities = st.floats(1e-4, 1 - 1e-4) | st.sampled_from([1e-4, 1 - 1e-4, 0.25, 0.5])
members = st.lists(st.tuples(densities, st.floats(0, 1)), min_size=2, max_size=40)


def integral(pairs, rule):
    g, h = np.array(pairs, dtype=float).T
    return integrate(h[:, None, None], g[:, None], rule).item()


@pytest.mark.parametrize("case", WORKED["fuzzy_integrals"], ids=lambda case: case["case"])
def test_the_worked_examples(case):
    assert solve_lambda(np.array(case["densities"])[:, None]).item() == pytest.approx(
        case["lambda"], rel=1e-9, abs=1e-13
    )
    pairs = list(zip(case["densities"], case["outputs"], strict=True))
    expected = [case["sugeno"], case["choquet"], max(case["sugeno"], case["choquet"])]
    assert [integral(pairs, rule) for rule in RULES] == pytest.approx(expected, abs=1e-11)


@given(members)
def test_the_measure_is_monotone_and_ends_at_one(pairs):
    g = np.array(pairs)[:, 0]
    root, measures = solve_lambda(g[:, None]).item(), [0.0]
    for density in g:
        measures.append(measures[-1] + density + root * measures[-1] * density)
    assert root >= -1 - 1e-12
    assert np.diff(measures).min() >= -1e-12
    assert measures[-1] == pytest.approx(1, abs=1e-10)


@given(members, st.sampled_from(RULES), st.randoms())
def test_integrals_lie_between_the_outputs_whatever_the_members_order(pairs, rule, random):
    value, outputs = integral(pairs, rule), [output for _, output in pairs]
    assert min(outputs) - 1e-12 <= value <= max(outputs) + 1e-12
    assert integral(random.sample(pairs, len(pairs)), rule) == pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize("count", [2, 3, 9, 30])
@pytest.mark.parametrize("rule", RULES)
def test_fitness_equals_the_oracles(count, rule):
    outputs, labels = fuzzy_oracle.members(count, 700)
    swarm = np.random.default_rng(1).uniform(1e-4, 1 - 1e-4, (count, 7, 6)) ** np.array([1, 1, 1, 2, 2, 0.3])
    swarm = swarm.clip(1e-4)
    assert integrate(outputs, swarm[..., 0], rule) == pytest.approx(fuzzy_oracle.scores(outputs, swarm[..., 0], rule))
    assert (
        Accuracy(outputs, labels, rule)(swarm).tolist()
        == fuzzy_oracle.accuracies(outputs, labels, swarm, rule).tolist()
    )


@pytest.mark.parametrize("rule", RULES)
def test_fitness_breaks_ties_as_the_prediction_does(rule):
    outputs, labels = fuzzy_oracle.members(4, 500, classes=3)
    outputs, equal = np.eye(3)[outputs.argmax(axis=2)], np.full((4, 3), 0.25)
    accuracy = (integrate(outputs, equal, rule).argmax(axis=1) == labels).mean()
    assert Accuracy(outputs, labels, rule)(equal[..., None]).item() == accuracy


def test_regression_fitness_is_the_rmse_of_the_choquet_integral():
    random = np.random.default_rng(0)
    outputs, labels, g = random.normal(3, 1, (4, 2500, 1)), random.normal(3, 1, 2500), random.uniform(size=(4, 1))
    rmse = np.sqrt(np.mean((fuzzy_oracle.scores(outputs, g, "choquet")[:, 0] - labels) ** 2))
    assert NegativeRmse(outputs, labels, "choquet")(g[..., None]).item() == pytest.approx(-rmse)
