"""The fused normalisation on a CPU, in bfloat16. Memory is what it waits for, so it makes only two passes each way.

Each thread takes a share of the rows. The first pass leaves each share's sums, which are added up in a fixed order, so
no result hangs on timing. A share's two rows of sums have a spare one after them, which keeps threads out of each
other's cache lines. NumPy has no bfloat16, so maps are held as their 16 bits.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from fbpbench import Array

OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}
NOTHING = np.empty((0, 0), np.uint16)  # None in its place would have each kernel compiled twice.


def forward(
    maps: Tensor, weight: Tensor, bias: Tensor, shortcut: Tensor | None, result: Tensor, running: Any, relu: bool
) -> Tensor:
    mean, variance, batches, momentum, epsilon = running
    batches += 1
    own = (values.numpy(force=True) for values in (weight, bias, mean, variance))
    fit = _forward(_rows(maps), _rows(shortcut), _rows(result), *own, momentum, epsilon, _floor(relu), _shares())
    return torch.from_numpy(fit)


def backward(
    gradient: Tensor,
    pitch: int,
    maps: Tensor,
    result: Tensor | None,
    fit: Tensor,
    of_maps: Tensor,
    of_shortcut: Tensor | None,
    relu: bool,
) -> tuple[Tensor, Tensor]:
    pixels, channels = (rows := _rows(maps)).shape
    flat = gradient.as_strided([(pixels - 1) * pitch + channels], [1]).view(torch.uint16).numpy()
    given = flat, pitch, rows, _rows(result), fit.numpy(), _floor(relu)
    of_weight, of_bias = _backward(*given, _rows(of_maps), _rows(of_shortcut), _shares())
    return torch.from_numpy(of_weight), torch.from_numpy(of_bias)


def _rows(maps: Tensor | None) -> Array:
    if maps is None:
        return NOTHING
    pixels = maps.view(torch.uint16).numpy().transpose(0, 2, 3, 1)
    return pixels.reshape(-1, pixels.shape[3])


def _floor(relu: bool) -> np.float32:
    return np.float32(0 if relu else -np.inf)


def _shares() -> int:
    numba.set_num_threads(min(shares := torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
    return shares


@numba.njit(**OPTIONS)
def _widen(bits: np.uint16) -> np.float32:
    return np.uint32(np.uint32(bits) << 16).view(np.float32)


@numba.njit(**OPTIONS)
def _narrow(value: np.float32) -> np.uint16:
    """To the nearest bfloat16, and to the even one in a tie."""
    bits = np.float32(value).view(np.uint32)
    return np.uint16(np.uint32(bits + 0x7FFF + (bits >> 16 & 1)) >> 16)


@numba.njit(**OPTIONS)
def _share(share: int, shares: int, pixels: int) -> range:
    return range(int(share * pixels // shares), int((share + 1) * pixels // shares))


@numba.njit(**OPTIONS)
def _collect(sums: Array, channel: int) -> tuple[float, float]:
    first = second = 0.0
    for share in range(len(sums)):
        first += sums[share, 0, channel]
        second += sums[share, 1, channel]
    return first, second


@numba.njit(parallel=True, **OPTIONS)
def _forward(
    maps: Array,
    shortcut: Array,
    result: Array,
    weight: Array,
    bias: Array,
    running_mean: Array,
    running_variance: Array,
    momentum: float,
    epsilon: float,
    floor: np.float32,
    shares: int,
) -> Array:
    pixels, channels = maps.shape
    sums, fit = np.empty((shares, 3, channels), np.float64), np.empty((4, channels), np.float32)
    for share in numba.prange(shares):
        _sum_maps(maps, _share(share, shares, pixels), sums[share])
    for channel in range(channels):
        first, second = _collect(sums, channel)
        mean = first / pixels
        variance = max(second / pixels - mean * mean, 0)
        precision = 1 / np.sqrt(variance + epsilon)
        fit[0, channel], fit[1, channel] = mean, precision
        fit[2, channel], fit[3, channel] = weight[channel] * precision, bias[channel]
        running_mean[channel] += momentum * (mean - running_mean[channel])
        running_variance[channel] += momentum * (variance * pixels / (pixels - 1) - running_variance[channel])
    for share in numba.prange(shares):
        _normalise(maps, shortcut, result, _share(share, shares, pixels), fit, floor)
    return fit


@numba.njit(**OPTIONS)
def _sum_maps(maps: Array, rows: range, sums: Array) -> None:
    """In float32, sums of so many values can lose the whole variance."""
    sums[:] = 0
    for row in rows:
        for channel in range(maps.shape[1]):
            value = np.float64(_widen(maps[row, channel]))
            sums[0, channel] += value
            sums[1, channel] += value * value


@numba.njit(**OPTIONS)
def _normalise(maps: Array, shortcut: Array, result: Array, rows: range, fit: Array, floor: np.float32) -> None:
    for row in rows:
        for channel in range(maps.shape[1]):
            value = (_widen(maps[row, channel]) - fit[0, channel]) * fit[2, channel] + fit[3, channel]
            if len(shortcut):
                value += _widen(shortcut[row, channel])
            result[row, channel] = _narrow(floor if value < floor else value)  # Unlike a maximum, it lets a NaN show.


@numba.njit(parallel=True, **OPTIONS)
def _backward(
    gradient: Array,
    pitch: int,
    maps: Array,
    result: Array,
    fit: Array,
    floor: np.float32,
    of_maps: Array,
    of_shortcut: Array,
    shares: int,
) -> tuple[Array, Array]:
    pixels, channels = maps.shape
    sums = np.empty((shares, 3, channels), np.float64)
    of_weight, of_bias = np.empty(channels, np.float32), np.empty(channels, np.float32)
    trend = np.empty((2, channels), np.float32)
    for share in numba.prange(shares):
        _sum_gradient(gradient, pitch, maps, result, fit, floor, _share(share, shares, pixels), sums[share])
    for channel in range(channels):
        first, second = _collect(sums, channel)
        of_bias[channel], of_weight[channel] = first, second * fit[1, channel]
        trend[0, channel], trend[1, channel] = first / pixels, second * fit[1, channel] ** 2 / pixels
    for share in numba.prange(shares):
        rows = _share(share, shares, pixels)
        _pass_gradient(gradient, pitch, maps, result, fit, floor, rows, trend, of_maps, of_shortcut)
    return of_weight, of_bias


@numba.njit(forceinline=True, **OPTIONS)  # With inline="always", its callers' loops would not be vectorised.
def _behind_relu(
    gradient: Array, pitch: int, maps: Array, result: Array, fit: Array, floor: np.float32, row: int, channel: int
) -> tuple[np.float32, np.float32]:
    """A value's gradient before the ReLU, and its distance from the mean."""
    given, centred = _widen(gradient[np.uintp(row * pitch + channel)]), _widen(maps[row, channel]) - fit[0, channel]
    output = _widen(result[row, channel]) if len(result) else centred * fit[2, channel] + fit[3, channel]
    return given if output > floor else np.float32(0), centred


@numba.njit(**OPTIONS)
def _sum_gradient(
    gradient: Array, pitch: int, maps: Array, result: Array, fit: Array, floor: np.float32, rows: range, sums: Array
) -> None:
    sums[:] = 0
    for row in rows:
        for channel in range(maps.shape[1]):
            passed, centred = _behind_relu(gradient, pitch, maps, result, fit, floor, row, channel)
            sums[0, channel] += passed
            sums[1, channel] += passed * centred


@numba.njit(**OPTIONS)
def _pass_gradient(
    gradient: Array,
    pitch: int,
    maps: Array,
    result: Array,
    fit: Array,
    floor: np.float32,
    rows: range,
    trend: Array,
    of_maps: Array,
    of_shortcut: Array,
) -> None:
    for row in rows:
        for channel in range(maps.shape[1]):
            passed, centred = _behind_relu(gradient, pitch, maps, result, fit, floor, row, channel)
            of_maps[row, channel] = _narrow(
                (passed - trend[0, channel] - centred * trend[1, channel]) * fit[2, channel]
            )
            if len(of_shortcut):
                of_shortcut[row, channel] = _narrow(passed)
