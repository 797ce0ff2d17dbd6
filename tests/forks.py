"""Commands in processes that can be killed or starved. They fork from one that has imported torch already."""

import contextlib
import errno
import io
import itertools
import multiprocessing
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from fbpbench.cli import main
from support import Result

needs_fork = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, signals and resource limits")
PRELOADED = ["pytest", "torch._dynamo", "fbpbench.cli", "fbpbench.actions.run", "fbpbench.training.networks"]
CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.link", "os.chmod", "os.utime", "os.truncate")


def forked(*commands, prepare=None):
    """Run commands one after another until one fails. `prepare` is called first, in the new process."""
    return together([commands], prepare)[0]


def together(sequences, prepare=None):
    """The same for several sequences of commands, all at once."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    gate, started = context.Barrier(len(sequences)), []
    for commands in sequences:
        reader, writer = context.Pipe(duplex=False)
        process = context.Process(target=_perform, args=(commands, prepare, dict(os.environ), gate, writer))
        process.start()
        writer.close()
        started.append((process, reader))
    return [_outcome(*pair) for pair in started]


def _outcome(process, reader):
    texts = {"out": "", "err": ""}
    with contextlib.suppress(EOFError):
        while True:
            stream, text = reader.recv()
            texts[stream] += text
    process.join()
    return Result(process.exitcode, **texts)


class _Sent(io.TextIOBase):
    """Output goes through a pipe, which outlives a kill and is no file that a limit could hit."""

    def __init__(self, stream, writer):
        self.stream, self.writer = stream, writer

    def write(self, text):
        self.writer.send((self.stream, text))
        return len(text)


def _perform(commands, prepare, environment, gate, writer):
    os.environ.clear()
    os.environ.update(environment)
    sys.dont_write_bytecode = True
    sys.stdout, sys.stderr = _Sent("out", writer), _Sent("err", writer)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gate.wait()
    if prepare:
        prepare()
    for command in commands:
        try:
            main([str(word) for word in command])
        except SystemExit as exit:
            if exit.code:
                raise


def on_each_change(react):
    """Call `react(path)` just before this process changes anything under the working folder."""
    home = Path.cwd()

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in CHANGES) and isinstance(arguments[0], str | Path):
            path = home / arguments[0]
            if path.is_relative_to(home) and not (event == "os.mkdir" and path.exists()):
                react(path.relative_to(home))

    sys.addaudithook(hook)


def list_changes():
    on_each_change(lambda path: print("Changing", path.as_posix(), file=sys.stderr))


def signal_at_change(name, number):
    count = itertools.count()
    on_each_change(lambda path: next(count) == number and signal.raise_signal(getattr(signal, name)))


def read_only(folder):
    """File modes would not do, since they do not bind root."""

    def refuse(path):
        if path.is_relative_to(folder):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))

    on_each_change(refuse)


def limit_files(size, fatal=False):
    """A write past `size` bytes fails as on a full disk, or kills the process halfway through the file."""
    import resource

    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def limit_memory(megabytes):
    """Beyond what the process holds already."""
    import resource

    held = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10
    resource.setrlimit(resource.RLIMIT_DATA, (held + (megabytes << 20),) * 2)
