"""A sweep on a real one-node SLURM. `tox -e slurm` runs this inside a network namespace of its own."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support import predictions, start, wait_for, write

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=requeue_delay=1,batch_sched_delay=0,sched_interval=1
AuthInfo=cred_expire=5
KillWait=1
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=lab Nodes={host} State=UP
"""
SUITE = """
[slurm]
partition = "lab"
gpus = 0
cpus = 1
time = {minutes}

[[runs]]
dataset = "synthetic"
model = "lenet"
epochs = {epochs}
seed = {seeds}

[[fusions]]
fusion = "mean"
across_seeds = true
"""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def queue():
    return output("squeue", "--noheader", "--array", "--format=%i").split()


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    interfaces = json.loads(output("ip", "-json", "address"))
    assert not any(one["addr_info"] for one in interfaces), "Without authentication, SLURM must have its own network."
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
    folder = tmp_path_factory.mktemp("slurm")
    config = write(folder / "slurm.conf", CONFIG.format(host=socket.gethostname().partition(".")[0], folder=folder))
    os.environ |= {"SLURM_CONF": str(config), "OMP_NUM_THREADS": "1"}
    daemons = [
        subprocess.Popen([f"/usr/sbin/{name}", "-D"], stderr=subprocess.DEVNULL) for name in ("slurmctld", "slurmd")
    ]
    try:
        wait_for(lambda: output("sinfo", "--noheader", "--format=%t") == "idle", 60)
        yield
    finally:
        output("scancel", "--me")
        for daemon in daemons:
            daemon.terminate()
            daemon.wait()


def sweep(minutes=60, epochs=100, seeds=(0, 1, 2)):
    write("suite.toml", SUITE.format(minutes=minutes, epochs=epochs, seeds=list(seeds)))
    return start("sweep", "suite.toml", "--slurm", "--json")


def logs():
    return {log.name.removesuffix("_0_log.out"): log.read_text() for log in Path("runs/logs").glob("*_log.out")}


def training():
    return sorted(job for job, text in logs().items() if "Epoch 3/" in text)


def test_a_preempted_job_resumes_and_a_cancelled_one_is_reported(cli):
    process = sweep()
    wait_for(lambda: len(training()) == 2)
    preempted, cancelled = training()
    subprocess.run(["scancel", "--signal=USR2", preempted], check=True)
    subprocess.run(["scancel", cancelled], check=True)
    report = json.loads(process.communicate(timeout=400)[0])
    assert process.returncode == 1
    assert [failure["error"] for failure in report["failures"]] == [
        "The job was cancelled or killed.",
        "Not fused, since a member failed.",
    ]
    assert cancelled in report["failures"][0]["log"]
    assert "Resuming after epoch" in logs()[preempted]

    again = sweep()
    out, err = again.communicate(timeout=400)
    assert (again.returncode, "Submitted 1 job(s)" in err) == (0, True)
    local = cli.json("sweep", "suite.toml", "--out", "local", "--jobs", 2)
    assert list(map(predictions, json.loads(out)["results"])) == list(map(predictions, local["results"]))


def test_a_job_that_times_out_is_requeued_and_resumes(cli):
    process = sweep(minutes=1, epochs=100_000, seeds=[0])
    wait_for(lambda: any("timed-out" in text and "Resuming after epoch" in text for text in logs().values()), 400)
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    wait_for(lambda: not queue(), 30)  # Ctrl-C cancels what is left.


def test_a_partition_that_does_not_exist_gets_one_message(cli):
    write("suite.toml", SUITE.format(minutes=5, epochs=1, seeds=[0, 1]))
    assert "invalid partition" in cli.refuses("sweep", "suite.toml", "--slurm", "--partition", "nowhere").lower()
