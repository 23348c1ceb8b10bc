"""The cheap half of an experiment: tuning each specification, and solving the test cases with it."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import orjson

from cclm.cases.task import Task
from cclm.errors import Error, did_you_mean, naming
from cclm.evaluation.cache import Cache, fingerprint
from cclm.evaluation.given import GivenFolds
from cclm.evaluation.predictions import Predictions
from cclm.evaluation.training import ScoredFolds
from cclm.model.tuning import tune
from cclm.parallel import ordered_map
from cclm.spec import Spec
from cclm.support import dependencies
from cclm.support.dependencies import Dependency
from cclm.support.progress import track

Params = Mapping[str, float]
Grid = Mapping[str, Sequence[float]]
Scored = ScoredFolds | GivenFolds  # its `key` stands for the scores and the gold


class System(NamedTuple):
    spec: Spec
    params: Params
    grid: Grid


def configure(specs: Mapping[str, Spec], base: System, params: Params, grid: Grid) -> dict[str, System]:
    """Each specification with its params and what to tune.

    The caller's `params` and `grid` come first, then a value that a variant declares anew, then the recipe's.
    """
    known = {name for spec in specs.values() for name in spec.params}
    for name in (*params, *grid):
        if name not in known:
            raise Error(f"no param is called '{name}'{did_you_mean(name, known)}")
    for name, tried in grid.items():
        if not tried or not all(map(math.isfinite, tried)):
            raise Error(f"the param '{name}' needs a list of finite numbers to try")
    systems = {}
    for title, spec in specs.items():
        inherited = {name for name, value in spec.params.items() if base.spec.params.get(name) == value}
        values = {name: value for name, value in base.params.items() if name in inherited} | dict(params)
        tuned = {name: each for name, each in base.grid.items() if name in inherited and name not in params}
        systems[title] = System(
            spec,
            spec.params_with({name: value for name, value in values.items() if name in spec.params}),
            {name: list(each) for name, each in (tuned | dict(grid)).items() if name in spec.params},
        )
    return systems


def _solve(
    task: Task,
    settings: Mapping[str, Scored],
    options: Mapping[str, Any],
    on_this_machine: bool,
    job: tuple[str, str, System],
) -> tuple[bytes, list[Dependency]]:
    setting, title, (spec, params, grid) = job
    with dependencies.watching():
        dev, test = settings[setting].cases(spec)
        predicted = Predictions(params=dict(params))
        with naming(title):
            if grid and dev:
                tuned = tune(spec, dev, task, grid, params, **options)
                predicted.params |= tuned.params
                predicted.trials = list(tuned.trials)
            answers = spec.solve_many([case.instance for case in test], predicted.params, **options)
        for case, answer in zip(test, answers):
            predicted.add(task, case, case.values(answer))
            predicted.unsolved += answer.objective is None
    return orjson.dumps(predicted), dependencies.noted(on_this_machine)


def solve_systems(
    task: Task,
    settings: Mapping[str, Scored],
    systems: Mapping[str, System],
    options: Mapping[str, Any],
    cache: Cache,
    n_jobs: int,
    scheduler: str | None,
) -> dict[tuple[str, str], Predictions]:
    """The predictions of each system in each setting. `options` go to `solve_many`."""
    keys = {
        (setting, title): fingerprint(scored.key, spec.source, params, grid, options)
        for setting, scored in settings.items()
        for title, (spec, params, grid) in systems.items()
    }
    done = {job: stored for job, key in keys.items() if (stored := cache.get(key, "predictions"))}
    if missing := [job for job in keys if job not in done]:
        jobs = [(setting, title, systems[title]) for setting, title in missing]
        solver = partial(_solve, task, settings, options, scheduler is None)
        results = ordered_map(solver, jobs, n_jobs, scheduler)
        for (content, read), job in zip(track(results, "tuning and solving", len(jobs)), missing):
            cache.put(keys[job], "predictions", content, read)
            done[job] = content
    return {job: Predictions(**orjson.loads(done[job])) for job in keys}
