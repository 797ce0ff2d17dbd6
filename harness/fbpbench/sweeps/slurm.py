"""Training units as SLURM job arrays, through submitit."""

import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fbpbench.actions.workspace import Workspace
from fbpbench.errors import InputError
from fbpbench.messages import say
from fbpbench.results.store import finished_fold
from fbpbench.sweeps.suite import Slurm
from fbpbench.sweeps.unit import Failure, Unit, perform

ARRAY_SIZE = 1000  # SLURM's default MaxArraySize is 1001.
POLL_SECONDS = (2, 30)  # At first, and at most.
SILENT_SECONDS = 600  # How long squeue may fail before the sweep stops waiting.
POLLS_ABSENT = 2  # A job's files can reach a shared file system after it has left the queue.


class Requeued:
    """submitit requeues a pre-empted or timed-out job that has `checkpoint`. The fold resumes by itself."""

    def __call__(self, unit: Unit, workspace: dict[str, Any]) -> str | None:
        return perform(unit, Workspace(**workspace))

    def checkpoint(self, *arguments: Any) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, *arguments)


def run_on_slurm(
    units: Sequence[Unit],
    workspace: Workspace,
    slurm: Slurm,
    logs: Path,
    report: Callable[[Unit, Failure | None], None],
) -> None:
    try:
        import submitit
    except ImportError:
        raise InputError(
            '--slurm needs submitit. Install fbpbench with its slurm extra: pip install ".[slurm]".'
        ) from None
    if not all(map(shutil.which, ("sbatch", "srun", "squeue", "scancel"))):
        raise InputError("--slurm needs sbatch, srun, squeue and scancel. Start the sweep on the cluster's login node.")
    executor = submitit.SlurmExecutor(logs, max_num_timeout=slurm.requeues)
    settings = {
        "job_name": "fbpbench",
        "partition": slurm.partition,
        "time": slurm.time,
        "gpus_per_node": slurm.gpus or None,
        "cpus_per_task": slurm.cpus,
        "mem": slurm.memory,
        "account": slurm.account,
        "array_parallelism": slurm.parallel,
        "setup": slurm.setup,
        "additional_parameters": slurm.extra,
        "stderr_to_stdout": True,
        "signal_delay_s": min(90, 15 * slurm.time),
    }
    executor.update_parameters(**{key: value for key, value in settings.items() if value is not None})
    running: dict[str, tuple[Unit, Any]] = {}
    try:
        for start in range(0, len(units), ARRAY_SIZE):
            part = units[start : start + ARRAY_SIZE]
            jobs = executor.map_array(Requeued(), part, [workspace.arguments()] * len(part))
            running |= {job.job_id: (unit, job) for unit, job in zip(part, jobs, strict=True)}
            say(f"Submitted {len(jobs)} job(s) as {jobs[0].job_id.partition('_')[0]}. Logs are in {logs}.")
        _wait(running, workspace, report)
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"SLURM refused the jobs: {str(error).strip()}") from None
    finally:
        if running:
            subprocess.run(["scancel", *{id.partition("_")[0] for id in running}], check=False)


def _wait(
    running: dict[str, tuple[Unit, Any]], workspace: Workspace, report: Callable[[Unit, Failure | None], None]
) -> None:
    """Ask squeue, not submitit: without sacct, that never learns of a killed job."""
    absent = dict.fromkeys(running, 0)
    pause, answered = float(POLL_SECONDS[0]), time.monotonic()
    while running:
        time.sleep(pause)
        pause = min(1.1 * pause, POLL_SECONDS[1])
        queue = subprocess.run(
            ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"], capture_output=True, text=True
        )
        if queue.returncode:
            if time.monotonic() - answered > SILENT_SECONDS:
                raise InputError(f"squeue has failed for {SILENT_SECONDS // 60} minutes: {queue.stderr.strip()}")
            continue
        answered, queued = time.monotonic(), set(queue.stdout.split())
        for id, (unit, job) in list(running.items()):
            absent[id] = 0 if id in queued else absent[id] + 1
            finished = absent[id] and finished_fold(workspace.out / unit.id, unit.fold)
            if finished or absent[id] >= POLLS_ABSENT:
                del running[id]
                report(unit, None if finished else Failure(str(unit), _cause(job), str(job.paths.stdout)))


def _cause(job: Any) -> str:
    if not job.paths.result_pickle.exists():
        return "The job was cancelled or killed."
    try:
        return str(job.result())
    except RuntimeError as error:
        return next((line for line in str(error).splitlines() if "not requeued" in line), "The job failed.").strip()
