"""Each command once, in a new process, on SCUT-FBP5500's images as a table, and on ten altered copies of each."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support import command, write

STOP_AT_THE_FIRST_STEP = """
import os
import fbpbench

def stop(outputs, batch, progress):
    os.write(1, b"{}")
    os._exit(0)

@fbpbench.hookimpl
def fbpbench_losses():
    return [fbpbench.LossEntry("stop", "Ends the process", lambda task: stop)]
"""


def measured(arguments):
    """Status, output, seconds, and the peak of private memory in MB, which leaves out mapped files."""
    started, peak = time.perf_counter(), 0
    with Path("out").open("w") as out:
        environment = os.environ | {"FBPBENCH_CACHE": "cache"}
        process = subprocess.Popen(command(*arguments), stdout=out, stderr=subprocess.DEVNULL, env=environment)
        while process.poll() is None:
            if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak = max(peak, int(found[1]) >> 10)
            time.sleep(0.01)
    return process.returncode, Path("out").read_text(), time.perf_counter() - started, peak


@pytest.mark.skipif(not Path("/proc").exists(), reason="reads memory from /proc")
@pytest.mark.parametrize("copies", [1, 10])
def test_commands(cli, real_scut, detector, copies):
    rows = []
    Path("own").mkdir()
    for name, score in map(str.split, (real_scut / "train_test_files/All_labels.txt").read_text().splitlines()):
        image = (real_scut / "Images" / name).read_bytes()
        for copy in range(copies):
            Path(f"own/{copy}-{name}").write_bytes(image + bytes([copy]))
            rows.append(f"{copy}-{name},{score}\n")
    write("own/r.csv", "".join(rows))
    time.sleep(2)  # Hashes of files as new as that are not remembered.

    def timed(label, *arguments, status=0):
        ended, out, seconds, peak = measured([*arguments, "--json"])
        assert ended == status
        print(f"\n{len(rows)} images, {label}: {seconds:.1f} s, {peak} MB", end="")
        return json.loads(out)

    data = ("--dataset", "table:file=own/r.csv", "--protocol", "80-20")
    run = ("run", *data, "--model", "lenet", "--recipe", "tiny", "--epochs", 1)
    start = (*run, "--loss", "stop", "--plugin", write("stop.py", STOP_AT_THE_FIRST_STEP))
    timed("up to the first step, with hashing and cropping", *start)
    timed("up to the first step again", *start)
    first = timed("a run", *run)
    second = timed("another seed", *run, "--seed", 1)
    assert timed("a finished run", *run) == first
    suite = write("suite.toml", '[[runs]]\nmodel = "lenet"\nseed = [0, 1]\n')
    timed("a finished sweep of two runs", "sweep", suite, *data, *run[-4:])
    timed("fuse", "fuse", first["id"], second["id"])
    assert timed("score", "score", first["folds"][0]["predictions"], *data)["metrics"] == first["metrics"]
    # The copies have the same pixels and cross the splits, so the check must fail.
    assert timed("data check", "data", "check", *data[1:], status=int(copies > 1))["samples"] == len(rows)
    for count in (1, 1000) if copies == 1 else ():
        timed(
            f"predict {count}", "predict", first["id"], "--crop", "detect", *sorted(Path("own").glob("*.jpg"))[:count]
        )
    shutil.rmtree("own")
