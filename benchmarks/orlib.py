"""Problems from Beasley's OR-Library, as instances of the example files and as matrices."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.formulations import Program
from benchmarks.opinions import Instance
from cclm import files


class Problem(NamedTuple):
    example: str
    instance: Instance
    program: Program
    sign: int  # -1 where the file minimises, since a program always maximises


def knapsack(profit: np.ndarray, need: np.ndarray, capacity: np.ndarray) -> Problem:
    """`need` has a row for each resource."""
    instance = {"Item": len(profit), "Resource": len(capacity), "profit": profit, "need": need.T}
    program = Program(profit, sparse.csr_array(need), np.full(len(capacity), -np.inf), capacity)
    return Problem("knapsack.cclm", instance | {"capacity": capacity}, program, 1)


def set_cover(cost: np.ndarray, covers: np.ndarray) -> Problem:
    """`covers` has a row for each element."""
    rows = [[subset, element, 1] for element, subset in np.argwhere(covers).tolist()]
    instance = {"Subset": len(cost), "Element": len(covers), "cost": cost, "covers": rows}
    program = Program(-cost, sparse.csr_array(covers), np.ones(len(covers)), np.full(len(covers), np.inf))
    return Problem("set-cover.cclm", instance, program, -1)


def read(folder: Path) -> Iterator[tuple[str, Problem]]:
    """The problems of `mknap1.txt` and of every `scp*.txt`, each with a name."""

    def take(count: int) -> np.ndarray:
        return np.fromiter(itertools.islice(numbers, count), float, count)

    numbers = map(float, files.read_text(folder / "mknap1.txt").split())
    for n in range(1, int(next(numbers)) + 1):
        items, resources, _ = map(int, take(3))
        problem = knapsack(take(items), take(resources * items).reshape(resources, items), take(resources))
        yield f"mknap1 no. {n}, {items} items", problem
    for path in sorted(folder.glob("scp*.txt")):
        numbers = map(float, files.read_text(path).split())
        elements, subsets = map(int, take(2))
        cost, covers = take(subsets), np.zeros((elements, subsets))
        for row in covers:
            row[take(int(next(numbers))).astype(int) - 1] = 1
        yield f"{path.stem}, {subsets:,} subsets", set_cover(cost, covers)
