"""Every bundled specification against its slowest mechanical rewording."""

import random
from collections.abc import Iterator
from functools import partial

import cclm
from benchmarks import rewordings
from benchmarks.measuring import ROOT, Data, Row, agree, timed_in_turn

SENTENCES = 500
MIXTURES = 6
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
        bundled, *others = timed_in_turn([partial(each.solve_many, instances) for each in specs])
        seconds, label = max(zip(others, labels[1:]))
        yield Row(f"`{path.stem}`, {label}", seconds, labels[0], bundled, goal=0.75)
    yield (
        f"The slowest of {len(rewordings.REWORDINGS)} rewordings, alone and in {MIXTURES + 1} mixtures. "
        "CPU time, the median of five runs taken in turn."
    )
