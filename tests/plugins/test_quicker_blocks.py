"""ResNets and Inception are rearranged for speed, and must still compute what timm's own do."""

import copy

import pytest
import timm
import torch

from gpus import cuda
from gradients import distance, step, unsettle
from support import build


def ours_and_timms(name, size):
    torch.manual_seed(0)
    ours, theirs = build(f"timm:name={name},size={size}").body, unsettle(timm.create_model(name, num_classes=0))
    ours.load_state_dict(theirs.state_dict())
    return ours.train(), theirs


@pytest.mark.parametrize(
    ("name", "size"),
    [("inception_v3", 107), ("resnet18", 40), ("resnext50_32x4d", 40), ("test_resnet", 40), ("seresnext26d_32x4d", 40)],
)
def test_training_and_evaluation_give_timms_results_from_the_same_weights(name, size):
    modules, images = ours_and_timms(name, size), torch.randn(3, 3, size, size, dtype=torch.float64)
    torch.testing.assert_close(*(step(module.double(), images) for module in modules), rtol=1e-6, atol=1e-6)
    with torch.no_grad():
        torch.testing.assert_close(*(module.eval()(images) for module in modules))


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


@pytest.mark.parametrize(("name", "size"), [("inception_v3", 107), ("resnet18", 64)])
def test_bfloat16_on_a_cpu_is_as_close_to_float64_as_timms_own(name, size):
    ours, theirs = (module.to(memory_format=torch.channels_last) for module in ours_and_timms(name, size))
    images = torch.randn(6, 3, size, size).contiguous(memory_format=torch.channels_last)
    truth = step(copy.deepcopy(theirs).double(), images.double())
    with torch.autocast("cpu", torch.bfloat16):
        own, usual = (torch.tensor(list(map(distance, step(module, images), truth))) for module in (ours, theirs))
    assert own[0] < 1.2 * usual[0]
    assert own.mean() < 1.2 * usual.mean()
