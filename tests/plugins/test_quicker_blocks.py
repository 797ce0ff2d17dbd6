"""ResNets and Inception are rearranged for speed, and must still compute what timm's own do."""

import pytest
import timm
import torch
from torch import nn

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
