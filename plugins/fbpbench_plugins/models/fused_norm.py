"""Batch normalisation in training, a shortcut and a ReLU as one step of autograd, on either device's kernels.

The kernels read maps as a matrix with a row for each pixel. Going forward they leave a `fit` for the way back: each
channel's mean, reciprocal deviation, scale and shift.
"""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable


def normalise(kernels: ModuleType, norm: nn.BatchNorm2d, maps: Tensor, shortcut: Tensor | None, relu: bool) -> Tensor:
    """As `relu(norm(maps) + shortcut)`, with the running statistics updated."""
    result: Tensor = Normalise.apply(maps, norm.weight, norm.bias, shortcut, norm, relu, kernels)
    return result


class Normalise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, maps: Tensor, weight: Tensor, bias: Tensor, shortcut: Tensor | None, *settings: Any
    ) -> Tensor:
        norm, ctx.relu, ctx.kernels = settings
        maps, shortcut = _dense(maps), None if shortcut is None else _dense(shortcut)
        result = torch.empty_like(maps)
        running = norm.running_mean, norm.running_var, norm.num_batches_tracked, norm.momentum, norm.eps
        fit = ctx.kernels.forward(maps, weight, bias, shortcut, result, running, ctx.relu)
        ctx.save_for_backward(maps, fit, None if shortcut is None else result)
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        maps, fit, result = ctx.saved_tensors
        _, channels, height, width = maps.shape
        pitch = gradient.stride(3)  # A slice of a concatenation's gradient has longer rows, and needs no copy.
        if gradient.stride() != (height * width * pitch, 1, width * pitch, pitch):
            gradient, pitch = _dense(gradient), channels
        of_maps, of_shortcut = torch.empty_like(maps), None if result is None else torch.empty_like(maps)
        of_weight, of_bias = ctx.kernels.backward(gradient, pitch, maps, result, fit, of_maps, of_shortcut, ctx.relu)
        return of_maps, of_weight, of_bias, of_shortcut, None, None, None


def _dense(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last)
