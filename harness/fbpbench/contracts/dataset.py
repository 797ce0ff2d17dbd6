"""The dataset contract: samples and folds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from fbpbench.contracts.task import TaskKind

if TYPE_CHECKING:
    from fbpbench.arrays import Array

Crop: TypeAlias = Literal["aligned", "detect", "raw"]


@dataclass(frozen=True)
class Request:
    """What a dataset's factory is asked for."""

    root: Path
    """The dataset's own folder or one above it. It may not exist."""
    protocol: str
    split_seed: int


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    id: str
    image: Path | Array
    """A file, or uint8 pixels: grey (height, width) or RGB (height, width, 3)."""
    target: float
    """The score, or the class's position in `Dataset.classes`."""
    _: KW_ONLY
    landmarks: Array | None = None
    """Pixel coordinates, (points, 2)."""
    subject: str | None = None
    histogram: Array | None = None
    """How many raters gave each of `Dataset.levels`."""
    spread: float | None = None
    """The population standard deviation of the ratings."""
    attributes: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Fold:
    train: Sequence[str]
    test: Sequence[str]
    val: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Official:
    """What a complete copy looks like under the protocol. Only what is stated is checked."""

    samples: int | None = None
    test_samples: int | None = None
    subjects: int | None = None
    digest: str | None = None
    """The table digest that `data check` prints."""


@dataclass(frozen=True, eq=False)
class Dataset:
    samples: Sequence[Sample]
    folds: Sequence[Fold]
    _: KW_ONLY
    classes: Sequence[str] = ()
    """Empty for regression."""
    score_range: tuple[float, float] | None = None
    """Without it, the span of the training targets serves."""
    levels: Sequence[float] = ()
    eyes: tuple[Sequence[int], Sequence[int]] | None = None
    """The landmarks whose means are the two eye centres. `--crop aligned` needs them."""
    crop: Crop = "raw"
    cropped: bool = False
    """The images are tight face crops already, so `predict` must crop photos to match."""
    edition: str | None = None
    """Names a repackaging whose images differ from the original's. It is ranked apart."""
    recipe: str = "fast"
    protocol: str | None = None
    """The protocol's name, where the data rather than the request decided it."""
    official: Official = Official()
    leaky: bool = False
    """The protocol knowingly lets subjects cross splits."""
    generated: bool = False
    private: bool = False
    """A user's own data: `publish` asks before it exposes the sample ids."""
    notes: Sequence[str] = ()

    @property
    def task(self) -> TaskKind:
        return "classification" if self.classes else "regression"
