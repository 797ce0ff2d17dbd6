"""A convolution, its batch normalisation, a shortcut and a ReLU, worked out together where that is quicker."""

import functools
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor, nn

from fbpbench_plugins.models import fused_norm
from fbpbench_plugins.models.gpu_convolution import convolve
from fbpbench_plugins.models.streams import is_captured

AMPERE = 80
MIXED = (torch.float32, torch.bfloat16, torch.bfloat16)


def unit(
    conv: nn.Conv2d, norm: nn.BatchNorm2d, maps: Tensor, shortcut: Tensor | None = None, relu: bool = True
) -> Tensor:
    """`relu(norm(conv(maps)) + shortcut)`, for a convolution without a bias."""
    if maps.is_cpu and not norm.training:
        return _finish(conv._conv_forward(maps, *_folded(conv, norm)), shortcut, relu)
    return normalise(norm, convolve(conv, maps) if is_captured(maps) else conv(maps), shortcut, relu)


def normalise(norm: nn.BatchNorm2d, maps: Tensor, shortcut: Tensor | None = None, relu: bool = True) -> Tensor:
    if norm.training and is_captured(maps) and _has_triton():  # Outside a graph, its launches cost too much.
        from fbpbench_plugins.models import gpu_norm

        return fused_norm.normalise(gpu_norm, norm, maps, shortcut, relu)
    if norm.training and _suits_numba(norm, maps, shortcut) and _has_numba():
        from fbpbench_plugins.models import cpu_norm

        return fused_norm.normalise(cpu_norm, norm, maps, shortcut, relu)
    return _finish(nn.BatchNorm2d.forward(norm, maps), shortcut, relu)


def _finish(maps: Tensor, shortcut: Tensor | None, relu: bool) -> Tensor:
    maps = maps if shortcut is None else maps.add_(shortcut)
    return maps.relu_() if relu else maps


def _folded(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """The weight and bias of the one convolution that does the work of both layers."""
    assert norm.running_mean is not None and norm.running_var is not None  # noqa: PT018
    scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
    return conv.weight * scale.view(-1, 1, 1, 1), norm.bias - norm.running_mean * scale


@functools.cache
def _has_triton() -> bool:
    """Torch brings it on Linux only, and its driver fails to start without a C compiler and Python's headers."""
    try:
        from triton.runtime import driver

        target = driver.active.get_current_target()
    except Exception:
        return False
    return bool(target.backend == "cuda" and target.arch >= AMPERE)


def _suits_numba(norm: nn.BatchNorm2d, maps: Tensor, shortcut: Tensor | None) -> bool:
    """Mixed precision on a CPU. A single pixel has no variance, and is left for torch to refuse."""
    types = norm.weight.dtype, maps.dtype, maps.dtype if shortcut is None else shortcut.dtype
    return maps.is_cpu and types == MIXED and maps.numel() > norm.num_features


def _has_numba() -> bool:
    return sys.platform == "linux" and _start_numba() == os.getpid()  # Numba ends a forked child that uses it.


@functools.cache
def _start_numba() -> int | None:
    """This process's id, if Numba runs on torch's own OpenMP threads. Two pools would fight over the cores."""
    try:
        import numba

        from fbpbench_plugins.models import cpu_norm  # noqa: F401
    except (ImportError, RuntimeError):  # The second, where it has no folder to keep compiled code in.
        return None
    numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
    with ThreadPoolExecutor(1) as aside:  # Numba's start would give the calling thread's torch every core.
        aside.submit(numba.get_num_threads).result()
    return os.getpid() if numba.threading_layer() == "omp" else None
