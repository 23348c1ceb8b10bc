"""General problems from the OR-Library, against HiGHS called directly."""

import statistics
from collections.abc import Iterator

import cclm
from benchmarks import orlib, peers
from benchmarks.measuring import ROOT, Data, Row, Skip, timed_solving


def measure(data: Data) -> Iterator[Row | str]:
    if data.orlib is None:
        raise Skip("needs --orlib")
    for name, problem in orlib.read(data.orlib):
        optima, seconds = zip(*(peers.highs(problem.program) for _ in range(3)))
        optimum = problem.sign * optima[0]
        ours = timed_solving(cclm.load(ROOT / "examples" / problem.example), [problem.instance], [optimum])
        yield Row(f"{name} (optimum {optimum:g})", ours, "HiGHS", statistics.median(seconds), goal=1)
    yield "Problems from J. E. Beasley's OR-Library. HiGHS runs with a gap of 0."
