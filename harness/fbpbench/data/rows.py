"""From a text file or a workbook to rows of cells."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from fbpbench.cells import unguard
from fbpbench.data.archives import opened_zip
from fbpbench.data.locate import IMAGE_SUFFIXES, is_image
from fbpbench.errors import InputError, examples

MAX_BYTES = 512 * 2**20
MAX_CELLS = 50_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "cp1251",
    "gb18030",
)
SEPARATORS = ("\t", ";", ",", "|", " ")
LINES_TO_JUDGE = 200
BYTES_TO_JUDGE = 2**20

_SUFFIX = "|".join(re.escape(suffix) for suffix in IMAGE_SUFFIXES)
UNSPLIT = re.compile(rf"(?:{_SUFFIX})\"?[\s;,|]+\S", re.IGNORECASE)
IMAGE_THEN_REST = re.compile(rf"([^\"]*?(?:{_SUFFIX}))\s+(.*)", re.IGNORECASE)

Row = tuple[int, list[str]]
"""A line number and its cells."""


def read_rows(path: Path, sheet: str) -> list[Row]:
    """Without the empty ones."""
    if not path.is_file():
        raise InputError(f"No file {path}.")
    _refuse_if_large(path, path.stat().st_size)
    return _workbook_rows(path, sheet) if path.suffix.lower() in WORKBOOKS else _text_rows(path)


def _tidy(line: int, cells: Sequence[str]) -> Row:
    tidy = [unguard(cell.strip()) for cell in cells]
    while tidy and not tidy[-1]:
        tidy.pop()
    return line, tidy


def _refuse_if_large(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES >> 20} MB, the limit for a table.")


def too_many_cells(path: Path) -> InputError:
    return InputError(f"{path} has more than {MAX_CELLS:,} cells, the limit for a table.")


def _unpacked(path: Path) -> bytes:
    openers: dict[str, Callable[[Path], Any]] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zip": _open_zip,
    }
    if path.suffix.lower() not in openers:
        return path.read_bytes()
    try:
        with openers[path.suffix.lower()](path) as file:  # Measured first, so that a refusal takes no memory.
            while file.read(2**20):
                _refuse_if_large(path, file.tell())
        with openers[path.suffix.lower()](path) as file:
            raw: bytes = file.read()
    except (OSError, EOFError, ValueError, RuntimeError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot unpack {path}: {error}. Fetch it again.") from None
    return raw


@contextmanager
def _open_zip(path: Path) -> Iterator[IO[bytes]]:
    with opened_zip(path) as archive, archive.open(max(archive.infolist(), key=lambda one: one.file_size)) as file:
        yield file


def _text_rows(path: Path) -> list[Row]:
    import chardet

    raw = _unpacked(path)
    encoding = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not a text table. Save it as CSV in UTF-8, or as a workbook (.xlsx).")

    def decoded(part: bytes) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(part), encoding, errors="replace")

    sample = [line for line in islice(decoded(raw[:BYTES_TO_JUDGE]), 10 * LINES_TO_JUDGE) if line.strip()][
        :LINES_TO_JUDGE
    ]

    def regularity(separator: str) -> int:
        rows = [cells for _, cells in _separate(sample, separator, False) if len(cells) > 1]
        widths = Counter(len(cells) for cells in rows if not any(map(UNSPLIT.search, cells)))
        return sum(widths.values()) if separator != " " else max(widths.values(), default=0) - (len(sample) > 1)

    try:
        separator = max(SEPARATORS, key=regularity)
        if raw.count(separator.encode()) + max(raw.count(b"\n"), raw.count(b"\r")) > MAX_CELLS:
            raise too_many_cells(path)
        lines = decoded(raw).readlines()
        if damaged := next((number for number, line in enumerate(lines, 1) if "\0" in line), None):
            raise InputError(f"{path}, line {damaged}: a NUL character, so the file is damaged or is not text.")
        return _separate(lines, separator, True)
    except csv.Error as error:
        raise InputError(f"{path} is not a sound table: {error}. Check its quotation marks.") from None


def _separate(lines: list[str], separator: str, strict: bool) -> list[Row]:
    if separator == " ":  # A file name may hold spaces without being quoted.
        matches = ((IMAGE_THEN_REST.fullmatch(line.strip()), line.strip()) for line in lines)
        lines = [
            f'"{match[1]}" {" ".join(match[2].split())}' if match else " ".join(line.split()) for match, line in matches
        ]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [_tidy(reader.line_num, cells) for cells in reader]
    if strict and rows and any(cell.count("\n") > 1 and UNSPLIT.search(cell) for _, cells in rows for cell in cells):
        raise csv.Error("a quoted cell swallows several rows")
    return [row for row in rows if row[1] and not (row[1][0].startswith("#") and len(row[1]) == 1)]


def _workbook_rows(path: Path, sheet: str) -> list[Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with opened_zip(path) as archive:
                _refuse_if_large(path, sum(member.file_size for member in archive.infolist()))
        with CalamineWorkbook.from_path(path) as book:
            chosen = [name for name in book.sheet_names if not sheet or name.casefold() == sheet.casefold()]
            if not chosen:
                raise InputError(f"{path} has no sheet {sheet!r}. It has: {examples(book.sheet_names, 12)}.")
            opened = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in chosen}
            if sum((one.total_height + 1) * (one.total_width + 1) for one in opened.values()) > MAX_CELLS:
                raise too_many_cells(path)
            sheets = {name: rows for name, one in opened.items() if (rows := one.to_python(skip_empty_area=False))}
    except (CalamineError, zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        if "Cell limit exceeded" in str(error):
            raise too_many_cells(path) from None
        raise InputError(f"Cannot read the workbook {path}: {error}. Save it again.") from None
    listing = [
        name
        for name, rows in sheets.items()
        if any(is_image(str(cell)) for row in rows[:LINES_TO_JUDGE] for cell in row)
    ]
    if len(candidates := listing or list(sheets)) > 1:
        raise InputError(f"{path} has several sheets ({examples(candidates)}). Name one with the option sheet.")
    rows = sheets[candidates[0]] if candidates else []
    cells = ([str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row] for row in rows)
    return [row for line, values in enumerate(cells, 1) if (row := _tidy(line, values))[1]]
