"""Input past the documented limits is refused with 400 MB of memory, far less than reading it would take."""

import gzip
import os
import struct
import sys
import zipfile
import zlib
from functools import partial
from pathlib import Path

import openpyxl
import pytest

import forks
import trees
from support import TINY, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")

MB = 2**20
SCORE = ("score", "--dataset", "synthetic:samples=40")
UNPACK = ("data", "download", "scut-fbp5500", "--archive")


def refusal(*command):
    result = forks.forked(command, prepare=partial(forks.limit_memory, 400))
    assert result.status == 2, result.err
    return result.err


def declare(path, size):
    """Make a zip's listing state another unpacked size for each member."""
    first, *entries = Path(path).read_bytes().split(b"PK\1\2")
    Path(path).write_bytes(b"PK\1\2".join([first, *(e[:20] + struct.pack("<I", size) + e[24:] for e in entries)]))


def zipped(path, names, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name in names:
            archive.writestr(name, "x")
    return path


@pytest.mark.parametrize("side", [13_100, 100_000])
def test_too_many_pixels(cli, side):
    write("own/r.csv", "".join(f"{name},{score}\n" for name, score in trees.photos("own").items()))
    image = Path("own/face 03.png")
    raw = image.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + raw[24:29]
    image.write_bytes(raw[:12] + header + struct.pack(">I", zlib.crc32(header)) + raw[33:])
    assert "face 03.png has over 170 megapixels" in refusal("data", "preview", "table:file=own/r.csv")


def test_a_table_or_a_record_of_too_many_bytes(cli):
    os.truncate(write("p.csv", ""), 513 * MB)
    assert "more than 512 MB" in refusal(*SCORE, "p.csv")
    Path("p.csv.gz").write_bytes(gzip.compress(bytes(MB)) * 2000)
    assert "more than 512 MB" in refusal(*SCORE, "p.csv.gz")
    os.truncate(write("theirs/record.json", ""), 2000 * MB)
    assert "over 64 MB" in refusal("show", "theirs")


@pytest.mark.parametrize(("cell", "end"), [(b"1\n", b""), (b"1\r", b""), (b"1,", b"\n"), (b"1 ", b"\n")])
def test_a_text_table_of_too_many_cells(cli, cell, end):
    Path("p.csv.gz").write_bytes(gzip.compress((cell * 100 + end) * 10**4) * 51)
    assert "more than 50,000,000 cells" in refusal(*SCORE, "p.csv.gz")


@pytest.mark.parametrize("cells", [["CV900000"], ["A1", "XFD1048576"]])
def test_a_workbook_of_too_many_cells(cli, cells):
    book = openpyxl.Workbook()
    for cell in cells:
        book.active[cell] = 1
    book.save("p.xlsx")
    assert "more than 50,000,000 cells" in refusal(*SCORE, "p.xlsx")


def test_a_workbook_that_unpacks_to_too_many_bytes(cli):
    trees.workbook("p.xlsx", {"one": [[1]]})
    declare("p.xlsx", 600 * MB)
    assert "more than 512 MB" in refusal(*SCORE, "p.xlsx")


def test_an_archive_that_unpacks_to_too_many_bytes(cli):
    declare(zipped("a.zip", "abc"), 3000 * MB)
    assert "over 8 GB" in refusal(*UNPACK, "a.zip")
    assert not Path("data").exists()


@pytest.mark.parametrize("command", [UNPACK, SCORE])
def test_an_archive_of_too_many_files(cli, command):
    raw = Path(zipped("a.zip", "a")).read_bytes()
    start, end = raw.index(b"PK\1\2"), raw.index(b"PK\5\6")
    listing = raw[start:end] * 2_000_000
    Path("a.zip").write_bytes(raw[:start] + listing + raw[end : end + 12] + struct.pack("<IIH", len(listing), start, 0))
    assert "1,000,000 files" in refusal(*command, "a.zip")
    Path("a.zip").unlink()


@pytest.mark.parametrize("command", [UNPACK, SCORE])
def test_an_archive_whose_listing_cannot_bound_its_size(cli, command):
    assert "zip it again" in refusal(*command, zipped("a.zip", "a", zipfile.ZIP_BZIP2))


def test_running_out_of_memory_gets_one_message_in_any_command(cli):
    run = cli.json("run", *TINY, "--crop", "raw")["id"]
    for library in ("numpy", "torch"):
        greedy = f"import fbpbench, {library}\n@fbpbench.hookimpl\ndef fbpbench_datasets():\n"
        entry = f"fbpbench.DatasetEntry('vast', '', lambda request: {library}.ones(2**30), protocols=['all'])"
        write("vast.py", f"{greedy}    return [{entry}]")
        assert "ran out of memory" in refusal("evaluate", run, "--dataset", "vast", "--plugin", "vast.py")
