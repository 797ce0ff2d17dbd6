"""Tables of images as people save them: CSV, TSV, text lists and workbooks."""

import bz2
import csv
import gzip
import io
import lzma
import math
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from fbpbench.cells import unguard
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
IMAGE_COLUMNS = (
    *(
        "image",
        "img",
        "file",
        "filename",
        "filepath",
        "path",
        "imagepath",
        "imgpath",
        "imagefile",
        "imagename",
    ),
    *(
        "imgname",
        "imagefilename",
        "photo",
        "picture",
        "stimulus",
        "imageid",
        "sampleid",
        "sample",
        "id",
        "name",
    ),
)

_SUFFIX = "|".join(re.escape(suffix) for suffix in IMAGE_SUFFIXES)
UNSPLIT = re.compile(rf"(?:{_SUFFIX})\"?[\s;,|]+\S", re.IGNORECASE)
IMAGE_THEN_REST = re.compile(rf"([^\"]*?(?:{_SUFFIX}))\s+(.*)", re.IGNORECASE)
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")

Row = tuple[int, list[str]]
"""A line number and its cells."""


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str] | None
    lines: list[int]
    columns: list[list[str]]

    def find(self, names: Sequence[str], skip: Collection[int | None] = ()) -> int | None:
        """The column with the first of these names that the header has."""
        header = [plain(name) for name in self.header or ()]
        for name in map(plain, names):
            matches = [column for column, found in enumerate(header) if found == name and column not in skip]
            if len(matches) > 1:
                raise InputError(f"{self.path} has {len(matches)} columns named {name!r}. Rename all but one.")
            if matches:
                return matches[0]
        return None

    def named(self, name: str) -> int:
        """The column that the user named, or numbered from 1."""
        if self.header and name in self.header and self.header.count(name) == 1:
            return self.header.index(name)
        if (column := self.find([name])) is not None:
            return column
        if name.isdecimal() and 1 <= int(name) <= len(self.columns):
            return int(name) - 1
        raise InputError(f"{self.path} has no column {name!r}. {self.describe()}")

    def image_column(self) -> int | None:
        """The one column that holds image file names, else the column with a usual name."""
        holding = [column for column, cells in enumerate(self.columns) if any(map(is_image, cells[:20]))]
        if len(holding) == 1:
            return holding[0]
        return self.find(IMAGE_COLUMNS, skip=set(range(len(self.columns))) - set(holding) if holding else ())

    def describe(self) -> str:
        if self.header is None:
            return f"It has {len(self.columns)} column(s) and no header."
        return f"Its columns are: {examples(self.header, 12)}."

    def text(self, column: int, what: str) -> list[str]:
        """A column in which no cell may be empty."""
        cells = self.columns[column]
        if "" in cells:
            raise InputError(f"{self.path}, line {self.lines[cells.index('')]}: the {what} is empty.")
        return cells

    def numbers(self, column: int, what: str, blanks: Collection[str] = ()) -> list[float]:
        """With a decimal point or comma. Cells in `blanks` give NaN."""
        cells = self.columns[column]
        values = {}
        for cell in dict.fromkeys(cells):
            typed = cell.replace("−", "-").removeprefix("'")
            if cell.casefold() in blanks:
                values[cell] = math.nan
            elif NUMBER.fullmatch(typed) and math.isfinite(value := float(typed.replace(",", "."))):
                values[cell] = value
            else:
                raise InputError(
                    f"{self.path}, line {self.lines[cells.index(cell)]}: the {what} {cell!r} is not a number."
                )
        commas = [cell for cell in values if "," in cell]
        # "1,234" is a decimal beside "2,5" or "3", but may be a thousand beside "987" or "2.5".
        others = [cell for cell in values if "," not in cell and ("." in cell or abs(values[cell]) >= 100)]
        if commas and others and all(map(THOUSANDS.fullmatch, commas)):
            raise InputError(
                f"{self.path}, line {self.lines[cells.index(commas[0])]}: the comma in the {what} {commas[0]!r} could "
                f"mark decimals or thousands, beside {others[0]!r}. Save the numbers without thousands separators."
            )
        return [values[cell] for cell in cells]


