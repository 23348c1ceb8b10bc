"""Explanations of the largest sentence, against solving it ten times with cvxpy."""

from collections.abc import Iterator

import cclm
from benchmarks import peers
from benchmarks.formulations import paper
from benchmarks.measuring import Data, Row, agree, timed

SOLVES = 10


def measure(data: Data) -> Iterator[Row | str]:
    spec = cclm.load("opinion")
    largest = {name: max(data.sentences, key=lambda one: len(one[name])) for name in ("relation", "Span")}
    for sentence in {id(sentence): sentence for sentence in largest.values()}.values():
        program = paper(sentence, spec.params["entity_weight"])
        peers.cvxpy(program)
        optima, seconds = zip(*(peers.cvxpy(program) for _ in range(SOLVES)))
        answer = spec.solve(sentence)
        agree("solve", [answer.objective], optima[:1])
        size = f"{len(sentence['Span'])} spans, {len(sentence['relation'])} links"
        for what, run in _questions(spec, sentence, answer).items():
            _, ours = timed(run, lambda: sentence)  # noqa: B023
            yield Row(f"{what} ({size})", ours, f"cvxpy-paper, {SOLVES} times", sum(seconds), goal=1)
    yield f"From a dict, for those of {data.source} that have the most links and the most spans."


def _questions(spec: cclm.Spec, sentence: dict, answer: cclm.Answer) -> dict:
    unused = (row for row in sentence["relation"] if tuple(row[:3]) not in answer["link"])
    opinion, role, argument, _ = max(unused, key=lambda row: row[3])
    link = f"link[{opinion}, {role}, {argument}]"
    return {
        "why not the best unused link": lambda given: spec.explain(given, link),
        "why not, with a conflict": lambda given: spec.explain(given, f"{link} and label[{opinion}, none]"),
        "top 10": lambda given: spec.top(given, 10),
    }
