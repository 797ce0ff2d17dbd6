"""Fused optimisers whose learning rates are tensors, and the schedules that move them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fbpbench.recipes import Recipe

MOMENTUM = 0.9


def schedule(recipe: Recipe, steps_per_epoch: int) -> Tensor:
    """The learning rate of every step."""
    steps = recipe.epochs * steps_per_epoch
    step = torch.arange(steps, dtype=torch.float64)
    warm = round(recipe.warmup * steps)
    along = ((step - warm) / max(steps - warm, 1)).clamp(min=0)
    # A cut waits for the end of an epoch, so that a one-epoch run keeps its first rate.
    cuts = sum(((step // steps_per_epoch >= share * recipe.epochs).double() for share in recipe.milestones), 0 * step)
    factor = {
        "constant": torch.ones_like(step),
        "steps": 0.1**cuts,
        "linear": 1 - along,
        "cosine": (1 + torch.cos(math.pi * along)) / 2,
    }[recipe.schedule]
    return (recipe.rate * factor * ((step + 1) / max(warm, 1)).clamp(max=1)).float()


def make_optimizer(
    parameters: Iterable[nn.Parameter],
    groups: Sequence[tuple[Sequence[nn.Parameter], float]],
    recipe: Recipe,
    device: torch.device,
    capturable: bool,
) -> tuple[torch.optim.Optimizer, Tensor, Tensor]:
    """The optimiser, one tensor that holds its groups' rates, and each group's factor on the schedule."""
    factor_of = {parameter: factor for members, factor in groups for parameter in members}
    grouped: dict[tuple[float, float], list[nn.Parameter]] = {}
    for parameter in parameters:
        if parameter.requires_grad:
            decay = recipe.weight_decay if parameter.ndim > 1 else 0.0  # Not on biases and norms.
            grouped.setdefault((factor_of.get(parameter, 1.0), decay), []).append(parameter)
    factors = torch.tensor([factor for factor, _ in grouped], dtype=torch.float32, device=device)
    rates = torch.zeros_like(factors)
    settings: list[dict[str, Any]] = [
        {"params": members, "lr": rate, "weight_decay": decay}
        for ((_, decay), members), rate in zip(grouped.items(), rates, strict=True)
    ]
    optimizer: torch.optim.Optimizer
    if recipe.optimizer == "sgd":
        optimizer = torch.optim.SGD(settings, momentum=MOMENTUM, fused=True)
    elif recipe.optimizer == "adagrad":
        optimizer = torch.optim.Adagrad(settings, fused=device.type == "cpu")
    else:
        adam = torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam
        optimizer = adam(settings, fused=True, capturable=capturable)
    return optimizer, rates, factors
