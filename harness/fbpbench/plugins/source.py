"""Hashing a plugin's source without importing it, so that an edited plugin is a new run."""

import ast
import functools
import hashlib
import importlib.util
from collections.abc import Iterator
from pathlib import Path

from fbpbench.files import digest


def module_digest(module: str) -> str:
    """Covers the module and whatever it imports, at any remove, from its own top-level package."""
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named {module!r}")
    file = Path(spec.origin)
    root = file.parents[module.count(".") + (file.stem == "__init__")]
    return _closure_digest(file, _read_once(file), root, module.partition(".")[0])


def script_digest(file: Path, source: bytes) -> str:
    """Covers a `--plugin` file and whatever it imports from its own folder."""
    return _closure_digest(file, source, file.parent, None)


@functools.cache
def _read_once(file: Path) -> bytes:
    """Python imports a module once, so a later edit must not give the old code a new id."""
    return file.read_bytes()


@functools.cache
def _closure_digest(start: Path, source: bytes, root: Path, package: str | None) -> str:
    sources = {start: source}
    waiting = [start] if start.suffix == ".py" else []
    while waiting:
        file = waiting.pop()
        for parts in _imports(sources[file], file.relative_to(root).parts):
            if not parts or package not in (None, parts[0]):
                continue
            base = root.joinpath(*parts)
            for found in (base.with_suffix(".py"), base / "__init__.py"):
                if found not in sources and found.is_file():
                    sources[found] = _read_once(found)
                    waiting.append(found)
    return digest(sorted(hashlib.sha256(text.replace(b"\r\n", b"\n")).hexdigest() for text in sources.values()))


def _imports(source: bytes, location: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for node in ast.walk(ast.parse(source, "/".join(location))):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = location[: -node.level] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
            yield base
            yield from ((*base, alias.name) for alias in node.names)
