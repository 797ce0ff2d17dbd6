"""Two hand-written scripts for REX-INCEP, to measure fbpbench against. Both read faces that are cropped already."""

import time

import timm
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

BATCH = 15


class RexIncep(nn.Module):
    def __init__(self):
        super().__init__()
        self.resnext = timm.create_model("resnext50_32x4d", num_classes=1024)
        self.inception = timm.create_model("inception_v3", num_classes=1024)
        self.head = nn.Linear(2048, 1)

    def forward(self, small, large):
        return self.head(torch.cat([self.resnext(small), self.inception(large)], 1).relu()).squeeze(1)


class Faces(Dataset):
    def __init__(self, pairs, training):
        self.pairs = pairs
        turn = [transforms.RandomRotation(5)] if training else []
        finish = [*turn, transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.25] * 3)]
        self.views = [transforms.Compose([transforms.Resize((size, size)), *finish]) for size in (224, 299)]

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, index):
        file, score = self.pairs[index]
        image = Image.open(file).convert("RGB")
        return *(view(image) for view in self.views), torch.tensor(score, dtype=torch.float32)


def script(train, test, epochs, device, expert):
    """Images per second in the last epoch's training, and in evaluation.

    Plain: float32, no workers, default Adam, evaluation one image at a time. Expert: workers, pinned memory,
    mixed precision, channels-last, fused Adam, batched evaluation.
    """
    on_gpu, layout = device == "cuda", torch.channels_last if expert else torch.contiguous_format
    torch.backends.cudnn.benchmark = expert
    model = RexIncep().to(device, memory_format=layout)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=expert or None)
    workers = {"num_workers": 8 if on_gpu else 2, "persistent_workers": True, "pin_memory": on_gpu} if expert else {}
    training = DataLoader(Faces(train, True), BATCH, shuffle=True, **workers)
    testing = DataLoader(Faces(test, False), (64 if on_gpu else BATCH) if expert else 1, **workers)

    def forward(small, large):
        with torch.autocast(device, torch.bfloat16, enabled=expert):
            return model(
                *(view.to(device, memory_format=layout, non_blocking=expert) for view in (small, large))
            ).float()

    for _ in range(epochs):
        started, total = time.perf_counter(), 0
        for small, large, score in training:
            loss = nn.functional.smooth_l1_loss(forward(small, large), score.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach() if expert else loss.item()
        float(total)
        training_seconds = time.perf_counter() - started
    model.eval()
    started = time.perf_counter()
    with torch.no_grad():
        torch.cat([forward(small, large) for small, large, _ in testing]).cpu()
    return len(train) / training_seconds, len(test) / (time.perf_counter() - started)
