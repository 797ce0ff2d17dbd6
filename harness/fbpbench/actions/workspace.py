"""Where the data, the runs and the local plugins are."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from fbpbench.cache import recall, remember
from fbpbench.contracts.dataset import Dataset
from fbpbench.contracts.entries import DatasetEntry, Entry, LossEntry
from fbpbench.contracts.task import TaskKind
from fbpbench.data.loading import Data, load_dataset, settle_folds
from fbpbench.data.sampling import Sampling
from fbpbench.errors import InputError
from fbpbench.files import digest, portable
from fbpbench.messages import say
from fbpbench.plugins.plugin import Plugin
from fbpbench.plugins.registry import Registry
from fbpbench.results.record import Record
from fbpbench.results.store import Run, find_run

D = TypeVar("D", DatasetEntry, LossEntry)


class Workspace:
    def __init__(
        self,
        data_root: str | Path | None = None,
        out: str | Path | None = None,
        plugins: Iterable[str | Path] | None = None,
    ) -> None:
        """The defaults are `FBPBENCH_DATA` or `data/`, and `FBPBENCH_RUNS` or `runs/`."""
        self.data_root = Path(data_root or os.environ.get("FBPBENCH_DATA") or "data").expanduser()
        self.out = Path(out or os.environ.get("FBPBENCH_RUNS") or "runs").expanduser()
        self.plugins = [Path(file).expanduser() for file in plugins or ()]
        self._datasets: dict[tuple[str, Path, str, int], Dataset] = {}
        self._settled: dict[tuple[Sampling, bool, Path], Data] = {}

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.plugins)

    def arguments(self) -> dict[str, Any]:
        """What another process needs to make the same workspace."""
        return {"data_root": str(self.data_root), "out": str(self.out), "plugins": list(map(str, self.plugins))}

    def find(self, reference: str | Path | Run) -> Run:
        return find_run(self.out, reference)

    def default(self, kind: type[D], task: TaskKind | None = None) -> str:
        for entry, _ in self.registry.entries(kind):
            if entry.default and (task is None or task in entry.tasks):
                return entry.name
        raise self.registry.not_found("default plugin", kind.__name__, ())

    def plugin_flags(self, *used: Plugin[Entry] | None) -> list[str]:
        """The `--plugin` arguments that repeat a command."""
        files = dict.fromkeys(plugin.provider.file for plugin in used if plugin and plugin.provider.file)
        return [word for file in files for word in ("--plugin", portable(file))]

    def data(self, sampling: Sampling, needs_val: bool = False, root: Path | None = None) -> Data:
        """Each dataset is read once per workspace."""
        root = root or self.data_root
        if (sampling, needs_val, root) not in self._settled:
            plugin = self.registry.resolve(DatasetEntry, sampling.dataset or self.default(DatasetEntry))
            protocol = (sampling.protocol or plugin.entry.protocols[0]).lower()
            key = (plugin.spec(_absolute), root, protocol, sampling.split_seed)
            if key not in self._datasets:
                said = {note for dataset in self._datasets.values() for note in dataset.notes}
                self._datasets[key] = load_dataset(plugin, *key[1:])
                for note in self._datasets[key].notes:
                    if note not in said:
                        say(note)
            asked = sampling.model_copy(update={"protocol": protocol})
            self._settled[sampling, needs_val, root] = settle_folds(plugin, root, self._datasets[key], asked, needs_val)
        return self._settled[sampling, needs_val, root]

    def remember_place(self, data: Data) -> None:
        """Records hold no absolute paths, so this machine's cache remembers where their data was."""
        place = {"dataset": data.plugin.spec(_absolute), "root": _absolute(data.root)}
        remember("places", _place_key(data.sampling, data.images_digest), place)

    def data_of(self, record: Record, dataset: str | None = None, anywhere: bool = True) -> Data:
        """The data that a record was scored on: under the data root, or else (`anywhere`) where it last was."""
        places = [(dataset or record.sampling.dataset, self.data_root)]
        if anywhere and (place := recall("places", _place_key(record.sampling, record.images))):
            places.append((place["dataset"], Path(place["root"])))
        errors = []
        for spec, root in places:
            try:
                data = self.data(record.sampling.model_copy(update={"dataset": spec}), root=root)
            except InputError as error:
                errors.append(error)
                continue
            folds = [fold.fold for fold in record.folds]
            if set(folds) <= data.folds.keys() and data.table_digest(folds) == record.table:
                return data
            errors.append(
                OtherData(
                    f"This copy of {record.dataset} has other {data.scored} samples or labels than run "
                    f"{record.id} was scored on. Point --data-root at the copy that it used.",
                    data.images_digest == record.images and not data.dataset.private,
                )
            )
        raise errors[0]


class OtherData(InputError):
    """The dataset is there, but is not what a record describes."""

    def __init__(self, message: str, same_images: bool) -> None:
        super().__init__(message)
        self.same_images = same_images


def _absolute(path: Path) -> str:
    return str(path.absolute())


def _place_key(sampling: Sampling, images: str) -> str:
    return digest(sampling.dataset, images)
