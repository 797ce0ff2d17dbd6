"""The fused normalisation on a GPU: two Triton kernels each way, where torch launches a dozen.

A program takes a strip of channels and every n-th tile of rows.
The first kernel leaves each program's sums, and the second adds them up in a fixed order, so no result hangs on timing.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

ROWS, STRIP = tl.constexpr(128), tl.constexpr(32)
PROGRAMS, MOST_PER_STRIP = 512, 256


def forward(
    maps: Tensor, weight: Tensor, bias: Tensor, shortcut: Tensor | None, result: Tensor, running: Any, relu: bool
) -> Tensor:
    grid, shape, sums = _plan(maps)
    fit = sums.new_empty(4, maps.shape[1])
    _sum_maps[grid](maps, sums, *shape)
    _normalise[grid](maps, sums, weight, bias, shortcut, result, fit, *running, *shape, relu)
    return fit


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
    grid, shape, sums = _plan(maps)
    of_weight, of_bias = torch.empty_like(fit[0]), torch.empty_like(fit[0])
    given = gradient, pitch, maps, result, fit, sums
    _sum_gradient[grid](*given, *shape, relu)
    _pass_gradient[grid](*given, of_maps, of_weight, of_bias, of_shortcut, *shape, relu)
    return of_weight, of_bias


def _plan(maps: Tensor) -> tuple[tuple[int, int], tuple[int, int], Tensor]:
    """The grid of programs, the matrix's shape, and room for each program's two sums."""
    channels = maps.shape[1]
    pixels, strips = maps.numel() // channels, triton.cdiv(channels, STRIP.value)
    shares = min(triton.cdiv(pixels, ROWS.value), triton.cdiv(PROGRAMS, strips), MOST_PER_STRIP)
    return (strips, shares), (pixels, channels), maps.new_empty(shares, 2, channels, dtype=torch.float32)


@triton.jit
def _strip(channels: tl.tensor) -> tl.tuple:
    column = tl.program_id(0) * STRIP + tl.arange(0, STRIP)
    return column, column < channels


@triton.jit
def _tile(start: tl.tensor, rows: tl.tensor, pitch: tl.tensor, channels: tl.tensor) -> tl.tuple:
    """The offsets of a tile of this program's strip, and which of them exist."""
    row = start + tl.arange(0, ROWS)
    column, real = _strip(channels)
    return row.to(tl.int64)[:, None] * pitch + column[None, :], (row < rows)[:, None] & real[None, :]


@triton.jit
def _read(source: tl.tensor, offsets: tl.tensor, inside: tl.tensor) -> tl.tensor:
    return tl.load(source + offsets, inside, other=0).to(tl.float32)


@triton.jit
def _leave_sums(sums: tl.tensor, first: tl.tensor, second: tl.tensor, channels: tl.tensor) -> None:
    column, real = _strip(channels)
    own = sums + tl.program_id(1) * 2 * channels + column
    tl.store(own, tl.sum(first, 0), real)
    tl.store(own + channels, tl.sum(second, 0), real)


@triton.jit
def _collect_sums(sums: tl.tensor, channels: tl.tensor) -> tl.tuple:
    first, second = tl.zeros((ROWS, STRIP), tl.float32), tl.zeros((ROWS, STRIP), tl.float32)
    for start in range(0, tl.num_programs(1), ROWS):
        offsets, inside = _tile(start, tl.num_programs(1), 2 * channels, channels)
        first += _read(sums, offsets, inside)
        second += _read(sums + channels, offsets, inside)
    return tl.sum(first, 0), tl.sum(second, 0)


@triton.jit
def _origin(maps: tl.tensor, pixels: tl.tensor, channels: tl.tensor) -> tl.tensor:
    """The first tile's mean. One pixel would not do: a corner's can lie far from all the others."""
    offsets, inside = _tile(0, pixels, channels, channels)
    return tl.sum(_read(maps, offsets, inside), 0) / tl.minimum(pixels, ROWS)


@triton.jit(do_not_specialize=["pixels"])
def _sum_maps(maps: tl.tensor, sums: tl.tensor, pixels: tl.tensor, channels: tl.tensor) -> None:
    """Measured from near the mean, so that a large one does not swallow the variance."""
    origin = _origin(maps, pixels, channels)
    first, second = tl.zeros((ROWS, STRIP), tl.float32), tl.zeros((ROWS, STRIP), tl.float32)
    for start in range(tl.program_id(1) * ROWS, pixels, tl.num_programs(1) * ROWS):
        offsets, inside = _tile(start, pixels, channels, channels)
        values = tl.where(inside, _read(maps, offsets, inside) - origin[None, :], 0)
        first += values
        second += values * values
    _leave_sums(sums, first, second, channels)


