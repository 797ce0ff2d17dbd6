"""Entries: what a hook returns, and all that `list` needs to know."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias

from fbpbench.contracts.task import TaskKind

Value: TypeAlias = str | int | float | bool
Field: TypeAlias = Literal["landmarks", "histogram", "attributes"]


@dataclass(frozen=True)
class Option:
    """An option with more to say than its default, which also gives its type."""

    default: Value
    help: str = ""
    _: KW_ONLY
    choices: Sequence[Value] = ()
    low: float | None = None
    high: float | None = None
    required: bool = False
    path: bool = False
    """The value may name a local file or folder. Run ids then use its content, not its path."""


@dataclass(frozen=True)
class Entry:
    name: str
    description: str
    factory: Callable[..., Any] | str
    """A function, or `"module:function"` to put off the import until it is used."""
    _: KW_ONLY
    tasks: Sequence[TaskKind] = ("regression", "classification")
    citation: str = ""
    options: Mapping[str, Option | Value] = field(default_factory=dict)
    fixed: Mapping[str, Value] = field(default_factory=dict)
    """Arguments that the factory always gets, so that one factory can serve many entries."""


@dataclass(frozen=True)
class Download:
    url: str
    licence: str
    sha256: str | None = None


@dataclass(frozen=True, kw_only=True)
class DatasetEntry(Entry):
    protocols: Sequence[str] = ("default",)
    """The first is the default."""
    obtain: str = ""
    download: Download | None = None
    default: bool = False


@dataclass(frozen=True, kw_only=True)
class TrainedEntry(Entry):
    reads: Sequence[Field] = ()
    """Sample fields that must be present. A model cannot read `histogram`, which is a label."""
    capturable: bool = False
    """True if no Python logic depends on tensor values, so a CUDA graph may replay the step."""


@dataclass(frozen=True, kw_only=True)
class ModelEntry(TrainedEntry):
    estimator: bool = False
    """True if the factory returns an `Estimator`, which takes no loss or recipe."""


@dataclass(frozen=True, kw_only=True)
class LossEntry(TrainedEntry):
    default: bool = False


@dataclass(frozen=True, kw_only=True)
class FusionEntry(Entry):
    pass
