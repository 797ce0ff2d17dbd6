"""Seeding every generator that a plugin may draw from."""

import random
import sys

import numpy as np

from fbpbench.files import digest


def seed_everything(*parts: int) -> None:
    """Each epoch is seeded afresh, so a resumed run needs no generator's state."""
    seed = int(digest(parts)[:8], 16)
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):  # An estimator may do without it.
        torch.manual_seed(seed)
