"""What travels with trained weights, so that prediction cannot prepare its inputs differently from training."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fbpbench.arrays import Array
from fbpbench.contracts.dataset import Crop, Sample
from fbpbench.contracts.task import TRAINING_SCALE, Task
from fbpbench.data.loading import Data
from fbpbench.errors import InputError, examples
from fbpbench.recipes import Recipe, Share
from fbpbench.validation import Checked


class Preprocessing(Checked):
    task: Task
    crop: Crop
    cropped: bool
    score_range: tuple[float, float]
    typical_landmarks: list[tuple[float, float]] | None
    flip_average: bool = False
    margin: Share = 0
    size: Annotated[int, Field(ge=1, le=2048)] | None = None

    def to_training_scale(self, scores: Any) -> Any:
        return _rescale(scores, self.score_range, TRAINING_SCALE)

    def to_dataset_scale(self, scores: Any) -> Any:
        return _rescale(scores, TRAINING_SCALE, self.score_range)

    def fields(self, samples: Sequence[Sample], reads: Sequence[str]) -> dict[str, Any]:
        """The sample fields that a model reads, as arrays. No label is among them."""
        fields: dict[str, Any] = {}
        if "landmarks" in reads:
            marks = [self.typical_landmarks if s.landmarks is None else s.landmarks for s in samples]
            fields["landmarks"] = np.array(marks, dtype=np.float32)
        if "attributes" in reads:
            fields["attributes"] = {name: self._codes(name, samples) for name in self.task.attributes}
        return fields

    def _codes(self, name: str, samples: Sequence[Sample]) -> Array:
        codes = {value: code for code, value in enumerate(self.task.attributes[name])}
        values = [sample.attributes.get(name, "") for sample in samples]
        if strange := sorted(set(values) - codes.keys()):
            raise InputError(
                f"The model reads the attribute {name}, and has never seen {examples(map(repr, strange))}."
            )
        return np.array([codes[value] for value in values], dtype=np.int64)


def preprocessing_for(data: Data, fold: int, crop: Crop, recipe: Recipe | None) -> Preprocessing:
    """Only the training split's labels shape it."""
    dataset, train = data.dataset, data.folds[fold].train
    targets = data.targets(train)
    low, high = dataset.score_range or (float(targets.min()), float(targets.max()))
    score_range = (low, high if high > low else low + 1)
    names = sorted({name for sample in dataset.samples for name in sample.attributes})
    values = {name: tuple(sorted({s.attributes.get(name, "") for s in dataset.samples})) for name in names}
    task = Task(dataset.task, tuple(dataset.classes), attributes=values, size=recipe.size if recipe else None)
    if dataset.classes:
        task = replace(task, class_counts=tuple(np.bincount(targets, minlength=task.outputs).tolist()))
    else:
        mean, *levels = _rescale(np.array([targets.mean(), *dataset.levels]), score_range, TRAINING_SCALE).tolist()
        task = replace(task, mean=mean, levels=tuple(levels))
    marks = [marked for id in train if (marked := data.samples[id].landmarks) is not None]
    return Preprocessing(
        task=task,
        crop=crop,
        cropped=dataset.cropped,
        score_range=score_range,
        typical_landmarks=np.median(marks, axis=0).tolist() if marks else None,
        **(recipe.model_dump(include={"flip_average", "margin"}) if recipe else {}),
    )


def crop_like(trained: Preprocessing, data: Data) -> Crop:
    """The crop that shows other data as a model saw its own."""
    if data.dataset.cropped or (trained.crop == "raw" and not trained.cropped):
        return "raw"
    marked = data.dataset.eyes and any(sample.landmarks is not None for sample in data.dataset.samples)
    return "aligned" if marked and trained.crop != "detect" else "detect"


def _rescale(scores: Any, source: tuple[float, float], target: tuple[float, float]) -> Any:
    return target[0] + (scores - source[0]) * ((target[1] - target[0]) / (source[1] - source[0]))
