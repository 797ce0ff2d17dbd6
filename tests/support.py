"""Calling the command line as users do, and reading what it writes."""

import contextlib
import csv
import io
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import fbpbench
from fbpbench.cli import main

ROOT = Path(__file__).parents[1]
WORKED = json.loads((ROOT / "tests/fixtures/worked-examples.json").read_text())
TINY = ("--dataset", "synthetic:samples=120", "--model", "lenet", "--epochs", "2")
TINY_CLASSES = ("--dataset", "synthetic-expressions:samples=160", "--model", "lenet", "--epochs", "2")


@dataclass
class Result:
    status: int
    out: str
    err: str


class Stream(io.StringIO):
    """A test can make it pass for a terminal."""


class Cli:
    def call(self, *arguments):
        out, err = Stream(), Stream()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                main([str(argument) for argument in arguments])
            except SystemExit as exit:
                return Result(exit.code, out.getvalue(), err.getvalue())

    def __call__(self, *arguments, status=0):
        result = self.call(*arguments)
        assert result.status == status, result.err + result.out
        return result

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).out)

    def refuses(self, *arguments):
        """The one message of a command that must stop with status 2."""
        result = self(*arguments, status=2)
        assert result.out == ""
        assert result.err.count("Error: ") >= 1
        return result.err.partition("Error: ")[2]


def build(spec):
    """A built-in model for regression, without pretrained weights."""
    task = fbpbench.Task("regression", pretrained=False)
    return fbpbench.Workspace().registry.resolve(fbpbench.ModelEntry, spec).build(task)


def command(*arguments):
    return [sys.executable, "-m", "fbpbench", *map(str, arguments)]


def fresh(*arguments, status=0, **environment):
    """A command in a new process."""
    done = subprocess.run(command(*arguments), capture_output=True, encoding="utf-8", env=os.environ | environment)
    assert done.returncode == status, done.stderr + done.stdout
    return done


def _hear_ctrl_c():
    """A shell's background job ignores it, and its children would inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start(*arguments):
    return subprocess.Popen(
        command(*arguments),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=_hear_ctrl_c if os.name == "posix" else None,
    )


def imported_by(*arguments):
    lines = fresh(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines if line.startswith("import time")}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def pip_install(package, target):
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, package], check=True, capture_output=True)


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def rows_of(run, split="test"):
    return [row for fold in run["folds"] for row in read_csv(fold["predictions"]) if row["split"] == split]


def predictions(run, split="test"):
    return {row["id"]: float(row["prediction"]) for row in rows_of(run, split)}


def history(run, fold=1):
    return read_csv(Path(run["path"], f"fold-{fold}", "history.csv"))


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
    return path
