"""`fbpbench leaderboard`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import fbpbench
from fbpbench.cli import shared
from fbpbench.errors import unknown
from fbpbench.messages import one_line, say


def leaderboard(
    results: Annotated[
        Path | None, Option(metavar="DIR", help="The records. Default: --out, or leaderboards/results.")
    ] = None,
    to: Annotated[Path, Option(metavar="DIR", help="Where the pages go.")] = Path("leaderboards"),
    check: Annotated[
        bool, Option("--check", help="Write nothing. Exit 1 on a stale page or an unsound record.")
    ] = False,
    format: Annotated[
        str, Option(metavar="markdown|csv|latex", help="csv and latex are printed, and write no pages.")
    ] = "markdown",
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Rank stored results, and write the markdown pages."""
    from fbpbench.reports.ranking import as_csv, as_latex, for_terminal

    formats = {"markdown": for_terminal, "csv": as_csv, "latex": as_latex}
    if format not in formats:
        raise unknown("format", format, formats)
    pages = to if format == "markdown" else None
    board = fbpbench.leaderboard(
        results or out or "leaderboards/results",
        pages,
        check=check,
        workspace=fbpbench.Workspace(data_root, out, plugins),
    )
    data: dict[str, Any] = {"tables": [table.summary() for table in board.tables]}
    if not check:
        if pages:
            say(f"The pages are in {pages}.")
        return shared.reply(as_json, data, lambda: formats[format](board.tables))
    verdict = f"{len(board.problems)} problem(s)." if board.problems else "The pages and the records agree."
    lines = [*board.unchecked, *board.problems, verdict]
    data |= {"problems": board.problems, "unchecked": board.unchecked}
    return shared.reply(as_json, data, lambda: "\n".join(map(one_line, lines)), failed=bool(board.problems))
