"""Inception-v3's blocks in a quicker order of work. Their weights, names and function stay timm's."""

from functools import partial
from typing import Any

import torch
from timm.models.inception_v3 import InceptionA, InceptionC, InceptionE
from torch import Tensor, nn

from fbpbench_plugins.models.streams import side_by_side

BLOCKS = (InceptionA, InceptionC, InceptionE)


class Block(nn.Module):
    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        paths: dict[str, dict[str, list[nn.Module]]] = {}
        for name, layer in block.named_children():  # As in branch3x3_2a: the path, the stage, and one of two halves.
            self.add_module(name, layer)
            path, _, stage = name.partition("_")
            paths.setdefault(path, {}).setdefault(stage.rstrip("ab"), []).append(layer)
        self._paths = [list(stages.values()) for path, stages in paths.items() if path != "branch"]

    def forward(self, maps: Tensor) -> Tensor:
        parts = [*(partial(_follow, path) for path in self._paths), partial(_pool, self.branch_pool)]
        return torch.cat(side_by_side(parts, maps), 1)


def _follow(stages: list[list[nn.Module]], maps: Tensor) -> Tensor:
    for layers in stages:
        maps = layers[0](maps) if len(layers) == 1 else torch.cat([layer(maps) for layer in layers], 1)
    return maps


def _pool(layer: Any, maps: Tensor) -> Tensor:
    """Averaging commutes with a 1×1 convolution, which leaves four to ten times fewer channels to average."""
    pooled: Tensor = layer.bn(nn.functional.avg_pool2d(layer.conv(maps), 3, stride=1, padding=1))
    return pooled


def quicken(model: nn.Module) -> None:
    for name, child in list(model.named_children()):
        if isinstance(child, BLOCKS):
            model.add_module(name, Block(child))
