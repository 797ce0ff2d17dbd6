"""Independent parts of a network in training, each on a CPU core of its own.

Cores that share a kernel wait for each other at its end, thousands of times a step, and longest on a busy machine.
"""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.overrides import _get_current_function_mode_stack


def on_own_cores(*jobs: tuple[nn.Module, Tensor]) -> list[Tensor]:
    """Each part's output for its input. The parts must draw no random numbers, whose order would hang on timing."""
    sources = [[inputs, *part.parameters()] for part, inputs in jobs]
    return list(OnOwnCores.apply([part for part, _ in jobs], sources, *chain(*sources)))


class OnOwnCores(torch.autograd.Function):
    """Each part keeps a graph of its own, since autograd works a CPU's graph off on one thread."""

    @staticmethod
    def forward(ctx: Any, parts: Sequence[nn.Module], sources: list[list[Tensor]], *_: Tensor) -> tuple[Tensor, ...]:
        modes = _get_current_function_mode_stack()
        precision = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu"), torch.is_autocast_cache_enabled()

        def run(part: nn.Module, inputs: Tensor) -> Any:
            with ExitStack() as settings:  # Torch keeps these by thread.
                for setting in (torch.autocast("cpu", *precision), *modes):
                    settings.enter_context(setting)
                return part(inputs)

        inputs = [own[0].detach().requires_grad_(own[0].requires_grad) for own in sources]
        outputs = _at_once(run, parts, inputs)
        ctx.sources = [[leaf, *own[1:]] for leaf, own in zip(inputs, sources, strict=True)]
        ctx.save_for_backward(*outputs)
        return tuple(output.detach() for output in outputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        keep = torch._C._autograd._get_current_graph_task_keep_graph()

        def run(output: Tensor, sources: list[Tensor], gradient: Tensor) -> list[Tensor | None]:
            wanted = [source for source in sources if source.requires_grad]
            found = iter(torch.autograd.grad(output, wanted, gradient, keep, allow_unused=True) if wanted else ())
            return [next(found) if source.requires_grad else None for source in sources]

        return None, None, *chain(*_at_once(run, ctx.saved_tensors, ctx.sources, gradients))


def _at_once(function: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
    jobs = [_worker(position).submit(function, *own) for position, own in enumerate(zip(*arguments, strict=True))]
    try:
        return [job.result() for job in jobs]
    finally:
        wait(jobs)  # After an error or Ctrl-C, too, no part may go on changing the model.


@functools.cache
def _worker(position: int) -> ThreadPoolExecutor:
    """A thread whose kernels use one core. It lasts, since oneDNN's plans belong to it."""
    worker, threads = ThreadPoolExecutor(1), torch.get_num_threads()
    worker.submit(torch.get_num_threads)  # A thread's first call resets its count.
    worker.submit(torch.set_num_threads, 1).result()
    torch.set_num_threads(threads)  # The last count set is what new threads start with.
    return worker
