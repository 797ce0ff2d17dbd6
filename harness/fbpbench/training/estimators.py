"""One fold of an estimator's run. torch is loaded only to embed images."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from fbpbench.arrays import Array, save_arrays
from fbpbench.cache import build_once, cache_folder
from fbpbench.contracts.entries import ModelEntry
from fbpbench.contracts.model import Estimator, Inputs
from fbpbench.contracts.task import Task
from fbpbench.data.crops import Crops, load_crops
from fbpbench.errors import InputError
from fbpbench.files import digest, written_aside
from fbpbench.messages import progress_bar
from fbpbench.plugins.plugin import Plugin
from fbpbench.plugins.returns import checked_arrays, checked_predictions
from fbpbench.results.predictions import Predicted
from fbpbench.results.provenance import describe_machine
from fbpbench.results.record import Machine
from fbpbench.results.store import WEIGHTS
from fbpbench.training.job import Job, Outcome
from fbpbench.training.preprocessing import preprocessing_for
from fbpbench.training.seeds import seed_everything


def fit_estimator(job: Job, fold: int, folder: Path) -> Outcome:
    data = job.data
    preprocessing = preprocessing_for(data, fold, job.crop, None)
    seed_everything(job.seed)
    estimator = build_estimator(job.model, preprocessing.task)
    crops = load_crops(data, job.crop, estimator.size) if estimator.size else None
    features, embedding_seconds, machine = _features(job, estimator, crops)

    def inputs(ids: Sequence[str]) -> Inputs:
        fields = preprocessing.fields([data.samples[id] for id in ids], job.model.entry.reads)
        return Inputs(np.asarray(features[crops.rows_of(ids)]) if crops else None, **fields)

    started = time.perf_counter()
    seed_everything(job.seed, fold, 0)
    train = data.folds[fold].train
    fitted = checked_arrays(estimator.fit(inputs(train), data.targets(train)), "An estimator's fit")
    predictions = {
        split: Predicted(ids, checked_predictions(estimator.predict(inputs(ids), fitted), len(ids), preprocessing.task))
        for split, ids in job.predicted_splits(fold).items()
    }
    with written_aside(folder / WEIGHTS) as aside:
        stored = preprocessing.model_copy(update={"size": estimator.size})
        save_arrays(aside, fitted, {"preprocessing": stored.model_dump_json()})
    facts = {
        # Cached features cost what they cost when they were made, so that times compare fairly.
        "seconds": time.perf_counter() - started + embedding_seconds / len(data.folds),
        "machine": machine or describe_machine(),
        "weights": estimator.weights,
        "size": estimator.size,
        "guessed_crops": crops.guessed if crops else [],
    }
    return Outcome(predictions, facts)


def build_estimator(model: Plugin[ModelEntry], task: Task) -> Estimator:
    estimator = model.build(task)
    if not isinstance(estimator, Estimator):
        raise InputError(
            f"With estimator=True, the factory must return a fbpbench.Estimator, not {type(estimator).__name__}."
        )
    return estimator


def embed(estimator: Estimator, images: Array, rows: Array, device: str, precision: str) -> Array:
    import torch

    from fbpbench.training.devices import choose_hardware
    from fbpbench.training.feed import Feed, to_unit

    assert estimator.embed is not None
    hardware = choose_hardware(device, precision)
    function = estimator.embed
    if isinstance(function, torch.nn.Module):
        function = function.to(hardware.device).eval()
    feed, parts = Feed(images, rows, {}, hardware.device), []
    with torch.no_grad(), hardware.autocast(), progress_bar("Embedding", len(feed)) as advance:
        for index in feed.batches():
            parts.append(function(to_unit(feed.images(index))).float().cpu().numpy())
            advance(len(index))
    return np.concatenate(parts)


def _features(job: Job, estimator: Estimator, crops: Crops | None) -> tuple[Array, float, Machine | None]:
    if crops is None or estimator.embed is None:
        return np.empty(0) if crops is None else crops.images, 0.0, None
    from fbpbench.training.devices import choose_hardware

    hardware = choose_hardware(job.device, job.precision)

    def write(path: Path) -> None:
        started = time.perf_counter()
        features = embed(estimator, crops.images, np.arange(len(crops.images)), job.device, job.precision)
        save_arrays(path, {"features": features, "seconds": np.array(time.perf_counter() - started)})

    seed = None if estimator.weights else job.seed  # Without pretrained weights, the seed decides the features.
    key = digest(job.model.identity(), crops.key, hardware.device.type, hardware.precision, seed)
    stored = build_once(cache_folder("features") / f"{key[:24]}.safetensors", load_file, write)
    return stored["features"], stored["seconds"].item(), hardware.describe()
