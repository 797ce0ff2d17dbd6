"""Two operations whose default bfloat16 kernels are slow on a CPU, sent to faster ones."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode


class Float32Depthwise(TorchFunctionMode):
    """oneDNN has no fast bfloat16 gradient for many depthwise convolutions."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.conv2d and len(args) > 1 and args[1].shape[1] == 1 and args[1].requires_grad:
            with torch.autocast("cpu", enabled=False):
                return func(args[0].float(), args[1].float(), *args[2:], **kwargs or {}).to(args[0].dtype)
        return func(*args, **kwargs or {})


@contextmanager
def faster_cpu_kernels() -> Iterator[None]:
    """At a face's few hundred tokens, attention as plain matrix products beats the fused kernel."""
    allowed = torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed()
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)  # Despite its home, it governs the CPU too.
    try:
        with sdpa_kernel(SDPBackend.MATH), Float32Depthwise():
            yield
    finally:
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(allowed)
