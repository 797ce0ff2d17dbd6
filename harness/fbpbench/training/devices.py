"""Choosing a device and a precision, and setting the process up for speed."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch

from fbpbench.errors import InputError
from fbpbench.results.provenance import describe_machine, processor
from fbpbench.results.record import Machine
from fbpbench.training.cpu_kernels import FasterCpuKernels

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_MAX, M_ARENA_MAX = -1, -2, -4, -8


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str

    @contextmanager
    def autocast(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.precision != "fp32":
                # A CUDA graph would replay cached casts stale, and each weight is used once a step anyway.
                stack.enter_context(torch.autocast(self.device.type, DTYPES[self.precision], cache_enabled=False))
                if self.device.type == "cpu":
                    stack.enter_context(FasterCpuKernels())
            yield

    def describe(self) -> Machine:
        on_cuda = self.device.type == "cuda"
        name = torch.cuda.get_device_name(self.device) if on_cuda else processor()
        threads = f", {torch.get_num_threads()} threads" if self.device.type == "cpu" else ""
        return describe_machine(self.device.type, name + threads, self.precision)


def gpu_count() -> int:
    return torch.cuda.device_count()


def choose_hardware(device: str = "auto", precision: str = "auto") -> Hardware:
    gpus, mps = gpu_count(), torch.backends.mps.is_available()
    chosen = torch.device(device if device != "auto" else "cuda" if gpus else "mps" if mps else "cpu")
    if (chosen.type == "cuda" and (chosen.index or 0) >= gpus) or (chosen.type == "mps" and not mps):
        found = f"{gpus} CUDA GPU(s)" if gpus else "no such GPU"
        raise InputError(f"Cannot use --device {device}: PyTorch sees {found} here. Use --device auto or cpu.")
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen.index or 0)  # cudnn.benchmark stays off: it searches anew for each shape.
    if chosen.type == "cpu":
        _keep_freed_memory()
    return Hardware(chosen, _native_precision(chosen) if precision == "auto" else precision)


def _native_precision(device: torch.device) -> str:
    """Emulated bfloat16 is far slower than float32, so it is chosen only where the hardware has it."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else "fp32"


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, so every step would fault its activations in anew."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(M_ARENA_MAX, 1)  # What one thread keeps, another can use.
        libc.mallopt(M_TOP_PAD, 2**26)  # Keeps the heaps, of this size, that earlier threads left for later ones.
