"""Scoring a trained run on other data."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from fbpbench.actions.assemble import store_folds
from fbpbench.actions.lineage import matching_folds, refuse_seen
from fbpbench.actions.plan import PIPELINE_VERSION, require_fields
from fbpbench.actions.predictor import Predictor, load_predictor
from fbpbench.actions.spec import Compute, command_line, parse
from fbpbench.actions.workspace import Workspace
from fbpbench.arrays import Array
from fbpbench.contracts.dataset import Crop
from fbpbench.contracts.task import Task
from fbpbench.data.crops import load_crops
from fbpbench.data.loading import Data
from fbpbench.data.sampling import Sampling
from fbpbench.data.spellings import EXPRESSION_SPELLINGS
from fbpbench.errors import InputError, examples
from fbpbench.files import digest
from fbpbench.messages import say
from fbpbench.plugins.returns import checked_predictions
from fbpbench.results.predictions import Predicted, Predictions
from fbpbench.results.provenance import describe_machine
from fbpbench.results.record import ID_LENGTH, Header
from fbpbench.results.store import Run, finished_run
from fbpbench.training.preprocessing import Preprocessing, crop_like


class Evaluation(Sampling, Compute):
    crop: Crop | None = None
    force: bool = False


def evaluate(run: str | Path | Run, dataset: str, *, workspace: Workspace | None = None, **options: Any) -> Run:
    """Classes are matched by name. Across different score scales, only correlations are reported."""
    workspace = workspace or Workspace()
    spec, source = parse(Evaluation, options | {"dataset": dataset}), workspace.find(run)
    data = workspace.data(spec.sampling)
    if data.dataset.task != source.record.task:
        raise InputError(f"{source} does {source.record.task}, but {data.name} is a {data.dataset.task} dataset.")
    setting = (PIPELINE_VERSION, data.identity, spec.crop, spec.precision)
    id = digest(setting, source.id, [fold.files for fold in source.record.folds])[:ID_LENGTH]
    stored = finished_run(workspace.out / id, data.folds)
    if stored and stored.fold_numbers == list(data.folds) and not spec.force:
        workspace.remember_place(data)
        return stored
    matching = _class_matching(source, data)
    served = {fold: tuple(matching_folds(source, data, fold)) for fold in data.folds}
    for fold, source_folds in served.items():
        refuse_seen(source, source_folds, data, fold)
    predictors = {folds: load_predictor(source, folds, workspace, spec) for folds in set(served.values())}
    models = [model for predictor in predictors.values() for model in predictor.models]
    for model in models:
        require_fields(model.plugin, data)

    def produce(fold: int) -> tuple[Predictions, dict[str, Any]]:
        started, ids = time.perf_counter(), data.scored_ids(fold)
        values, guessed = _predict(predictors[served[fold]], data, list(ids), spec.crop)
        if matching is not None:
            values = checked_predictions(
                values @ matching, len(ids), Task("classification", tuple(data.dataset.classes))
            )
        network = models[0].network
        facts = {
            "seconds": time.perf_counter() - started + source.record.seconds / len(data.folds),
            "machine": describe_machine() if network is None else network.hardware.describe(),
            "guessed_crops": guessed,
            **source.record.folds[0].model_dump(include={"parameters", "weights", "size"}),
        }
        return {data.scored: Predicted(ids, values)}, facts

    unusual = {"crop": spec.crop, "precision": None if spec.precision == "auto" else spec.precision}
    notes = ", ".join(f"{key}={value}" for key, value in unusual.items() if value)
    flags = data.sampling.model_dump() | {"split_seed": spec.split_seed or None} | unusual
    header = Header(
        id=id,
        kind="evaluation",
        name=f"{source.record.name}, trained on {source.record.sampling.dataset}" + (f" ({notes})" if notes else ""),
        method=digest(setting, source.record.method)[:ID_LENGTH],
        seeds=source.record.seeds,
        selection=source.record.fair_selection,
        command=command_line(
            ["evaluate", source.id, *workspace.plugin_flags(data.plugin, *(m.plugin for m in models))], flags
        ),
        members=[source.record.as_member()],
        transferred=True,
        same_scale=matching is not None or _same_scale(models[0].preprocessing, data),
    )
    return store_folds(header, data, list(data.folds), produce, workspace, spec.force)


def _predict(predictor: Predictor, data: Data, ids: list[str], crop: Crop | None) -> tuple[Array, list[str]]:
    guessed: set[str] = set()

    def view(preprocessing: Preprocessing) -> tuple[Array, Array]:
        if preprocessing.size is None:
            return np.empty(0), np.empty(0)
        crops = load_crops(data, crop or crop_like(preprocessing, data), preprocessing.size, preprocessing.margin)
        guessed.update(crops.guessed)
        return crops.images, crops.rows_of(ids)

    return predictor.predict(view, [data.samples[id] for id in ids]), sorted(guessed & set(ids))


def _class_matching(source: Run, data: Data) -> Array | None:
    """A matrix from the run's classes to the dataset's. Samples of a class that the run lacks count as errors."""
    if not data.dataset.classes:
        return None
    known, asked = (
        [EXPRESSION_SPELLINGS.get(name.lower(), name.lower()) for name in names]
        for names in (source.record.classes, data.dataset.classes)
    )
    matching = np.equal.outer(known, asked)
    if matching.any(axis=0).sum() < 2:
        raise InputError(
            f"{source} knows {examples(known, 9)}; {data.name} has {examples(asked, 9)}. "
            "They share fewer than two classes."
        )
    if lacking := [name for name in asked if name not in known]:
        say(f"The run has never seen {examples(lacking, 9)}: those samples count as errors.")
    if extra := [name for name in known if name not in asked]:
        say(f"{data.name} has no {examples(extra, 9)}: the run chooses among the other classes.")
    return matching.astype(float)


def _same_scale(trained: Preprocessing, data: Data) -> bool:
    low, high = trained.score_range
    if data.dataset.score_range:
        same = tuple(data.dataset.score_range) == (low, high)
    else:
        scores, span = data.targets(list(data.samples)), high - low
        same = bool(low - span / 10 <= scores.min() and scores.max() <= high + span / 10 and np.ptp(scores) >= span / 2)
        if same:
            say(
                f"{data.name} states no scale. Its scores fill the run's, {low:g} to {high:g}, "
                "so they are taken to share it."
            )
    if not same:
        say(
            f"The run scores from {low:g} to {high:g} and {data.name} on another scale, "
            "so only correlations are reported."
        )
    return same
