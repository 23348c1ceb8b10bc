"""Every bundled specification against its slowest mechanical rewording."""

import random
from collections.abc import Iterator

import cclm
from benchmarks import rewordings
from benchmarks.measuring import ROOT, Data, Row, timed_solving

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
        spec, instances = cclm.load(path.stem), instances_of(path.stem, data)
        optima = [answer.objective for answer in spec.solve_many(instances)]
        bundled, seconds = timed_solving(spec, instances, optima), {}
        for names in rewordings.mixtures(MIXTURES):
            if (checked := rewordings.reworded(spec.checked, names)) != spec.checked or "backwards" in names:
                sign = -1 if "`minimize` of the negation" in names else 1
                label = names[0] if len(names) == 1 else f"{len(names)} at once"
                taken = timed_solving(cclm.Spec(checked), instances, [sign * best for best in optima])
                seconds[label] = max(taken, seconds.get(label, 0))
        slowest = max(seconds, key=seconds.__getitem__)
        yield Row(f"`{path.stem}`, {slowest}", seconds[slowest], "as bundled", bundled, goal=0.75)
    yield f"The slowest of {len(rewordings.REWORDINGS)} rewordings, alone and in {MIXTURES + 1} mixtures."
