"""Which spans might be opinions, targets and holders, besides those in the CRF's best taggings."""

from collections.abc import Iterator

from cclm.text import Bounds, Passage

_SUBJECTS = {"nsubj", "nsubjpass", "csubj"}
_OBJECTS = {"dobj", "obj", "pobj", "dative", "attr", "oprd", "poss"}
_CLAUSES = {"ccomp", "xcomp", "pcomp", "acl", "advcl"}
_ARGUMENTS = _SUBJECTS | _OBJECTS | _CLAUSES
_BRIDGES = {"prep", "agent", "acomp", "conj"}
_NOT_AT_AN_EDGE = {"punct", "mark", "cc"}
_REACH = 3


def nearby_phrases(passage: Passage, word: int) -> Iterator[Bounds]:
    """The subjects, objects and clauses a few dependencies from `word`, and the phrases it modifies."""
    heads, deps, children, (_, start, end) = passage.heads, passage.deps, passage.children, passage.tree
    below = [(word, 0)]
    for token, steps in below:
        if steps and deps[token] in _ARGUMENTS:
            yield from _phrases(passage, token, start[token], end[token])
        if steps < _REACH and (not steps or deps[token] in _ARGUMENTS or deps[token] in _BRIDGES):
            below += [(child, steps + 1) for child in children[token]]
    branch = word
    for steps in range(_REACH + 1):
        above = heads[branch]
        if above == branch:
            return
        for child in children[above]:
            if child != branch and deps[child] in (_ARGUMENTS if steps < 2 else _SUBJECTS):
                yield from _phrases(passage, child, start[child], end[child])
        if steps < 2 and deps[above] not in _BRIDGES:
            rest = (start[above], start[branch]) if above < branch else (end[branch], end[above])
            yield from _phrases(passage, above, *rest)
        branch = above


def _phrases(passage: Passage, head: int, start: int, end: int) -> Iterator[Bounds]:
    """The phrase whole, up to its first comma or relative clause, and up to its head if that is a noun."""
    deps, ends = passage.deps, {end}
    for child in passage.children[head]:
        if head < child < end and (passage.words[child] == "," or deps[child] in ("relcl", "appos", "case")):
            ends.add(passage.tree[1][child])
            break
    if (passage.sentence.tokens[head].tag or "").startswith("N"):
        ends.add(head + 1)
    while start < head and deps[start] in _NOT_AT_AN_EDGE:
        start += 1
    for last in ends:
        while last - 1 > head and deps[last - 1] in _NOT_AT_AN_EDGE:
            last -= 1
        if start <= head < last:
            yield start, last


def patterned(passage: Passage, opinion: Bounds) -> Iterator[tuple[str, int]]:
    """(role, token) for each token that one of Yang and Cardie's six patterns reaches from the opinion."""
    heads, deps, children = passage.heads, passage.deps, passage.children
    for word in range(*opinion):
        for child in children[word]:
            if not opinion[0] <= child < opinion[1]:
                if deps[child] in ("dobj", "obj", "ccomp"):
                    yield "target", child
                if deps[child] == "ccomp":
                    yield from (("target", each) for each in children[child] if deps[each] == "nsubj")
                if deps[child] in ("nsubj", "poss"):
                    yield "holder", child
        if deps[word] == "ccomp" and not opinion[0] <= heads[word] < opinion[1]:
            yield from (("holder", each) for each in children[heads[word]] if deps[each] == "nsubj")


def constituent(passage: Passage, head: int) -> Bounds:
    """A token's subtree, without punctuation or a leading "that"."""
    return max(_phrases(passage, head, passage.tree[1][head], passage.tree[2][head]))
