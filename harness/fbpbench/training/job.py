"""What training is asked to do, and what it hands back. Importing this does not load torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fbpbench.contracts.dataset import Crop
from fbpbench.contracts.entries import LossEntry, ModelEntry
from fbpbench.data.loading import Data
from fbpbench.plugins.plugin import Plugin
from fbpbench.recipes import Recipe
from fbpbench.results.predictions import Predictions


@dataclass(frozen=True)
class Job:
    data: Data
    model: Plugin[ModelEntry]
    loss: Plugin[LossEntry] | None
    """None for an estimator, as is the recipe."""
    recipe: Recipe | None
    crop: Crop
    select: Literal["last", "best-val", "best-test"]
    seed: int
    device: str
    precision: str
    cuda_graph: bool | None
    init: dict[int, Path]
    """The weights that each fold starts from."""

    def predicted_splits(self, fold: int) -> dict[str, list[str]]:
        splits = self.data.folds[fold]
        return {name: list(ids) for name, ids in (("val", splits.val), ("test", splits.test)) if ids}


@dataclass(frozen=True)
class Outcome:
    predictions: Predictions
    facts: dict[str, Any]
    """Fields of the fold's result."""
    last: Predictions | None = None
    """Under `best-test`: the last epoch's predictions."""
