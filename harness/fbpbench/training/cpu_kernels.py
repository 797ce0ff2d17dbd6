"""Sending a model's convolutions and attention, which are slow in bfloat16 on a CPU, to faster kernels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from fbpbench.training.cpu_convolution import Geometry, convolve

ATTENTION = (functional.scaled_dot_product_attention, functional.multi_head_attention_forward)


class FasterCpuKernels(TorchFunctionMode):
    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        known = func is torch.conv2d or func in ATTENTION
        if not known or not torch.is_autocast_enabled("cpu") or _is_recomputed():
            return func(*args, **kwargs)
        if func is torch.conv2d:
            return _convolution(*args) if _as_a_layer_calls(args) else func(*args, **kwargs)
        if len(args) == 3 and all(_is_default(name, value) for name, value in kwargs.items()):
            return _attention(*args)
        with _unfused_attention():
            return func(*args, **kwargs)


def _is_recomputed() -> bool:
    """Gradient checkpointing runs a part again outside this mode, and both runs must save the same tensors."""
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks("Checkpointing has set its hooks."):
            return False
    except RuntimeError:
        return True


def _as_a_layer_calls(args: tuple[Any, ...]) -> bool:
    return (
        len(args) == 7
        and args[0].ndim == 4
        and args[0].dtype != torch.float64
        and all(isinstance(pair, tuple) and len(pair) == 2 for pair in args[3:6])
    )


def _convolution(maps: Tensor, weight: Tensor, bias: Tensor | None, *geometry: Any) -> Tensor:
    dtype = torch.get_autocast_dtype("cpu")
    return convolve(maps.to(dtype), weight.to(dtype), None if bias is None else bias.to(dtype), Geometry(*geometry))


def _is_default(name: str, value: object) -> bool:
    return value is None or (name in ("dropout_p", "is_causal", "enable_gqa") and not value)


def _attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Without a mask no row is empty, so PyTorch's three passes in search of one can go."""
    weights: Tensor = ((query * query.shape[-1] ** -0.5) @ key.mT).softmax(-1)
    return weights @ value


@contextmanager
def _unfused_attention() -> Iterator[None]:
    """At a face's few hundred tokens, attention as plain matrix products beats the fused kernel."""
    allowed = torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed()
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)  # Despite its home, it governs the CPU too.
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(allowed)
