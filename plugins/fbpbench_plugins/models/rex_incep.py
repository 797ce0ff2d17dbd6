"""REX-INCEP (Bougourzi et al. 2022): two backbones, each projected to 1,024 features."""

import torch
from torch import Tensor, nn

from fbpbench import Model, Task
from fbpbench_plugins.models.own_cores import on_own_cores
from fbpbench_plugins.models.pretrained import Pretrained, create
from fbpbench_plugins.models.streams import side_by_side

PROJECTED = 1024
AHEAD = 4  # Inception's layers that both cores work on first. The rest takes one core about as long as ResNeXt.


class Branch(nn.Module):
    """From images in 0..1, since each backbone has its own size and normalisation."""

    mean: Tensor
    std: Tensor

    def __init__(self, made: Pretrained) -> None:
        super().__init__()
        self.size, self.backbone = made.size, made.module
        self.projection = nn.Linear(made.features, PROJECTED)
        self.register_buffer("mean", torch.tensor(made.mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(made.std).view(1, 3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.projection(self.backbone(self._prepare(images)))
        return features

    def begin(self, images: Tensor, count: int) -> tuple[nn.Module, Tensor]:
        """The layers that are left after the first `count`, and their input. Both backbones are plain chains."""
        layers = [*self.backbone.children(), self.projection]
        return nn.Sequential(*layers[count:]), nn.Sequential(*layers[:count])(self._prepare(images))

    def _prepare(self, images: Tensor) -> Tensor:
        if images.shape[-1] != self.size:
            images = nn.functional.interpolate(images, self.size, mode="bilinear", antialias=True)
        return (images - self.mean) / self.std


class RexIncep(nn.Module):
    def __init__(self, resnext: Pretrained, inception: Pretrained) -> None:
        super().__init__()
        self.resnext, self.inception = Branch(resnext), Branch(inception)

    def forward(self, images: Tensor) -> Tensor:
        balanced = self.inception.size != self.resnext.size  # At one size, ResNeXt has far more to do.
        if self.training and torch.is_grad_enabled() and balanced and images.is_cpu and torch.get_num_threads() == 2:
            both = on_own_cores(self.resnext.begin(images, 0), self.inception.begin(images, AHEAD))
        else:
            both = side_by_side([self.resnext, self.inception], images)
        return torch.cat(both, 1).relu()  # The ReLU is in the authors' code, though not in their text.


def rex_incep(task: Task, weights: str, resnext: str, inception: str, size: int) -> Model:
    branches = [
        create(task, name, weights if own == "default" else own, size)
        for name, own in (("resnext50_32x4d.a1h_in1k", resnext), ("inception_v3.tv_in1k", inception))
    ]
    return Model(
        RexIncep(*branches),
        2 * PROJECTED,
        max(branch.size for branch in branches),
        mean=(0, 0, 0),
        std=(1, 1, 1),
        weights=" + ".join(branch.weights for branch in branches if branch.weights) or None,
    )
