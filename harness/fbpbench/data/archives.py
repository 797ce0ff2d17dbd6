"""Fetching a zip archive, and unpacking it without trusting it."""

import http.client
import shutil
import stat
import urllib.request
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from fbpbench.errors import InputError
from fbpbench.messages import progress_bar

MAX_BYTES = 8 * 2**30
MAX_MEMBERS = 1_000_000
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


def unpack(archive: Path, folder: Path) -> None:
    """Everything is checked against the listing first. zipfile reads no more than the listing declares."""
    try:
        with zipfile.ZipFile(archive) as opened:
            members = opened.infolist()
            size = sum(member.file_size for member in members)
            if size > MAX_BYTES or len(members) > MAX_MEMBERS:
                raise InputError(
                    f"The archive unpacks to over {MAX_BYTES >> 30} GB or {MAX_MEMBERS:,} files, the limit."
                )
            if size > shutil.disk_usage(folder.parent).free:
                raise InputError(f"The archive unpacks to {size >> 20} MB, more than is free in {folder.parent}.")
            for member in members:
                name = PureWindowsPath(member.filename)  # Splits at either slash, and knows drives.
                if name.anchor or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
                    raise InputError(f"The archive holds {member.filename!r}, a link or a path outside its folder.")
            opened.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise InputError(
            f"The archive is not a whole zip file ({error}). It may be an error page, or cut short."
        ) from None
