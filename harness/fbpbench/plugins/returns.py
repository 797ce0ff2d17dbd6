"""Checks on what estimators and fusions return."""

import numpy as np

from fbpbench.arrays import Array, Arrays
from fbpbench.contracts.fusion import Fusion
from fbpbench.contracts.task import Task
from fbpbench.errors import InputError


def checked_fusion(fusion: object) -> Fusion:
    if not isinstance(fusion, Fusion):
        raise InputError(f"A fusion's factory must return a fbpbench.Fusion, not {type(fusion).__name__}.")
    return fusion


def checked_arrays(fitted: object, who: str) -> Arrays:
    arrays = {name: np.asarray(value) for name, value in fitted.items()} if isinstance(fitted, dict) else None
    if arrays is None or any(a.dtype.kind not in "biuf" or not np.isfinite(a).all() for a in arrays.values()):
        raise InputError(
            f"{who} must return a dict of finite numeric arrays. Nothing is pickled, so store coefficients."
        )
    return arrays


def checked_predictions(values: object, count: int, task: Task) -> Array:
    """Scores, or class scores normalised to probabilities."""
    array = np.asarray(values, dtype=float)
    shape = (count, task.outputs) if task.classes else (count,)
    if array.shape != shape:
        raise InputError(f"The predictions have shape {array.shape}. Return one for each sample, in shape {shape}.")
    if not np.isfinite(array).all():
        raise InputError("Some predictions are not finite. Guard every log, square root and division against 0.")
    if not task.classes:
        return array
    if (array < 0).any():
        raise InputError("Class scores must be at least 0. Return probabilities rather than logits.")
    array = np.where(array.sum(axis=1, keepdims=True) > 0, array, 1.0)
    return np.asarray(array / array.sum(axis=1, keepdims=True))
