"""ResNets and Inception are rearranged for speed, and must still compute what timm's own do."""

import copy
import os
import subprocess
import sys

import pytest
import timm
import torch
from torch import nn

from gpus import cuda
from support import build


def unsettle(module):
    """As built, a norm does next to nothing, and the last of a residual block gives zeros."""
    for norm in module.modules():
        if isinstance(norm, nn.BatchNorm2d):
            for values in (norm.weight, norm.running_var):
                nn.init.uniform_(values, 0.5, 1.2)
            for values in (norm.bias, norm.running_mean):
                nn.init.normal_(values, std=0.2)
    return module


def ours_and_timms(name, size):
    torch.manual_seed(0)
    ours, theirs = build(f"timm:name={name},size={size}").body, unsettle(timm.create_model(name, num_classes=0))
    ours.load_state_dict(theirs.state_dict())
    return ours.train(), theirs


def step(module, images):
    features = module(images)
    module.zero_grad()
    features.square().sum().backward()
    return [features.detach(), *(own.grad for own in module.parameters() if own.requires_grad), *module.buffers()]


@pytest.mark.parametrize(
    ("name", "size"),
    [("inception_v3", 107), ("resnet18", 40), ("resnext50_32x4d", 40), ("test_resnet", 40), ("seresnext26d_32x4d", 40)],
)
def test_training_and_evaluation_give_timms_results_from_the_same_weights(name, size):
    modules, images = ours_and_timms(name, size), torch.randn(3, 3, size, size, dtype=torch.float64)
    torch.testing.assert_close(*(step(module.double(), images) for module in modules), rtol=1e-6, atol=1e-6)
    with torch.no_grad():
        torch.testing.assert_close(*(module.eval()(images) for module in modules))


def distance(values, truth):
    return float((values.detach().double() - truth.detach()).norm() / truth.detach().double().norm())


@cuda
@pytest.mark.parametrize(
    ("name", "size", "frozen"), [("inception_v3", 139, 0), ("resnext50_32x4d", 96, 0), ("resnet18", 64, 20)]
)
def test_a_graph_is_as_close_to_float64_as_timms_own_float32(name, size, frozen, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    ours, theirs = (module.to("cuda", memory_format=torch.channels_last) for module in ours_and_timms(name, size))
    for module in (ours, theirs):
        for parameter in list(module.parameters())[:frozen]:
            parameter.requires_grad_(False)
    exact, graph, stream = copy.deepcopy(theirs).double(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    images = torch.randn(6, 3, size, size, device="cuda").contiguous(memory_format=torch.channels_last)
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step(copy.deepcopy(ours), images)
    with torch.cuda.graph(graph, stream=stream):
        replayed = step(ours, images)
    for _ in range(3):
        images.normal_()
        graph.replay()
        truth = step(exact, images.double())
        own, usual = (torch.tensor(list(map(distance, results, truth))) for results in (replayed, step(theirs, images)))
        assert own[0] < 1e-3
        assert own.max() < 3 * usual.max() + 0.02  # Rounding tips a few ReLUs over, and depth magnifies that.


def check_fused_normalisation(device, dtype, shape, tolerance):
    from fbpbench_plugins.models.gpu_norm import normalise

    torch.manual_seed(0)
    for added, relu in ((False, True), (True, True), (False, False)):
        ours = unsettle(nn.BatchNorm2d(shape[1], eps=1e-3)).to(device)
        exact = copy.deepcopy(ours).double()
        far = 300 if dtype == torch.float32 else 3  # A mean that would swallow the variance in a sum of squares.
        maps, shortcut = ((torch.randn(shape, device=device) + mean).to(dtype).requires_grad_() for mean in (far, 0))
        gradient = torch.randn(shape[0], *shape[2:], shape[1] + 16).to(maps).permute(0, 3, 1, 2)[:, 16:]
        gradient = gradient if relu else gradient.contiguous()
        result = normalise(ours, maps, shortcut if added else None, relu)
        truth = exact(maps.double()) + shortcut.double() * added
        assert distance(result, truth.relu() if relu else truth) < tolerance
        found, expected = (
            [*torch.autograd.grad(output, [maps, *norm.parameters(), *[shortcut] * added], gradient), *norm.buffers()]
            for output, norm in ((result, ours), (truth * (result > 0) if relu else truth, exact))
        )
        assert max(map(distance, found, expected)) < tolerance


@cuda
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 5e-3), (torch.float16, 1e-3)])
def test_fused_normalisation_on_a_gpu(dtype, tolerance):
    for shape in ((15, 32, 149, 149), (15, 80, 17, 17), (2, 2048, 3, 2)):
        check_fused_normalisation("cuda", dtype, shape, tolerance)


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
    check_fused_normalisation("cpu", torch.float32, (3, 40, 11, 9), 1e-4)
