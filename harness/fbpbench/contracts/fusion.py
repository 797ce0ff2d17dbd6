"""The fusion contract. Members' predictions are (members, n) scores or (members, n, classes)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fbpbench.arrays import Array, Arrays


@dataclass(frozen=True)
class Fusion:
    apply: Callable[[Array, Arrays], Array]
    """Predictions and the fitted arrays to scores (n,), or to class scores (n, classes) of at least 0."""
    fit: Callable[[Array, Array], Arrays] | None = None
    """Validation predictions and labels to named arrays. Called once per fold."""
