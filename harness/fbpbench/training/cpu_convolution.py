"""Convolutions whose bfloat16 gradients oneDNN computes slowly on a CPU, and quicker ways to the same sums."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Pair = tuple[int, int]
FULL_WIDTH = 16  # The channels that one vector instruction takes.
POSITIONS_PER_FILTER = 8  # With fewer, laying a gradient out for oneDNN costs more than copying patches.


@dataclass(frozen=True)
class Geometry:
    stride: Pair
    padding: Pair
    dilation: Pair
    groups: int


WeightRoute = Callable[[Tensor, Tensor, Tensor, Geometry], Tensor]


def convolve(maps: Tensor, weight: Tensor, bias: Tensor | None, how: Geometry) -> Tensor:
    """As `torch.conv2d`. The choice of route depends on shapes alone, so a seed still fixes a run."""
    positions = maps[:, 0, :: how.stride[0], :: how.stride[1]].numel()
    pointwise = weight.shape[2:] == (1, 1) and how.groups == 1 and not any(how.padding)
    if pointwise and positions <= max(weight.shape):
        pixels = maps[:, :, :: how.stride[0], :: how.stride[1]].permute(0, 2, 3, 1).contiguous()
        return functional.linear(pixels, weight.flatten(1), bias).permute(0, 3, 1, 2)
    route = _weight_route(weight, how, positions) if torch.is_grad_enabled() else None
    if route is None:
        return torch.conv2d(maps, weight, bias, how.stride, how.padding, how.dilation, how.groups)
    result: Tensor = Rerouted.apply(maps, weight, bias, how, route)
    return result


def _weight_route(weight: Tensor, how: Geometry, positions: int) -> WeightRoute | None:
    filters, width = weight.shape[:2]
    if how.groups == 1:
        return _as_product if how.dilation == (1, 1) and positions <= POSITIONS_PER_FILTER * filters else None
    if width == 1:
        slow = max(weight.shape[2:]) > 3 or how.dilation != (1, 1)
        return _as_depthwise_convolution if slow and filters == how.groups else _directly
    return _in_wider_groups if width in (2, 4) and how.groups % (FULL_WIDTH // width) == 0 else None


class Rerouted(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(maps: Tensor, weight: Tensor, bias: Tensor | None, how: Geometry, route: WeightRoute) -> Tensor:
        return torch.conv2d(maps, weight, bias, how.stride, how.padding, how.dilation, how.groups)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        maps, weight, _, ctx.how, ctx.route = inputs
        ctx.save_for_backward(maps, weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        maps, weight = ctx.saved_tensors
        return (
            _input_gradient(gradient, maps, weight, ctx.how) if ctx.needs_input_grad[0] else None,
            ctx.route(gradient, maps, weight, ctx.how) if ctx.needs_input_grad[1] else None,
            gradient.sum((0, 2, 3)) if ctx.needs_input_grad[2] else None,
            None,
            None,
        )


def _directly(gradient: Tensor, maps: Tensor, weight: Tensor, how: Geometry, of_input: bool = False) -> Tensor:
    settings = (how.stride, how.padding, how.dilation, False, (0, 0), how.groups, (of_input, not of_input, False))
    gradients: list[Tensor] = torch.ops.aten.convolution_backward(gradient, maps, weight, None, *settings)
    return gradients[0 if of_input else 1]


def _input_gradient(gradient: Tensor, maps: Tensor, weight: Tensor, how: Geometry) -> Tensor:
    if weight.shape[1] == 1 and how.stride != (1, 1):  # Only float32 has a fast strided depthwise kernel.
        gradient, maps, weight = gradient.float(), torch.empty_like(maps, dtype=torch.float32), weight.float()
    return _directly(gradient, maps, weight, how, of_input=True)


def _as_product(gradient: Tensor, maps: Tensor, weight: Tensor, how: Geometry) -> Tensor:
    filters, channels, height, width = weight.shape
    (above, beside), pixels = how.padding, maps.permute(0, 2, 3, 1)
    if above or beside:
        pixels = functional.pad(pixels, (0, 0, beside, beside, above, above))
    patches = pixels.unfold(1, height, how.stride[0]).unfold(2, width, how.stride[1]).movedim(3, -1)
    product = gradient.permute(0, 2, 3, 1).flatten(0, 2).T @ patches.reshape(-1, height * width * channels)
    return product.view(filters, height, width, channels).permute(0, 3, 1, 2)


def _as_depthwise_convolution(gradient: Tensor, maps: Tensor, weight: Tensor, how: Geometry) -> Tensor:
    """Each sample's channel, convolved with its own gradient. Stride and dilation swap roles."""
    stacked = maps.permute(2, 3, 0, 1).contiguous().flatten(2)[None].permute(0, 3, 1, 2)
    filters = gradient.flatten(0, 1)[:, None]
    each = torch.conv2d(stacked, filters, None, how.dilation, how.padding, how.stride, stacked.shape[1])
    return each[0, :, : weight.shape[2], : weight.shape[3]].reshape(len(maps), *weight.shape).sum(0)


def _in_wider_groups(gradient: Tensor, maps: Tensor, weight: Tensor, how: Geometry) -> Tensor:
    """Neighbouring groups are joined to fill a vector, and the products across them are thrown away."""
    joined = FULL_WIDTH // weight.shape[1]
    wider = Geometry(how.stride, how.padding, how.dilation, how.groups // joined)
    full = _directly(gradient, maps, weight.repeat(1, joined, 1, 1), wider)
    blocks = full.reshape(wider.groups, joined, -1, joined, *weight.shape[1:])
    return blocks.diagonal(0, 1, 3).movedim(-1, 1).flatten(0, 2)
