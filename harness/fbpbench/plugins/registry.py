"""Collecting entries from installed and local plugins. One broken plugin leaves the rest working."""

import re
import sys
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import TypeVar

import pluggy

from fbpbench import hookspecs
from fbpbench.contracts.entries import DatasetEntry, Entry, FusionEntry, LossEntry, ModelEntry
from fbpbench.errors import InputError, unknown
from fbpbench.files import digest
from fbpbench.plugins.options import resolve_options, split_spec
from fbpbench.plugins.plugin import Plugin, Provider
from fbpbench.plugins.source import module_digest, script_digest

E = TypeVar("E", bound=Entry)

KINDS: dict[str, type[Entry]] = {
    "dataset": DatasetEntry,
    "model": ModelEntry,
    "loss": LossEntry,
    "fusion": FusionEntry,
}
PLURALS = {"dataset": "datasets", "model": "models", "loss": "losses", "fusion": "fusions"}
NAME = re.compile(r"[a-z0-9][a-z0-9._-]*")


@dataclass(frozen=True)
class Failure:
    provider: str
    error: str
    traceback: str = ""


class Registry:
    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.failures: list[Failure] = []
        self._found: dict[tuple[type[Entry], str], list[tuple[Entry, Provider]]] = {}
        for point in entry_points(group="fbpbench"):
            name = f"{point.module} ({point.dist.name})" if point.dist else point.module
            self._add(Provider(name, partial(module_digest, point.module)), point.load)
        for file in dict.fromkeys(file.absolute() for file in files):
            if not file.is_file():
                raise InputError(f"No plugin file {file}. --plugin takes the path of a Python file.")
            source = file.read_bytes()
            provider = Provider(file.name, partial(script_digest, file, source), file)
            self._add(provider, partial(_execute, file, source))

    def entries(self, kind: type[E]) -> list[tuple[E, Provider]]:
        found = (pair for pairs in self._found.values() for pair in pairs)
        return [(entry, provider) for entry, provider in found if isinstance(entry, kind)]

    def problems(self) -> list[Failure]:
        """Plugins that failed to load, and names that are taken twice."""
        clashes = (pairs for pairs in self._found.values() if len(pairs) > 1)
        return self.failures + [Failure(pairs[-1][1].name, _clash(pairs)) for pairs in clashes]

    def resolve(self, kind: type[E], spec: str) -> Plugin[E]:
        name, given = split_spec(spec)
        pairs = [pair for pair in self.entries(kind) if pair[0].name == name]
        if not pairs:
            word = next(word for word, known in KINDS.items() if known is kind)
            raise self.not_found(word, name, {entry.name for entry, _ in self.entries(kind)})
        if len(pairs) > 1:
            raise InputError(_clash(pairs))
        entry, provider = pairs[0]
        return Plugin(entry, provider, resolve_options(entry, given))

    def not_found(self, word: str, name: str, known: Iterable[str]) -> InputError:
        lines = [str(unknown(word, name, known))]
        for failure in self.failures:
            lines.append(f"The plugin {failure.provider} failed to load: {failure.error}")
            lines += [failure.traceback] if failure.traceback else []
        return InputError("\n".join(lines))

    def _add(self, provider: Provider, load: Callable[[], object]) -> None:
        manager = pluggy.PluginManager("fbpbench")
        manager.add_hookspecs(hookspecs)
        try:
            manager.register(load())
            manager.check_pending()
        except (Exception, SystemExit) as error:
            self._fail(provider, error)
            return
        hooks = {kind: getattr(manager.hook, f"fbpbench_{PLURALS[word]}") for word, kind in KINDS.items()}
        if not any(hook.get_hookimpls() for hook in hooks.values()):
            self.failures.append(Failure(provider.name, "it has no function marked with @fbpbench.hookimpl"))
        for kind, hook in hooks.items():
            try:
                entries = [_checked(entry, kind) for result in hook() for entry in result]
            except (Exception, SystemExit) as error:
                self._fail(provider, error)
                continue
            for entry in entries:
                self._found.setdefault((kind, entry.name), []).append((entry, provider))

    def _fail(self, provider: Provider, error: BaseException) -> None:
        trace = "".join(traceback.format_exception(error)).rstrip() if provider.file else ""
        self.failures.append(Failure(provider.name, f"{type(error).__name__}: {error}", trace))


def _checked(entry: object, kind: type[Entry]) -> Entry:
    if not isinstance(entry, kind):
        raise TypeError(f"the hook must return a list of {kind.__name__}, not of {type(entry).__name__}")
    if not NAME.fullmatch(entry.name):
        raise ValueError(f"the name {entry.name!r} may hold only lower-case letters, digits, '.', '_' and '-'")
    if isinstance(entry, ModelEntry) and not set(entry.reads) <= {"landmarks", "attributes"}:
        raise ValueError(f"{entry.name} may read only 'landmarks' and 'attributes': labels are for the loss")
    return entry


def _clash(pairs: Iterable[tuple[Entry, Provider]]) -> str:
    entries, providers = zip(*pairs, strict=True)
    both = " and ".join(provider.name for provider in providers)
    return f"The name {entries[0].name!r} is taken by both {both}. Rename or remove one."


def _execute(file: Path, source: bytes) -> ModuleType:
    """Run exactly the bytes that were hashed: cached bytecode can miss an edit within one second."""
    module = ModuleType(f"fbpbench_local_{digest(str(file))[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    exec(compile(source, file, "exec"), module.__dict__)
    return module
