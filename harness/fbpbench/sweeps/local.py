"""Training units on this machine: a process for each GPU, or several."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from fbpbench.actions.workspace import Workspace
from fbpbench.data.crops import cores
from fbpbench.sweeps.unit import Failure, Unit


class Worker:
    def __init__(self, workspace: Workspace, threads: int | None) -> None:
        environment = (
            os.environ
            | {"PYTHONIOENCODING": "utf-8:backslashreplace"}
            | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
        )
        command = [sys.executable, "-P", "-m", "fbpbench.sweeps.worker"]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )
        self._send(workspace.arguments())

    def perform(self, unit: Unit, device: str | None, log: Path) -> str | None:
        assert self.process.stdout is not None
        self._send({"unit": asdict(unit), "device": device, "log": str(log)})
        if reply := self.process.stdout.readline():
            error: str | None = json.loads(reply)
            return error
        return f"Its process died with status {self.process.wait()}. A status of -9 often means too little memory."

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # A broken pipe, which is EINVAL on Windows. The missing reply reports it.
            print(json.dumps(message), file=self.process.stdin, flush=True)


def slots(units: Sequence[Unit], jobs: int) -> list[str | None]:
    """A device for each worker. None leaves the choice to the run."""
    gpus = 0
    if any(unit.options["device"] in ("auto", "cuda") for unit in units):
        from fbpbench.training.devices import gpu_count

        gpus = gpu_count()
    devices: list[str | None] = [f"cuda:{index}" for index in range(gpus)]
    return (devices or [None]) * jobs


def run_locally(
    units: Sequence[Unit], workspace: Workspace, jobs: int, logs: Path, report: Callable[[Unit, Failure | None], None]
) -> None:
    devices, waiting = slots(units, jobs), deque(units)
    threads = max(cores() // len(devices), 1) if len(devices) > 1 else None
    workers: list[Worker] = []
    lock, stopping = threading.Lock(), threading.Event()

    def work(device: str | None) -> None:
        worker = None
        while True:
            with lock:
                if stopping.is_set() or not waiting:
                    return
                unit = waiting.popleft()
                if worker is None:
                    workers.append(worker := Worker(workspace, threads))
            log = logs / f"{unit.id}-fold-{unit.fold}.log"
            error = worker.perform(unit, device, log)
            if error:  # A fault may have left the process or its GPU unusable.
                worker.stop()
                worker = None
            with lock:
                if not stopping.is_set():
                    report(unit, Failure(str(unit), error, str(log)) if error else None)

    with ThreadPoolExecutor(len(devices)) as pool:
        try:
            list(pool.map(work, devices))
        finally:
            with lock:
                stopping.set()
                for worker in workers:
                    worker.stop()
