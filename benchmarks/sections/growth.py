"""Ten times the instances, and ten times the spans in one instance."""

from collections.abc import Iterator

import numpy as np

import cclm
from benchmarks.measuring import Data, Row, solve_process, timed_solving
from benchmarks.opinions import document


def measure(data: Data) -> Iterator[Row | str]:
    sentences, count = data.sentences, len(data.sentences)
    optima, _ = data.peer("glpk-tightened", sentences)
    bare = solve_process(data.file("one.jsonl", sentences[:1]), optima[:1], repeats=2)

    # From twice the file: by then start-up is a small part, and the stream's buffers are full.
    small, large = (
        solve_process(data.file("many.jsonl", n * sentences), np.tile(optima, n)) for n in (2, 20)
    )
    many, few = f"`cclm solve`, {20 * count:,} instances", f"{2 * count:,} instances"
    yield Row(many, large.seconds, few, small.seconds, goal=11, growth=True)
    yield Row("its peak memory", large.megabytes, few, small.megabytes, "MB", goal=1.1, growth=True)

    spans, seconds, megabytes = [], [], []
    for length in (max(1, count // 10), count):
        whole, optimum = document(sentences[:length]), [optima[:length].sum()]
        spans.append(f"{len(whole['Span']):,} spans")
        seconds.append(timed_solving(cclm.load("opinion"), [whole], optimum))
        megabytes.append(
            solve_process(data.file("document.jsonl", [whole]), optimum).megabytes - bare.megabytes
        )
    yield Row(
        f"`solve_many`, one instance of {spans[1]}", seconds[1], spans[0], seconds[0], goal=15, growth=True
    )
    yield Row("its memory †", megabytes[1], spans[0], max(1, megabytes[0]), "MB", goal=15, growth=True)
    yield f"Made from {data.source}, repeated or joined end to end."
    yield f"† The peak of `cclm solve`, less the {bare.megabytes:.0f} MB that it takes for one sentence."
