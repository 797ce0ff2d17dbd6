"""CSV that spreadsheets open safely: text that looks like a formula gets a leading apostrophe."""

import csv
import io
import re
from collections.abc import Iterable

RISKY = re.compile(r"'*[=+\-@\t\r]")
NUMBER = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?")


def guard(cell: object) -> object:
    risky = isinstance(cell, str) and RISKY.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guard(cell[1:]) == cell else cell


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(guard, row) for row in rows)
    return text.getvalue()
