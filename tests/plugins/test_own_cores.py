"""On two cores, REX-INCEP's branches train at once, and must learn what they would in turn."""

import copy
import threading
import time

import pytest
import torch
from torch import nn

from fbpbench.training.devices import choose_hardware
from fbpbench_plugins.models.own_cores import on_own_cores
from gradients import step, unsettle
from support import build


def test_rex_incep_trains_the_same_with_a_core_for_each_branch(threads):
    torch.manual_seed(0)
    apart, images = unsettle(build("rex-incep").body).double().train(), torch.rand(2, 3, 107, 107).double()
    apart.resnext.size, apart.inception.size = 64, 107
    apart.resnext.backbone.conv1.weight.requires_grad_(False)
    together, seen = copy.deepcopy(apart), set()
    for branch in (apart.resnext, apart.inception):
        branch.projection.register_forward_hook(lambda *_: seen.add((threading.get_ident(), torch.get_num_threads())))
    threads(1)
    expected = step(together, images)
    threads(2)
    torch.testing.assert_close(step(apart, images), expected, rtol=1e-6, atol=1e-6)
    assert [count for _, count in seen] == [1, 1]
    assert torch.get_num_threads() == 2


def test_parts_on_their_own_cores_keep_the_precision_and_the_ways_of_autograd():
    torch.manual_seed(0)
    parts, inputs = [nn.Conv2d(3, 8, 1), nn.Conv2d(3, 8, 3).requires_grad_(False)], torch.rand(2, 3, 3, 3)
    with choose_hardware("cpu", "bf16").autocast():
        ours, usual = on_own_cores(*((part, inputs) for part in parts)), [part(inputs) for part in parts]
    torch.testing.assert_close(ours, usual, rtol=0, atol=0)
    for keep in (True, False):
        gradients = (torch.autograd.grad(own[0].sum(), parts[0].weight, retain_graph=keep) for own in (ours, usual))
        torch.testing.assert_close(*gradients, rtol=0, atol=0)


def test_an_error_on_one_core_is_raised_once_the_other_has_stopped():
    ended = []
    slow = nn.Identity()
    slow.register_forward_hook(lambda *_: ended.append(time.sleep(0.2)))
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        on_own_cores((nn.Linear(2, 2), torch.ones(1, 3)), (slow, torch.ones(1)))
    assert ended
