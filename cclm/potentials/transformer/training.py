"""Fine-tuning, which a checkpoint lets go on from its last whole epoch as if it had never stopped."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from cclm import files
from cclm.errors import Error
from cclm.potentials.transformer.beliefs import Lesson
from cclm.potentials.transformer.pointer import PointerNetwork
from cclm.support.progress import track

HEAD_RATE = 2e-3  # the layers above the encoder start from nothing, so they learn faster
WARM_UP = 0.06  # the share of the steps over which the rates rise; then they fall to 0
# From the numbers of a step's lessons, that of the step and how many there are, to the parts of its loss.
Losses = Callable[[Sequence[int], int, int], Iterable[torch.Tensor]]


def train(
    network: PointerNetwork,
    lessons: Sequence[Lesson],
    epochs: int,
    batch_size: int,
    learning_rate: float,
    seed: int,
    checkpoint: Path | None,
    losses: Losses | None = None,
) -> None:
    def local(numbers: Sequence[int], *_: int) -> list[torch.Tensor]:
        batch = [lessons[number] for number in numbers]
        return [network.attempt(batch).loss(batch) / len(batch)]

    weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    groups = [
        [w for name, w in weights.items() if name.startswith("encoder.model.") == part]
        for part in (True, False)
    ]
    optimizer = torch.optim.AdamW([{"params": group} for group in groups], betas=(0.9, 0.98), fused=True)
    if losses is None:  # others go on from local training
        network.standardise([lesson.text for lesson in lessons[:: len(lessons) // 64 + 1]])
    done = _resume(checkpoint, weights, optimizer) if checkpoint and checkpoint.exists() else 0
    lengths = np.array([len(network.encoder.split(lesson.text.words)) for lesson in lessons])
    network.train()
    for epoch in range(done, epochs):
        began, total = time.monotonic(), 0.0
        random = np.random.default_rng([seed, epoch])
        torch.manual_seed(random.integers(2**32))
        # Texts of about the same length go together, to spend little on padding.
        order = np.argsort(lengths * random.uniform(0.95, 1.05, len(lengths)))
        starts = random.permutation(range(0, len(order), batch_size))
        for step, start in enumerate(track(starts, f"epoch {epoch + 1} of {epochs}")):
            progress = (epoch + (step + 0.5) / len(starts)) / epochs
            for group, rate in zip(optimizer.param_groups, (learning_rate, HEAD_RATE)):
                group["lr"] = rate * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
            numbers = order[start : start + batch_size].tolist()
            for loss in (losses or local)(numbers, epoch * len(starts) + step, epochs * len(starts)):
                if not loss.isfinite():
                    raise Error(f"training diverged in epoch {epoch + 1}; lower the learning_rate")
                loss.backward()
                total += loss.item() / len(starts)
            torch.nn.utils.clip_grad_norm_(weights.values(), 5.0)
            optimizer.step()
            optimizer.zero_grad()
        if epoch + 1 == epochs:
            optimizer.state.clear()  # two thirds of a checkpoint
        if checkpoint:
            _save(checkpoint, weights, optimizer, epoch + 1)
        seconds = time.monotonic() - began
        logging.getLogger("cclm").info(f"epoch {epoch + 1} of {epochs}: loss {total:.3f}, {seconds:.0f} s")


def _save(
    path: Path, weights: dict[str, torch.nn.Parameter], optimizer: torch.optim.AdamW, done: int
) -> None:
    tensors = {"epochs": torch.tensor(done), **weights}
    for name, weight in weights.items():
        tensors |= {f"{name}/{key}": value for key, value in optimizer.state.get(weight, {}).items()}
    with files.writing(path) as file:
        file.write(safetensors.torch.save({name: tensor.detach().cpu() for name, tensor in tensors.items()}))


def _resume(path: Path, weights: dict[str, torch.nn.Parameter], optimizer: torch.optim.AdamW) -> int:
    try:
        with files.reporting(path):
            tensors = safetensors.torch.load(path.read_bytes())
        for name, weight in weights.items():
            weight.data.copy_(tensors[name])
        for name, _, key in (each.partition("/") for each in tensors if "/" in each):
            optimizer.state[weights[name]][key] = tensors[f"{name}/{key}"].to(weights[name].device)
        return int(tensors["epochs"])
    except (safetensors.SafetensorError, KeyError, RuntimeError) as error:
        raise Error(f"{path}: the checkpoint is damaged ({error}); delete it to start again") from None
