"""The whole `cclm` process, with its start-up, reading and writing."""

import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.measuring import CCLM, Data, Row, output_of, process, solve_process

_COUNT_COMPILATIONS = """
from numba.core import event
from cclm.cli import main
with event.install_recorder("numba:compile") as recorder:
    try:
        main()
    finally:
        print(sum(happened.is_start for _, happened in recorder.buffer))
"""


def measure(data: Data) -> Iterator[Row | str]:
    optima, theirs = data.peer("glpk-paper", data.sentences)
    one, all_once = data.file("one.jsonl", data.sentences[:1]), data.file("all.jsonl", data.sentences)
    solve_process(one, optima[:1])
    again = ("solve", "opinion", all_once, "-o", data.scratch / "again.jsonl")
    compiled = int(output_of(sys.executable, "-c", _COUNT_COMPILATIONS, *again))

    ours = solve_process(data.file("ten.jsonl", 10 * data.sentences), np.tile(optima, 10), repeats=3).seconds
    what = f"`cclm solve`, {10 * len(optima):,} instances"
    yield Row(what, ours, "glpk-paper, solving only", 10 * theirs, goal=8)

    importing = process(sys.executable, "-c", "import cvxpy", repeats=5).seconds
    checking = process(*CCLM, "check", "opinion", repeats=5).seconds
    yield Row("`cclm check`", checking, "`import cvxpy`", importing, goal=1)
    solving = solve_process(one, optima[:1], repeats=5).seconds
    yield Row("`cclm solve`, one instance", solving, "`import cvxpy`", importing, goal=0.5)
    yield f"The large file is {data.source} ten times over, set against ten times GLPK's time."
    yield f"Functions that numba compiled after the first run: {compiled}."
