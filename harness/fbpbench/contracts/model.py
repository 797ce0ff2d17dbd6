"""The model contract: a torch body that the harness trains, or an estimator that fits itself."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor, nn

    from fbpbench.arrays import Array, Arrays


@dataclass(frozen=True)
class Model:
    body: nn.Module
    """Normalised images (n, 3, size, size), and the fields in `reads` by keyword, to (n, features)."""
    features: int
    size: int
    _: KW_ONLY
    mean: Sequence[float] = (0.485, 0.456, 0.406)
    std: Sequence[float] = (0.229, 0.224, 0.225)
    head: nn.Module | None = None
    """Features to outputs, in float32. By default, one linear layer."""
    decode: Callable[[Any], Tensor] | None = None
    """The head's outputs to scores (n,) on the training scale, or to logits (n, classes).

    Without it, a regression head's one output is added to the training mean.
    """
    groups: Sequence[tuple[Sequence[nn.Parameter], float]] = ()
    """Parameters, with the factor on their learning rate. Others get a factor of 1."""
    weights: str | None = None
    """The pretrained weights used, for the leaderboard."""


@dataclass(frozen=True)
class Inputs:
    """What an estimator sees of some samples."""

    features: Array | None
    """The result of `embed`, else uint8 crops (n, size, size, 3); None without a size."""
    landmarks: Array | None = None
    """(n, points, 2). A sample without landmarks gets the training samples' median."""
    attributes: Mapping[str, Array] | None = None


@dataclass(frozen=True)
class Estimator:
    fit: Callable[[Inputs, Array], Arrays]
    """Training inputs and targets to named arrays, which is all that is stored."""
    predict: Callable[[Inputs, Arrays], Array]
    """Inputs and those arrays to scores (n,) or probabilities (n, classes)."""
    _: KW_ONLY
    size: int | None = None
    embed: Callable[[Tensor], Tensor] | None = None
    """Images (n, 3, size, size) in 0..1 to features. Results are cached across folds and runs."""
    weights: str | None = None
