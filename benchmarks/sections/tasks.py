"""The five tasks and `review-joint`, each against its plain program."""

from collections.abc import Iterator

import numpy as np

import cclm
from benchmarks import peers, task_data, task_programs
from benchmarks.measuring import Data, Row, agree, timed_solving

PEERS = {"GLPK": peers.glpk, "HiGHS": peers.highs, "toulbar2": peers.toulbar2}


def measure(data: Data) -> Iterator[Row | str]:
    for task in data.scored_tasks():
        instances, plain = data.instances_of(task), getattr(task_programs, task.replace("-", "_"))
        solved = {
            name: np.transpose([task_programs.solve(plain(instance), peer) for instance in instances])
            for name, peer in PEERS.items()
        }
        ours = timed_solving(cclm.load(task), instances, solved["HiGHS"][0])
        for name, (optima, seconds) in solved.items():
            agree(f"{name} beside HiGHS", optima, solved["HiGHS"][0])
            yield Row(f"{task}, {len(instances)} instances", ours, name, seconds.sum(), goal=2)
    samples = f"samples, {task_data.SAMPLE_COPIES} times over"
    source = "public corpora, evenly spread" if data.tasks or data.instances else samples
    yield f"Scores are for test examples of the {source}."
