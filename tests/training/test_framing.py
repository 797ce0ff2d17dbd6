"""A recipe's `margin`, seen from inside a plugin's model."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import trees
from support import TINY, predictions, write

SPY = """
import fbpbench
import numpy as np
from torch import nn

class Body(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(4), nn.Flatten())

    def forward(self, images):
        np.save("seen", images[-1].numpy())
        return self.layers(images)

@fbpbench.hookimpl
def fbpbench_models():
    return [fbpbench.ModelEntry("spy", "", lambda task: fbpbench.Model(Body(), 64, 48, mean=[0] * 3, std=[1] * 3))]
"""


def spy(cli, recipe, *options):
    common = ("--plugin", write("spy.py", SPY), "--device", "cpu")
    return cli.json("run", "--model", "spy", "--recipe", write("r.toml", recipe), *common, *options)


def test_a_margin_of_a_half_shows_the_box_in_the_middle_half(cli):
    trees.scut("data/scut")
    for file in Path("data/scut/Images").iterdir():
        width, height = Image.open(file).size
        ramps = np.broadcast_arrays(np.linspace(0, 255, width), np.linspace(0, 255, height)[:, None], len(file.name))
        Image.fromarray(np.dstack(ramps).astype(np.uint8)).save(file, quality=100)
    spy(cli, "epochs = 1")
    tight = np.load("seen.npy").reshape(3, 24, 2, 24, 2).mean((2, 4))
    spy(cli, "epochs = 1\nmargin = 0.5")
    assert np.load("seen.npy")[:, 12:36, 12:36] == pytest.approx(tight, abs=0.015)


def test_the_margin_travels_with_the_weights(cli):
    write("r.toml", "epochs = 3\nlr = 1e-3\nmargin = 0.3")
    run = cli.json("run", *TINY[:4], "--recipe", "r.toml")
    assert predictions(cli.json("evaluate", run["id"], *TINY[:2])) == pytest.approx(predictions(run), abs=1e-4)
    still = write("still.toml", "epochs = 1\nlr = 1e-12")
    again = cli.json("show", cli.json("run", *TINY[:2], "--init", run["id"], "--recipe", still)["id"])
    assert '"margin":0.3' in Path(again["path"], "record.json").read_text().replace(" ", "")


def test_photos_are_cut_with_the_runs_margin(cli, real_scut, detector):
    options = ("--data-root", real_scut, "--limit", 4)
    run = spy(cli, "epochs = 1\nmargin = 0.3", *options)
    wide, photo = np.load("seen.npy"), real_scut / "Images" / list(predictions(run))[-1]
    spy(cli, "epochs = 1", *options)
    tight = np.load("seen.npy")
    cli("predict", run["id"], photo, "--plugin", "spy.py", "--device", "cpu")
    assert np.abs(np.load("seen.npy") - wide).mean() < np.abs(np.load("seen.npy") - tight).mean() / 2
