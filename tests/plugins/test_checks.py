import pytest

import fbpbench
from support import write

LISTED = fbpbench.list_plugins()
NEEDED = {"timm": "timm:name=test_vit", "probe": "probe:name=test_vit", "fuzzy-pso": "fuzzy-pso:iterations=20"}
BUILT_IN = [row["name"] for kind in ("models", "losses", "fusions") for row in LISTED[kind]]


@pytest.mark.parametrize(
    "name", [*BUILT_IN, "fuzzy-pso:prune=true,iterations=20", "synthetic", "synthetic-expressions"]
)
def test_every_built_in_keeps_the_contract(cli, name):
    """The datasets that need files are checked on generated trees, in their own tests."""
    assert len(cli.json("plugin", "check", NEEDED.get(name, name))["checks"]) >= 4


HEAD = "import numpy as np, torch, fbpbench\nfrom torch import nn\n"
BODY = """
class Body(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.loose = nn.Linear(192, 4), torch.randn(4)
    def forward(self, x):
        y = self.linear(x.flatten(1))
        return {}
make = lambda task: fbpbench.Model(Body(), 4, 8)
"""
ERROR = "make = lambda task: lambda o, b, p: (lambda e: {})(o.prediction - b.target)"
SAMPLES = (
    "samples = [fbpbench.Sample(str(n), np.full((8, 8), n, np.uint8), n, subject=str(n // 2)) for n in range(8)]\n"
)
FOLD = SAMPLES + "make = lambda request: fbpbench.Dataset(samples, [fbpbench.Fold(train=list({}), test=list({}))])"
WRONG = [
    ("models", BODY.format("y[:, :3]"), "shapes", "correct `features`"),
    ("models", BODY.format("y - y.mean(0)"), "a batch of one", "rest of its batch"),
    ("models", BODY.format("y.detach()"), "finite gradients", "Remove detach()"),
    ("models", BODY.format("(y * 0).sqrt()"), "finite gradients", "Guard every"),
    ("models", BODY.format("y + self.loose"), "saves and loads", "registered buffers"),
    ("models", BODY.format("y + y.new(np.random.default_rng().random(y.shape))"), "repeats under a seed", "unseeded"),
    ("losses", ERROR.format("e.abs()"), "returns one number", ".mean()"),
    ("losses", ERROR.format("e.square().mean().sqrt()"), "finite gradients at zero error", "Guard every"),
    ("losses", ERROR.format("e[0] - e[1]"), "a batch of one", "IndexError"),
    ("fusions", "make = lambda task: fbpbench.Fusion(lambda p, fitted: p.mean(1))", "shapes", "one for each sample"),
    ("fusions", "make = lambda task: fbpbench.Fusion(lambda p, f: p.mean(0) - p.mean())", "a batch of one", "in fit"),
    ("fusions", "make = lambda task: fbpbench.Fusion(lambda p, f: p[0], lambda p, y: {'a': np})", "shapes", "pickled"),
    ("datasets", FOLD.format("'0123'", "'345'"), "sound samples and disjoint splits", "must not overlap"),
    ("datasets", FOLD.format("'012'", "'345'"), "sound samples and disjoint splits", "Subjects must not cross"),
]


@pytest.mark.parametrize(("kind", "source", "check", "cure"), WRONG, ids=[f"{w[0]}: {w[3]}" for w in WRONG])
def test_a_wrong_plugin_fails_and_is_told_what_to_change(cli, kind, source, check, cure):
    entry = {"models": "Model", "losses": "Loss", "fusions": "Fusion", "datasets": "Dataset"}[kind]
    made = f"fbpbench.{entry}Entry('wrong', '', make, tasks=['regression'])"
    hook = f"@fbpbench.hookimpl\ndef fbpbench_{kind}():\n    return [{made}]"
    write("wrong.py", f"{HEAD}{source}\n{hook}")
    report = cli.json("plugin", "check", "wrong", "--plugin", "wrong.py", status=1)
    problems = {one["check"].partition(": ")[2]: one["problem"] for one in report["checks"]}
    assert cure in problems[check]
