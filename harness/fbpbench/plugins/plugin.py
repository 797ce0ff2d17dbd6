"""A plugin as a run uses it: an entry with its options resolved."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from fbpbench.contracts.entries import Entry, Value
from fbpbench.contracts.task import TaskKind
from fbpbench.errors import InputError
from fbpbench.files import digest, portable
from fbpbench.plugins.options import declared, join_spec
from fbpbench.plugins.source import module_digest

E = TypeVar("E", bound=Entry, covariant=True)


@dataclass(frozen=True)
class Provider:
    """The installed package or local file whose hook returned an entry."""

    name: str
    source_digest: Callable[[], str]
    file: Path | None = None


@dataclass(frozen=True)
class Plugin(Generic[E]):
    entry: E
    provider: Provider
    options: dict[str, Value]

    def build(self, context: object) -> Any:
        factory = self.entry.factory
        if isinstance(factory, str):
            return pkgutil.resolve_name(factory)(context, **self.entry.fixed, **self.options)
        return factory(context, **self.entry.fixed, **self.options)

    def require_task(self, task: TaskKind, dataset: str) -> None:
        if task not in self.entry.tasks:
            raise InputError(
                f"{self.entry.name} is for {' and '.join(self.entry.tasks)}, but {dataset} is a {task} "
                "dataset. `fbpbench list` shows the tasks that each plugin serves."
            )

    def paths(self) -> dict[str, Path]:
        """The options that name something on this machine."""
        options = declared(self.entry)
        return {
            key: Path(str(value))
            for key, value in self.options.items()
            if options[key].path and value != options[key].default and Path(str(value)).exists()
        }

    def spec(self, place: Callable[[Path], str] = portable) -> str:
        """The name, with every option that is not the default."""
        options = declared(self.entry)
        changed = {key: value for key, value in self.options.items() if value != options[key].default}
        return join_spec(self.entry.name, changed | {key: place(path) for key, path in self.paths().items()})

    def file_hashes(self) -> dict[str, str]:
        from fbpbench.cache import file_digests

        return {key: file_digests([path])[0] for key, path in self.paths().items() if path.is_file()}

    def identity(self) -> str:
        """A hash of all that the plugin brings to a result: options, local files and source."""
        factory = self.entry.factory
        lazy = isinstance(factory, str)
        source = module_digest(str(factory).partition(":")[0]) if lazy else self.provider.source_digest()
        if lazy and self.provider.file:
            source += self.provider.source_digest()
        files = dict.fromkeys(self.paths()) | self.file_hashes()
        return digest(self.entry.name, factory if lazy else None, dict(self.entry.fixed), self.options | files, source)
