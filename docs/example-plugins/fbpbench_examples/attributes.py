"""An attribute-aware model: its body is handed the sample fields that its entry reads."""

from torch import nn

import fbpbench
from fbpbench_examples.body import FEATURES, small_body


class Body(nn.Module):
    def __init__(self, attributes):
        super().__init__()
        self.convolutions, self.names = small_body(), list(attributes)
        self.tables = nn.ModuleList(nn.Embedding(len(values), 2 * FEATURES) for values in attributes.values())

    def forward(self, images, attributes):
        features = self.convolutions(images)
        for name, table in zip(self.names, self.tables, strict=True):
            scale, shift = (0.1 * table(attributes[name])).chunk(2, dim=1)
            features = features * (1 + scale) + shift
        return features


def model(task):
    return fbpbench.Model(Body(task.attributes), FEATURES, task.size or 48)
