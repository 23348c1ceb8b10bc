"""Trains a `Network` under the specification. Its candidates stay put, so each batch is grounded once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cclm.cases.case import Case
from cclm.potentials.features import Matrix
from cclm.potentials.structured import best_answers, blank, in_stacks, report, unlabelled_at
from cclm.support.arrays import Ints, ranges, starts_of
from cclm.support.progress import track

LABELLED_FIRST = 0.5  # the share of the steps before the network labels the unlabelled examples


class Table:
    """The `Network` for one table, with each case's candidates and all their features."""

    def __init__(self, part: Any, keys: list[np.ndarray], matrix: Matrix) -> None:
        self.part, self._keys, self._matrix = part, keys, matrix
        self._starts = starts_of(np.array(list(map(len, keys))))

    def logits(self, numbers: Ints) -> Tensor:
        """For the candidates of some cases."""
        rows = ranges(self._starts[numbers], self._starts[numbers + 1])[1]
        return self.part.scorer_.forward(self._matrix[rows] if len(rows) else self._matrix[:2])[: len(rows)]

    def scores(self, numbers: Ints) -> Tensor:
        """(candidates, labels): what `labeller.convert` gives, with gradients."""
        part, logits = self.part, self.logits(numbers)
        if part.output == "log_probability":
            logits = logits.log_softmax(1)
        elif part.nothing_ in part.classes_:
            logits = logits - logits[:, [part.nothing_]]
        return logits[:, : len(part.labels_)]

    def give(self, cases: Sequence[Case], numbers: Ints, scores: np.ndarray) -> None:
        self.part.give_scores(cases, [self._keys[number] for number in numbers], scores)

    def size(self, numbers: Ints) -> int:
        return int(np.diff(self._starts)[numbers].sum()) * len(self.part.labels_)

    def local_loss(self, cases: Sequence[Case], numbers: Ints) -> Tensor | float:
        """Cross-entropy. A table that no variable is over, such as a chain's transitions, has none."""
        if not self.part.gold_names(cases[0], self.part.target_):
            return 0.0
        targets = np.concatenate([self.part.targets(case, self._keys[n]) for case, n in zip(cases, numbers)])
        logits = self.logits(numbers)
        return -(logits.log_softmax(1) * logits.new_tensor(targets[:, : logits.shape[1]])).sum()


def train(step: Any, module: torch.nn.Module, tables: Sequence[Table], cases: Sequence[Case]) -> None:
    known = np.array([case.gold is not None for case in cases])
    (labelled,), (pool,) = known.nonzero(), (~known).nonzero()
    random = np.random.default_rng(step.seed)
    batches = _batches(step, tables, cases, labelled, random)
    order = [index for _ in range(step.epochs) for index in random.permutation(len(batches))]
    first, answered = int(LABELLED_FIRST * len(order)), dict[int, Case]()
    optimizer = torch.optim.AdamW(module.train().parameters(), step.learning_rate)
    with torch.random.fork_rng():
        torch.manual_seed(step.seed)
        for at, index in enumerate(track(order, step.name_)):
            if at == first:  # once: labelling anew lets mistakes feed themselves
                for start in range(0, len(pool), step.batch_size):
                    answered |= _answered(step, module, tables, cases, pool[start : start + step.batch_size])
            numbers, stack, places = batches[index]
            optimizer.zero_grad()
            entries = torch.cat([table.scores(numbers).ravel() for table in tables])[places]
            (stack.loss(entries) / len(numbers)).backward()
            others = unlabelled_at(at - first, len(order) - first, len(pool), step.batch_size, step.seed)
            for some in others:
                numbers = np.array([number for number in pool[some] if number in answered], int)
                own = [answered[number] for number in numbers]
                if isinstance(loss := sum(table.local_loss(own, numbers) for table in tables if own), Tensor):
                    (loss / sum(map(len, others))).backward()
            optimizer.step()
    unreachable = sorted(number for numbers, stack, _ in batches for number in numbers[stack.unreachable])
    report([cases[number] for number in unreachable], sum(stack.tangled for _, stack, _ in batches))


def _batches(
    step: Any, tables: Sequence[Table], cases: Sequence[Case], labelled: Ints, random: np.random.Generator
) -> list[tuple[Ints, Any, Ints]]:
    """Each batch's cases, its `Stack`, and where the stack's entries are among those cases' scores."""

    def number_the_entries(chosen: Ints) -> list[Case]:
        numbers, first = labelled[chosen], 0
        numbered = [blank(cases[number]) for number in numbers]
        for table in tables:
            places = first + np.arange(table.size(numbers), dtype=float)
            table.give(numbered, numbers, places.reshape(-1, len(table.part.labels_)))
            first += len(places)
        return numbered

    names = [table.part.target_ for table in tables]
    stacks = in_stacks(step, len(labelled), number_the_entries, names, step.loss, random)
    return [(labelled[chosen], stack, stack.entries.astype(int)) for chosen, stack in stacks]


@torch.no_grad()
def _answered(
    step: Any, module: torch.nn.Module, tables: Sequence[Table], cases: Sequence[Case], numbers: Ints
) -> dict[int, Case]:
    """By number, copies of the cases whose gold is the best answer under the rules."""
    scored = [blank(cases[number]) for number in numbers]
    module.eval()
    for table in tables:
        table.give(scored, numbers, table.scores(numbers).cpu().numpy().astype(float))
    module.train()
    for case, answer in zip(scored, best_answers(step, scored)):
        case.gold = answer
    return {number: case for number, case in zip(numbers.tolist(), scored) if case.gold is not None}
