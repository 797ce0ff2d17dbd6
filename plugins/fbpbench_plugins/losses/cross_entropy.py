"""Cross-entropy, with optional label smoothing and class weights."""

import torch
from torch import Tensor, nn

from fbpbench import Batch, Outputs, Progress, Task

POWERS = {"none": 0.0, "sqrt": 0.5, "balanced": 1.0}


class CrossEntropy(nn.Module):
    weight: Tensor

    def __init__(self, task: Task, smoothing: float, weights: str) -> None:
        super().__init__()
        self.smoothing = smoothing
        counts = torch.tensor(task.class_counts, dtype=torch.float32)
        # A class that training lacks must not get a huge weight, which smoothing would then feel.
        rarity = torch.where(counts > 0, counts.mean() / counts, 1.0)
        self.register_buffer("weight", rarity ** POWERS[weights])

    def forward(self, outputs: Outputs, batch: Batch, progress: Progress) -> Tensor:
        # With smoothing, torch's own weighted mean waits for the device, which a CUDA graph cannot do.
        total = nn.functional.cross_entropy(
            outputs.prediction, batch.target, self.weight, reduction="sum", label_smoothing=self.smoothing
        )
        return total / self.weight[batch.target].sum()
