"""Replaying the training step as a CUDA graph, which saves launching its kernels one by one."""

import torch
from torch import Tensor

from fbpbench.errors import InputError
from fbpbench.training.devices import Hardware
from fbpbench.training.job import Job
from fbpbench.training.step import Step

EAGER_STEPS = 3  # cuDNN must pick its kernels, and the optimiser create its state, before capture.


def should_capture(job: Job, hardware: Hardware) -> bool:
    """Asked for where it is not safe, it is refused."""
    obstacles = [
        f"{plugin.entry.name} does not declare capturable=True, so --cuda-graph could freeze its logic."
        for plugin in (job.model, job.loss)
        if plugin and not plugin.entry.capturable
    ]
    if hardware.device.type != "cuda" or (job.recipe and job.recipe.optimizer == "adagrad"):
        obstacles = ["--cuda-graph needs a CUDA device, and adam, adamw or sgd."]
    if job.cuda_graph is None:
        return not obstacles
    if job.cuda_graph and obstacles:
        raise InputError(obstacles[0])
    return job.cuda_graph


class CapturedStep:
    """Full batches replay the graph. The first few, and an epoch's odd last one, run eagerly."""

    def __init__(self, step: Step) -> None:
        self._step, self._warmed = step, 0
        self._stream = torch.cuda.Stream()
        self._graph: torch.cuda.CUDAGraph | None = None
        self._inputs: list[Tensor] = []

    def __call__(self, *inputs: Tensor) -> None:
        full = len(inputs[0]) == self._step.recipe.batch_size
        if not full or self._warmed < EAGER_STEPS:
            self._warmed += full
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step(*inputs)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._graph is None:
            self._inputs = [tensor.clone() for tensor in inputs]
            self._step.optimizer.zero_grad()
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._step(*self._inputs)
        for static, tensor in zip(self._inputs, inputs, strict=True):
            static.copy_(tensor)
        self._graph.replay()