def read_table(path: Path, sheet: str = "", names: Collection[str] = ()) -> Table:
    """Titles and empty rows are skipped. `names` are column names that mark the header, beside the usual ones."""
    if not path.is_file():
        raise InputError(f"No file {path}.")
    _refuse_if_large(path, path.stat().st_size)
    rows = _workbook_rows(path, sheet) if path.suffix.lower() in WORKBOOKS else _text_rows(path)
    header, body = _split_header(
        rows, {plain(name) for name in (*IMAGE_COLUMNS, *names) if name and not name.isdecimal()}
    )
    if not body:
        raise InputError(f"{path} has no rows of data.")
    width = len(header) if header else max(len(cells) for _, cells in body)
    if width * len(body) > MAX_CELLS:
        raise InputError(f"{path} has more than {MAX_CELLS:,} cells, the limit for a table.")
    for line, cells in body:
        if len(cells) > width:
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under a header of {width}. Name every column; "
                "if numbers have decimal commas, separate the columns with semicolons."
            )
    columns = [[cells[column] if column < len(cells) else "" for _, cells in body] for column in range(width)]
    kept = [column for column in range(width) if any(columns[column]) or (header and header[column])]
    return Table(path, header and [header[c] for c in kept], [line for line, _ in body], [columns[c] for c in kept])


def _split_header(rows: list[Row], names: set[str]) -> tuple[list[str] | None, list[Row]]:
    """The header is the last wide row before the data, preferably one with a known name."""

    def known(cells: list[str]) -> bool:
        return (
            sum(map(bool, cells)) > 1 and not any(map(is_image, cells)) and any(plain(cell) in names for cell in cells)
        )

    top = rows[:LINES_TO_JUDGE]
    start = next((at for at, (_, cells) in enumerate(top) if any(map(is_image, cells)) and len(cells) > 1), None)
    if start is None:  # Ids without a file suffix.
        start = next((at + 1 for at, (_, cells) in enumerate(top) if known(cells)), None)
    if start is None:
        start = next(
            (at for at, (_, cells) in enumerate(top) if len(cells) > 1 and any(map(NUMBER.fullmatch, cells))),
            0,
        )
    above = [at for at in range(start) if known(rows[at][1])]
    if not above and 0 < start < len(rows):
        cells = rows[start - 1][1]
        if len(cells) == len(rows[start][1]) and not any(map(NUMBER.fullmatch, cells)):
            above = [start - 1]
        elif len(cells) > 1 and any(map(NUMBER.fullmatch, cells)) and len(cells) == len(rows[start][1]):
            start -= 1  # Shaped like data, so it must be read or refused, never skipped as a title.
    if not above:
        return None, rows[start:]
    header = rows[above[-1]][1]
    return header, [row for row in rows[above[-1] + 1 :] if row[1] != header]


def _tidy(line: int, cells: Sequence[str]) -> Row:
    tidy = [unguard(cell.strip()) for cell in cells]
    while tidy and not tidy[-1]:
        tidy.pop()
    return line, tidy


def _refuse_if_large(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES >> 20} MB, the limit for a table.")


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
        with openers[path.suffix.lower()](path) as file:
            raw: bytes = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, IndexError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot unpack {path}: {error}. Fetch it again.") from None
    _refuse_if_large(path, len(raw))
    return raw


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(sorted(archive.infolist(), key=lambda member: member.file_size)[-1])


def _text_rows(path: Path) -> list[Row]:
    import chardet

    raw = _unpacked(path)
    encoding = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not a text table. Save it as CSV in UTF-8, or as a workbook (.xlsx).")
    lines = io.TextIOWrapper(io.BytesIO(raw), encoding, errors="replace").readlines()
    sample = [line for line in lines[: 10 * LINES_TO_JUDGE] if line.strip()][:LINES_TO_JUDGE]

    def regularity(separator: str) -> int:
        rows = [cells for _, cells in _separate(sample, separator, False) if len(cells) > 1]
        widths = Counter(len(cells) for cells in rows if not any(map(UNSPLIT.search, cells)))
        return sum(widths.values()) if separator != " " else max(widths.values(), default=0) - 1

    try:
        return _separate(lines, max(SEPARATORS, key=regularity), True)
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
        with CalamineWorkbook.from_path(path) as book:
            chosen = [name for name in book.sheet_names if not sheet or name.casefold() == sheet.casefold()]
            if not chosen:
                raise InputError(f"{path} has no sheet {sheet!r}. It has: {examples(book.sheet_names, 12)}.")
            sheets = {
                name: rows for name in chosen if (rows := book.get_sheet_by_name(name).to_python(skip_empty_area=False))
            }
    except CalamineError as error:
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
