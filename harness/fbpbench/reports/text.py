"""Numbers and names as text. A name stays text in a terminal, in markdown and in LaTeX."""

import re
from collections.abc import Iterable, Sequence

NONE = "–"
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


def metric_names(metrics: Iterable[str]) -> list[str]:
    return [METRIC_NAMES.get(name, name) for name in metrics]


def one_line(text: object) -> str:
    """Without line breaks, terminal escapes or marks that reverse the text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]", " ", str(text))


def markdown(text: object) -> str:
    escaped = re.sub(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def latex(text: object) -> str:
    return "".join(LATEX.get(character, character) for character in one_line(text))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Cells are markdown already."""
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def terminal_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    from tabulate import tabulate

    cells = [[one_line(cell) for cell in row] for row in rows]
    return tabulate(cells, [one_line(name) for name in header], disable_numparse=True)
