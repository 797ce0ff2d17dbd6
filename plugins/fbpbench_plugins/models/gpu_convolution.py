"""A convolution in a CUDA graph, with all work on its weight on a second stream. No other layer waits for that."""

import functools
from typing import Any

import torch
from torch import Tensor, nn


def convolve(conv: nn.Conv2d, maps: Tensor) -> Tensor:
    """For a layer without a bias. A backward step runs on the stream that its forward step ran on."""
    maps = maps.to(torch.get_autocast_dtype("cuda")) if torch.is_autocast_enabled("cuda") else maps
    main = torch.cuda.current_stream()
    side = _weight_stream(main)
    with torch.cuda.stream(side):
        if not torch.cuda.is_current_stream_capturing():  # Only its first wait is needed: it joins the graph.
            side.wait_stream(main)
        weight = conv.weight.to(maps.dtype)
    main.wait_stream(side)
    weight.record_stream(main)
    maps.record_stream(side)
    result = conv._conv_forward(maps, weight.detach(), None)
    with torch.cuda.stream(side):
        twin = WeightGradient.apply(weight, maps.detach(), result.shape, conv)
    joined: Tensor = ToBoth.apply(result, twin)
    return joined


@functools.cache
def _weight_stream(main: torch.cuda.Stream) -> torch.cuda.Stream:
    return torch.cuda.Stream(main.device)


class WeightGradient(torch.autograd.Function):
    """Stands for the result, in shape alone."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, maps: Tensor, shape: torch.Size, conv: nn.Conv2d) -> Tensor:
        ctx.save_for_backward(maps, weight)
        ctx.settings = (conv.stride, conv.padding, conv.dilation, False, (0, 0), conv.groups, (False, True, False))
        return maps.new_empty(()).expand(shape)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradients = torch.ops.aten.convolution_backward(gradient, *ctx.saved_tensors, None, *ctx.settings)
        return gradients[1], None, None, None


class ToBoth(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, result: Tensor, twin: Tensor) -> Tensor:
        return result.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient, gradient
