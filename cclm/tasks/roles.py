"""Semantic roles of given predicates, on dependency trees. Files are Universal Propositions' CoNLL-U."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from cclm import Error
from cclm.cases import Case, Values
from cclm.corpora import Token, read_corpus
from cclm.counts import Counts, exact
from cclm.files import text_lines

MAX_STEPS = 3  # in the tree, from a predicate to a candidate
TOO_RARE = re.compile(r"[RC]-ARGM-.*|.*-DSP")  # never predicted, and counted as missed


class Predicate(NamedTuple):
    id: str
    doc: str | None
    words: list[str]
    tokens: tuple[Token, ...]
    position: int
    sense: str
    roles: dict[int, str] | None  # by the position of each argument's head word


class Phrase(NamedTuple):
    start: int
    end: int
    head: int


def read(path: str) -> Iterator[Predicate]:
    """Column 11 gives each predicate's sense. Each later column has the roles of one predicate."""
    lines = ((place, line.split("\t")) for place, line in text_lines(path) if re.match(r"\d+\t", line))
    for sentence in read_corpus(path):
        rows = list(itertools.islice(lines, len(sentence.tokens)))
        if not rows or any(token.head is None for token in sentence.tokens):
            raise Error(f"{path}: sentence {sentence.id}: expected CoNLL-U with tabs and with heads")
        senses = {i: row[10] for i, (_, row) in enumerate(rows) if row[10:11] not in ([], ["_"])}
        words, labelled = [row[1] for _, row in rows], any(len(row) > 11 for _, row in rows)
        for place, row in rows:
            if senses and labelled and len(row) != 11 + len(senses):
                raise Error(f"{place}: expected 11 columns, then one for each of {len(senses)} predicates")
        for column, (position, sense) in enumerate(senses.items(), 11):
            labels = [row[column] for _, row in rows] if labelled else []
            roles = {i: label for i, label in enumerate(labels) if label not in ("_", "V")}
            name, known = f"{sentence.id}:{position}", roles if labelled else None
            yield Predicate(name, sentence.doc, words, sentence.tokens, position, sense, known)


def tokens(predicate: Predicate) -> list[str]:
    return predicate.words


def ancestors(tokens: tuple[Token, ...], position: int) -> list[int]:
    """The word, its head, and so on up to the root."""
    chain = [position]
    while (head := tokens[chain[-1]].head) is not None and head not in chain:
        chain.append(head)
    return chain


def path_to(predicate: Predicate, word: int) -> list[str]:
    """The dependencies that lead from the predicate up the tree, then down to the word."""
    up, down = (ancestors(predicate.tokens, end) for end in (predicate.position, word))
    rising = [f"^{predicate.tokens[i].dep}" for i in up if i not in down]
    return rising + [f"{predicate.tokens[i].dep}" for i in reversed(down) if i not in up]


def phrase_of(predicate: Predicate, word: int) -> Phrase:
    """The word's subtree, or the word alone if the predicate is in that subtree."""
    tokens = predicate.tokens
    below = [i for i in range(len(tokens)) if word in ancestors(tokens, i)]
    first, last = (word, word) if below[0] <= predicate.position <= below[-1] else (below[0], below[-1])
    return Phrase(first, last + 1, word)


def phrases(predicate: Predicate) -> list[Phrase]:
    near = (i for i in range(len(predicate.tokens)) if 0 < len(path_to(predicate, i)) <= MAX_STEPS)
    return [phrase_of(predicate, word) for word in near]


def gold(predicate: Predicate) -> Values | None:
    if predicate.roles is None:
        return None
    roles = predicate.roles.items()
    return {"role": [(phrase_of(predicate, i), role) for i, role in roles if not TOO_RARE.fullmatch(role)]}


def features(predicate: Predicate, phrase: Phrase) -> list[str]:
    tokens, sense = predicate.tokens, predicate.sense
    verb, word = tokens[predicate.position], tokens[phrase.head]
    path = " ".join(path_to(predicate, phrase.head))
    frame = sorted({str(token.dep) for token in tokens if token.head == predicate.position})
    markers = [token.lemma for token in tokens if token.head == phrase.head and token.dep in ("case", "mark")]
    alone = [
        f"side={phrase.head < predicate.position} {verb.pos}",
        f"word={word.lemma}",
        f"tag={word.tag}",
        f"markers={markers}",
        f"marked={markers} {word.pos} {tokens[phrase.end - 1].lemma}",
        f"sense={sense}",
        f"sense markers={sense} {markers}",
        f"verb={verb.tag} {'aux:pass' in frame}",
        *(f"frame={dependency}" for dependency in frame),
    ]
    return [f"path={path}", *alone, *(f"{path} {feature}" for feature in alone)]


def counts(case: Case, values: Values) -> Counts:
    """An argument is right if its head word and its role are."""
    found: set[Any] = {(phrase.head, role) for phrase, role in values.get("role", ())}
    return {"roles": exact(set(case.example.roles.items()), found)}
