"""One fold of a network's run: build, train, predict, save."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fbpbench.cells import to_csv
from fbpbench.contracts.dataset import Sample
from fbpbench.data.crops import load_crops
from fbpbench.data.loading import Data
from fbpbench.errors import InputError, explained_memory_errors
from fbpbench.files import write_text
from fbpbench.messages import say
from fbpbench.results.predictions import Predicted, Predictions
from fbpbench.results.record import MAIN_METRIC
from fbpbench.results.store import CHECKPOINT, HISTORY, WEIGHTS
from fbpbench.scoring.metrics import main_metric
from fbpbench.training.capture import CapturedStep, should_capture
from fbpbench.training.checkpoints import State, save_tensors
from fbpbench.training.devices import Hardware, choose_hardware
from fbpbench.training.feed import Feed, to_device
from fbpbench.training.job import Job, Outcome
from fbpbench.training.loop import batch_sizes, diverged, train
from fbpbench.training.network import Network
from fbpbench.training.preprocessing import Preprocessing, preprocessing_for
from fbpbench.training.seeds import seed_everything
from fbpbench.training.step import Step
from fbpbench.training.weights import read_preprocessing, read_weights

WILD = 1e4  # A bounded loss such as Tukey's stays small however far predictions run from the scale of 1 to 5.


@explained_memory_errors()
def train_network(job: Job, fold: int, folder: Path, folds_left: int) -> Outcome:
    assert job.recipe is not None and job.loss is not None  # noqa: PT018
    data, recipe = job.data, job.recipe
    hardware = choose_hardware(job.device, job.precision)
    captured = should_capture(job, hardware)
    preprocessing = preprocessing_for(data, fold, job.crop, recipe)
    network = _build(job, fold, preprocessing, hardware)
    loss = job.loss.build(replace(network.task, features=network.model.features))
    crops = load_crops(data, job.crop, network.model.size, recipe.margin)

    def feed_of(ids: Sequence[str]) -> Feed:
        fields = preprocessing.fields([data.samples[id] for id in ids], job.model.entry.reads)
        return Feed(crops.images, crops.rows_of(ids), fields, hardware.device)

    train_ids = data.folds[fold].train
    feed = feed_of(train_ids)
    held_out = {name: HeldOut(ids, feed_of(ids), network) for name, ids in job.predicted_splits(fold).items()}
    network.predict(feed_of(train_ids[:2]))  # Finds a wrong shape at once, and gives lazy modules their weights.
    labels = to_device(training_labels([data.samples[id] for id in train_ids], preprocessing), hardware.device)
    step = Step(network, loss, recipe, len(batch_sizes(len(feed), recipe.batch_size)), feed.fields, labels, captured)

    metric = MAIN_METRIC[network.task.kind]
    watched = {
        f"{name}_{metric}": partial(split.score, data)
        for name, split in held_out.items()
        if name == "val" or job.select == "best-test"  # Only `best-test` lets the loop see a test label.
    }
    pick_by = None if job.select == "last" else f"{job.select.removeprefix('best-')}_{metric}"
    parameters = sum(parameter.numel() for parameter in network.parameters())
    weights = "from --init" if job.init else network.model.weights or "none"
    say(
        f"Fold {fold}: {len(feed)} training images at {network.model.size} pixels, "
        f"{parameters / 1e6:.1f} M parameters, weights {weights}, "
        f"{recipe.epochs} epochs on {hardware.device} in {hardware.precision}."
    )
    run_step = CapturedStep(step) if captured else step
    with _explained_batches_of_one():
        state = train(step, run_step, feed, watched, pick_by, folder / CHECKPOINT, (job.seed, fold), folds_left)

    started = time.perf_counter()
    picked, last = _save_and_predict(network, held_out, state, job.select, folder)
    facts = {
        "seconds": sum(row["seconds"] for row in state.history) + time.perf_counter() - started,
        "machine": hardware.describe(),
        "epoch": state.best_epoch or recipe.epochs,
        "images_per_second": round(len(feed) * recipe.epochs / sum(row["train_seconds"] for row in state.history), 2),
        "parameters": parameters,
        "weights": network.model.weights,
        "size": network.model.size,
        "guessed_crops": crops.guessed,
    }
    return Outcome(picked, facts, last)


@dataclass(frozen=True)
class HeldOut:
    """A split that the network predicts and does not train on."""

    ids: list[str]
    feed: Feed
    network: Network

    def predict(self) -> Predicted:
        values = self.network.predict(self.feed)
        scaled = values if self.network.task.classes else self.network.preprocessing.to_training_scale(values)
        if not (np.abs(scaled) < WILD).all():
            raise diverged(f"predictions reached {np.abs(values).max():.3g}")
        return Predicted(self.ids, values)

    def score(self, data: Data) -> float | None:
        return main_metric(self.predict().values, data.targets(self.ids))


def _save_and_predict(
    network: Network, held_out: dict[str, HeldOut], state: State, select: str, folder: Path
) -> tuple[Predictions, Predictions | None]:
    """The predictions of the epoch picked, and under `best-test` those of the last."""

    def predictions() -> Predictions:
        return {name: split.predict() for name, split in held_out.items()}

    last = predictions() if select == "best-test" else None
    if select == "best-val":
        network.load_state_dict(state.best_weights)
    save_tensors(folder / WEIGHTS, network.state_dict(), {"preprocessing": network.preprocessing.model_dump_json()})
    if select == "best-test":  # After saving: weights that test labels picked are never kept.
        network.load_state_dict(state.best_weights)
    write_text(folder / HISTORY, to_csv([state.history[0].keys(), *(row.values() for row in state.history)]))
    return predictions(), last


@contextmanager
def _explained_batches_of_one() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if "Expected more than 1 value per channel" not in str(error):
            raise
        raise InputError("This model's batch normalisation needs two images. Raise --batch-size or --limit.") from None


def training_labels(samples: Sequence[Sample], preprocessing: Preprocessing) -> dict[str, Any]:
    """The fields of `Batch`, for all training samples."""
    targets = np.array([sample.target for sample in samples])
    scores = preprocessing.task.kind == "regression"
    histogram = None
    if all(sample.histogram is not None for sample in samples):
        counts = np.array([sample.histogram for sample in samples], dtype=np.float32)
        histogram = counts / counts.sum(axis=1, keepdims=True)
    return {
        "target": preprocessing.to_training_scale(targets).astype(np.float32) if scores else targets.astype(np.int64),
        "histogram": histogram,
    } | preprocessing.fields(samples, ["attributes"])


def _build(job: Job, fold: int, preprocessing: Preprocessing, hardware: Hardware) -> Network:
    seed_everything(job.seed, fold, 0)
    network = Network(job.model.build(replace(preprocessing.task, pretrained=not job.init)), preprocessing, hardware)
    if job.init:
        _start_from(network, job.init[fold])
    return network


def _start_from(network: Network, path: Path) -> None:
    """The head is kept only if its outputs mean the same."""
    stored, source, task = read_weights(path), read_preprocessing(path).task, network.task
    same_outputs = source.classes == task.classes and (network.model.decode is None or source.levels == task.levels)
    wanted = {name: own for name, own in network.state_dict().items() if same_outputs or not name.startswith("head.")}
    for name, own in wanted.items():
        if name not in stored or not (torch.nn.parameter.is_lazy(own) or stored[name].shape == own.shape):
            raise InputError(f"The weights of --init do not fit this model at {name}. Use that run's model and size.")
    network.load_state_dict({name: torch.from_numpy(stored[name]) for name in wanted}, strict=False)
