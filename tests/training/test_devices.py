import pytest
import timm
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fbpbench.training.devices import choose_hardware
from fbpbench.training.step import Step
from support import TINY, history, predictions

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs an Apple GPU")


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
@pytest.mark.parametrize("loss", ["dyn-psl1", "dyn-tukey"])
def test_the_step_reads_no_value_back_from_the_device(cli, monkeypatch, loss, optimizer):
    """Such a read would stall a GPU, and cannot be captured in a CUDA graph."""
    operations, call = set(), Step.__call__

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            operations.add(operation.__name__.partition(".")[0])
            return operation(*args, **kwargs or {})

    def watched(*arguments):
        with Watch():
            call(*arguments)

    monkeypatch.setattr(Step, "__call__", watched)
    cli("run", *TINY, "--recipe", "scratch", "--loss", loss, "--optimizer", optimizer)
    assert {f"_fused_{optimizer}_", "convolution_backward"} <= operations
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


@pytest.mark.parametrize("name", ["test_vit", "test_efficientnet"])
def test_mixed_precision_on_a_cpu_follows_float32_in_outputs_and_gradients(name):
    torch.manual_seed(0)
    model, images = timm.create_model(name).eval(), torch.randn(4, 3, 160, 160)

    def through(precision):
        with choose_hardware("cpu", precision).autocast():
            outputs = model(images).float()
        gradients = torch.autograd.grad(outputs.square().sum(), list(model.parameters()))
        return outputs.flatten(), torch.cat([gradient.flatten() for gradient in gradients])

    for exact, mixed in zip(through("fp32"), through("bf16"), strict=True):
        assert 0 < (mixed - exact).norm() / exact.norm() < 0.05
