"""The layers of ResNets and Inception, each by the quickest way that the device and the mode allow."""

import functools
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from fbpbench_plugins.models.gpu_convolution import convolve
from fbpbench_plugins.models.streams import is_captured

AMPERE = 80


def unit(
    conv: nn.Conv2d, norm: nn.BatchNorm2d, maps: Tensor, shortcut: Tensor | None = None, relu: bool = True
) -> Tensor:
    """`relu(norm(conv(maps)) + shortcut)`, for a convolution without a bias."""
    if maps.is_cpu and not norm.training:
        return _finish(conv._conv_forward(maps, *_folded(conv, norm)), shortcut, relu)
    return normalise(norm, convolve(conv, maps) if is_captured(maps) else conv(maps), shortcut, relu)


def normalise(norm: nn.BatchNorm2d, maps: Tensor, shortcut: Tensor | None = None, relu: bool = True) -> Tensor:
    if norm.training and _takes_triton(maps):
        from fbpbench_plugins.models.gpu_norm import Normalise

        return cast(Tensor, Normalise.apply(maps, norm.weight, norm.bias, shortcut, norm, relu))
    return _finish(nn.BatchNorm2d.forward(norm, maps), shortcut, relu)


def max_pool(maps: Tensor, padding: int = 0) -> Tensor:
    """Over 3×3 windows, with a stride of 2."""
    if _takes_triton(maps):
        from fbpbench_plugins.models.gpu_pooling import Maximum

        return cast(Tensor, Maximum.apply(maps, padding))
    return functional.max_pool2d(maps, 3, 2, padding)


class MaxPool(nn.Module):
    def __init__(self, padding: int = 0) -> None:
        super().__init__()
        self.padding = padding

    def forward(self, maps: Tensor) -> Tensor:
        return max_pool(maps, self.padding)


def average(maps: Tensor) -> Tensor:
    """Over 3×3 windows, keeping the size."""
    if _takes_triton(maps):
        from fbpbench_plugins.models.gpu_pooling import Average

        return cast(Tensor, Average.apply(maps))
    return functional.avg_pool2d(maps, 3, 1, 1)


def _finish(maps: Tensor, shortcut: Tensor | None, relu: bool) -> Tensor:
    maps = maps if shortcut is None else maps.add_(shortcut)
    return maps.relu_() if relu else maps


def _folded(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """The weight and bias of the one convolution that does the work of both layers."""
    assert norm.running_mean is not None and norm.running_var is not None  # noqa: PT018
    scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
    return conv.weight * scale.view(-1, 1, 1, 1), norm.bias - norm.running_mean * scale


def _takes_triton(maps: Tensor) -> bool:
    """Only in a graph: Python takes longer to launch these kernels than they take to run."""
    return is_captured(maps) and _has_triton()


@functools.cache
def _has_triton() -> bool:
    """Torch brings it on Linux only, and its driver fails to start without a C compiler and Python's headers."""
    try:
        from triton.runtime import driver

        target = driver.active.get_current_target()
    except Exception:
        return False
    return bool(target.backend == "cuda" and target.arch >= AMPERE)