@triton.jit(do_not_specialize=["pixels"])
def _normalise(
    maps: tl.tensor,
    sums: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    shortcut: tl.tensor,
    result: tl.tensor,
    fit: tl.tensor,
    running_mean: tl.tensor,
    running_variance: tl.tensor,
    batches: tl.tensor,
    momentum: tl.tensor,
    epsilon: tl.tensor,
    pixels: tl.tensor,
    channels: tl.tensor,
    relu: tl.constexpr,
) -> None:
    column, real = _strip(channels)
    first, second = _collect_sums(sums, channels)
    offset = first / pixels
    mean, variance = _origin(maps, pixels, channels) + offset, tl.maximum(second / pixels - offset * offset, 0)
    precision = tl.rsqrt(variance + epsilon)
    scale, shift = _read(weight, column, real) * precision, _read(bias, column, real)
    if tl.program_id(1) == 0:
        tl.store(fit + column, mean, real)
        tl.store(fit + channels + column, precision, real)
        tl.store(fit + 2 * channels + column, scale, real)
        tl.store(fit + 3 * channels + column, shift, real)
        _move(running_mean + column, mean, momentum, real)
        _move(running_variance + column, variance * pixels / (pixels - 1), momentum, real)
        if tl.program_id(0) == 0:
            tl.atomic_add(batches, 1)
    for start in range(tl.program_id(1) * ROWS, pixels, tl.num_programs(1) * ROWS):
        offsets, inside = _tile(start, pixels, channels, channels)
        values = (_read(maps, offsets, inside) - mean[None, :]) * scale[None, :] + shift[None, :]
        if shortcut is not None:
            values += _read(shortcut, offsets, inside)
        if relu:
            values = tl.where(values < 0, 0, values)  # Unlike a maximum, it lets a NaN show.
        tl.store(result + offsets, values, inside)


@triton.jit
def _move(average: tl.tensor, value: tl.tensor, momentum: tl.tensor, real: tl.tensor) -> None:
    moved = tl.load(average, real) * (1 - momentum) + value * momentum
    tl.debug_barrier()  # Several warps hold each channel, and none may read what another has written.
    tl.store(average, moved, real)


@triton.jit
def _read_fit(fit: tl.tensor, channels: tl.tensor) -> tl.tuple:
    column, real = _strip(channels)
    mean, precision = _read(fit, column, real), _read(fit + channels, column, real)
    return mean, precision, _read(fit + 2 * channels, column, real), _read(fit + 3 * channels, column, real)


@triton.jit
def _behind_relu(
    gradient: tl.tensor,
    pitch: tl.tensor,
    maps: tl.tensor,
    result: tl.tensor,
    fit: tl.tuple,
    start: tl.tensor,
    pixels: tl.tensor,
    channels: tl.tensor,
    relu: tl.constexpr,
) -> tl.tuple:
    """A tile's gradient before the ReLU, and its standardised maps."""
    mean, precision, scale, shift = fit
    offsets, inside = _tile(start, pixels, channels, channels)
    passed = _read(gradient, _tile(start, pixels, pitch, channels)[0], inside)
    centred = _read(maps, offsets, inside) - mean[None, :]
    if relu:
        if result is None:
            passed = tl.where(centred * scale[None, :] + shift[None, :] > 0, passed, 0)
        else:
            passed = tl.where(_read(result, offsets, inside) > 0, passed, 0)
    return passed, centred * precision[None, :]


@triton.jit(do_not_specialize=["pixels"])
def _sum_gradient(
    gradient: tl.tensor,
    pitch: tl.tensor,
    maps: tl.tensor,
    result: tl.tensor,
    fit: tl.tensor,
    sums: tl.tensor,
    pixels: tl.tensor,
    channels: tl.tensor,
    relu: tl.constexpr,
) -> None:
    fitted = _read_fit(fit, channels)
    first, second = tl.zeros((ROWS, STRIP), tl.float32), tl.zeros((ROWS, STRIP), tl.float32)
    for start in range(tl.program_id(1) * ROWS, pixels, tl.num_programs(1) * ROWS):
        passed, standard = _behind_relu(gradient, pitch, maps, result, fitted, start, pixels, channels, relu)
        first += passed
        second += passed * standard
    _leave_sums(sums, first, second, channels)


@triton.jit(do_not_specialize=["pixels"])
def _pass_gradient(
    gradient: tl.tensor,
    pitch: tl.tensor,
    maps: tl.tensor,
    result: tl.tensor,
    fit: tl.tensor,
    sums: tl.tensor,
    of_maps: tl.tensor,
    of_weight: tl.tensor,
    of_bias: tl.tensor,
    of_shortcut: tl.tensor,
    pixels: tl.tensor,
    channels: tl.tensor,
    relu: tl.constexpr,
) -> None:
    column, real = _strip(channels)
    fitted = _read_fit(fit, channels)
    first, second = _collect_sums(sums, channels)
    if tl.program_id(1) == 0:
        tl.store(of_bias + column, first, real)
        tl.store(of_weight + column, second, real)
    level, slope, scale = (first / pixels)[None, :], (second / pixels)[None, :], fitted[2][None, :]
    for start in range(tl.program_id(1) * ROWS, pixels, tl.num_programs(1) * ROWS):
        passed, standard = _behind_relu(gradient, pitch, maps, result, fitted, start, pixels, channels, relu)
        offsets, inside = _tile(start, pixels, channels, channels)
        tl.store(of_maps + offsets, (passed - level - standard * slope) * scale, inside)
        if of_shortcut is not None:
            tl.store(of_shortcut + offsets, passed, inside)
