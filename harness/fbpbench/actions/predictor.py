"""A stored run or fusion as a function of crops. Folds are averaged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fbpbench.actions.spec import Compute
from fbpbench.actions.workspace import Workspace
from fbpbench.arrays import Array
from fbpbench.contracts.dataset import Sample
from fbpbench.contracts.entries import FusionEntry
from fbpbench.contracts.task import Task
from fbpbench.errors import InputError
from fbpbench.plugins.returns import checked_fusion, checked_predictions
from fbpbench.results.store import Run
from fbpbench.training.preprocessing import Preprocessing
from fbpbench.training.trained import Trained

View: TypeAlias = Callable[[Preprocessing], tuple[Array, Array]]
"""Gives the crops that a model wants, and the rows of them to predict."""

MAX_NESTING = 16


@dataclass(frozen=True)
class Predictor:
    models: list[Trained]
    predict: Callable[[View, Sequence[Sample]], Array]


def load_predictor(run: Run, folds: Sequence[int], workspace: Workspace, compute: Compute) -> Predictor:
    parts = [_load_fold(run, fold, workspace, compute, 0) for fold in folds]
    return Predictor(
        [model for part in parts for model in part.models],
        lambda view, samples: np.mean([part.predict(view, samples) for part in parts], axis=0),
    )


def _load_fold(run: Run, fold: int, workspace: Workspace, compute: Compute, depth: int) -> Predictor:
    record = run.record
    if record.fusion is None:
        model = Trained(run, fold, workspace.registry, compute.device, compute.precision)
        return Predictor([model], lambda view, samples: model.predict(*view(model.preprocessing), samples))
    if depth == MAX_NESTING or not record.members or fold not in run.fold_numbers:
        raise InputError(f"The fusion {run} lacks members or folds, or is nested over {MAX_NESTING} deep.")
    members = [_load_fold(member, fold, workspace, compute, depth + 1) for member in run.members()]
    task = Task(record.task, tuple(record.classes))
    fusion = checked_fusion(workspace.registry.resolve(FusionEntry, record.fusion).build(task))
    stored = record.folds[run.fold_numbers.index(fold)].fitted or {}
    fitted = {name: np.array(values) for name, values in stored.items()}

    def predict(view: View, samples: Sequence[Sample]) -> Array:
        stacked = np.stack([member.predict(view, samples) for member in members])
        try:
            fused = fusion.apply(stacked, fitted)
        except (KeyError, IndexError, ValueError) as error:
            raise InputError(f"What {run} fitted does not suit its fusion ({error!r}). Use fuse --force.") from None
        return checked_predictions(fused, len(samples), task)

    return Predictor([model for member in members for model in member.models], predict)
