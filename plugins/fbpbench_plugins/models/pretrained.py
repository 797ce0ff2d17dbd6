"""Creating a timm model with the weights that were asked for, or stopping with the reason."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import get_pretrained_cfg, load_state_dict

from fbpbench import InputError, Task, unknown
from fbpbench_plugins.models import inception, resnet

LARGEST_DEFAULT = 384  # Some transformers were last trained at 518 pixels, far more than a face crop holds.

logging.getLogger("huggingface_hub").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Pretrained:
    module: Any
    features: int
    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    weights: str | None


def create(task: Task, name: str, weights: str, size: int, **arguments: Any) -> Pretrained:
    """The model without its classifier. `weights` is default, paper, none, a timm tag or a file."""
    architecture = name.partition(".")[0]
    if not timm.is_model(architecture):
        raise unknown("timm model", architecture, timm.list_models())
    tags = timm.list_pretrained(f"{architecture}.*")
    tagged = f"{architecture}.{'tv_in1k' if weights == 'paper' else weights.removeprefix(architecture + '.')}"
    file = None
    if tagged in tags:
        name = tagged
    elif weights not in ("default", "none"):
        file = Path(weights)
        if task.pretrained and not file.is_file():
            raise unknown("weights file or tag", weights, ["default", "none", *tags])
    if name != architecture and name not in tags:
        raise unknown("timm weights", name, tags)
    config = get_pretrained_cfg(name)
    if config is None:
        raise InputError(f"timm does not say what input {name} takes. Write a plugin for it.")
    native = config.input_size[-1]
    size = size or task.size or (native if native <= LARGEST_DEFAULT else 224)
    arguments |= {"img_size": size} if config.fixed_input_size else {}
    fetch = task.pretrained and weights != "none"
    try:
        # Older releases of timm would unpickle a file freely, and its name may come from a stranger's record.
        overlay = {"state_dict": load_state_dict(str(file), weights_only=True)} if file and fetch else None
        module: Any = timm.create_model(name, fetch, pretrained_cfg_overlay=overlay, num_classes=0, **arguments)
    except Exception as error:
        if not fetch:
            raise
        cause = str(error).strip().partition("\n")[0].partition(". ")[0][:160] or type(error).__name__
        raise InputError(
            f"Cannot load the pretrained weights {file or name} ({cause}). Check the connection to the model hub, "
            "name a local file with weights=FILE, or train from scratch with weights=none."
        ) from None
    inception.quicken(module)
    resnet.quicken(module)
    label = None if weights == "none" else file.name if file else f"{architecture}.{config.tag}"
    return Pretrained(module, _width(module, name, size), size, tuple(config.mean), tuple(config.std), label)


def _width(module: Any, name: str, size: int) -> int:
    """Measured on one image, which also shows before training whether the size suits the model."""
    try:
        with torch.no_grad():
            return int(module.eval()(torch.zeros(1, 3, size, size)).shape[1])
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"{name} cannot take {size} pixels ({error}). Choose another size.") from None
