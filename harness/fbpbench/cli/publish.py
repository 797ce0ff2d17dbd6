"""`fbpbench publish`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import fbpbench
from fbpbench.cli import shared
from fbpbench.messages import one_line, say


def publish(
    runs: shared.Runs,
    to: Annotated[Path, Option("--to", "--results", metavar="DIR", help="Where the records go.")] = Path(
        "leaderboards/results"
    ),
    author: Annotated[str | None, Option(metavar="TEXT", help="Shown on the leaderboard.")] = None,
    plugin_source: Annotated[str | None, Option(metavar="TEXT", help="Where others can get the plugin.")] = None,
    force: Annotated[bool, Option("--force", help="Replace different predictions under the same id.")] = False,
    yes: Annotated[bool, Option("--yes", help="Agree to expose the file names of your own data.")] = False,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Copy records and predictions to where the leaderboard is built from."""

    def may_expose(run: "fbpbench.Run") -> bool:
        question = one_line(f"The predictions of {run} list your images' file names. Publish them?")
        return yes or (sys.stdin.isatty() and typer.confirm(question, err=True))

    folders = fbpbench.publish(
        runs,
        to,
        author=author,
        plugin_source=plugin_source,
        force=force,
        may_expose=may_expose,
        workspace=fbpbench.Workspace(data_root, out, plugins),
    )
    say("Run `fbpbench leaderboard` to update the pages.")
    return shared.reply(as_json, {"published": list(map(str, folders))}, lambda: "\n".join(map(str, folders)))
