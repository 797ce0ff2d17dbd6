"""DINOv2 (Oquab et al. 2024), set up for fine-tuning on a few thousand faces."""

from fbpbench import Model, Task
from fbpbench_plugins.models.backbones import BothTokens, layer_groups
from fbpbench_plugins.models.pretrained import create


def dinov2(
    task: Task,
    name: str,
    weights: str,
    size: int,
    depth: int,
    freeze: int,
    decay: float,
    drop_patches: float,
    drop_path: float,
) -> Model:
    # Any size is padded to whole patches, so that every recipe fits.
    any_size = {"dynamic_img_size": True, "dynamic_img_pad": True}
    made = create(task, name, weights, size, patch_drop_rate=drop_patches, drop_path_rate=drop_path, **any_size)
    made.module.blocks = made.module.blocks[:depth]
    groups = layer_groups(made.module, freeze, decay)
    return Model(
        BothTokens(made.module),
        2 * made.features,
        made.size,
        mean=made.mean,
        std=made.std,
        groups=groups,
        weights=made.weights,
    )
