"""Fetching a zip archive, and unpacking it without trusting it."""

import http.client
import io
import shutil
import stat
import urllib.request
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from fbpbench.errors import InputError
from fbpbench.messages import progress_bar

MAX_BYTES = 8 * 2**30
MAX_MEMBERS = 1_000_000
MAX_LISTING = 256 * 2**20
LISTING_ENTRY = b"PK\x01\x02"
TIMEOUT_SECONDS = 60


def fetch(url: str, path: Path) -> None:
    if not url.lower().startswith(("https://", "http://")):
        raise InputError(f"{url} is not a web address.")
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as file:
            if response.headers.get_content_type() == "text/html":
                raise InputError(
                    "The server sent a web page instead of the archive, as Google Drive does once a quota is spent."
                )
            expected = int(response.headers.get("Content-Length") or 0)
            with progress_bar("Downloading", expected) as advance:
                while chunk := response.read(2**20):
                    advance(file.write(chunk))
                    if max(expected, file.tell()) > MAX_BYTES:
                        raise InputError(f"The download is larger than {MAX_BYTES >> 30} GB, the limit for an archive.")
            if file.tell() < expected:
                raise InputError(f"The connection was cut after {file.tell()} of {expected} bytes.")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(f"Cannot download {url}: {error}.") from None


class _Counting(io.BufferedReader):
    """zipfile reads the whole listing and then makes an object of each entry, with no limit. This counts them first."""

    def read(self, size: int | None = -1) -> bytes:
        chunk = super().read(min(size, MAX_LISTING + 1) if size and size > 0 else size)
        if len(chunk) > MAX_LISTING or chunk.count(LISTING_ENTRY) > MAX_MEMBERS:
            raise InputError(
                f"{self.name} lists over {MAX_MEMBERS:,} files or {MAX_LISTING >> 20} MB of names, the limit."
            )
        return chunk


@contextmanager
def opened_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """An archive of which zipfile reads no more than the listing declares."""
    with _Counting(io.FileIO(str(path))) as file, zipfile.ZipFile(file) as opened:
        # It unpacks bzip2 and LZMA without a bound, and cuts the result to size afterwards.
        if {member.compress_type for member in opened.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise InputError(f"{path} is not compressed with Deflate, the usual method. Unpack it and zip it again.")
        yield opened


def unpack(archive: Path, folder: Path) -> None:
    """Everything is checked against the listing first."""
    try:
        with opened_zip(archive) as opened:
            members = opened.infolist()
            size = sum(member.file_size for member in members)
            if size > MAX_BYTES:
                raise InputError(f"The archive unpacks to over {MAX_BYTES >> 30} GB, the limit.")
            if size > shutil.disk_usage(folder.parent).free:
                raise InputError(f"The archive unpacks to {size >> 20} MB, more than is free in {folder.parent}.")
            for member in members:
                name = PureWindowsPath(member.filename)  # Splits at either slash, and knows drives.
                if name.anchor or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
                    raise InputError(f"The archive holds {member.filename!r}, a link or a path outside its folder.")
            opened.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The archive is not a whole zip file ({error}). It may be an error page, or cut short."
        ) from None
