"""One timm model as a body, with optional freezing and layer-wise learning rates."""

from typing import Any

import torch
from timm.models import group_parameters
from torch import Tensor, nn

from fbpbench import InputError, Model, Task
from fbpbench_plugins.models.pretrained import create


class BothTokens(nn.Module):
    """A transformer's class token beside the mean of its patch tokens."""

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        self.transformer = transformer

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.transformer.forward_features(images).float()
        return torch.cat([tokens[:, 0], tokens[:, self.transformer.num_prefix_tokens :].mean(1)], 1)


def backbone(
    task: Task, name: str, weights: str, size: int, freeze: int = 0, decay: float = 1.0, pool: str = "default"
) -> Model:
    made = create(task, name, weights, size)
    body, features = made.module, made.features
    groups = layer_groups(body, freeze, decay) if freeze or decay < 1 else []
    if pool == "both":
        if not getattr(body, "num_prefix_tokens", 0):
            raise InputError(f"pool=both needs a transformer with a class token, which {name} is not.")
        body, features = BothTokens(body), 2 * made.module.num_features
    return Model(body, features, made.size, mean=made.mean, std=made.std, groups=groups, weights=made.weights)


def layer_groups(module: Any, freeze: int, decay: float) -> list[tuple[list[nn.Parameter], float]]:
    """Layer 0 is the stem; each later one is a block."""
    grouped = group_parameters(module, module.group_matcher(coarse=False), return_values=True)
    layers = [grouped[layer] for layer in sorted(grouped)]
    for layer in layers[: freeze + 1] if freeze else ():
        for parameter in layer:
            parameter.requires_grad_(False)
    return [(layer, decay**depth) for depth, layer in enumerate(reversed(layers))]
