"""The record: all that is known of a result, and all that a leaderboard is built from."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field, model_validator

from fbpbench.contracts.dataset import Crop
from fbpbench.contracts.entries import Value
from fbpbench.contracts.task import TaskKind
from fbpbench.data.sampling import Sampling
from fbpbench.errors import InputError
from fbpbench.files import write_text
from fbpbench.validation import Checked, blamed_on

FORMAT = 1
RESAMPLES = 1000
ID_LENGTH = 12
MAX_BYTES = 64 * 2**20

Id: TypeAlias = Annotated[str, Field(pattern=rf"^[0-9a-f]{{{ID_LENGTH}}}$")]
Metrics: TypeAlias = dict[str, float | None]
Selection: TypeAlias = Literal["last", "best-val", "best-test", "unknown"]
PredictionsFile: TypeAlias = Literal["predictions.csv", "predictions-last.csv"]
MAIN_METRIC: dict[TaskKind, str] = {"regression": "pc", "classification": "accuracy"}


class Subgroup(Checked):
    n: int
    metrics: Metrics


class Score(Checked):
    metrics: Metrics
    folds: list[Metrics]
    subgroups: dict[str, dict[str, Subgroup]]
    confusion: list[list[int]] | None
    """Counts, with a row for each true class."""
    resamples: Annotated[list[float | None], Field(min_length=RESAMPLES, max_length=RESAMPLES)]


class Machine(Checked):
    device: str
    hardware: str
    precision: str | None
    peak_memory_mb: int | None
    versions: dict[str, str]
    git_commit: str | None
    finished: str


class FoldResult(Checked):
    fold: Annotated[int, Field(ge=1)]
    n_train: int
    n_val: int
    n_test: int
    seconds: float
    files: dict[PredictionsFile, str]
    """The SHA-256 of each predictions file."""
    machine: Machine | None = None
    epoch: int | None = None
    """The epoch that the selection rule picked."""
    images_per_second: float | None = None
    parameters: int | None = None
    weights: str | None = None
    size: int | None = None
    guessed_crops: list[str] = Field(default_factory=list)
    fitted: dict[str, Any] | None = None


class Training(Checked):
    model: str
    loss: str | None
    options: dict[str, dict[str, Value]]
    """Every option of the model and the loss, defaults included."""
    recipe: str | None
    settings: dict[str, Any] | None
    crop: Crop
    precision: str
    init: Id | None
    files: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each local file that an option of the model names."""


class Member(Checked):
    id: Id
    name: str
    metrics: Metrics
    training: Training | None
    commands: list[str]


class Header(Checked):
    """The part of a record that is known before any work is done."""

    format: int = FORMAT
    id: Id
    kind: Literal["run", "fusion", "import", "evaluation"]
    name: str
    method: Id
    """Results that differ only in their seeds share it, and a row."""
    seeds: list[int]
    selection: Selection
    command: str
    training: Training | None = None
    fusion: str | None = None
    members: list[Member] = Field(default_factory=list)
    transferred: bool = False
    """True if it, or a member, was trained on other data."""
    same_scale: bool = True
    """False if predictions and labels are on different scales, so that only correlations mean anything."""


class Submission(Checked):
    """Stored beside a published record."""

    author: str | None = None
    plugin_source: str | None = None


class Record(Header):
    dataset: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9._-]*$")]
    edition: str | None = None
    protocol: str
    sampling: Sampling
    task: TaskKind
    classes: list[str]
    table: str
    """A digest of the scored ids, labels, subjects and folds."""
    images: str
    """A digest of the dataset's images."""
    official: bool
    shortfalls: list[str]
    leaky: bool
    generated: bool
    private: bool
    seconds: float
    folds: Annotated[list[FoldResult], Field(min_length=1)]
    score: Score
    last: Score | None = None
    """Under `best-test`: the last epoch's score."""

    def as_member(self) -> Member:
        return Member(
            id=self.id, name=self.name, metrics=self.fair_score.metrics, training=self.training, commands=self.commands
        )

    @property
    def commands(self) -> list[str]:
        """Those that repeat this result, its members' first."""
        return list(dict.fromkeys([*(command for member in self.members for command in member.commands), self.command]))

    @property
    def main_metric(self) -> str:
        return MAIN_METRIC[self.task]

    @property
    def fair_score(self) -> Score:
        """The score that no test label helped to pick."""
        return self.last or self.score

    @property
    def fair_selection(self) -> Selection:
        return "last" if self.last else self.selection

    @model_validator(mode="after")
    def _is_whole(self) -> "Record":
        picked = self.selection == "best-test"
        files = {"predictions.csv", "predictions-last.csv"} if picked else {"predictions.csv"}
        if picked != (self.last is not None) or any(fold.files.keys() != files for fold in self.folds):
            raise ValueError("its files and scores do not fit its selection rule")
        for score in (self.score, self.fair_score):
            if len(score.folds) != len(self.folds) or self.main_metric not in score.metrics:
                raise ValueError("its scores do not cover its folds")
        if self.official == bool(self.shortfalls):
            raise ValueError("it must be either official or short of it")
        return self


def write_json(path: Path, value: Checked) -> None:
    text = json.dumps(value.model_dump(mode="json"), indent=1)
    number_lists = re.compile(r"\[\n(?: +(?:[-\d.e+]+|null),?\n)+ *\]")
    write_text(path, number_lists.sub(lambda match: "".join(match[0].split()), text) + "\n")


def read_record(path: Path) -> Record:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"The record {path} is over {MAX_BYTES >> 20} MB, which no real record is.")
    try:
        fields = json.loads(path.read_bytes())
        version = int(fields["format"])
    except (ValueError, KeyError, TypeError, RecursionError, OverflowError):
        raise InputError(f"The record {path} is damaged. Repeat its command to rebuild it.") from None
    if version > FORMAT:
        raise NewerFormat(f"The record {path} has format {version}, newer than {FORMAT}. Upgrade fbpbench.")
    with blamed_on(f"The record {path} is damaged", Record):
        return Record.model_validate(fields)


class NewerFormat(InputError):
    """Not damage: such a record must never be rebuilt over."""
