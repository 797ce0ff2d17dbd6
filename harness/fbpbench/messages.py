"""Messages and progress on standard error: a live bar on a terminal, plain lines in a log."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SECONDS_BETWEEN_LINES = 30


def one_line(text: object) -> str:
    """Without line breaks, terminal escapes or marks that reverse the text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]", " ", str(text))


def inert(text: str) -> str:
    """Lines that cannot steer a terminal, even if they quote a stranger's record."""
    return "\n".join(map(one_line, text.splitlines()))


def say(message: str) -> None:
    print(inert(message), file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress_bar(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar by so many of `total` units."""
    if sys.stderr.isatty():
        from rich import progress
        from rich.console import Console

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
        )
        console = Console(stderr=True, markup=False, highlight=False)
        with progress.Progress(
            *columns, console=console, transient=True, redirect_stdout=False, speed_estimate_period=600
        ) as live:
            task = live.add_task(label, total=total, completed=done)
            yield lambda units: live.advance(task, units)
        return

    first, started = done, time.monotonic()
    last_line = started

    def advance(units: int) -> None:
        nonlocal done, last_line
        done += units
        now = time.monotonic()
        if now - last_line >= SECONDS_BETWEEN_LINES and first < done < total:
            last_line = now
            left = (now - started) / (done - first) * (total - done)
            say(f"{label}: {done / total:.0%}, {duration(left)} left")

    yield advance
