"""Pooling over 3×3 windows as Triton kernels. Torch's own take a tenth of REX-INCEP's step."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from fbpbench_plugins.models.gpu_tiles import STRIP, dense, extent, read, strip, tile

ROWS = tl.constexpr(32)
SIZES = ["pixels", "height", "width", "other_height", "other_width", "padding"]  # One compilation serves them all.


class Maximum(torch.autograd.Function):
    """With a stride of 2."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, padding: int) -> Tensor:
        height, width = ((side + 2 * padding - 1) // 2 for side in maps.shape[2:])
        result = maps.new_empty(len(maps), height, width, maps.shape[1]).permute(0, 3, 1, 2)
        winners = torch.empty_like(result, dtype=torch.int8)
        _launch(_maximum, result, dense(maps), winners, *maps.shape[2:], padding)
        ctx.save_for_backward(winners)
        ctx.sides, ctx.padding = maps.shape[2:], padding
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        result = gradient.new_empty(len(gradient), *ctx.sides, gradient.shape[1]).permute(0, 3, 1, 2)
        _launch(_to_winners, result, dense(gradient), *ctx.saved_tensors, *gradient.shape[2:], ctx.padding)
        return result, None


class Average(torch.autograd.Function):
    """With a stride of 1 and a border of zeros, which makes it its own gradient."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor) -> Tensor:
        result = torch.empty_like(maps, memory_format=torch.channels_last)
        _launch(_average, result, dense(maps))
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return Average.forward(ctx, gradient)


def _launch(kernel: Any, result: Tensor, *arguments: Any) -> None:
    """A program for each tile of the result."""
    pixels, strips, tiles = extent(result, ROWS)
    kernel[(strips * tiles,)](result, pixels, *result.shape[1:], *arguments)


@triton.jit
def _own(pixels: tl.tensor, channels: tl.tensor, height: tl.tensor, width: tl.tensor) -> tl.tuple:
    """This program's tile, where its pixels lie, and its strip."""
    strips = tl.cdiv(channels, STRIP)
    column, real = strip(tl.program_id(0) % strips, channels)
    row = tl.program_id(0) // strips * ROWS + tl.arange(0, ROWS)
    offsets, inside = tile(row, row < pixels, channels, column, real)
    return offsets, inside, row // width % height, row % width, (row // (width * height), row < pixels, column, real)


@triton.jit
def _at(
    y: tl.tensor, x: tl.tensor, height: tl.tensor, width: tl.tensor, channels: tl.tensor, place: tl.tuple
) -> tl.tuple:
    """The tile at other positions of the same images, in maps of that size."""
    image, wanted, column, real = place
    wanted = wanted & (y >= 0) & (y < height) & (x >= 0) & (x < width)
    return tile((image * height + y) * width + x, wanted, channels, column, real)


@triton.jit(do_not_specialize=SIZES)
def _maximum(
    result: tl.tensor,
    pixels: tl.tensor,
    channels: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    maps: tl.tensor,
    winners: tl.tensor,
    other_height: tl.tensor,
    other_width: tl.tensor,
    padding: tl.tensor,
) -> None:
    """As in torch, the first of equals wins, and a NaN beats all."""
    own, exists, y, x, place = _own(pixels, channels, height, width)
    best, winner = tl.full((ROWS, STRIP), float("-inf"), tl.float32), tl.zeros((ROWS, STRIP), tl.int32)
    for cell in tl.static_range(9):
        down, right = 2 * y - padding + cell // 3, 2 * x - padding + cell % 3
        offsets, inside = _at(down, right, other_height, other_width, channels, place)
        values = read(maps, offsets, inside)
        wins = inside & ((values > best) | (values != values))
        best, winner = tl.where(wins, values, best), tl.where(wins, cell, winner)
    tl.store(result + own, best, exists)
    tl.store(winners + own, winner, exists)


@triton.jit(do_not_specialize=SIZES)
def _to_winners(
    result: tl.tensor,
    pixels: tl.tensor,
    channels: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    gradient: tl.tensor,
    winners: tl.tensor,
    other_height: tl.tensor,
    other_width: tl.tensor,
    padding: tl.tensor,
) -> None:
    """Each pixel collects from the windows that it won. It lies in four at most."""
    own, exists, y, x, place = _own(pixels, channels, height, width)
    total = tl.zeros((ROWS, STRIP), tl.float32)
    for window in tl.static_range(4):
        down, right = (y + padding) // 2 - window // 2, (x + padding) // 2 - window % 2
        below, beside = y + padding - 2 * down, x + padding - 2 * right
        offsets, inside = _at(down, right, other_height, other_width, channels, place)
        inside = inside & ((below < 3) & (beside < 3))[:, None]
        won = tl.load(winners + offsets, inside, other=-1) == (3 * below + beside)[:, None]
        total += tl.where(won, read(gradient, offsets, inside), 0)
    tl.store(result + own, total, exists)


@triton.jit(do_not_specialize=SIZES)
def _average(
    result: tl.tensor, pixels: tl.tensor, channels: tl.tensor, height: tl.tensor, width: tl.tensor, maps: tl.tensor
) -> None:
    own, exists, y, x, place = _own(pixels, channels, height, width)
    total = tl.zeros((ROWS, STRIP), tl.float32)
    for cell in tl.static_range(9):
        offsets, inside = _at(y - 1 + cell // 3, x - 1 + cell % 3, height, width, channels, place)
        total += read(maps, offsets, inside)
    tl.store(result + own, total / 9, exists)
