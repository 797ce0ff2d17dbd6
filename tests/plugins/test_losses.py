import pytest
import torch

import fbpbench
from support import TINY, WORKED, history

SCORES = fbpbench.Task("regression")


def build(spec, task=SCORES):
    return fbpbench.Workspace().registry.resolve(fbpbench.LossEntry, spec).build(task)


def value(loss, prediction, target, epoch=1, epochs=40):
    progress = fbpbench.Progress(torch.tensor(float(epoch), dtype=torch.float64), epochs, torch.tensor(0.0))
    return loss(fbpbench.Outputs(prediction, prediction, prediction), fbpbench.Batch(target, None, {}), progress).item()


def at(loss, errors, **when):
    errors = torch.tensor(errors, dtype=torch.float64)
    return value(loss, 3 + errors, torch.full_like(errors, 3), **when)


ERRORS = WORKED["losses"]["errors"]
EXPECTED = WORKED["losses"]["per_sample"] | {"l1": [abs(e) for e in ERRORS], "mse": [e * e for e in ERRORS]}


@pytest.mark.parametrize("spec", EXPECTED)
def test_losses_match_the_worked_examples(spec):
    assert [at(build(spec), [error]) for error in ERRORS] == pytest.approx(EXPECTED[spec], abs=1e-10)
    assert at(build(spec), ERRORS) == pytest.approx(sum(EXPECTED[spec]) / len(ERRORS))


@pytest.mark.parametrize(("epoch", "threshold"), WORKED["cosine_law"]["by_epoch"].items())
@pytest.mark.parametrize(("name", "option"), [("psl1", "alpha"), ("huber", "beta"), ("tukey", "c")])
def test_a_dynamic_loss_is_the_fixed_one_at_the_cosine_laws_threshold(name, option, epoch, threshold):
    fixed = at(build(f"{name}:{option}={threshold}"), ERRORS)
    assert at(build(f"dyn-{name}:max=0.7,min=0.3"), ERRORS, epoch=int(epoch)) == pytest.approx(fixed, abs=1e-9)


def test_the_trainer_moves_and_logs_the_threshold(cli):
    run = cli.json("run", *TINY, "--loss", "dyn-tukey", "--epochs", 3)
    assert [float(row["threshold"]) for row in history(run)] == pytest.approx([1.75, 1.25, 1.0])


def test_cross_entropy_weighs_and_smooths():
    task = fbpbench.Task("classification", ("a", "b"), (30, 10))
    shares, target = torch.tensor([[0.8, 0.2], [0.4, 0.6]]), torch.tensor([0, 1])
    costs = (-shares.log()).tolist()
    expected = {
        "cross-entropy": (costs[0][0] + costs[1][1]) / 2,
        "cross-entropy:weights=balanced": (costs[0][0] + 3 * costs[1][1]) / 4,
        "cross-entropy:smoothing=0.2": (0.9 * (costs[0][0] + costs[1][1]) + 0.1 * (costs[0][1] + costs[1][0])) / 2,
    }
    assert {spec: value(build(spec, task), shares.log(), target) for spec in expected} == pytest.approx(expected)
