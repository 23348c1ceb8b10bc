"""Unlabelled dependency parsing of tagged words. Files are CoNLL-U, or any corpus with tagged tokens."""

from collections.abc import Iterator
from typing import NamedTuple

from cclm import Error
from cclm.cases import Case, Values
from cclm.corpora import read_corpus
from cclm.potentials import pairs


class Sentence(NamedTuple):
    """Each list starts with the root."""

    id: str | int
    doc: str | None
    words: list[str]
    classes: list[str]  # universal parts of speech
    tags: list[str]  # the treebank's finer ones
    gold: Values | None


def read(path: str) -> Iterator[Sentence]:
    for sentence in read_corpus(path):
        tokens = sentence.tokens
        if not tokens or not all(token.pos for token in tokens):
            raise Error(f"{path}: sentence {sentence.id}: each word needs its universal part of speech")
        heads = {d: token.head + 1 for d, token in enumerate(tokens, 1) if token.head is not None}
        arcs = [(0 if h == d else h, d) for d, h in heads.items()]
        yield Sentence(
            sentence.id,
            sentence.doc,
            ["ROOT", *(sentence.text_of(token).lower() for token in tokens)],
            ["ROOT", *(str(token.pos) for token in tokens)],
            ["ROOT", *(str(token.tag or token.pos) for token in tokens)],
            {"arc": arcs} if len(arcs) == len(tokens) else None,
        )


def tokens(sentence: Sentence) -> list[str]:
    return sentence.words


def nodes(sentence: Sentence) -> int:
    return len(sentence.words)


def arcs(sentence: Sentence) -> list[tuple[int, int]]:
    return pairs(range(nodes(sentence)), range(1, nodes(sentence)), keep=lambda head, word: head != word)


def features(sentence: Sentence, h: int, d: int) -> list[str]:
    """After McDonald, Crammer and Pereira (2005): the two words, their neighbours, and what lies between."""
    words, tags, classes = sentence.words, sentence.tags, [*sentence.classes, "END"]
    between = classes[min(h, d) + 1 : max(h, d)]
    side, length = "left" if d < h else "right", min(len(between), 4 + len(between) // 8)
    pair = f"{side} {classes[h]} {classes[d]}"
    return [
        f"length {side} {length}",
        f"pair {pair}",
        f"pair length {pair} {length}",
        f"tags {side} {tags[h]} {tags[d]}",
        f"head {pair} {words[h]}",
        f"dependent {pair} {words[d]}",
        f"words {side} {words[h]} {words[d]}",
        f"before head {pair} {classes[h - 1]}",
        f"after head {pair} {classes[h + 1]}",
        f"before dependent {pair} {classes[d - 1]}",
        f"after dependent {pair} {classes[d + 1]}",
        f"around {pair} {classes[min(h, d) - 1]} {classes[max(h, d) + 1]}",
        f"within {pair} {classes[min(h, d) + 1]} {classes[max(h, d) - 1]}",
        f"head context {side} {tags[h]} {classes[h - 1]} {classes[h + 1]}",
        f"rivals {pair} {min(between.count(classes[h]), 2)} {min(between.count(classes[d]), 2)}",
        *(f"between {pair} {each}" for each in dict.fromkeys(between)),
    ]


def best_heads(case: Case) -> Values:
    """The baseline: each word takes its best head, whether or not they make a tree."""
    scores, count = case["arc_score"], nodes(case.example)
    choices = ([(h, d) for h in range(count) if h != d] for d in range(1, count))
    return {"arc": [max(each, key=scores.__getitem__) for each in choices]}
