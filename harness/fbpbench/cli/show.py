"""`fbpbench show`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import fbpbench
from fbpbench.cli import shared
from fbpbench.messages import say


def show(
    run: shared.OneRun,
    plots: Annotated[
        bool, Option("--plots", help="Draw learning curves, and predictions or the confusion matrix.")
    ] = False,
    to: Annotated[Path | None, Option(metavar="DIR", help="Where the plots go. Default: the run's folder.")] = None,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Show a stored result in full."""
    from fbpbench.reports.describe import describe_fully

    workspace = fbpbench.Workspace(data_root, out, plugins)
    stored = workspace.find(run)
    for path in fbpbench.plot_run(stored, to, workspace=workspace) if plots else ():
        say(f"Wrote {path}")
    return shared.reply(as_json, stored.summary(), lambda: describe_fully(stored))
