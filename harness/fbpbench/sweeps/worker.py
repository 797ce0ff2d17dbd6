"""A process that trains units one after another, so that torch is imported once. `local` starts it."""

import json
import os
import queue
import signal
import sys
import threading
from pathlib import Path

from fbpbench.actions.workspace import Workspace
from fbpbench.sweeps.unit import Unit, perform


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The sweep ends its workers itself.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    # On Windows, a thread that waits on standard input blocks the loading of libraries, so the pipe moves off it.
    pipe = os.fdopen(os.dup(sys.stdin.fileno()))
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    orders: queue.Queue[str] = queue.Queue()

    def listen() -> None:
        for line in pipe:
            orders.put(line)
        os._exit(0)  # The pipe closes however the sweep ends, even by SIGKILL, so no worker outlives it.

    threading.Thread(target=listen, daemon=True).start()
    workspace = Workspace(**json.loads(orders.get()))
    while True:
        order = json.loads(orders.get())
        with Path(order["log"]).open("a") as log:
            for stream in (sys.stdout, sys.stderr):
                stream.flush()
                os.dup2(log.fileno(), stream.fileno())
        print(json.dumps(perform(Unit(**order["unit"]), workspace, order["device"])), file=replies, flush=True)


if __name__ == "__main__":
    serve()
