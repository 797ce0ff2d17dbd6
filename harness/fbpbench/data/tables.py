"""Tables of images as people save them: CSV, TSV, text lists and workbooks."""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from fbpbench.data.locate import is_photo
from fbpbench.data.rows import LINES_TO_JUDGE, MAX_CELLS, Row, read_rows, too_many_cells
from fbpbench.errors import InputError, examples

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

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def folded(text: str) -> str:
    """Typed text without what does not tell names apart: case, Unicode form, spacing and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", folded(name))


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
        holding = [column for column, cells in enumerate(self.columns) if any(map(is_photo, cells[:20]))]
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
            typed = unicodedata.normalize("NFKC", cell).replace("−", "-").removeprefix("'")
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
    rows = read_rows(path, sheet)
    header, body = _split_header(
        rows, {plain(name) for name in (*IMAGE_COLUMNS, *names) if name and not name.isdecimal()}
    )
    if not body:
        raise InputError(f"{path} has no rows of data.")
    width = len(header) if header else max(len(cells) for _, cells in body)
    if width * len(body) > MAX_CELLS:
        raise too_many_cells(path)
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
    """Whatever is shaped like data must be read or refused, never skipped as a title."""

    def has_photo(cells: list[str]) -> bool:
        return any(map(is_photo, cells))

    def has_value(cells: list[str]) -> bool:
        return len(cells) > 1 and any(map(NUMBER.fullmatch, cells))

    top = [cells for _, cells in rows[:LINES_TO_JUDGE]]
    first_photo = next((at for at, cells in enumerate(top) if has_photo(cells)), None)
    named = [
        at
        for at, cells in enumerate(top[:first_photo])
        if sum(map(bool, cells)) > 1
        and any(plain(cell) in names for cell in cells)
        and not any(NUMBER.fullmatch(cell) and not cell.isdecimal() for cell in cells)
    ]
    if named:  # A title may have a known word too, but the header has more of them, or comes later.
        header = top[max(named, key=lambda at: (sum(plain(cell) in names for cell in top[at]), at))]
        return header, [row for row in rows[top.index(header) + 1 :] if row[1] != header]
    start = (
        first_photo if first_photo is not None else next((at for at, cells in enumerate(top) if has_value(cells)), 0)
    )
    while start and len(top[start - 1]) == len(top[start]) > 1:
        if not has_value(top[start - 1]):
            return top[start - 1], rows[start:]
        start -= 1
    return None, rows[start:]
