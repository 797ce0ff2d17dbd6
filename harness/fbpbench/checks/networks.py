"""The checks of a model that the harness trains, and of a loss."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fbpbench.checks.trial import Finding, alike, attempt, expect, made_up_preprocessing, made_up_samples
from fbpbench.contracts.entries import LossEntry, ModelEntry
from fbpbench.contracts.loss import Batch, Loss, Outputs, Progress
from fbpbench.contracts.model import Model
from fbpbench.contracts.task import TaskKind
from fbpbench.plugins.plugin import Plugin
from fbpbench.training.checkpoints import save_tensors
from fbpbench.training.devices import choose_hardware
from fbpbench.training.feed import to_device, to_unit
from fbpbench.training.network import Network
from fbpbench.training.networks import training_labels
from fbpbench.training.seeds import seed_everything
from fbpbench.training.step import checked_loss

BATCH = 4
UNSEEDED = (
    "Two tries under one seed differ. Draw from torch's, NumPy's or random's global generator, not an unseeded one."
)
UNSAVED = "It differs after saving and loading. Keep all state in parameters or registered buffers."


class Bench:
    """A network with one made-up batch."""

    def __init__(self, model: Plugin[ModelEntry] | None, kind: TaskKind, seed: int = 0) -> None:
        seed_everything(seed)
        preprocessing, self.reads = made_up_preprocessing(kind), model.entry.reads if model else ()
        built = (
            model.build(preprocessing.task) if model else Model(nn.Sequential(nn.Flatten(), nn.Linear(192, 8)), 8, 8)
        )
        self.network = Network(built, preprocessing, choose_hardware("cpu", "fp32"))
        if built.head is None:  # The default head starts at zero, which would hide the body.
            for parameter in self.network.head.parameters():
                nn.init.normal_(parameter, std=built.features**-0.5)
        self.samples = made_up_samples(preprocessing.task, BATCH, built.size)

    def outputs(self, count: int = BATCH, training: bool = False) -> Outputs:
        samples = self.samples[:count]
        images = to_unit(torch.from_numpy(np.array([sample.image for sample in samples])))
        fields = to_device(self.network.preprocessing.fields(samples, self.reads), images.device)
        with torch.set_grad_enabled(training):
            return self.network.train(training).outputs(images, fields)

    def batch(self, count: int = BATCH) -> Batch:
        return Batch(
            **to_device(training_labels(self.samples[:count], self.network.preprocessing), torch.device("cpu"))
        )

    def expect_gradients(self, value: Tensor, cure: str) -> None:
        expect(value.requires_grad, cure)
        self.network.zero_grad()
        self.network.backward(value)
        gradients = [parameter.grad for parameter in self.network.parameters() if parameter.grad is not None]
        finite = value.isfinite().all() and all(gradient.isfinite().all() for gradient in gradients)
        expect(finite, "The value or its gradient is not finite. Guard every log, square root and division against 0.")
        learning = [parameter for parameter in self.network.body.parameters() if parameter.requires_grad]
        expect(not learning or any(parameter.grad is not None for parameter in learning), cure)


def check_network(model: Plugin[ModelEntry], kind: TaskKind) -> Iterator[Finding]:
    benches: list[Bench] = []
    yield (built := attempt("builds", lambda: benches.append(Bench(model, kind))))
    if built.problem:
        return
    bench = benches[0]
    yield (shapes := attempt("shapes", bench.outputs))
    if shapes.problem:
        return
    first = bench.outputs().prediction.numpy()

    def one_image() -> None:
        cure = "An image's prediction depends on the rest of its batch. Reduce over dimensions 1 and up, never 0."
        expect(alike(bench.outputs(1).prediction.numpy(), first[:1]), cure)

    def repeats() -> None:
        expect(alike(Bench(model, kind).outputs().prediction.numpy(), first), UNSEEDED)

    def gradients() -> None:
        value = bench.outputs(training=True).prediction.square().mean()
        bench.expect_gradients(
            value, "No gradient reaches the body. Remove detach(), no_grad() or NumPy from its path."
        )

    def reloads() -> None:
        other = Bench(model, kind, seed=1)
        _copy_through_file(bench.network, other.network)
        expect(alike(other.outputs().prediction.numpy(), bench.outputs().prediction.numpy()), UNSAVED)

    checks = {
        "a batch of one": one_image,
        "repeats under a seed": repeats,
        "finite gradients": gradients,
        "saves and loads": reloads,
    }
    yield from (attempt(name, check) for name, check in checks.items())


def check_loss(plugin: Plugin[LossEntry], kind: TaskKind, model: Plugin[ModelEntry] | None) -> Iterator[Finding]:
    bench = Bench(model, kind)
    progress = Progress(torch.tensor(2.0), 5, torch.tensor(0.3))

    def build(seed: int = 0) -> Loss:
        seed_everything(seed)
        loss: Loss = plugin.build(replace(bench.network.task, features=bench.network.model.features))
        expect(callable(loss), "The factory must return a function or module of (outputs, batch, progress).")
        return loss

    def value(loss: Loss, count: int = BATCH, exact: bool = False) -> Tensor:
        seed_everything(0)
        with torch.enable_grad():
            outputs, batch = bench.outputs(count, training=True), bench.batch(count)
        if exact and kind == "regression":
            batch = replace(batch, target=outputs.prediction.detach())
        return checked_loss(loss(outputs, batch, progress))

    def gradients(count: int, exact: bool = False) -> Callable[[], None]:
        cure = "No gradient reaches the model. Compute the loss from the outputs with torch operations."
        return lambda: bench.expect_gradients(value(build(), count, exact), cure)

    def same(one: Loss, other: Loss, cure: str) -> None:
        expect(alike(value(one).detach().numpy(), value(other).detach().numpy()), cure)

    def reloads() -> None:
        loss, other = build(), build(seed=1)
        if isinstance(loss, nn.Module) and isinstance(other, nn.Module):
            _copy_through_file(loss, other)
        same(loss, other, UNSAVED)

    yield (shapes := attempt("returns one number", lambda: value(build())))
    if not shapes.problem:
        yield attempt("finite gradients", gradients(BATCH))
        yield attempt("finite gradients at zero error", gradients(BATCH, exact=True))
        yield attempt("a batch of one", gradients(1))
        yield attempt("repeats under a seed", lambda: same(build(), build(), UNSEEDED))
        yield attempt("saves and loads", reloads)


def _copy_through_file(source: nn.Module, target: nn.Module) -> None:
    with tempfile.TemporaryDirectory() as folder:
        save_tensors(Path(folder, "weights"), source.state_dict(), {})
        target.load_state_dict(load_file(Path(folder, "weights")))
