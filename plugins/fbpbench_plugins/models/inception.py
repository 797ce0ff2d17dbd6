"""Inception-v3's blocks in a quicker order of work. Their weights, names and function stay timm's."""

from functools import partial
from typing import Any

import torch
from timm.layers.conv_bn_act import ConvNormAct
from timm.models.inception_v3 import InceptionA, InceptionB, InceptionC, InceptionD, InceptionE, InceptionV3
from torch import Tensor, nn
from torch.nn import functional

from fbpbench_plugins.models.streams import side_by_side
from fbpbench_plugins.models.units import normalise, unit

BLOCKS = (InceptionA, InceptionB, InceptionC, InceptionD, InceptionE)


class Layer(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.conv, self.bn = layer.conv, layer.bn

    def forward(self, maps: Tensor) -> Tensor:
        return unit(self.conv, self.bn, maps)


class Block(nn.Module):
    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        paths: dict[str, dict[str, list[Layer]]] = {}
        for name, layer in block.named_children():  # As in branch3x3_2a: the path, the stage, and one of two halves.
            self.add_module(name, own := Layer(layer))
            path, _, stage = name.partition("_")
            paths.setdefault(path, {}).setdefault(stage.rstrip("ab"), []).append(own)
        self._paths = [list(stages.values()) for path, stages in paths.items() if path != "branch"]

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat(side_by_side([*(partial(_follow, path) for path in self._paths), self._pool], maps), 1)

    def _pool(self, maps: Tensor) -> Tensor:
        """Averaging commutes with a 1×1 convolution, which leaves four to ten times fewer channels to average."""
        if (layer := getattr(self, "branch_pool", None)) is None:
            return functional.max_pool2d(maps, 3, stride=2)
        average = Average.apply if self.training and maps.is_cpu else _average
        return normalise(layer.bn, average(layer.conv(maps)))


def _average(maps: Tensor) -> Tensor:
    return functional.avg_pool2d(maps, 3, stride=1, padding=1)


class Average(torch.autograd.Function):
    """The window is symmetric, so the gradient is averaged just as the maps are. A CPU does that four times sooner."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor) -> Tensor:
        return _average(maps)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _average(gradient)


def _follow(stages: list[list[Layer]], maps: Tensor) -> Tensor:
    for layers in stages:
        maps = layers[0](maps) if len(layers) == 1 else torch.cat([layer(maps) for layer in layers], 1)
    return maps


def quicken(model: nn.Module) -> None:
    if type(model) is not InceptionV3:
        return
    for name, child in list(model.named_children()):
        if isinstance(child, BLOCKS):
            model.add_module(name, Block(child))
        elif isinstance(child, ConvNormAct):
            model.add_module(name, Layer(child))
