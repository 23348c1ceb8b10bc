"""Patterns, paths and baselines on one sentence, worked out on paper."""

import re

import numpy as np

import cclm
from cclm.corpora import Sentence, Token
from cclm.model import Case
from cclm.potentials.lattice import Lattice
from cclm.tasks.opinion import adjacent, classified, syntactic, tagged
from cclm.tasks.opinion.phrases import constituent, nearby_phrases, patterned
from cclm.text import Passage, Paths, TokenBatch

TEXT = "Unions fear that the plan angers voters ."
HEADS = [1, 1, 5, 4, 5, 1, 5, 1]
DEPS = ["nsubj", "ROOT", "mark", "det", "nsubj", "ccomp", "dobj", "punct"]
TOKENS = tuple(
    Token(*m.span(), "X", head=h, dep=d) for m, h, d in zip(re.finditer(r"\S+", TEXT), HEADS, DEPS)
)
PASSAGE = Passage(Sentence(1, TEXT, tokens=TOKENS))
UNIONS, FEAR, PLAN, ANGERS, VOTERS = (0, 1), (1, 2), (3, 5), (5, 6), (6, 7)


def tagged_case():
    """The best tagging has all spans but VOTERS, and the second best has that too."""
    case, emission = Case(cclm.load("opinion"), PASSAGE, 1), np.full((8, 7), -np.inf)
    emission[range(8), [5, 1, 0, 3, 4, 1, 0, 0]] = 0
    emission[6, 5] = -1
    case.outputs.add("tagger", Lattice(emission, np.zeros((7, 7))))
    return case


def test_patterns():
    assert set(patterned(PASSAGE, FEAR)) == {("holder", 0), ("target", 5), ("target", 4)}
    assert set(patterned(PASSAGE, ANGERS)) == {("holder", 4), ("target", 6), ("holder", 0)}
    assert constituent(PASSAGE, 5) == (3, 7)
    assert set(nearby_phrases(PASSAGE, 1)) == {UNIONS, PLAN, VOTERS, (3, 7)}


def test_paths():
    tokens = TokenBatch([PASSAGE, PASSAGE])
    paths = Paths(tokens, np.array([3, 11, 0]), np.array([0, 8, 3]))
    assert (paths.top.tolist(), paths.up.tolist(), paths.down.tolist()) == ([1, 9, 1], [3, 3, 1], [1, 1, 3])
    there, again, back = paths.of(tokens.dep)
    assert there == again != back


def test_baselines():
    case = tagged_case()
    best = [(UNIONS, "holder"), (FEAR, "opinion"), (PLAN, "target"), (ANGERS, "opinion")]
    assert tagged(case)["label"] == best
    assert tagged(case, 10)["label"] == [*best, (VOTERS, "holder")]
    assert adjacent(case)["link"] == [(FEAR, "holder", UNIONS), (ANGERS, "target", PLAN)]
    assert syntactic(case)["link"] == [
        (FEAR, "holder", UNIONS),
        (FEAR, "target", PLAN),
        (ANGERS, "holder", UNIONS),
    ]
    case.give("Span", [UNIONS, FEAR, PLAN, ANGERS, VOTERS])
    case.give(
        "relation",
        {(FEAR, "target", PLAN): 0.3, (FEAR, "holder", UNIONS): -0.1, (ANGERS, "holder", VOTERS): 1},
    )
    case.give("implicit", {})
    assert classified(case) == {"label": [], "link": [(FEAR, "target", PLAN)]}
    assert classified(case, 10)["link"] == [(FEAR, "target", PLAN), (ANGERS, "holder", VOTERS)]
