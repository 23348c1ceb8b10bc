"""Opinions for a `Transformer`: no parser, any language, and polarity, nesting and neighbours if wanted."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from cclm import Error
from cclm.cases import Case, Values
from cclm.corpora import Sentence, read_corpus, with_neighbours
from cclm.counts import Counts, exact
from cclm.potentials import MAX_WORDS, Beliefs, apart
from cclm.tasks.opinion import ROLES, OpinionPassage, OpinionTask, continuous
from cclm.text import Bounds, Item, overlap, tokenized


@dataclass(eq=False)
class OpinionTransformerTask(OpinionTask):
    report: Sequence[str] = ()  # further metrics: "nested", "neighbours"
    neighbours: bool = False  # whether to read each sentence between its neighbours

    def __post_init__(self) -> None:
        super().__post_init__()
        known = list(_REPORTS)
        if not isinstance(self.report, list | tuple) or not all(name in known for name in self.report):
            raise Error(f"report must be a list from {known}, not {self.report!r}")

    def read(self, path: str | Path) -> Iterable[Sentence]:
        if not self.neighbours:
            return super().read(path)
        return list(with_neighbours(read_corpus(path, keep=["neighbours"])))

    def read_new(self, path: str | Path) -> Iterator[Sentence]:
        sentences = super().read_new(path)
        return with_neighbours(sentences) if self.neighbours else sentences

    def fits(self, sentence: Sentence) -> bool:
        """Nothing is parsed, so only the `Transformer`'s limit holds. A cut would misplace a `focus`."""
        return "focus" in sentence.extra or len(tokenized(sentence).tokens) <= MAX_WORDS

    def passages(self, sentences: Sequence[Sentence]) -> Iterator[OpinionPassage]:
        return map(OpinionPassage, map(tokenized, sentences))

    def gold(self, example: OpinionPassage) -> Values:
        return super().gold(OpinionPassage(continuous(example.sentence)))

    def counts(self, case: Case, values: Values) -> Counts:
        counts = dict(super().counts(case, values))
        gold = case.example.sentence
        for name in self.report:
            truth, guess = _links(gold), _links(self.decode(case, values))
            wanted, predicted = (_REPORTS[name](gold, each) for each in (truth, guess))
            for match in overlap, exact:
                right = sum(match(truth[role], predicted[role]).right for role in ROLES)
                found = sum(match(wanted[role], guess[role]).found for role in ROLES)
                sizes = [sum(map(len, each.values())) for each in (predicted, wanted)]
                counts[f"{match.__name__} {name}"] = right, sizes[0], found, sizes[1]
        return counts


def focus(passage: OpinionPassage) -> Bounds:
    """The words of the sentence itself, when the text holds its neighbours too."""
    match passage.sentence.extra.get("focus", [0, len(passage.sentence.text)]):
        case [int(start), int(end)]:
            tokens = passage.sentence.tokens
            return sum(token.end <= start for token in tokens), sum(token.start < end for token in tokens)
    raise Error('"focus" must be [start, end], in characters')


def outside(passage: OpinionPassage, case: Case) -> dict[Bounds, int]:
    start, end = focus(passage)
    return {span: 1 for span in case["Span"] if span[0] < start or end < span[1]}


def greedy(case: Case, threshold: float, step: str | None = None) -> Values:
    """The baseline: the likeliest opinions that do not overlap, then likewise each one's arguments."""
    heads = case.outputs.last(Beliefs, step).heads
    opinions = apart({span: head.probability for span, head in heads.items()}, threshold)
    values: dict[str, list[Any]] = {"label": [(o, "opinion") for o in opinions], "link": []}
    for o, (number, role) in product(opinions, enumerate(ROLES)):
        arguments = [a for head, r, a in case["relation"] if (head, r) == (o, role)]
        likely = {a: heads[o].children.probabilities(a)[number] for a in arguments}
        values["link"] += [(o, role, a) for a in apart(likely, threshold)]
    if "sentiment" in case.tables:
        values["polarity"] = [(o, case["Polarity"][heads[o].traits.argmax()]) for o in opinions]
    return values


_Links = dict[str, set[Item]]  # by role


def _links(sentence: Sentence) -> _Links:
    return {
        role: {(o.start, o.end, a.start, a.end) for o, r, a in sentence.links() if r == role}
        for role in ROLES
    }


def _nested(sentence: Sentence, links: _Links) -> _Links:
    """The links that the paper discards: their argument contains another opinion's link."""
    inner = [(link[:2], min(link), max(link)) for each in links.values() for link in each]
    return {
        role: {
            x for x in each if any(o != x[:2] and x[2] <= start and end <= x[3] for o, start, end in inner)
        }
        for role, each in links.items()
    }


def _neighbours(sentence: Sentence, links: _Links) -> _Links:
    start, end = sentence.extra.get("focus", (0, len(sentence.text)))
    return {role: {x for x in each if x[2] < start or end < x[3]} for role, each in links.items()}


_REPORTS = {"nested": _nested, "neighbours": _neighbours}
