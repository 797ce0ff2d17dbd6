"""`fbpbench leaderboard` in a new process, on one table of many rows."""

import json
from pathlib import Path

import numpy as np
import pytest

from support import TINY, fresh, write


@pytest.mark.parametrize("count", [250, 1000, 10_000])
def test_building_a_board(benchmark, cli, count):
    record, random = (
        json.loads(Path(cli.json("run", *TINY)["path"], "record.json").read_text()),
        np.random.default_rng(0),
    )
    for number in range(count):
        value = random.normal(0.9, 0.005)
        record |= {
            "id": f"{number:012x}",
            "method": f"{number:012x}",
            "name": f"method {number}",
            "seconds": 1 + number,
        }
        record["score"]["metrics"]["pc"], record["score"]["resamples"] = (
            value,
            random.normal(value, 0.004, 1000).round(7).tolist(),
        )
        write(f"results/{record['id']}/record.json", json.dumps(record))
    benchmark.pedantic(fresh, ["leaderboard", "--results", "results"], rounds=3)
    assert Path("leaderboards/synthetic.md").read_text("utf-8").count("\n### 0") == count
