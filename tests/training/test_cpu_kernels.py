"""Mixed precision on a CPU swaps kernels under a plugin's model. PyTorch's own, in float64, say what is right."""

import copy
import random

import pytest
import timm
import torch
from torch import nn
from torch.nn import functional

from fbpbench.training.devices import choose_hardware
from support import TINY, predictions, write

CHECKPOINTED = """
import timm
import fbpbench

def build(task, name, again):
    body = timm.create_model(name, num_classes=0)
    body.set_grad_checkpointing(again)
    return fbpbench.Model(body, body.num_features, 160)

@fbpbench.hookimpl
def fbpbench_models():
    return [fbpbench.ModelEntry("thrifty", "Recomputes", build, options={"name": "", "again": False})]
"""


def outputs_and_gradients(module, inputs, mixed, call=None, order=1):
    module = copy.deepcopy(module).to(torch.float32 if mixed else torch.float64)
    inputs = inputs.to(torch.float32 if mixed else torch.float64, copy=True).requires_grad_()
    with choose_hardware("cpu", "bf16" if mixed else "fp32").autocast():
        outputs = call(module, inputs) if call else module(inputs)
    probe = torch.randn(outputs.shape, generator=torch.Generator().manual_seed(0)).abs()
    value = (outputs.to(inputs.dtype).square() * probe).sum()
    if order == 2:
        value = torch.autograd.grad(value, inputs, create_graph=True)[0].square().sum()
    return [outputs, *torch.autograd.grad(value, [inputs, *module.parameters()])]


def assert_follows_float64(module, inputs, **how):
    exact, mixed = (outputs_and_gradients(module, inputs, mixed, **how) for mixed in (False, True))
    assert mixed[0].dtype == torch.bfloat16
    for wanted, found in zip(exact, mixed, strict=True):
        assert found.shape == wanted.shape
        assert (found - wanted).norm() <= 0.03 * wanted.norm(), module


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(
    ("channels", "filters", "groups"),
    [(6, 40, 1), (1, 24, 1), (80, 5, 1), (12, 12, 12), (6, 12, 6), (32, 32, 8), (32, 48, 16), (12, 12, 3)],
)
def test_any_convolution_keeps_its_outputs_and_gradients(channels, filters, groups, order):
    draw = random.Random(channels * filters + order)
    torch.manual_seed(0)
    for _ in range(25):
        kernel, stride, dilation, padding = (
            (draw.choice(among), draw.choice(among)) if draw.random() < 0.5 else draw.choice(among)
            for among in ([1, 1, 2, 3, 5], [1, 1, 2, 3], [1, 1, 1, 2], [0, 0, 1, 2])
        )
        layer = nn.Conv2d(channels, filters, kernel, stride, padding, dilation, groups, bias=draw.random() < 0.5)
        reach = [gap * (size - 1) + 1 for gap, size in zip(layer.dilation, layer.kernel_size, strict=True)]
        maps = torch.randn(draw.choice([1, 3]), channels, *(size + draw.randrange(1, 7) for size in reach)) + 1
        layout = draw.choice([torch.channels_last, torch.contiguous_format])
        assert_follows_float64(layer.to(memory_format=layout), maps.contiguous(memory_format=layout), order=order)


@pytest.mark.parametrize(
    "call",
    [
        lambda layer, maps: functional.conv2d(maps, layer.weight, layer.bias, padding="same", groups=8),
        lambda layer, maps: functional.conv2d(maps, layer.weight, layer.bias, 2, 1, 1, 8),
        lambda layer, maps: layer(maps[0]),
        lambda layer, maps: layer(maps).mul_(2),
        lambda layer, maps: torch.vmap(layer)(maps[:, None]),
    ],
)
def test_a_convolution_may_be_called_in_any_way(call):
    torch.manual_seed(0)
    assert_follows_float64(nn.Conv2d(8, 8, 5, groups=8), torch.randn(2, 8, 9, 9) + 1, call=call)


def test_a_part_that_opts_out_of_mixed_precision_stays_exact():
    layer, maps = nn.Conv2d(8, 8, 5, groups=8), torch.randn(2, 8, 9, 9)
    with choose_hardware("cpu", "bf16").autocast(), torch.autocast("cpu", enabled=False):
        inside = layer(maps)
    assert torch.equal(inside, layer(maps))


@pytest.mark.parametrize(
    "options",
    [{}, {"attn_mask": None, "dropout_p": 0.0}, {"is_causal": True}, {"scale": 0.0}, {"attn_mask": torch.eye(7) > 0}],
)
def test_attention_heeds_its_options(options):
    def attend(layer, tokens):
        return functional.scaled_dot_product_attention(*layer(tokens).chunk(3, -1), **options)

    torch.manual_seed(0)
    assert_follows_float64(nn.Linear(8, 24), torch.randn(2, 3, 7, 8) * 2, call=attend)


@pytest.mark.parametrize("name", ["test_vit", "test_efficientnet"])
def test_whole_networks_keep_their_outputs_and_gradients(name):
    torch.manual_seed(0)
    model, images = timm.create_model(name).eval(), torch.randn(4, 3, 160, 160)
    exact, mixed = (outputs_and_gradients(model, images, mixed) for mixed in (False, True))
    for part in (slice(1), slice(2, None)):
        wanted, found = (torch.cat([tensor.flatten() for tensor in own[part]]) for own in (exact, mixed))
        assert 0 < (found - wanted).norm() / wanted.norm() < 0.05


@pytest.mark.parametrize("name", ["test_vit", "test_efficientnet"])
def test_a_model_may_use_gradient_checkpointing(cli, name):
    options = ("--plugin", write("thrifty.py", CHECKPOINTED), "--precision", "bf16", "--device", "cpu", "--limit", 8)
    kept, recomputed = (
        predictions(cli.json("run", *TINY, *options, "--epochs", 1, "--model", f"thrifty:name={name},again={again}"))
        for again in ("false", "true")
    )
    assert recomputed == pytest.approx(kept, abs=0.05)
