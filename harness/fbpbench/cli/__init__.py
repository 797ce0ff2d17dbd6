"""The command line. A command parses its arguments, calls one function of the library, and prints."""

import errno
import functools
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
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
from fbpbench.errors import InputError, explained_memory_errors
from fbpbench.messages import inert, say

OURS = {"fbpbench", "fbpbench_plugins", "fbpbench_datasets", "filelock", "safetensors", "numpy", "PIL", "matplotlib"}
DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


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
            # Whatever a plugin prints must not spoil the result.
            with redirect_stdout(sys.stderr), explained_memory_errors():
                reply = command(**arguments)
        except InputError as error:
            say(f"Error: {error}")
            raise typer.Exit(2) from None
        except OSError as error:
            if not _is_about_files(error):
                raise
            say(f"Error: {error}. Finished results are safe; the same command goes on once that is put right.")
            raise typer.Exit(2) from None
        _print(reply.text)
        raise typer.Exit(1 if reply.failed else 0)

    return wrapper


def _print(text: str) -> None:
    try:
        print(inert(text) if sys.stdout.isatty() else text, flush=True)  # CSV keeps every character of a name.
    except OSError as error:
        if error.errno not in DISK_FAULTS:
            raise
        with suppress(OSError):  # Or Python would try again as it exits.
            sys.stdout.close()
        say(f"Error: Cannot print the result: {error}. Make room, and repeat the command.")
        raise typer.Exit(2) from None


def _is_about_files(error: OSError) -> bool:
    """A full disk or a forbidden folder, as against a plugin's own mistake, which keeps its traceback."""
    modules = (
        frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in traceback.walk_tb(error.__traceback__)
    )
    return error.errno in DISK_FAULTS or all(name in OURS or name in sys.stdlib_module_names for name in modules)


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
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        # Redirected output is UTF-8 like every file written, whatever the code page. A console may lack a script.
        chosen = sys.stdout.isatty() or os.environ.get("PYTHONIOENCODING")
        reconfigure(encoding=None if chosen else "utf-8", errors="backslashreplace")
    app(arguments, prog_name="fbpbench")
