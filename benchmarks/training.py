"""The loop and the report that the benchmarks of training with rules share."""

import math
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

Loss = Callable[[torch.Tensor], torch.Tensor]  # from the numbers of some examples


def epochs_of(
    network: torch.nn.Module, loss: Loss, examples: int, epochs: int, batch: int, rate: float, decay: float
) -> Iterator[float]:
    """Train with AdamW on a one-cycle schedule, and yield each epoch's CPU seconds."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=decay, fused=True)
    steps = math.ceil(examples / batch)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, epochs * steps, pct_start=0.2)
    for _ in range(epochs):
        network.train()
        began = time.process_time()
        for chosen in torch.randperm(examples).tensor_split(steps):
            optimiser.zero_grad()
            loss(chosen).backward()
            optimiser.step()
            schedule.step()
        network.eval()
        yield time.process_time() - began


def report(*cells: object, scores: Sequence[float], digits: int) -> None:
    each = " ".join(f"{score:.{digits}f}" for score in scores)
    print(*cells, f"mean {np.mean(scores):.{digits}f}", f"seeds {each}", sep="\t", flush=True)
