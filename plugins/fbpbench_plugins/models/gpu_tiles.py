"""What the Triton kernels share. They read maps as a matrix with a row for each pixel, one strip of channels each."""

import torch
import triton
import triton.language as tl
from torch import Tensor

STRIP = tl.constexpr(32)


def dense(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last)


def extent(maps: Tensor, rows: tl.constexpr) -> tuple[int, int, int]:
    """The number of pixels, of strips, and of tiles of so many rows in a strip."""
    pixels = maps.numel() // maps.shape[1]
    return pixels, triton.cdiv(maps.shape[1], STRIP.value), triton.cdiv(pixels, rows.value)


@triton.jit
def strip(number: tl.tensor, channels: tl.tensor) -> tl.tuple:
    """Its channels, and which of them exist."""
    column = number * STRIP + tl.arange(0, STRIP)
    return column, column < channels


@triton.jit
def tile(row: tl.tensor, wanted: tl.tensor, pitch: tl.tensor, column: tl.tensor, real: tl.tensor) -> tl.tuple:
    """The offsets of some rows of a strip, and which of them to touch."""
    return row.to(tl.int64)[:, None] * pitch + column[None, :], wanted[:, None] & real[None, :]


@triton.jit
def read(source: tl.tensor, offsets: tl.tensor, inside: tl.tensor) -> tl.tensor:
    return tl.load(source + offsets, inside, other=0).to(tl.float32)
