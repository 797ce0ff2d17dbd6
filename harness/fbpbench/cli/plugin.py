"""`fbpbench plugin`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fbpbench
from fbpbench.cli import shared
from fbpbench.messages import say


def new(
    name: Annotated[str, Argument(help="What the plugin is registered as.")],
    kind: Annotated[str, Option(metavar="dataset|model|loss|fusion", help="What it provides.")],
    to: Annotated[Path | None, Option(metavar="DIR", help="A new or empty folder. Default: ./NAME.")] = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Write an installable package with a working example and a test."""
    folder = fbpbench.new_plugin(name, kind, to)
    say(f"Next: pip install -e {shlex.quote(str(folder.absolute()))} && fbpbench plugin check {name}")
    return shared.reply(as_json, {"path": str(folder)}, lambda: str(folder))


def check(
    name: Annotated[str, Argument(help="With any options.")],
    model: Annotated[
        str | None, Option(metavar="NAME", help="For a loss: the model whose own outputs it reads.")
    ] = None,
    protocol: Annotated[str | None, Option(metavar="NAME", help="For a dataset: only this protocol.")] = None,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Run the contract checks that every built-in passes."""
    findings = fbpbench.check_plugin(
        name, model=model, protocol=protocol, workspace=fbpbench.Workspace(data_root, out, plugins)
    )
    failed = any(finding.problem for finding in findings)
    lines = [f"FAIL  {one.check}\n      {one.problem}" if one.problem else f"ok    {one.check}" for one in findings]
    return shared.reply(
        as_json, {"ok": not failed, "checks": list(map(asdict, findings))}, lambda: "\n".join(lines), failed
    )
