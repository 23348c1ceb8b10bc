"""LeNet learns MNIST from sums alone: `python -m benchmarks.digit_sums FOLDER`."""

import gzip
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import torch
from torch import Tensor, nn

import cclm
from benchmarks.training import epochs_of, report

SPEC = cclm.load(Path(__file__).parents[1] / "examples" / "digit-sums.cclm")
HELD_OUT = 10_000
IMAGES_A_STEP, RATE, DECAY, SHIFT = 120, 0.01, 0.1, 1


class Digits(NamedTuple):
    images: Tensor
    labels: Tensor


def read(folder: Path, part: str) -> Digits:
    def idx(name: str, header: int) -> Tensor:
        content = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header))

    return Digits(idx("images-idx3", 16).view(-1, 28, 28) / 255, idx("labels-idx1", 8).long())


def pairs(count: int, places: int) -> Tensor:
    """Which images make up each pair of numbers, as [pair, number, place]. No image is used twice."""
    return torch.randperm(count)[: count - count % (2 * places)].view(-1, 2, places)


def sums(digits: Tensor) -> Tensor:
    """The digits of each pair's sum, units first, with one more place than the numbers have."""
    powers = 10 ** torch.arange(digits.shape[-1] + 1)
    return (digits * powers[:-1]).sum((1, 2))[:, None] // powers % 10


def gold_of(total: Tensor) -> dict[str, Tensor]:
    carry = torch.full_like(total[:, :-1], -1)
    carry[:, -1] = total[:, -1]
    return {"total": nn.functional.one_hot(total[:, :-1], 10), "carry": carry}


def lenet() -> nn.Module:
    layers = [
        *(nn.Unflatten(1, (1, 28)), nn.Conv2d(1, 6, 5), nn.MaxPool2d(2), nn.BatchNorm2d(6), nn.ReLU()),
        *(nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    ]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def shifted(images: Tensor) -> Tensor:
    windows = nn.functional.pad(images, [SHIFT] * 4).unfold(1, 28, 1).unfold(2, 28, 1)
    return windows[torch.arange(len(images)), *torch.randint(2 * SHIFT + 1, (2, len(images)))]


def training(
    network: nn.Module, data: Digits, places: int, shift: bool, epochs: int, supervised: bool = False
) -> Iterator[float]:
    members = pairs(len(data.images), places)
    gold = gold_of(sums(data.labels[members]))

    def loss(chosen: Tensor) -> Tensor:
        used = members[chosen].flatten()
        scores = network(shifted(data.images[used]) if shift else data.images[used])
        if supervised:
            return nn.functional.cross_entropy(scores, data.labels[used])
        batch = SPEC.batch({"score": scores.view(-1, 2, places, 10)})
        return -batch.log_prob({name: each[chosen] for name, each in gold.items()}).sum() / len(used)

    return epochs_of(network, loss, len(members), epochs, IMAGES_A_STEP // (2 * places), RATE, DECAY)


@torch.no_grad()
def accuracy(network: nn.Module, data: Digits, places: int) -> float:
    """The percentage of sums that the best answer has right, in every place."""
    members = pairs(len(data.images), places)
    scores = torch.cat([network(images) for images in data.images.split(500)])
    best = SPEC.batch({"score": scores[members]}).best()
    found = torch.cat([best["total"].argmax(-1), best["carry"][:, -1:].long()], 1)
    return 100 * (found == sums(data.labels[members])).all(1).float().mean().item()


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--places", type=click.IntRange(1, 17), multiple=True, default=[1, 2, 4])
@click.option("--shift/--no-shift", default=True, help="Move each training image by up to a pixel each way.")
@click.option("--seed", "seeds", type=int, multiple=True, default=[0, 1, 2])
@click.option("--epochs", type=click.IntRange(1), default=7)
@click.option("--dev", is_flag=True, help="Score on the last 10,000 training images, and train on the rest.")
@click.option("--cost", is_flag=True, help="Time epochs in turn with supervised ones, and score nothing.")
def main(
    folder: Path, places: list[int], shift: bool, seeds: list[int], epochs: int, dev: bool, cost: bool
) -> None:
    """FOLDER holds MNIST's four gzipped IDX files."""
    torch.set_num_threads(1)
    train, test = read(folder, "train"), read(folder, "t10k")
    if dev:
        train, test = (Digits(*part) for part in zip(*(each.split(len(each) - HELD_OUT) for each in train)))
    for length in places:
        if cost:
            runs = (training(lenet(), train, length, shift, epochs, labels) for labels in (False, True))
            ours, theirs = map(statistics.median, zip(*zip(*runs)))
            print(f"{length} places\t{ours:.2f} s\tsupervised {theirs:.2f} s\tratio {ours / theirs:.2f}")
            continue
        scores = []
        for seed in seeds:
            torch.manual_seed(seed)
            list(training(network := lenet(), train, length, shift, epochs))
            scores.append(accuracy(network, test, length))
        report(f"{length} places", "shifted" if shift else "not shifted", scores=scores, digits=2)


if __name__ == "__main__":
    main()
