"""The labels of opinions, and a corpus's annotation in those terms."""

import logging
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from cclm import Error
from cclm.corpora import Sentence, Span, Token, parts
from cclm.tasks.opinion.lexicon import classes_of
from cclm.text import Bounds, Item, Passage

LABELS = ("opinion", "target", "holder")
ROLES = LABELS[1:]
RELATIONS = {"target": "IS-ABOUT", "holder": "IS-FROM"}
_SYNONYMS = {"target": ("aspect", "topic", "is-about"), "holder": ("source", "agent", "is-from")}

Label = tuple[Bounds, str]
Link = tuple[Bounds, str, Bounds]  # opinion, role, argument


class OpinionPassage(Passage):
    """A passage with the corpus's opinions, if it has any."""

    def __init__(
        self, sentence: Sentence, own_tokens: tuple[Token, ...] = (), more_words: bool = False
    ) -> None:
        super().__init__(sentence, own_tokens)
        self.more_words = more_words  # whether its words' classes come from more_words.toml too

    @cached_property
    def classes(self) -> np.ndarray:
        """(tokens, 2): each one's kind and family."""
        tokens = zip(self.words, self.sentence.tokens)
        rows = [classes_of(word, token.lemma, token.tag, self.more_words) for word, token in tokens]
        return np.array(rows, np.int64).reshape(-1, 2)

    @cached_property
    def gold(self) -> tuple[list[Label], list[Link]]:
        """The corpus's annotation, widened to whole tokens."""
        labels, links = self._annotation
        bounds = {span: tokens for span, _ in labels if (tokens := self.in_tokens(span))}
        return (
            [(bounds[span], label) for span, label in labels if span in bounds],
            [(bounds[o], role, bounds[a]) for o, role, a in links if o in bounds and a in bounds],
        )

    @cached_property
    def gold_items(self) -> dict[str, set[Item]]:
        return items(*self._annotation)

    @property
    def _annotation(self) -> tuple[list[Label], list[Link]]:
        for span in self.sentence.spans:
            _check_spelling(span.label)
        for head, role, child in self.sentence.links():
            _check_spelling(role)
            if (head.label, child.label) == (role, "opinion") and role in ROLES:
                raise Error(f"a relation '{role}' points to its opinion, but must start from it")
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


def continuous(sentence: Sentence) -> Sentence:
    """A span is learned with its gaps filled. If another lies in one, only its longest part is."""

    def learned(span: Span) -> Span:
        own = parts(sentence, span)
        gaps = [(before[1], after[0]) for before, after in pairwise(own)]
        if not any(a <= other.start and other.end <= b for a, b in gaps for other in sentence.spans):
            return span
        start, end = max(own, key=lambda part: part[1] - part[0])
        return replace(span, start=start, end=end)

    return replace(sentence, spans=tuple(map(learned, sentence.spans)))


def polarities(passage: OpinionPassage, known: Sequence[str]) -> Iterator[Label]:
    """A polarity that the specification lacks, such as MPQA's "both", counts as unknown."""
    for span in continuous(passage.sentence).spans:
        polarity, words = str(span.extra.get("polarity")).lower(), passage.in_tokens((span.start, span.end))
        if span.label == "opinion" and polarity in known and words:
            yield words, polarity


def _check_spelling(label: str) -> None:
    if label not in LABELS and (meant := label.strip().casefold()) in LABELS:
        raise Error(f"the label '{label}' must be spelled '{meant}'; {_renaming(label, meant)}")


def check_labels(what: str, found: Iterable[str], known: Sequence[str], needed: Sequence[str] = ()) -> None:
    """Other labels are not learned. They are refused if one seems to stand for a label that never occurs."""
    counts = Counter(found)
    others = [label for label, _ in counts.most_common() if label not in known]
    listed = ", ".join(f"'{label}' ({counts[label]:,})" for label in others[:8])
    for absent in (label for label in known if others and label not in counts):
        alike = [each for each in others if _resembles(each.strip().casefold(), absent)]
        if alike or absent in needed:
            advice = _renaming((alike or others)[0], absent) if absent in LABELS else "respell it"
            raise Error(
                f"no {what} is '{absent}', so it cannot be learned; the corpus has {listed}; {advice}"
            )
    if others:
        logging.getLogger("cclm").warning(f"training leaves out each {what} that is {listed}")


def _resembles(label: str, known: str) -> bool:
    return known in label or known.startswith(label or "?") or label in _SYNONYMS.get(known, ())


def _renaming(old: str, new: str) -> str:
    return f"`cclm convert --rename {shlex.quote(f'{old}={new}')}` changes a label"
