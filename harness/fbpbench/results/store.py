"""Run folders, and finding one by its id."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fbpbench.errors import InputError, examples
from fbpbench.files import file_digest
from fbpbench.results.predictions import Predictions, read_predictions
from fbpbench.results.record import FoldResult, NewerFormat, PredictionsFile, Record, read_record

RECORD = "record.json"
FOLD_RESULT = "fold.json"
HISTORY = "history.csv"
WEIGHTS = "weights.safetensors"
SEEN = "seen.txt"
SUBMISSION = "submission.json"
CHECKPOINT = "checkpoint.safetensors"


def fold_folder(folder: Path, fold: int) -> Path:
    return folder / f"fold-{fold}"


@dataclass(frozen=True)
class Run:
    """A stored result: a training, a fusion, an import or an evaluation."""

    path: Path
    record: Record

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def metrics(self) -> dict[str, float | None]:
        return self.record.score.metrics

    @property
    def fold_numbers(self) -> list[int]:
        return [fold.fold for fold in self.record.folds]

    def __str__(self) -> str:
        return f"{self.id} ({self.record.name})"

    def file(self, fold: int, name: str) -> Path:
        """A file that must exist. Folders come from other people, so links out of them are refused."""
        path = fold_folder(self.path, fold) / name
        if not path.resolve().is_relative_to(self.path.resolve()):
            raise InputError(f"{path} is a link to a file outside the run's folder.")
        if not path.is_file():
            raise InputError(f"{path} is missing. Use the whole run folder, or repeat: {self.record.command}")
        return path

    def checked_file(self, fold: int, name: PredictionsFile) -> Path:
        path = self.file(fold, name)
        if file_digest(path) != self.record.folds[self.fold_numbers.index(fold)].files[name]:
            raise InputError(f"{path} is not the file that the record describes: it was edited or damaged.")
        return path

    @property
    def fair_file(self) -> PredictionsFile:
        """The predictions that no test label helped to pick."""
        return "predictions-last.csv" if self.record.last else "predictions.csv"

    def predictions(self, fold: int, name: PredictionsFile = "predictions.csv") -> Predictions:
        return read_predictions(self.checked_file(fold, name), self.record.classes)

    def members(self) -> list["Run"]:
        folders = [self.path / "members" / member.id for member in self.record.members]
        if not all((folder / RECORD).is_file() and not folder.is_symlink() for folder in folders):
            raise InputError(f"{self.path} lacks its members. Use the whole folder that `fuse` wrote.")
        return [open_run(folder) for folder in folders]

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        record = self.record
        fields = record.model_dump(mode="json", exclude={"folds", "score", "last"})
        folds = [
            fold.model_dump(mode="json", exclude={"files"})
            | {"metrics": metrics, "predictions": str(fold_folder(self.path, fold.fold) / "predictions.csv")}
            for fold, metrics in zip(record.folds, record.score.folds, strict=True)
        ]
        first = {"id": self.id, "name": record.name, "path": str(self.path), "metrics": self.metrics}
        score = record.score.model_dump(include={"subgroups", "confusion"})
        last = {"last_epoch_metrics": record.last.metrics} if record.last else {}
        return first | fields | score | last | {"folds": folds}


def open_run(folder: Path) -> Run:
    return Run(folder, read_record(folder / RECORD))


def open_if_sound(folder: Path) -> Run | None:
    """The run in the folder, unless its record is absent or damaged."""
    try:
        return open_run(folder)
    except NewerFormat:
        raise
    except (FileNotFoundError, InputError):
        return None


def run_folders(store: Path) -> list[Path]:
    return sorted(file.parent for file in store.glob(f"[!.]*/{RECORD}"))


def find_run(store: Path, reference: "str | Path | Run") -> Run:
    """By id, by a unique prefix of one, or by folder."""
    if isinstance(reference, Run):
        return reference
    if (Path(reference) / RECORD).is_file():
        return open_run(Path(reference))
    matches = [folder for folder in run_folders(store) if folder.name.startswith(str(reference).lower())]
    if len(matches) > 1:
        raise InputError(f"{reference} could be {examples(folder.name for folder in matches)}. Give more of the id.")
    if not matches:
        raise InputError(f"No finished run {reference} in {store}. `fbpbench list runs` shows those there are.")
    return open_run(matches[0])


def finished_fold(folder: Path, fold: int) -> FoldResult | None:
    """A fold is finished once its result is written and its predictions match that."""
    place = fold_folder(folder, fold)
    try:
        result = FoldResult.model_validate_json((place / FOLD_RESULT).read_bytes())
        return result if all(file_digest(place / name) == sha for name, sha in result.files.items()) else None
    except (FileNotFoundError, ValidationError):
        return None
