from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

from support import TINY, TINY_CLASSES, build, fresh, predictions

DRAWN = ("--dataset", "synthetic:samples=40", "--epochs", "1")


def test_rex_incep_is_the_papers_network():
    model, sizes = build("rex-incep"), []
    for branch in (model.body.resnext, model.body.inception):
        branch.backbone.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].shape[-1]))
    with torch.no_grad():
        features = model.body(torch.rand(1, 3, model.size, model.size))
    assert sizes == [224, 299]
    assert features.shape == (1, 2048)
    assert features.min() == 0
    assert round(sum(parameter.numel() for parameter in model.body.parameters()) / 1e6, 1) == 49.0


def test_one_switch_selects_the_papers_weights():
    assert build("rex-incep:size=80").weights == "resnext50_32x4d.a1h_in1k + inception_v3.tv_in1k"
    assert build("rex-incep:size=80,weights=paper").weights == "resnext50_32x4d.tv_in1k + inception_v3.tv_in1k"


def test_a_local_weights_file_is_used_and_known_by_its_content(cli):
    weights = timm.create_model("test_resnet").state_dict()
    for name in ("a.safetensors", "b.safetensors"):
        save_file(weights, name)

    def run(file):
        return cli.json(
            "run", *DRAWN, "--lr", "1e-12", "--model", f"timm:name=test_resnet,size=32,weights={Path(file).absolute()}"
        )

    first = run("a.safetensors")
    trained = load_file(Path(first["path"], "fold-1/weights.safetensors"))
    assert torch.allclose(trained["body.conv1.0.weight"], weights["conv1.0.weight"])
    assert str(Path.cwd()) not in Path(first["path"], "record.json").read_text()
    assert run("b.safetensors")["id"] == first["id"]
    save_file(timm.create_model("test_resnet").state_dict(), "b.safetensors")
    assert run("b.safetensors")["id"] != first["id"]


def test_weights_that_cannot_be_had_stop_the_run(cli, tmp_path):
    done = fresh("run", *DRAWN, "--model", "resnet18", status=2, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert "Cannot load the pretrained weights resnet18.a1_in1k" in done.stderr
    assert "Traceback" not in done.stderr
    assert "No weights file or tag 'gone.pth'" in cli.refuses("run", *DRAWN, "--model", "resnet18:weights=gone.pth")
    save_file(timm.create_model("test_resnet").state_dict(), "other.safetensors")
    assert "Cannot load" in cli.refuses("run", *DRAWN, "--model", "resnet18:weights=other.safetensors")


def test_a_size_that_a_model_cannot_take_is_refused(cli):
    assert "cannot take 48 pixels" in cli.refuses("run", *DRAWN, "--model", "inception-v3:weights=none,size=48")


def test_freezing_and_layer_decay():
    model = build("timm:name=test_vit,size=32,freeze=2,decay=0.5,pool=both")
    named = dict(model.body.transformer.named_parameters())
    factor = {id(parameter): factor for parameters, factor in model.groups for parameter in parameters}
    assert [named[f"blocks.{block}.mlp.fc1.weight"].requires_grad for block in range(4)] == [False, False, True, True]
    assert not named["pos_embed"].requires_grad
    assert [factor[id(named[f"blocks.{block}.mlp.fc1.weight"])] for block in (3, 4, 5)] == [0.25, 0.5, 1]


@pytest.mark.parametrize("optimizer", ["adagrad", "adam", "sgd", "adamw"])
def test_each_optimisers_default_rate_learns(cli, optimizer):
    run = cli.json("run", "--dataset", "synthetic-expressions", "--model", "lenet", "--optimizer", optimizer)
    assert run["metrics"]["accuracy"] > 0.7


@pytest.mark.parametrize("model", ["geometric-linear", "geometric-gaussian", "geometric-svr"])
def test_the_shallow_baselines_learn_from_landmarks(cli, model):
    assert cli.json("run", "--dataset", "synthetic:samples=300", "--model", model)["metrics"]["pc"] > 0.8
    assert "Leave out --loss" in cli.refuses("run", "--dataset", "synthetic", "--model", model, "--loss", "l1")


@pytest.mark.parametrize(("data", "metric", "least"), [(TINY, "pc", 0.5), (TINY_CLASSES, "accuracy", 0.4)])
def test_a_probe_learns_and_embeds_once_for_all_folds(cli, monkeypatch, data, metric, least):
    from fbpbench_plugins.models.probe import Frozen

    embedded, forward = [], Frozen.forward
    monkeypatch.setattr(Frozen, "forward", lambda self, images: embedded.append(len(images)) or forward(self, images))
    run = cli.json("run", *data[:2], "--protocol", "5-fold", "--model", "probe:name=test_resnet,weights=none,size=64")
    assert run["metrics"][metric] > least
    assert sum(embedded) == sum(fold["n_test"] for fold in run["folds"])


def test_the_head_stays_in_float32_under_mixed_precision(cli):
    scores = predictions(
        cli.json("run", "--dataset", "synthetic", "--model", "lenet", "--epochs", 1, "--precision", "bf16")
    )
    assert len(set(scores.values())) > 0.98 * len(scores)


def test_a_weights_file_is_never_unpickled_freely(cli):
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung"),)

    torch.save({"state_dict": Trap()}, "trap.pth")
    assert "Cannot load" in cli.refuses("run", *DRAWN[:2], "--model", "probe:name=test_resnet,weights=trap.pth")
    assert not Path("sprung").exists()


def test_a_probe_refuses_to_predict_with_other_weights_than_it_was_fitted_on(cli):
    torch.save(timm.create_model("test_resnet").state_dict(), "own.pth")
    run = cli.json("run", *DRAWN[:2], "--model", "probe:name=test_resnet,size=32,weights=own.pth")
    assert cli.json("evaluate", run["id"], *DRAWN[:2])["metrics"]["mae"] == pytest.approx(
        run["metrics"]["mae"], abs=0.02
    )
    torch.save(timm.create_model("test_resnet").state_dict(), "own.pth")
    assert "unchanged" in cli.refuses("evaluate", run["id"], *DRAWN[:2], "--force")


def test_dinov2_keeps_its_lower_blocks_and_takes_any_size():
    model, tokens = build("dinov2-small:size=56,depth=5,freeze=2"), []
    blocks = model.body.transformer.blocks
    blocks[0].register_forward_pre_hook(lambda _, inputs: tokens.append(inputs[0].shape[1]))
    for size in (56, 30):
        assert model.body(torch.rand(2, 3, size, size)).shape == (2, 768)
    assert tokens == [1 + 16, 1 + 9]
    assert [block.mlp.fc1.weight.requires_grad for block in blocks] == [False, False, True, True, True]
