"""The user's cache folder. Everything in it is keyed by content and can be deleted at any time."""

import inspect
import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.numpy import load_file

from fbpbench.arrays import Arrays, save_arrays
from fbpbench.files import clear_leftovers, digest, file_digest, write_text, written_aside

T = TypeVar("T")

# A file changed this recently could change again within one tick of the file system's clock.
SETTLED_NS = 2_000_000_000
UNREADABLE = (OSError, ValueError, EOFError, SafetensorError)


def cache_folder(part: str) -> Path:
    folder = Path(os.environ.get("FBPBENCH_CACHE") or platformdirs.user_cache_dir("fbpbench")) / part
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def lock_for(path: Path) -> FileLock:
    """For a folder that should not hold a lock file of its own."""
    return FileLock(cache_folder("locks") / digest(str(path.resolve()))[:24])


def build_once(path: Path, read: Callable[[Path], T], write: Callable[[Path], object]) -> T:
    """Read a cached file; if it is absent or damaged, one process writes it while the others wait."""
    with suppress(*UNREADABLE):
        return read(path)
    with FileLock(f"{path}.lock"):
        with suppress(*UNREADABLE):
            return read(path)
        clear_leftovers(path)
        with written_aside(path) as aside:
            write(aside)
        return read(path)


def cached(file: Path, parse: Callable[[Path], Arrays]) -> Arrays:
    """`parse(file)`, computed again only when the file or the parser's module changes."""
    key = digest(parse.__qualname__, file_digests([file]), file_digest(Path(inspect.getfile(parse))))
    path = cache_folder("parsed") / f"{key[:24]}.safetensors"
    return build_once(path, load_file, lambda aside: save_arrays(aside, parse(file)))


def recall(part: str, key: str) -> dict[str, Any]:
    try:
        return dict(json.loads((cache_folder(part) / f"{key[:24]}.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def remember(part: str, key: str, values: dict[str, Any]) -> None:
    """Nothing depends on it, so a full or read-only cache stops nothing."""
    if recall(part, key) != values:
        with suppress(OSError):
            write_text(cache_folder(part) / f"{key[:24]}.json", json.dumps(values))


def file_digests(paths: Sequence[Path]) -> list[str]:
    """Content hashes, remembered by each file's size, inode, mtime and ctime."""
    if not paths:
        return []
    key = digest(str(paths[0].absolute()))
    known, settled = recall("hashes", key), {}
    hashes: list[str] = []
    for path in paths:
        stat = path.stat()
        stamp = f"{path.name} {stat.st_size} {stat.st_ino} {stat.st_mtime_ns} {stat.st_ctime_ns}"
        hashes.append(known.get(stamp) or file_digest(path))
        if time.time_ns() - max(stat.st_mtime_ns, stat.st_ctime_ns) > SETTLED_NS:
            settled[stamp] = hashes[-1]
    if settled.keys() - known.keys():
        remember("hashes", key, settled)
    return hashes
