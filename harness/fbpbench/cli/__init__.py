"""The command line. A command parses its arguments, calls one function of the library, and prints."""

import errno
import functools
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any

import typer

from fbpbench.cli import (
    compare,
    data,
    evaluate,
    fuse,
    leaderboard,
    listing,
    plugin,
    predict,
    publish,
    run,
    score,
    show,
    sweep,
)
from fbpbench.cli.shared import Reply
from fbpbench.errors import InputError
from fbpbench.messages import say
from fbpbench.reports.text import one_line

OURS = {"fbpbench", "fbpbench_plugins", "fbpbench_datasets", "filelock", "safetensors", "numpy", "PIL", "matplotlib"}


def _group(description: str, commands: dict[str, Callable[..., Reply]]) -> typer.Typer:
    group = typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name, command in commands.items():
        group.command(name)(_printing(command))
    return group


def _printing(command: Callable[..., Reply]) -> Callable[..., None]:
    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        try:
            with redirect_stdout(sys.stderr):  # Whatever a plugin prints must not spoil the result.
                reply = command(**arguments)
        except InputError as error:
            say("\n".join(map(one_line, f"Error: {error}".splitlines())))  # It may quote a stranger's record.
            raise typer.Exit(2) from None
        except OSError as error:
            if not _is_about_files(error):
                raise
            say(f"Error: {error}. Finished results are safe; the same command goes on once that is put right.")
            raise typer.Exit(2) from None
        print(reply.text)
        raise typer.Exit(1 if reply.failed else 0)

    return wrapper


def _is_about_files(error: OSError) -> bool:
    """A full disk or a forbidden folder, as against a plugin's own mistake, which keeps its traceback."""
    modules = (
        frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in traceback.walk_tb(error.__traceback__)
    )
    return error.errno == errno.ENOSPC or all(name in OURS or name in sys.stdlib_module_names for name in modules)


app = _group(
    "Benchmarks for facial beauty prediction and expression recognition. Start with `fbpbench demo`.",
    {
        "run": run.run,
        "demo": sweep.demo,
        "fuse": fuse.fuse,
        "sweep": sweep.sweep,
        "score": score.score,
        "evaluate": evaluate.evaluate,
        "compare": compare.compare,
        "leaderboard": leaderboard.leaderboard,
        "publish": publish.publish,
        "predict": predict.predict,
        "list": listing.listing,
        "show": show.show,
    },
)
app.add_typer(
    _group(
        "Obtain and inspect datasets.",
        {"check": data.check, "download": data.download, "preview": data.preview, "splits": data.splits},
    ),
    name="data",
)
app.add_typer(_group("Write and check plugins.", {"new": plugin.new, "check": plugin.check}), name="plugin")


def main(arguments: Sequence[str] | None = None) -> None:
    if reconfigure := getattr(sys.stdout, "reconfigure", None):  # A console may not have every file name's script.
        reconfigure(errors="backslashreplace")
    app(arguments, prog_name="fbpbench")
