"""The fused normalisation's kernels, against torch's own in float64."""

import copy
import importlib
import os
import subprocess
import sys

import pytest
import torch
from torch import nn

from fbpbench_plugins.models import fused_norm, units
from gpus import cuda
from gradients import distance, unsettle


def check_fused_normalisation(kernels, device, dtype, shape, tolerance):
    kernels = importlib.import_module(f"fbpbench_plugins.models.{kernels}")
    torch.manual_seed(0)
    for added, relu in ((False, True), (True, True), (False, False)):
        ours = unsettle(nn.BatchNorm2d(shape[1], eps=1e-3)).to(device)
        exact = copy.deepcopy(ours).double()
        far = 300 if dtype == torch.float32 else 3  # A mean that would swallow the variance in a sum of squares.
        maps, shortcut = ((torch.randn(shape, device=device) + mean).to(dtype).requires_grad_() for mean in (far, 0))
        gradient = torch.randn(shape[0], *shape[2:], shape[1] + 16).to(maps).permute(0, 3, 1, 2)[:, 16:]
        gradient = gradient if relu else gradient.contiguous()
        result = fused_norm.normalise(kernels, ours, maps, shortcut if added else None, relu)
        truth = exact(maps.double()) + shortcut.double() * added
        assert distance(result, truth.relu() if relu else truth) < tolerance
        found, expected = (
            [*torch.autograd.grad(output, [maps, *norm.parameters(), *[shortcut] * added], gradient), *norm.buffers()]
            for output, norm in ((result, ours), (truth * (result > 0) if relu else truth, exact))
        )
        assert max(map(distance, found, expected)) < tolerance


@pytest.fixture
def numba():
    if not units._has_numba():
        pytest.skip("needs Numba on OpenMP")


def check_an_outlier_in_the_corner(kernels, device, dtype, shape):
    """Pretrained ResNeXt has channels whose first pixel lies over 50 deviations from their mean."""
    kernels = importlib.import_module(f"fbpbench_plugins.models.{kernels}")
    torch.manual_seed(0)
    norm, maps = nn.BatchNorm2d(shape[1], momentum=1).to(device), (torch.randn(shape, device=device) * 30).to(dtype)
    maps[0, :, 0, 0] = -146432
    fused_norm.normalise(kernels, norm, maps, None, True)
    torch.testing.assert_close(norm.running_var.double(), maps.double().var((0, 2, 3)), rtol=3e-5, atol=0)


@cuda
def test_an_outlier_leaves_the_variance_right_on_a_gpu():
    check_an_outlier_in_the_corner("gpu_norm", "cuda", torch.bfloat16, (15, 32, 56, 56))


def test_an_outlier_leaves_the_variance_right_on_a_cpu(numba):
    check_an_outlier_in_the_corner("cpu_norm", "cpu", torch.bfloat16, (15, 32, 149, 149))


@cuda
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 5e-3), (torch.float16, 1e-3)])
def test_fused_normalisation_on_a_gpu(dtype, tolerance):
    for shape in ((15, 32, 149, 149), (15, 80, 17, 17), (2, 2048, 3, 2)):
        check_fused_normalisation("gpu_norm", "cuda", dtype, shape, tolerance)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_fused_normalisation_on_a_cpu(count, threads, numba):
    threads(count)
    for shape in ((15, 32, 49, 49), (3, 83, 17, 9), (2, 2048, 2, 1)):
        check_fused_normalisation("cpu_norm", "cpu", torch.bfloat16, shape, 5e-3)


def test_a_cpus_fused_normalisation_rounds_as_torch_does_and_lets_a_nan_show(numba):
    torch.manual_seed(0)
    norm, maps = unsettle(nn.BatchNorm2d(40)), torch.randn(4, 40, 9, 9).bfloat16()
    expected = copy.deepcopy(norm).double()(maps.double()).relu().bfloat16()
    result = units.normalise(norm, maps)
    assert result.grad_fn.name() == "NormaliseBackward"
    assert (result == expected).float().mean() > 0.999
    maps[1, 7, 2, 3] = torch.nan
    assert units.normalise(norm, maps).isnan().all(dim=(0, 2, 3)).tolist() == [own == 7 for own in range(40)]


def test_numba_leaves_torch_its_threads_and_a_forked_child_its_life(numba):
    code = """
import multiprocessing, torch
from fbpbench_plugins.models.units import normalise

def work():
    result = normalise(torch.nn.BatchNorm2d(4), torch.rand(2, 4, 3, 3).bfloat16())
    print(result.grad_fn.name(), torch.get_num_threads(), flush=True)

torch.set_num_threads(1)
work()
multiprocessing.get_context("fork").Process(target=work).start()
"""
    shown = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"NUMBA_NUM_THREADS": "3"}, text=True
    )
    assert shown.splitlines() == ["NormaliseBackward 1", "ReluBackward0 1"]


def test_fused_normalisation_in_tritons_interpreter():
    pytest.importorskip("triton")
    subprocess.run(
        [sys.executable, __file__],
        check=True,
        env=os.environ | {"TRITON_INTERPRET": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
    )


if __name__ == "__main__":
    from fbpbench_plugins.models import gpu_norm

    gpu_norm.MOST_PER_STRIP = 2  # So that a program has several tiles even on small maps.
    check_fused_normalisation("gpu_norm", "cpu", torch.float32, (3, 40, 11, 9), 1e-4)
    check_an_outlier_in_the_corner("gpu_norm", "cpu", torch.float32, (2, 8, 32, 32))
