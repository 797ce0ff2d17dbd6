"""REX-INCEP (Bougourzi et al. 2022): two backbones, each projected to 1,024 features."""

import functools

import torch
from torch import Tensor, nn

from fbpbench import Model, Task
from fbpbench_plugins.models.pretrained import Pretrained, create

PROJECTED = 1024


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
        if images.shape[-1] != self.size:
            images = nn.functional.interpolate(images, self.size, mode="bilinear", antialias=True)
        features: Tensor = self.projection(self.backbone((images - self.mean) / self.std))
        return features


class RexIncep(nn.Module):
    def __init__(self, resnext: Pretrained, inception: Pretrained) -> None:
        super().__init__()
        self.resnext, self.inception = Branch(resnext), Branch(inception)

    def forward(self, images: Tensor) -> Tensor:
        both = self._side_by_side(images) if images.is_cuda else [self.resnext(images), self.inception(images)]
        return torch.cat(both, 1).relu()  # The ReLU is in the authors' code, though not in their text.

    def _side_by_side(self, images: Tensor) -> list[Tensor]:
        """One branch leaves most of a GPU idle, so each gets a stream. The backward pass follows suit."""
        main, side = torch.cuda.current_stream(), _side_stream(images.device)
        side.wait_stream(main)
        with torch.cuda.stream(side):
            inception = self.inception(images)
        resnext = self.resnext(images)
        main.wait_stream(side)
        images.record_stream(side)
        inception.record_stream(main)
        return [resnext, inception]


@functools.cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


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
