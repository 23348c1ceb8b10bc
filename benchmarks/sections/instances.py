"""Other weights, and small and large sentences."""

from collections.abc import Iterator

import cclm
from benchmarks.measuring import Data, Row, agree, timed, timed_solving

SAMPLE = 500
GOALS = {0.1: None, 0.3: 20, 0.5: None, 0.9: None}


def measure(data: Data) -> Iterator[Row | str]:
    spec, sample = cclm.load("opinion"), data.sample(SAMPLE)
    for weight, goal in GOALS.items():
        params = {"entity_weight": weight}
        optima, theirs = data.peer("glpk-paper", sample, weight)
        ours = timed_solving(spec, sample, optima, params=params)
        yield Row(
            f"`entity_weight` {weight}", ours / len(sample), "glpk-paper", theirs / len(sample), goal=goal
        )
        answers, ours = timed(lambda dicts: spec.solve_many(dicts, params=params), lambda: sample)  # noqa: B023
        agree("solve_many from dicts", [answer.objective for answer in answers], optima)
        yield Row("the same, from dicts", ours / len(sample), "glpk-paper", theirs / len(sample))

    by_size = sorted(data.sentences, key=lambda sentence: len(sentence["relation"]))
    tenth = max(1, len(by_size) // 10)
    for name, part in (("smallest", by_size[:tenth]), ("largest", by_size[-tenth:])):
        links = sum(len(sentence["relation"]) for sentence in part) / tenth
        optima, theirs = data.peer("glpk-paper", part)
        ours = timed_solving(spec, part, optima)
        yield Row(f"the {name} tenth, {links:.0f} links each", ours / tenth, "glpk-paper", theirs / tenth)
    yield f"Time a sentence in `solve_many`, on {data.source}; the weights on {len(sample):,} of them."
