"""A linear head on a frozen timm model. Its penalty is chosen by cross-validation within the training split."""

import warnings
from functools import partial

import numpy as np
import torch
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from torch import Tensor, nn

from fbpbench import Array, Arrays, Estimator, InputError, Inputs, Task
from fbpbench_plugins.models.pretrained import Pretrained, create


class Frozen(nn.Module):
    """Each of the last layers averaged over the image, with a transformer's class token."""

    mean: Tensor
    std: Tensor

    def __init__(self, made: Pretrained, layers: int) -> None:
        super().__init__()
        self.module = made.module
        layered = hasattr(made.module, "forward_intermediates")
        self.layers = min(layers, len(made.module.feature_info)) if layered else 0
        self.register_buffer("mean", torch.tensor(made.mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(made.std).view(1, 3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        images = (images - self.mean) / self.std
        if not self.layers:
            return torch.as_tensor(self.module(images))
        tokens = {"return_prefix_tokens": True} if getattr(self.module, "cls_token", None) is not None else {}
        layers = self.module.forward_intermediates(
            images, indices=self.layers, norm=True, intermediates_only=True, **tokens
        )
        if not tokens:
            return torch.cat([layer.float().mean((2, 3)) for layer in layers], 1)
        return torch.cat(
            [part for grid, prefix in layers for part in (grid.float().mean((2, 3)), prefix[:, 0].float())], 1
        )


def fit(task: Task, inputs: Inputs, targets: Array) -> Arrays:
    features = np.asarray(inputs.features, dtype=float)
    centre, scale = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-6)
    x = (features - centre) / scale
    if len(np.unique(targets)) < 2:
        raise InputError("A probe needs training samples with at least two different targets.")
    if task.kind == "regression":
        ridge = RidgeCV(alphas=np.logspace(0, 6, 19)).fit(x, targets)
        weights, intercept = ridge.coef_, np.array(ridge.intercept_)
    else:
        weights, intercept = _logistic(x, targets, task.outputs)
    return {"centre": centre, "scale": scale, "weights": weights, "intercept": intercept}


def _logistic(x: Array, targets: Array, classes: int) -> tuple[Array, Array]:
    search = GridSearchCV(
        LogisticRegression(max_iter=200), {"C": np.logspace(-4, 0, 5)}, cv=KFold(min(3, len(x)), shuffle=True)
    )
    with warnings.catch_warnings(action="ignore"):  # A small part may lack a class; a weak penalty may converge late.
        best = search.fit(x, targets).best_estimator_
    # A class that training lacks is never predicted. Of two classes, scikit-learn fits only the second.
    weights, intercept = np.zeros((x.shape[1], classes)), np.full(classes, -1e4)
    intercept[best.classes_[0]] = 0
    fitted = best.classes_[-len(best.coef_) :]
    weights[:, fitted], intercept[fitted] = best.coef_.T, best.intercept_
    return weights, intercept


def predict(inputs: Inputs, fitted: Arrays) -> Array:
    outputs = (inputs.features - fitted["centre"]) / fitted["scale"] @ fitted["weights"] + fitted["intercept"]
    return np.asarray(softmax(outputs, axis=1) if outputs.ndim == 2 else outputs)


def probe(task: Task, name: str, weights: str, size: int, layers: int) -> Estimator:
    made = create(task, name, weights, size)
    return Estimator(partial(fit, task), predict, size=made.size, embed=Frozen(made, layers), weights=made.weights)
