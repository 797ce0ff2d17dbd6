"""Comparing a module's results and gradients with another's."""

from torch import nn


def unsettle(module):
    """As built, a norm does next to nothing, and the last of a residual block gives zeros."""
    for norm in module.modules():
        if isinstance(norm, nn.BatchNorm2d):
            for values in (norm.weight, norm.running_var):
                nn.init.uniform_(values, 0.5, 1.2)
            for values in (norm.bias, norm.running_mean):
                nn.init.normal_(values, std=0.2)
    return module


def step(module, images):
    features = module(images)
    module.zero_grad()
    features.square().sum().backward()
    return [features.detach(), *(own.grad for own in module.parameters() if own.requires_grad), *module.buffers()]


def distance(values, truth):
    return float((values.detach().double() - truth.detach()).norm() / truth.detach().double().norm())
