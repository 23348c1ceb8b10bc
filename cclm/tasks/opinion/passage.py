"""A parsed sentence, with its opinions in token offsets."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from cclm.corpora import Sentence, Token
from cclm.tasks.opinion import vocabulary
from cclm.text.metrics import Item

LABELS = ("opinion", "target", "holder")
ROLES = LABELS[1:]
RELATIONS = {"target": "IS-ABOUT", "holder": "IS-FROM"}

Bounds = tuple[int, int]  # start and end, exclusive
Label = tuple[Bounds, str]
Link = tuple[Bounds, str, Bounds]  # opinion, role, argument


class Passage:
    """Everything derived is computed on first use, and kept."""

    def __init__(self, sentence: Sentence, own_tokens: tuple[Token, ...] = ()) -> None:
        self.own_tokens = own_tokens  # as the corpus had them, before any parsing
        self.sentence, self.id, self.doc = sentence, sentence.id, sentence.doc

    def __len__(self) -> int:
        return len(self.sentence.tokens)

    @cached_property
    def words(self) -> list[str]:
        return [self.sentence.text[token.start : token.end] for token in self.sentence.tokens]

    @cached_property
    def deps(self) -> list[str]:
        return [token.dep or "" for token in self.sentence.tokens]

    @cached_property
    def heads(self) -> list[int]:
        return [token.head or 0 for token in self.sentence.tokens]

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.heads]
        for child, head in enumerate(self.heads):
            if child != head:
                children[head].append(child)
        return children

    @cached_property
    def tree(self) -> tuple[list[int], list[int], list[int]]:
        """Each token's depth, and the start and end of its subtree."""
        heads, depth = self.heads, [0] * len(self)
        order = [token for token, head in enumerate(heads) if token == head]
        for token in order:
            order.extend(self.children[token])
            depth[token] = depth[heads[token]] + (heads[token] != token)
        start, end = list(range(len(self))), list(range(1, len(self) + 1))
        for token in reversed(order):
            head = heads[token]
            start[head], end[head] = min(start[head], start[token]), max(end[head], end[token])
        return depth, start, end

    @cached_property
    def codes(self) -> np.ndarray:
        """(tokens, `vocabulary.ATTRIBUTES`)"""
        tokens = zip(self.words, self.sentence.tokens)
        rows = [vocabulary.codes(word, t.lemma, t.tag, t.pos, t.dep) for word, t in tokens]
        return np.frombuffer(b"".join(rows), np.int64).reshape(len(rows), len(vocabulary.ATTRIBUTES))

    def head_of(self, span: Bounds) -> int:
        return min(range(*span), key=self.tree[0].__getitem__)

    @cached_property
    def gold(self) -> tuple[list[Label], list[Link]]:
        """The corpus's annotation, widened to whole tokens."""
        labels, links = self._annotation
        if not labels:
            return [], []
        starts, ends = [t.start for t in self.sentence.tokens], [t.end for t in self.sentence.tokens]
        bounds = {span: (bisect_right(ends, span[0]), bisect_left(starts, span[1])) for span, _ in labels}
        bounds = {span: (start, end) for span, (start, end) in bounds.items() if start < end}
        return (
            [(bounds[span], label) for span, label in labels if span in bounds],
            [(bounds[o], role, bounds[a]) for o, role, a in links if o in bounds and a in bounds],
        )

    @cached_property
    def gold_items(self) -> dict[str, set[Item]]:
        return items(*self._annotation)

    def in_characters(self, span: Bounds) -> tuple[int, int]:
        return self.sentence.tokens[span[0]].start, self.sentence.tokens[span[1] - 1].end

    @property
    def _annotation(self) -> tuple[list[Label], list[Link]]:
        labels = [
            ((span.start, span.end), span.label) for span in self.sentence.spans if span.label in LABELS
        ]
        links = [
            ((o.start, o.end), role, (a.start, a.end))
            for o, role, a in self.sentence.links()
            if role in ROLES
        ]
        return labels, links


def items(labels: Iterable[Label], links: Iterable[Link]) -> dict[str, set[Item]]:
    """What the metrics compare, for each kind of span and of relation."""
    found: dict[str, set[Item]] = {name: set() for name in (*LABELS, *RELATIONS.values())}
    for span, label in labels:
        found[label].add(span)
    for opinion, role, argument in links:
        found[RELATIONS[role]].add(opinion + argument)
    return found
