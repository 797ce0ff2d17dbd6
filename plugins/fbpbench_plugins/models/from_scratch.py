"""The three networks of Lin et al. (2019), sized for small faces.

The paper gives no input size. LeNet and AlexNet gain batch normalisation, so that one rate per optimiser
trains all three.
"""

from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from fbpbench import InputError, Model, Task

SMALLEST = 16


def _block(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _grid(side: int, cells: int) -> list[nn.Module]:
    """Feature maps of any side as a flat grid of `cells` by `cells`."""
    return [nn.Identity() if side == cells else nn.AdaptiveAvgPool2d(cells), nn.Flatten()]


def lenet(size: int) -> nn.Module:
    return nn.Sequential(
        *(_block(3, 16, 5), nn.MaxPool2d(2), _block(16, 32, 5), nn.MaxPool2d(2), *_grid(size // 4, 6)),
        *(nn.Linear(32 * 36, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()),
    )


def alexnet(size: int) -> nn.Module:
    """AlexNet's five convolutions, with a finer first stride and narrower dense layers."""
    return nn.Sequential(
        *(_block(3, 64, 7, stride=2), nn.MaxPool2d(3, 2, 1), _block(64, 192, 5), nn.MaxPool2d(3, 2, 1)),
        *(_block(192, 384, 3), _block(384, 256, 3), _block(256, 256, 3), nn.MaxPool2d(3, 2, 1)),
        *_grid(-(-size // 16), 3),
        *(
            nn.Dropout(0.3),
            nn.Linear(256 * 9, 1024),
            nn.ReLU(),
            nn.Dropout(0.3),
            nn.Linear(1024, 1024),
            nn.ReLU(),
        ),
    )


def googlenet(size: int) -> nn.Module:
    from torchvision.models import GoogLeNet

    network = GoogLeNet(aux_logits=False, init_weights=False)
    network.fc = nn.Identity()
    module: nn.Module = network
    return module


# The body, its features, and its own input size.
NETWORKS: dict[str, tuple[Callable[[int], nn.Module], int, int]] = {
    "lenet": (lenet, 84, 48),
    "alexnet": (alexnet, 1024, 48),
    "googlenet": (googlenet, 1024, 64),
}


def from_scratch(task: Task, name: str, weights: str, size: int) -> Model:
    build, features, native = NETWORKS[name]
    size = size or task.size or native
    if size < SMALLEST:
        raise InputError(f"{name} needs at least {SMALLEST} pixels, not {size}.")
    body = build(size)
    if weights != "none" and task.pretrained:
        try:
            stored = load_file(weights)
            body.load_state_dict({key: stored.get(f"body.{key}", stored.get(key)) for key in body.state_dict()})
        except (OSError, SafetensorError, RuntimeError):
            raise InputError(
                f"{name} has no pretrained weights, and {weights} is not a safetensors file of its own."
            ) from None
    label = None if weights == "none" else Path(weights).name
    return Model(body, features, size, mean=(0.5, 0.5, 0.5), std=(0.25, 0.25, 0.25), weights=label)
