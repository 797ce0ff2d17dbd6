"""Finding a dataset's files by their names, however deep an archive was unpacked."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fbpbench.errors import InputError

IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".webp",
    ".tif",
    ".tiff",
    ".gif",
    ".pgm",
    ".ppm",
    ".avif",
)
LITTER = {"__macosx", "thumbs.db", "desktop.ini"}
MAX_DEPTH = 12


@dataclass(frozen=True)
class Folder:
    path: Path
    files: list[str]
    folders: list[str]
    """Remove names from this list to keep `walk` out of them."""
    depth: int


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_photo(name: str) -> bool:
    """Phones' HEIC files count, so that they are refused by name rather than passed over."""
    return is_image(name) or name.lower().endswith((".heic", ".heif"))


def walk(root: Path) -> Iterator[Folder]:
    """Folders from the shallowest down, in order of name, without hidden files or litter."""
    waiting = deque([(root, 0, frozenset[Path]())] if root.is_dir() else [])
    while waiting:
        path, depth, above = waiting.popleft()
        real = path.resolve()
        if real in above or not os.access(path, os.R_OK):
            continue
        folder = Folder(path, [], [], depth)
        with os.scandir(path) as scan:
            for entry in sorted(scan, key=lambda entry: entry.name):
                if not entry.name.startswith(".") and entry.name.lower() not in LITTER:
                    (folder.folders if entry.is_dir() else folder.files).append(entry.name)
        yield folder
        if folder.folders and depth == MAX_DEPTH:
            raise InputError(f"{path} has folders more than {MAX_DEPTH} levels below {root}. Name a nearer one.")
        waiting.extend((path / name, depth + 1, above | {real}) for name in folder.folders)


def find_folders(root: Path, wanted: Callable[[Folder], object]) -> list[Folder]:
    """The shallowest folders that `wanted` accepts."""
    found: list[Folder] = []
    for folder in walk(root):
        if found and folder.depth > found[0].depth:
            break
        if wanted(folder):
            found.append(folder)
    return found


def find_folder(root: Path, what: str, wanted: Callable[[Folder], object]) -> Folder | None:
    """The shallowest folder that `wanted` accepts. Two at one depth are refused, not chosen between."""
    found = find_folders(root, wanted)
    if len(found) > 1:
        raise InputError(f"Both {found[0].path} and {found[1].path} hold {what}. Point --data-root at one copy.")
    return found[0] if found else None


class DataNotFound(InputError):
    """Raised by a dataset's factory with what it looked for. The harness adds where, and how to obtain it."""
