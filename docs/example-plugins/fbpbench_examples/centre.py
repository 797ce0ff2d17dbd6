"""Centre loss: a loss with parameters of its own, which the harness trains and checkpoints."""

import torch
from torch import nn


class CentreLoss(nn.Module):
    def __init__(self, task, weight):
        super().__init__()
        self.weight = weight
        self.centres = nn.Parameter(torch.zeros(len(task.classes), task.features))

    def forward(self, outputs, batch, progress):
        distance = (outputs.features - self.centres[batch.target]).square().sum(1).mean()
        return nn.functional.cross_entropy(outputs.prediction, batch.target) + self.weight * distance
