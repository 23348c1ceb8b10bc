"""Programs with integer and float variables, against HiGHS called directly on a hand-written matrix."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import cclm
from benchmarks.measuring import Data, Row, agree, cpu_timed
from benchmarks.mixed_programs import FAMILIES

DRAWS = 5  # a search is lucky or not with each order of the same rows, so one instance says little


def measure(data: Data) -> Iterator[Row | str]:
    for name, (make, sizes, unit) in FAMILIES.items():
        for size in sizes:
            programs = [make(np.random.default_rng(seed), size) for seed in range(DRAWS)]
            spec, ours, theirs = cclm.parse(programs[0].text), 0.0, 0.0
            if size == sizes[0]:
                spec.solve(programs[0].instance)  # loads the libraries
            for _, instance, direct in programs:
                answer, seconds = cpu_timed(partial(spec.solve, spec.instance(instance)), repeats=1)
                optimum, other = direct.by_highs()
                agree(name, [answer.objective], [optimum], tolerance=1e-4)
                ours, theirs = ours + seconds / DRAWS, theirs + other / DRAWS
            goal = max(1.2, 1 + 0.05 / theirs)
            yield Row(f"{name}, {size} {unit}", ours, "HiGHS", theirs, goal=goal, growth=True)
    yield (
        f"CPU time, the mean of {DRAWS} generated instances. cclm's includes grounding, and HiGHS's starts "
        "from finished arrays. Both have a gap of 0."
    )
