"""Crops and sample fields on their way to the device."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from fbpbench.arrays import Array

GPU_SHARE = 0.25  # Of the free memory: the most that one split's crops may take.
PIXELS_PER_BATCH = {"cpu": 64 * 224 * 224, "mps": 64 * 224 * 224, "cuda": 128 * 224 * 224}


class Feed:
    """Some rows of a crop array. On a GPU they are uploaded once, if they fit."""

    def __init__(self, images: Array, rows: Array, fields: dict[str, Any], device: torch.device) -> None:
        self._images, self._rows, self.device = images, rows, device
        self.fields = to_device(fields, device)
        self._resident: Tensor | None = None
        if device.type == "cuda" and len(rows) * images[0].nbytes < GPU_SHARE * torch.cuda.mem_get_info(device)[0]:
            resident = torch.empty((len(rows), *images.shape[1:]), dtype=torch.uint8, device=device)
            for index in self.batches():
                resident[index] = self.images(index)
            self._resident = resident

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def index_device(self) -> torch.device:
        """Where `images` wants its index, so that it never waits for the device."""
        return torch.device("cpu") if self._resident is None else self.device

    def images(self, index: Tensor) -> Tensor:
        """uint8 (n, size, size, 3) on the device."""
        if self._resident is not None:
            return self._resident[index]
        return torch.from_numpy(np.asarray(self._images[self._rows[index.numpy()]])).to(self.device)

    def batches(self) -> Iterator[Tensor]:
        """Indices in order, in batches sized for evaluation."""
        size = np.clip(PIXELS_PER_BATCH[self.device.type] // self._images.shape[1] ** 2, 1, 256)
        yield from torch.arange(len(self), device=self.index_device).split(int(size))


def to_device(arrays: Any, device: torch.device) -> Any:
    return tree_map(lambda array: None if array is None else torch.as_tensor(array, device=device), arrays)


def take(tensors: Any, index: Tensor) -> Any:
    return tree_map(lambda tensor: None if tensor is None else tensor[index], tensors)


def to_unit(images: Tensor) -> Tensor:
    """uint8 (n, size, size, 3) as float (n, 3, size, size) in 0..1, which lies channels-last for free."""
    return images.permute(0, 3, 1, 2).float().div_(255)
