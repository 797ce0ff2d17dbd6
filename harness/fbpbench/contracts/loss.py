"""The loss contract. Every tensor is on the training device, and float32 unless it is an index."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Outputs:
    prediction: Tensor
    """Scores (n,) on the training scale, or logits (n, classes)."""
    raw: Any
    """Whatever the head returned."""
    features: Tensor


@dataclass(frozen=True)
class Batch:
    target: Tensor
    """Scores (n,) on the training scale, or class positions (n,)."""
    histogram: Tensor | None
    """The share of raters per level, (n, levels)."""
    attributes: Mapping[str, Tensor]


@dataclass(frozen=True)
class Progress:
    """Tensors rather than numbers, so that a captured step still sees them change."""

    epoch: Tensor
    """Counts from 1."""
    epochs: int
    fraction: Tensor
    """The share of all steps that are done."""


# Returns one number. A module's parameters are trained; a `threshold(progress)` method is logged.
Loss: TypeAlias = Callable[[Outputs, Batch, Progress], "Tensor"]
