"""A plugin's model with its normalisation and head: images in, predictions out."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge
from torch.overrides import TorchFunctionMode

from fbpbench.arrays import Array
from fbpbench.contracts.loss import Outputs
from fbpbench.contracts.model import Model
from fbpbench.errors import InputError
from fbpbench.training.devices import Hardware
from fbpbench.training.feed import Feed, take, to_unit
from fbpbench.training.preprocessing import Preprocessing


class ViewAsReshape(TorchFunctionMode):
    """Much research code flattens with `x.view(n, -1)`, which a channels-last tensor cannot do."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        reshapes = func is Tensor.view and len(args) > 1 and not isinstance(args[1], torch.dtype)
        return (Tensor.reshape if reshapes else func)(*args, **kwargs or {})


class Network(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, model: Model, preprocessing: Preprocessing, hardware: Hardware) -> None:
        if not isinstance(model, Model):
            raise InputError(
                f"A model's factory must return a fbpbench.Model, not {type(model).__name__}. "
                "For an Estimator, set estimator=True on its entry."
            )
        super().__init__()
        self.model, self.hardware, self.task = model, hardware, preprocessing.task
        self.preprocessing = preprocessing.model_copy(update={"size": model.size})
        self.body, self._flattens_by_view = model.body, False
        self.head = self._default_head() if model.head is None else model.head
        self.register_buffer("mean", torch.tensor(model.mean, dtype=torch.float32).view(1, -1, 1, 1))
        self.register_buffer("std", torch.tensor(model.std, dtype=torch.float32).view(1, -1, 1, 1))
        self.to(hardware.device)
        for parameter in self.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)

    def _default_head(self) -> nn.Module:
        head = nn.Linear(self.model.features, self.task.outputs)
        if self.task.kind == "regression":  # Start at the training mean: Tukey has no gradient far from it.
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)
        return head

    def outputs(self, images: Tensor, fields: dict[str, Any]) -> Outputs:
        """From images in 0..1. Only the body is in mixed precision: a bfloat16 head has too few values."""
        images = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        features = self._features(images, fields)
        _expect(features, (len(images), self.model.features), "body", "Pool and flatten it, or correct `features`")
        features = features.float()
        raw = self.head(features)
        prediction = raw if self.model.decode is None else self.model.decode(raw)
        if self.task.kind == "classification":
            _expect(
                prediction,
                (len(images), self.task.outputs),
                "head",
                "Return one logit per class from it or from `decode`",
            )
            return Outputs(prediction, raw, features)
        if isinstance(prediction, Tensor) and prediction.ndim == 2:
            prediction = prediction.squeeze(1)
        _expect(prediction, (len(images),), "head", "Return one score per image from it or from `decode`")
        return Outputs(prediction + self.task.mean if self.model.decode is None else prediction, raw, features)

    def _features(self, images: Tensor, fields: dict[str, Any]) -> Any:
        try:
            with self.hardware.autocast(), ViewAsReshape() if self._flattens_by_view else nullcontext():
                return self.body(images, **fields)
        except RuntimeError as error:
            if self._flattens_by_view or "view size is not compatible" not in str(error):
                raise
        self._flattens_by_view = True
        return self._features(images, fields)

    def backward(self, loss: Tensor) -> None:
        if not self._flattens_by_view:
            loss.backward()
            return
        with ViewAsReshape():  # For the parts that checkpointing runs again. Given a tensor, torch leaves the mode.
            torch.autograd.backward([get_gradient_edge(loss)], [torch.ones_like(loss)])

    def forward(self, images: Tensor, **fields: Any) -> Tensor:
        """Scores on the dataset's scale, or class probabilities, from images (n, 3, size, size) in 0..1."""
        views = [images, images.flip(3)] if self.preprocessing.flip_average else [images]
        predictions = torch.stack([self.outputs(view, fields).prediction for view in views])
        if self.task.kind == "classification":
            return predictions.softmax(2).mean(0)
        scores: Tensor = self.preprocessing.to_dataset_scale(predictions.mean(0))
        return scores

    def predict(self, feed: Feed) -> Array:
        self.eval()
        with torch.no_grad():
            parts = [self(to_unit(feed.images(index)), **take(feed.fields, index)) for index in feed.batches()]
        return np.asarray(torch.cat(parts).cpu().numpy(), dtype=float)


def _expect(value: object, shape: tuple[int, ...], part: str, cure: str) -> None:
    if not isinstance(value, Tensor) or value.shape != shape:
        got = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
        raise InputError(f"The model's {part} gave {got} where shape {shape} was expected. {cure}.")
