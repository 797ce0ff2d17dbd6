"""Writing files so that a crash never leaves half of one, and naming things by content."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """Yield a spare path for a file or a new folder, and rename it to `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".part-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield aside
        aside.replace(path)
    finally:
        remove(aside)


def write_text(path: Path, text: str) -> None:
    with written_aside(path) as aside:
        aside.write_text(text, encoding="utf-8", newline="")


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def clear_leftovers(path: Path) -> None:
    """Delete what killed writers of `path` (a pattern will do) left aside. The caller holds its lock."""
    for leftover in path.parent.glob(f".part-????????-{path.name}"):
        remove(leftover)


def clear_all_leftovers(folder: Path) -> None:
    """The same at any depth, with safetensors' own temporary files."""
    for pattern in (".part-????????-*", ".tmp??????"):
        for leftover in list(folder.rglob(pattern)):
            remove(leftover)


def digest(*parts: object) -> str:
    """The SHA-256 of plain data, whatever the order of its mappings."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_plain).encode()).hexdigest()


def _plain(value: Any) -> object:
    """Plugins hand over NumPy values and ranges where lists and numbers would do."""
    return value.tolist() if hasattr(value, "tolist") else list(value)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def portable(path: Path) -> str:
    """A path as records show it: relative to the working folder if inside it, else only its name."""
    absolute = Path(os.path.abspath(path))  # noqa: PTH100  (resolve() would follow links out of the folder)
    if absolute.is_relative_to(Path.cwd()) and Path.cwd().parent != Path.cwd():
        return absolute.relative_to(Path.cwd()).as_posix()
    return absolute.name
