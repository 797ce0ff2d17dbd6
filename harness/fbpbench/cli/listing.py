"""`fbpbench list`."""

from typing import Annotated, Any

from typer import Argument

import fbpbench
from fbpbench.cli import shared
from fbpbench.errors import unknown
from fbpbench.messages import one_line
from fbpbench.plugins.options import spell
from fbpbench.reports.text import metric_names, number, terminal_table

KINDS = ("datasets", "models", "losses", "fusions", "recipes", "suites", "runs")


def listing(
    kind: Annotated[
        str | None, Argument(metavar=f"[{'|'.join(KINDS)}]", help="Name one to see its options too.")
    ] = None,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """List what is installed, or the stored runs."""
    if kind is not None and kind not in KINDS:
        raise unknown("list named", kind, KINDS)
    if kind == "runs":
        runs = fbpbench.list_runs(fbpbench.Workspace(data_root, out))
        header = ["Run", "Name", "Dataset", "Protocol", "Seed", "Selection", "Main metric", "Note"]
        return shared.reply(as_json, {"runs": runs}, lambda: terminal_table(header, map(_run_cells, runs)))
    found = {
        name: rows
        for name, rows in fbpbench.list_plugins(plugins).items()
        if kind in (None, name) or name == "problems"
    }

    def text() -> str:
        blocks = []
        for name, rows in found.items():
            width = max((len(row.get("name", "")) for row in rows), default=0)
            lines = [line for row in rows for line in _lines(row, width, detailed=kind is not None)]
            blocks += ["\n".join([name.capitalize(), *map(one_line, lines)])] * bool(rows)
        return "\n\n".join(blocks)

    return shared.reply(as_json, found, text)


def _lines(row: dict[str, Any], width: int, detailed: bool) -> list[str]:
    if "error" in row:
        return [f"  {row['provider']}: {row['error']}"]
    tasks = row.get("tasks", ())
    details = [f"protocols: {', '.join(row['protocols'])}"] if "protocols" in row else []
    for key, option in row.get("options", {}).items():
        default = "(required)" if option["default"] is None else spell(option["default"])
        notes = "; ".join(filter(None, [option["help"], " | ".join(map(spell, option["choices"]))]))
        details.append(f"{key}={default}  {notes}".rstrip())
    first = f"  {row['name']:{width}}  {row['description']}" + (f" ({tasks[0]})" if len(tasks) == 1 else "")
    return [first, *(f"  {'':{width}}    {detail}" for detail in details if detailed)]


def _run_cells(run: dict[str, Any]) -> list[object]:
    if "error" in run:
        return [run["id"], *[""] * 6, run["error"]]
    metric, value = next(iter(run["metrics"].items()))
    note = "tune" if run["tune"] else "" if run["official"] else "not official"
    facts = [run[key] for key in ("id", "name", "dataset", "protocol")]
    return [
        *facts,
        ",".join(map(str, run["seeds"])),
        run["selection"],
        f"{metric_names([metric])[0]} {number(value)}",
        note,
    ]
