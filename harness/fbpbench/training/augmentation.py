"""Augmenting a whole batch with one resampling. An epoch's random draws are all made before it starts."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from fbpbench.recipes import Recipe


def draw_transforms(recipe: Recipe, count: int) -> Tensor:
    """One affine map per sample, (count, 2, 3), from output to input coordinates in -1..1."""
    turn, zoom, flip, right, down = torch.rand(5, count) * 2 - 1
    angle, scale = turn * math.radians(recipe.rotate), 1 + zoom * recipe.zoom
    mirror = torch.where(flip < 0, -1.0, 1.0) if recipe.flip else torch.ones(count)
    cos, sin = angle.cos() * scale, angle.sin() * scale
    rows = [cos * mirror, -sin, 2 * recipe.shift * right, sin * mirror, cos, 2 * recipe.shift * down]
    return torch.stack(rows, dim=1).view(count, 2, 3)


def augment(images: Tensor, transforms: Tensor, recipe: Recipe) -> Tensor:
    if recipe.rotate or recipe.shift or recipe.zoom:
        # Clamping repeats the edge, as padding_mode="border" would if MPS had it.
        edge = 1 - 1 / images.shape[-1]
        grid = functional.affine_grid(transforms, list(images.shape), align_corners=False).clamp_(-edge, edge)
        return functional.grid_sample(images, grid, align_corners=False)
    return torch.where(transforms[:, 0, 0].view(-1, 1, 1, 1) < 0, images.flip(3), images) if recipe.flip else images
