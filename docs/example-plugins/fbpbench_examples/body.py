"""A small body for the examples. Any backbone would do."""

from torch import nn

FEATURES = 64


def small_body():
    layers = []
    for inputs, outputs in [(3, 16), (16, 32), (32, 32)]:
        layers += [nn.Conv2d(inputs, outputs, 3, stride=2, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(6), nn.Flatten(), nn.Linear(32 * 36, FEATURES), nn.ReLU())
