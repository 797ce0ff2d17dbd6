"""Numbers and names as text. A name stays text in a terminal, in markdown and in LaTeX."""

import os
import re
import shutil
import textwrap
from collections.abc import Iterable, Sequence

from fbpbench.messages import one_line

NONE = "–"
NARROWEST = 24
METRIC_NAMES = {
    "pc": "PC",
    "mae": "MAE",
    "rmse": "RMSE",
    "epsilon": "ε-error",
    "srcc": "SRCC",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
}
LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "ε": r"$\varepsilon$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "†": r"\dag{}",
    NONE: "--",
}


def number(value: float | None) -> str:
    return NONE if value is None else f"{value:.4f}"


def rounded(values: object, digits: int) -> object:
    """Numbers at any depth of lists."""
    if isinstance(values, list | tuple):
        return [rounded(value, digits) for value in values]
    return round(values, digits) if isinstance(values, float) else values


def metric_names(metrics: Iterable[str]) -> list[str]:
    return [METRIC_NAMES.get(name, name) for name in metrics]


def markdown(text: object) -> str:
    escaped = re.sub(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def latex(text: object) -> str:
    return "".join(LATEX.get(character, character) for character in one_line(text))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Cells are markdown already."""
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def terminal_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """On a terminal, the widest column wraps to fit. In a pipe, each row stays on one line."""
    from tabulate import tabulate

    names, cells = [one_line(name) for name in header], [[one_line(cell) for cell in row] for row in rows]
    text = tabulate(cells, names, disable_numparse=True)
    excess = max(map(len, text.splitlines())) - shutil.get_terminal_size().columns
    if cells and excess > 0 and os.isatty(1):
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        widest = widths.index(max(widths))
        for row in cells:
            row[widest] = textwrap.fill(row[widest], max(widths[widest] - excess, NARROWEST), break_on_hyphens=False)
        return tabulate(cells, names, disable_numparse=True)
    return text
