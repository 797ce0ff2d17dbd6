import pytest
import torch

from fbpbench.training.step import Step
from gpus import cuda, mps
from support import TINY, TINY_CLASSES, history, predictions


@pytest.mark.parametrize(
    "options",
    [
        [*TINY, "--loss", "dyn-psl1", "--optimizer", "adamw"],
        [*TINY, "--loss", "dyn-tukey", "--optimizer", "sgd"],
        [*TINY, "--model", "mobilenetv3:weights=none,size=32"],
        [*TINY_CLASSES, "--model", "alexnet:size=16", "--loss", "cross-entropy:smoothing=0.1,weights=balanced"],
        [*TINY_CLASSES, "--model", "googlenet:size=32"],
    ],
)
def test_the_step_reads_no_value_back_from_the_device(cli, monkeypatch, options):
    """Such a read would stall a GPU, and cannot be captured. A profiler also sees inside torch's own functions."""
    operations, call = set(), Step.__call__

    def watched(*arguments):
        with torch.profiler.profile() as profile:
            call(*arguments)
        for event in profile.events():
            callers, inner = [], event
            while inner := inner.cpu_parent:
                callers.append(inner.name)
            if not any(caller.startswith("aten::_fused_") for caller in callers):  # Its CPU kernel reads the rate.
                operations.add(event.name.removeprefix("aten::"))

    monkeypatch.setattr(Step, "__call__", watched)
    cli("run", *options, "--recipe", "scratch", "--epochs", 1, "--limit", 8, "--device", "cpu", "--precision", "fp32")
    assert "convolution_backward" in operations
    assert not operations & {"_local_scalar_dense", "item", "nonzero", "is_nonzero", "masked_select"}


def test_running_out_of_memory_gets_one_message(cli, monkeypatch):
    def exhausted(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

    monkeypatch.setattr(Step, "__call__", exhausted)
    assert "Lower --batch-size" in cli.refuses("run", *TINY)


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=cuda), pytest.param("mps", marks=mps)])
@pytest.mark.parametrize("optimizer", ["adam", "sgd", "adagrad"])
def test_a_gpu_learns(cli, device, optimizer):
    run = cli.json(
        "run",
        "--dataset",
        "synthetic",
        "--model",
        "lenet",
        "--recipe",
        "scratch",
        "--device",
        device,
        "--optimizer",
        optimizer,
    )
    assert run["folds"][0]["machine"]["device"] == device
    assert run["metrics"]["pc"] > 0.85


@cuda
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_captured_step_follows_the_eager_one_across_epochs(cli, optimizer):
    options = (
        "run",
        *TINY,
        "--epochs",
        4,
        "--loss",
        "dyn-huber:max=1,min=0.01",
        "--precision",
        "fp32",
        "--optimizer",
        optimizer,
    )
    eager, captured = cli.json(*options, "--no-cuda-graph"), cli.json(*options, "--out", "captured")
    losses = [[float(row["loss"]) for row in history(run)] for run in (eager, captured)]
    assert losses[1] == pytest.approx(losses[0], rel=0.05)
    assert predictions(captured) == pytest.approx(predictions(eager), abs=0.05)


@cuda
def test_a_classifier_is_captured_and_learns(cli, monkeypatch):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    options = ("--dataset", "synthetic-expressions", "--model", "lenet", "--loss", "cross-entropy:smoothing=0.1")
    assert cli.json("run", *options)["metrics"]["accuracy"] > 0.7
    assert replays


@cuda
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_rex_incep_learns_in_a_graph(cli, precision):
    options = ("--dataset", "synthetic", "--model", "rex-incep:weights=none,size=96", "--epochs", 12)
    assert cli.json("run", *options, "--precision", precision)["metrics"]["pc"] > 0.7
