"""The regression losses of Bougourzi et al. (2022), as functions of the absolute error e."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from fbpbench import Batch, InputError, Loss, Outputs, Progress, Task


def psl1(e: Tensor, alpha: Tensor | float) -> Tensor:
    """Not torch's SmoothL1Loss(beta=alpha): the slope jumps from alpha to 1 at the threshold."""
    return torch.where(e <= alpha, e**2 / 2, e + alpha**2 / 2 - alpha)


def huber(e: Tensor, beta: Tensor | float) -> Tensor:
    return torch.where(e <= beta, e**2 / 2, beta * e - beta**2 / 2)


def tukey(e: Tensor, c: Tensor | float) -> Tensor:
    """Clamping, unlike a branch, lets a NaN error through to stop the run."""
    return c**2 / 6 * (1 - (1 - (e / c).clamp(max=1) ** 2) ** 3)


PLAIN: dict[str, Callable[[Tensor], Tensor]] = {
    "l1": lambda e: e,
    "mse": lambda e: e**2,
    "smooth-l1": lambda e: huber(e, 1.0),
}
THRESHOLDED: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"psl1": psl1, "huber": huber, "tukey": tukey}


@dataclass(frozen=True)
class Thresholded:
    formula: Callable[[Tensor, Tensor], Tensor]
    high: float
    low: float

    def threshold(self, progress: Progress) -> Tensor:
        """The cosine law. It is constant when `high` equals `low`."""
        return self.low + (self.high - self.low) / 2 * (1 + torch.cos(math.pi * progress.epoch / progress.epochs))

    def __call__(self, outputs: Outputs, batch: Batch, progress: Progress) -> Tensor:
        return self.formula((outputs.prediction - batch.target).abs(), self.threshold(progress)).mean()


def plain(task: Task, formula: str) -> Loss:
    return lambda outputs, batch, progress: PLAIN[formula]((outputs.prediction - batch.target).abs()).mean()


def fixed(task: Task, formula: str, **threshold: float) -> Loss:
    (value,) = threshold.values()
    return Thresholded(THRESHOLDED[formula], value, value)


def dynamic(task: Task, formula: str, max: float, min: float) -> Loss:
    if min > max:
        raise InputError(f"dyn-{formula}: min ({min}) must not exceed max ({max}).")
    return Thresholded(THRESHOLDED[formula], max, min)
