"""Obtaining a dataset. It appears under the data root only once it has been checked."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fbpbench.actions.workspace import Workspace
from fbpbench.cache import lock_for
from fbpbench.contracts.entries import DatasetEntry
from fbpbench.data.archives import fetch, unpack
from fbpbench.data.images import image_digests
from fbpbench.data.loading import load_dataset
from fbpbench.data.locate import DataNotFound
from fbpbench.errors import InputError
from fbpbench.files import file_digest, remove
from fbpbench.messages import say


def download_data(
    dataset: str, *, archive: str | Path | None = None, url: str | None = None, workspace: Workspace | None = None
) -> Path:
    """Fetch the archive, or take one fetched by hand, and unpack it under the data root."""
    workspace = workspace or Workspace()
    plugin = workspace.registry.resolve(DatasetEntry, dataset)
    entry, root = plugin.entry, workspace.data_root
    if entry.download is None:
        raise InputError(f"{entry.name} cannot be downloaded by fbpbench. {entry.obtain}".rstrip())
    if (folder := root / entry.name).exists():
        raise InputError(
            f"{folder} exists already. `fbpbench data check {entry.name}` checks it; remove it to start again."
        )
    if archive and not Path(archive).is_file():
        raise InputError(f"No file {archive}.")
    say(entry.download.licence)
    created = not root.exists()
    root.mkdir(parents=True, exist_ok=True)
    try:
        with lock_for(folder), _scratch_beside(folder) as scratch:
            file, unpacked = Path(archive or scratch / "archive.zip"), scratch / "unpacked"
            if not archive:
                fetch(url or entry.download.url, file)
            if entry.download.sha256 is not None and entry.download.sha256 != file_digest(file):
                raise InputError("The archive has the wrong checksum.")
            unpack(file, unpacked)
            try:
                image_digests(load_dataset(plugin, unpacked, entry.protocols[0], 0).samples)
            except DataNotFound:
                raise InputError(f"The archive does not hold {entry.name}.") from None
            unpacked.rename(folder)
    except InputError as error:
        raise InputError(
            f"{error} Nothing was kept. To do it by hand, open {entry.download.url} in a browser, save the archive, "
            f"and run `fbpbench data download {entry.name} --archive FILE`."
        ) from None
    finally:
        if created and not folder.exists():
            root.rmdir()
    return folder


@contextmanager
def _scratch_beside(folder: Path) -> Iterator[Path]:
    """Always the same path, so that what a killed download left goes with the next. The caller holds the lock."""
    scratch = folder.with_name(f".part-{folder.name}")
    remove(scratch)
    scratch.mkdir()
    try:
        yield scratch
    finally:
        remove(scratch)
