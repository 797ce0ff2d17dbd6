"""One fold of a network's run: build, train, predict, save."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fbpbench.arrays import Array
from fbpbench.cells import to_csv
from fbpbench.contracts.dataset import Sample
from fbpbench.data.crops import load_crops
from fbpbench.errors import InputError
from fbpbench.files import write_text
from fbpbench.messages import say
from fbpbench.results.predictions import Predicted, Predictions
from fbpbench.results.record import MAIN_METRIC
from fbpbench.results.store import CHECKPOINT, HISTORY, WEIGHTS
from fbpbench.scoring.metrics import main_metric
from fbpbench.training.capture import CapturedStep, should_capture
from fbpbench.training.checkpoints import save_tensors
from fbpbench.training.devices import Hardware, choose_hardware, explained_memory_errors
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

    splits, train_ids = job.predicted_splits(fold), data.folds[fold].train
    feed, feeds = feed_of(train_ids), {name: feed_of(ids) for name, ids in splits.items()}
    network.predict(feed_of(train_ids[:2]))  # Finds a wrong shape at once, and gives lazy modules their weights.
    labels = to_device(training_labels([data.samples[id] for id in train_ids], preprocessing), hardware.device)
    steps = len(batch_sizes(len(feed), recipe.batch_size))
    step = Step(network, loss, recipe, steps, feed.fields, labels, captured)

    def predict(split: str) -> Array:
        values = network.predict(feeds[split])
        if not (np.abs(values if network.task.classes else preprocessing.to_training_scale(values)) < WILD).all():
            raise diverged(f"predictions reached {np.abs(values).max():.3g}")
        return values

    def watch(split: str) -> float | None:
        return main_metric(predict(split), data.targets(splits[split]))

    def predictions() -> Predictions:
        return {split: Predicted(ids, predict(split)) for split, ids in splits.items()}

    # Only `best-test` lets the loop see a test label.
    metric = MAIN_METRIC[network.task.kind]
    watched: dict[str, Callable[[], float | None]] = {
        f"{split}_{metric}": partial(watch, split) for split in splits if split == "val" or job.select == "best-test"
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
    try:
        state = train(step, run_step, feed, watched, pick_by, folder / CHECKPOINT, (job.seed, fold), folds_left)
    except ValueError as error:
        if "Expected more than 1 value per channel" not in str(error):
            raise
        raise InputError("This model's batch normalisation needs two images. Raise --batch-size or --limit.") from None

    started = time.perf_counter()
    last = predictions() if job.select == "best-test" else None
    if job.select == "best-val":
        network.load_state_dict(state.best_weights)
    save_tensors(folder / WEIGHTS, network.state_dict(), {"preprocessing": network.preprocessing.model_dump_json()})
    if job.select == "best-test":  # After saving: weights that test labels picked are never kept.
        network.load_state_dict(state.best_weights)
    picked = predictions()
    write_text(folder / HISTORY, to_csv([state.history[0].keys(), *(row.values() for row in state.history)]))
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
