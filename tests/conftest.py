import os
from pathlib import Path

import pytest
from hypothesis import settings

from support import Cli

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

REAL_DATA = Path(os.environ.get("FBPBENCH_DATA", "/no such folder")).absolute()
DETECTOR = os.environ.get("FBPBENCH_DETECTOR") or next(REAL_DATA.glob("*/face_detection_yunet*.onnx"), None)
DETECTOR = DETECTOR and Path(DETECTOR).absolute()
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """Tests see real data only by asking for it."""
    for name in ("FBPBENCH_DATA", "FBPBENCH_DETECTOR", "FBPBENCH_RUNS"):
        os.environ.pop(name, None)
    os.environ["FBPBENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """The command line, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    return Cli()


@pytest.fixture(scope="session")
def real_scut():
    if not any(REAL_DATA.glob("SCUT*/Images/AF1.jpg")):
        pytest.skip("FBPBENCH_DATA does not hold SCUT-FBP5500")
    return next(REAL_DATA.glob("SCUT*"))


@pytest.fixture(scope="session")
def real_fer():
    if not any(REAL_DATA.glob("*/fer2013.csv*")):
        pytest.skip("FBPBENCH_DATA does not hold FER2013")
    return REAL_DATA


@pytest.fixture
def detector(monkeypatch):
    if not DETECTOR:
        pytest.skip("neither FBPBENCH_DETECTOR nor FBPBENCH_DATA has the YuNet model")
    monkeypatch.setenv("FBPBENCH_DETECTOR", str(DETECTOR))


@pytest.fixture
def threads():
    """Sets torch's number of threads for one test."""
    import torch

    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
