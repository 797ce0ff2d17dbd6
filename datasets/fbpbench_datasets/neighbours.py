"""Searching a data root that several datasets share."""

from collections.abc import Iterator
from pathlib import Path

from fbpbench import Folder, walk


def walk_past_multipie(root: Path) -> Iterator[Folder]:
    """`walk`, without the folders in which Multi-PIE keeps its 750,000 images."""
    for folder in walk(root):
        folder.folders[:] = [name for name in folder.folders if name.lower() not in ("multiview", "highres")]
        yield folder
