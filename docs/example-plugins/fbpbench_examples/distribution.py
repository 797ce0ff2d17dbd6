"""Label-distribution learning: a model with several outputs, and a loss that reads the rating histogram."""

import torch
from torch import nn

import fbpbench
from fbpbench_examples.body import FEATURES, small_body


class Head(nn.Module):
    def __init__(self, levels):
        super().__init__()
        self.linear = nn.Linear(FEATURES, len(levels))
        self.register_buffer("levels", torch.tensor(levels))

    def forward(self, features):
        log_shares = self.linear(features).log_softmax(1)
        return {"log_shares": log_shares, "score": log_shares.exp() @ self.levels}


def model(task):
    if not task.levels:
        raise fbpbench.InputError("ldl-net needs a dataset with raw ratings.")
    head = Head(task.levels)
    return fbpbench.Model(small_body(), FEATURES, task.size or 48, head=head, decode=lambda raw: raw["score"])


def loss(task):
    def divergence(outputs, batch, progress):
        if not isinstance(outputs.raw, dict):
            raise fbpbench.InputError("The loss ldl needs --model ldl-net.")
        kl = nn.functional.kl_div(outputs.raw["log_shares"], batch.histogram, reduction="batchmean")
        return kl + nn.functional.mse_loss(outputs.prediction, batch.target)

    return divergence
