"""What a model, loss or fusion is told about the problem before it is built."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

TaskKind: TypeAlias = Literal["regression", "classification"]

# Robust losses state their thresholds for this scale, so networks train on it whatever the dataset's is.
TRAINING_SCALE = (1.0, 5.0)


@dataclass(frozen=True)
class Task:
    """Statistics in it come from the training split alone."""

    kind: TaskKind
    classes: tuple[str, ...] = ()
    class_counts: tuple[int, ...] = ()
    mean: float = 0.0
    """The mean score, on the training scale of 1 to 5."""
    levels: tuple[float, ...] = ()
    """The score that each bin of a rating histogram stands for, on the training scale."""
    attributes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each attribute's values. Batches hold positions in these tuples."""
    size: int | None = None
    """The input size that the recipe asks for, if any."""
    features: int = 0
    """For a loss: the width of the model's features."""
    pretrained: bool = True
    """False when trained weights are about to be loaded, so that none need be fetched."""

    @property
    def outputs(self) -> int:
        return len(self.classes) or 1
