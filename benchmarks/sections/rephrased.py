"""The same rules said in other ways."""

from collections.abc import Iterator

import cclm
from benchmarks.measuring import Data, Row, timed_solving
from benchmarks.rephrasings import rephrasings

SAMPLE = 1000


def measure(data: Data) -> Iterator[Row | str]:
    sample = data.sample(SAMPLE)
    optima, theirs = data.peer("glpk-paper", sample)
    for name, rephrasing in rephrasings().items():
        ours = timed_solving(cclm.parse(rephrasing.text), rephrasing.translate(sample), optima)
        yield Row(name, ours / len(sample), "glpk-paper", theirs / len(sample), goal=20)
    yield f"Time a sentence in `solve_many`, on {len(sample):,} of {data.source}."
