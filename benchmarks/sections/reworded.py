"""Every bundled specification against its slowest mechanical rewording."""

import random
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import cclm
from benchmarks import rewordings
from benchmarks.measuring import ROOT, Data, Row, agree, cpu_timed, timed_in_turn

SENTENCES = 500
MIXTURES = 6
SUSPECTS, TURNS = 4, 15
SCORED_BY = {"relations-pipeline": "relations", "review-spans": "review-joint"}


def instances_of(name: str, data: Data) -> list[dict]:
    """Tables that no task supplies are filled at random."""
    task, checked, dice = SCORED_BY.get(name, name), cclm.load(name).checked, random.Random(0)
    if name.startswith("opinion"):
        given = data.sample(SENTENCES)
    else:
        given = data.instances_of(task) if task in data.scored_tasks() else [{}] * SENTENCES
    return [rewordings.filled(checked, instance, dice) for instance in given]


def measure(data: Data) -> Iterator[Row | str]:
    for path in sorted((ROOT / "constraints").glob("*.cclm")):
        spec = cclm.load(path.stem)
        instances = list(map(spec.instance, instances_of(path.stem, data)))
        optima = [answer.objective for answer in spec.solve_many(instances)]
        labels, specs = ["as bundled"], [spec]
        for names in rewordings.mixtures(MIXTURES):
            if (checked := rewordings.reworded(spec.checked, names)) != spec.checked or "backwards" in names:
                labels.append(names[0] if len(names) == 1 else f"{len(names)} at once")
                specs.append(cclm.Spec(checked))
                sign = -1 if "`minimize` of the negation" in names else 1
                found = [answer.objective for answer in specs[-1].solve_many(instances)]
                agree(labels[-1], found, [sign * best for best in optima])
        runs = [partial(each.solve_many, instances) for each in specs]
        # The slowest of many timings is partly the unluckiest, so the suspects are timed afresh.
        suspects = np.argsort(timed_in_turn(runs[1:]))[-SUSPECTS:] + 1
        rows = [_median_turn(f"`{path.stem}`, {labels[k]}", runs[k], runs[0]) for k in suspects]
        yield min(rows, key=lambda row: row.ratio)
    yield (
        f"The slowest of {len(rewordings.REWORDINGS)} rewordings, alone and in {MIXTURES + 1} mixtures. "
        f"Five runs of each pick {SUSPECTS} suspects, which then take {TURNS} turns with the bundled file. "
        "CPU time, in the turn with the median ratio."
    )


def _median_turn(what: str, reworded: Callable[[], object], bundled: Callable[[], object]) -> Row:
    turns = [
        Row(what, cpu_timed(reworded, 1)[1], "as bundled", cpu_timed(bundled, 1)[1], goal=0.75)
        for _ in range(TURNS)
    ]
    return sorted(turns, key=lambda row: row.ratio)[TURNS // 2]
