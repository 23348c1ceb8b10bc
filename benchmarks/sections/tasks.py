"""The five tasks, each against its plain program."""

from collections.abc import Iterator

import numpy as np

from benchmarks import peers, task_data, task_programs
from benchmarks.measuring import Data, Row, agree, timed_solving
from cclm.model import Recipe

MOST = 300  # instances of each task, since HiGHS takes long over each
SAMPLE_COPIES = 30  # a handful of instances would time only the start of a batch


def measure(data: Data) -> Iterator[Row | str]:
    splits = task_data.public(data.tasks, data.scratch) if data.tasks else task_data.samples()
    for task, (train, test) in splits.items():
        recipe = Recipe.load(task)
        model = recipe.model().set_params(tune=None).fit(recipe.task.read(train))
        examples = list(recipe.task.read(test))
        cases = model.cases(examples[:: -(-len(examples) // MOST)])
        instances = [case.to_dict() for case in cases if all(case.sets.values())]
        if not data.tasks:
            instances *= SAMPLE_COPIES
        plain = getattr(task_programs, task)
        solved = {
            name: np.transpose([task_programs.solve(plain(instance), peer) for instance in instances])
            for name, peer in (("GLPK", peers.glpk), ("HiGHS", peers.highs))
        }
        agree("GLPK beside HiGHS", solved["GLPK"][0], solved["HiGHS"][0])
        ours = timed_solving(recipe.spec, instances, solved["HiGHS"][0])
        for name, (_, seconds) in solved.items():
            yield Row(f"{task}, {len(instances)} instances", ours, name, seconds.sum(), goal=2)
    source = "public corpora, evenly spread" if data.tasks else f"samples, {SAMPLE_COPIES} times over"
    yield f"Scores are for test examples of the {source}."
