"""A ResNet's plain blocks as units. Their weights, names and function stay timm's."""

from typing import Any

from timm.models.resnet import BasicBlock, Bottleneck, ResNet
from torch import Tensor, nn

from fbpbench_plugins.models.streams import side_by_side
from fbpbench_plugins.models.units import normalise, unit

DEPTHS = {BasicBlock: 2, Bottleneck: 3}
PLAIN = {nn.Conv2d, nn.BatchNorm2d, nn.ReLU, nn.Identity}


class Residual(nn.Module):
    def __init__(self, block: Any) -> None:
        super().__init__()
        for name, layer in block.named_children():
            self.add_module(name, layer)
        numbers = range(1, DEPTHS[type(block)] + 1)
        self._units = [(getattr(block, f"conv{number}"), getattr(block, f"bn{number}")) for number in numbers]
        self._projection = list(block.downsample or ())

    def forward(self, maps: Tensor) -> Tensor:
        if self._projection:
            inner, shortcut = side_by_side([self._inner, self._project], maps)
        else:
            inner, shortcut = self._inner(maps), maps
        return unit(*self._units[-1], inner, shortcut)

    def _inner(self, maps: Tensor) -> Tensor:
        for conv, norm in self._units[:-1]:
            maps = unit(conv, norm, maps)
        return maps

    def _project(self, maps: Tensor) -> Tensor:
        conv, norm = self._projection
        return unit(conv, norm, maps, relu=False)


class NormRelu(nn.BatchNorm2d):
    def forward(self, maps: Tensor) -> Tensor:
        return normalise(self, maps)


def _is_plain(block: Any) -> bool:
    """Attention, anti-aliasing, pooled shortcuts and other norms stay as timm has them."""
    return (
        type(block) in DEPTHS
        and all(type(layer) in PLAIN for name, layer in block.named_children() if name != "downsample")
        and [type(layer) for layer in block.downsample or ()] in ([], [nn.Conv2d, nn.BatchNorm2d])
    )


def quicken(model: Any) -> None:
    if type(model) is not ResNet:
        return
    if type(model.bn1) is nn.BatchNorm2d and type(model.act1) is nn.ReLU:
        stem = NormRelu(model.bn1.num_features, model.bn1.eps, model.bn1.momentum)
        stem.load_state_dict(model.bn1.state_dict())
        model.bn1, model.act1 = stem, nn.Identity()
    for name, block in list(model.named_modules()):
        if _is_plain(block):
            model.set_submodule(name, Residual(block))
