"""Training under the specification: the tables that prediction would give, as tensors in a loss."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from cclm.cases.case import Case
from cclm.cases.supplier import each_case
from cclm.potentials.structured import best_answers, blank, report, stack_of, unlabelled_at
from cclm.potentials.transformer.beliefs import LEAST, START, STOP, Beliefs, Lesson, Span
from cclm.potentials.transformer.pointer import Attempt, PointerNetwork
from cclm.potentials.transformer.prediction import add_heads, believe, likely_heads, of_spans
from cclm.support.progress import track

LEAST_FLOOR = 0.02  # less likely rivals add little to a loss, and each head is read again


class UnderRules:
    """The `Losses` for one locally trained network of the `Transformer` that is `step`.

    The local loss stays in the sum, because it is what makes gold a candidate.
    """

    def __init__(
        self,
        step: Any,
        network: PointerNetwork,
        cases: Sequence[Case],
        pool: Sequence[Case],
        lesson: Callable[[Case], Lesson],
        give: Callable[..., None],
        batch_size: int,
        seed: int,
    ) -> None:
        self._step, self._network, self._cases, self._pool = step, network, cases, pool
        self._lesson, self._give, self._batch_size, self._seed = lesson, give, batch_size, seed
        self._tables = [name for name in (step.target_, step.links, step.unlinked, step.trait) if name]
        self._unreachable: list[Case] = []  # in the last epoch
        self._tangled = 0
        self._answers = self._label_pool()

    @property
    def description(self) -> str:
        """All that a checkpoint depends on besides the lessons."""
        step, cases = self._step, (*self._cases, *self._pool)
        given = [(case.tokens, self._lesson(case).text.focus, case.gold, case.tables) for case in cases]
        with np.printoptions(threshold=2**62, floatmode="unique"):
            return repr((step.loss, step.floor, self._tables, step.spec_.source, step.params_, given))

    def __call__(self, numbers: Sequence[int], at: int, steps: int) -> Iterator[Tensor]:
        cases = [self._cases[number] for number in numbers]
        last_epoch = steps - at <= math.ceil(len(self._cases) / self._batch_size)
        yield self._loss(cases, last_epoch) / len(cases)
        batches = unlabelled_at(at, steps, len(self._pool), self._batch_size, self._seed)
        for batch in batches:
            if lessons := [self._answers[number] for number in batch if number in self._answers]:
                yield self._network.attempt(lessons).loss(lessons) / sum(map(len, batches))
        if at + 1 == steps:
            report(self._unreachable, self._tangled)

    def _label_pool(self) -> dict[int, Lesson]:
        """The best answers under the rules. They stay fixed: labelling anew lets mistakes feed themselves."""
        step, pool, lessons = self._step, self._pool, {}
        order = sorted(range(len(pool)), key=lambda number: len(pool[number].tokens or ()))
        for start in track(range(0, len(order), self._batch_size), "labelling"):
            numbers = order[start : start + self._batch_size]
            scored = [blank(pool[number]) for number in numbers]
            texts = [self._lesson(case).text for case in scored]
            beliefs = believe([self._network], texts, step.heads_, step.floor)
            each_case(partial(self._give, floor=step.floor), scored, beliefs)
            for number, case, answer in zip(numbers, scored, best_answers(step, scored)):
                if answer is not None:
                    case.gold = answer
                    lessons[number] = self._lesson(case)
        return lessons

    def _loss(self, cases: Sequence[Case], counted: bool) -> Tensor:
        step, lessons = self._step, each_case(self._lesson, cases)
        floor = max(step.floor, LEAST_FLOOR)
        texts, beliefs = [lesson.text for lesson in lessons], list[Beliefs]()

        def more_heads(logits: Tensor) -> list[tuple[int, Span]]:
            beliefs.extend(of_spans([logits], texts))
            return likely_heads(beliefs, texts, step.heads_, floor)

        attempt = self._network.attempt(lessons, more_heads)
        if attempt.heads:
            with np.errstate(all="ignore"):  # a right head may have no probability at all
                add_heads(beliefs, texts, attempt.heads, step.heads_, [attempt.children], [attempt.traits])
        scored = list(map(blank, cases))
        each_case(partial(self._give, floor=floor), scored, beliefs)
        stack = stack_of(step, scored, self._tables, step.loss)
        loss = stack.loss(torch.cat([self._entries(attempt, scored, table) for table in self._tables]))
        if counted:
            self._unreachable += [case for case, stood_in in zip(cases, stack.unreachable) if stood_in]
            self._tangled += stack.tangled
        return loss + attempt.loss(lessons)

    def _entries(self, attempt: Attempt, cases: Sequence[Case], table: str) -> Tensor:
        """The values that the cases' instances have in a table, with their gradients."""
        step, axes = self._step, self._step.spec_.checked.tables[table].axes
        own = [(n, case.instance.tables[table].keys) for n, case in enumerate(cases)]
        keys: list[Any] = [(n, *key) for n, at in own for key in cases[n].to_members(axes, at)]
        lengths, rows = torch.tensor(attempt.lengths), {head: row for row, head in enumerate(attempt.heads)}
        if not keys:
            return attempt.spans.new_zeros(0)
        if table == step.target_:
            numbers = {name: number for number, name in enumerate(step.labels_)}
            wanted = [(n, *span, numbers.get(z, 0)) for n, span, z in keys]
            real = attempt.spans.new_tensor([z != step.default for _, _, z in keys])
            return real * _log_odds(_log_probabilities(attempt.spans, lengths, wanted))
        heads, symbols = [rows[key[:2]] for key in keys], [axes[1].symbols.index(key[2]) for key in keys]
        lengths = lengths[[number for number, _ in attempt.heads]]
        if table == step.links:
            wanted = [(head, *key[3], role) for head, role, key in zip(heads, symbols, keys)]
            return _log_odds(_log_probabilities(attempt.children, lengths, wanted))
        if table == step.unlinked:
            passes = logsigmoid(-attempt.children[..., START]) * _within(attempt.children, lengths)
            return _log_odds(passes.sum(1)[heads, symbols])
        return attempt.traits.softmax(1)[heads, symbols]


def _within(logits: Tensor, lengths: Tensor) -> Tensor:
    return (torch.arange(logits.shape[1]) < lengths[:, None])[..., None].to(logits.device)


def _log_probabilities(logits: Tensor, lengths: Tensor, wanted: list[tuple[int, ...]]) -> Tensor:
    """What `Pointed` gives, for each (text, start, end, label)."""
    text, start, end, label = torch.tensor(wanted, device=logits.device).T
    can_go_on = _within(logits, lengths - 1)
    going_on, stopping = (logsigmoid(sign * logits[..., STOP]) * can_go_on for sign in (-1, 1))
    passed = going_on.cumsum(1) - going_on
    opening, closing = logsigmoid(logits[..., START]) - passed, stopping + passed
    return opening[text, start, label] + closing[text, end - 1, label]


def _log_odds(log_probabilities: Tensor) -> Tensor:
    clipped = log_probabilities.clamp(math.log(LEAST), math.log1p(-LEAST))
    return clipped - torch.log(-torch.expm1(clipped))
