"""Where and with what a result was made."""

import platform
import re
import subprocess
import sys
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from fbpbench.results.record import Machine

PACKAGES = ("fbpbench", "torch", "timm", "numpy", "scikit-learn")


def describe_machine(device: str = "cpu", hardware: str | None = None, precision: str | None = None) -> Machine:
    return Machine(
        device=device,
        hardware=hardware or processor(),
        precision=precision,
        peak_memory_mb=_peak_memory_mb(),
        versions={"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
        git_commit=_git_commit(),
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def _peak_memory_mb() -> int | None:
    """Of the whole process, mapped crops included."""
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)


def _git_commit() -> str | None:
    """The working folder's commit, which is where a researcher's own code lives.

    Asking git for uncommitted edits too would run the hooks and filters of whatever repository this is.
    """
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    except OSError:
        return None
    return done.stdout.decode().strip() or None
