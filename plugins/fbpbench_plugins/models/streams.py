"""Independent parts of a network at once. At a small batch, each alone leaves most of a GPU idle."""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def is_captured(tensor: Tensor) -> bool:
    """Whether work on it is being recorded into a CUDA graph."""
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()


def side_by_side(parts: Sequence[Callable[[Tensor], Tensor]], inputs: Tensor) -> list[Tensor]:
    """Each part's output. While a CUDA graph is captured, each gets a stream, which the backward pass follows."""
    if not is_captured(inputs):
        return [part(inputs) for part in parts]
    main = torch.cuda.current_stream()
    sides = [_side_stream(main, len(parts), position) for position in range(1, len(parts))]
    outputs = []
    for side, part in zip(sides, parts[1:], strict=True):
        side.wait_stream(main)
        inputs.record_stream(side)
        with torch.cuda.stream(side):
            outputs.append(part(inputs))
    first = parts[0](inputs)
    for side, output in zip(sides, outputs, strict=True):
        main.wait_stream(side)
        output.record_stream(main)
    return [first, *outputs]


@functools.cache
def _side_stream(main: torch.cuda.Stream, count: int, position: int) -> torch.cuda.Stream:
    """Of high priority: the parts on the side are chains of small kernels, which must not queue behind large ones."""
    return torch.cuda.Stream(main.device, priority=-1)
