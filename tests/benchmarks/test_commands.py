"""Each command once, in a new process, on SCUT-FBP5500's images as a table, and on ten altered copies of each."""

import json
import shutil
import time
from pathlib import Path

import pytest

from support import fresh, write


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
        started = time.perf_counter()
        result = json.loads(fresh(*arguments, "--json", status=status, FBPBENCH_CACHE="cache").stdout)
        print(f"\n{len(rows)} images, {label}: {time.perf_counter() - started:.1f} s", end="")
        return result

    data = ("--dataset", "table:file=own/r.csv", "--protocol", "80-20")
    run = ("run", *data, "--model", "lenet", "--recipe", "tiny", "--epochs", 1)
    first = timed("a first run", *run)
    second = timed("a second run", *run, "--seed", 1)
    assert timed("a finished run", *run) == first
    timed("fuse", "fuse", first["id"], second["id"])
    assert timed("score", "score", first["folds"][0]["predictions"], *data)["metrics"] == first["metrics"]
    # The copies have the same pixels and cross the splits, so the check must fail.
    assert timed("data check", "data", "check", *data[1:], status=int(copies > 1))["samples"] == len(rows)
    for count in (1, 1000) if copies == 1 else ():
        timed(
            f"predict {count}", "predict", first["id"], "--crop", "detect", *sorted(Path("own").glob("*.jpg"))[:count]
        )
    shutil.rmtree("own")
