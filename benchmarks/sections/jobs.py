"""Two jobs on two cores against one on one."""

from collections.abc import Iterator

import numpy as np

import cclm
from benchmarks.measuring import Data, Row, cores, solve_process, timed_solving


def measure(data: Data) -> Iterator[Row | str]:
    optima, _ = data.peer("glpk-tightened", data.sentences)
    spec, path = cclm.load("opinion"), data.file("many.jsonl", 50 * data.sentences)
    command, python = {}, {}
    for jobs in (1, 2):
        with cores(jobs):
            python[jobs] = timed_solving(spec, 5 * data.sentences, np.tile(optima, 5), n_jobs=jobs)
            command[jobs] = solve_process(path, np.tile(optima, 50), "--jobs", str(jobs)).seconds
    count = len(optima)
    yield Row(f"`cclm solve --jobs 2`, {50 * count:,} instances", command[2], "one job", command[1], goal=1.7)
    yield Row(f"`solve_many(n_jobs=2)`, {5 * count:,} instances", python[2], "one job", python[1], goal=1.7)
    yield f"Made from {data.source}, repeated. Only the command's time includes starting the workers."
