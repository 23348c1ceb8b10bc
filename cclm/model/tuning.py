"""Chooses a specification's params on development data, from scores that are computed once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from cclm.cases.task import Task
from cclm.counts import Counts, mean_f1, total

if TYPE_CHECKING:
    from cclm.cases.case import Case
    from cclm.spec import Spec

Params = dict[str, float]


class Tuned(NamedTuple):
    params: Params
    score: float
    trials: list[tuple[Params, Counts]]  # every setting that was tried, with its summed counts


def measure(spec: Spec, cases: Sequence[Case], task: Task, params: Params, **options: Any) -> Counts:
    """Solve the cases and sum their counts. `options` go to `solve_many`."""
    answers = spec.solve_many([case.instance for case in cases], params=params, **options)
    return total(task.counts(case, case.values(answer)) for case, answer in zip(cases, answers))


def tune(
    spec: Spec,
    cases: Sequence[Case],
    task: Task,
    grid: Mapping[str, Sequence[float]],
    params: Mapping[str, float] | None = None,
    **options: Any,
) -> Tuned:
    """Move one param at a time to its best value in `grid`, until none moves.

    A tie goes to the value nearest the starting one. Names that `spec` lacks are skipped, so that
    one grid serves all variants.
    """
    start = {name: (params or {}).get(name, value) for name, value in spec.params.items()}
    grid = {name: values for name, values in grid.items() if name in start}
    trials: dict[tuple[float, ...], tuple[Params, Counts]] = {}

    def score(setting: Params) -> float:
        key = tuple(setting.values())
        if key not in trials:
            trials[key] = setting, measure(spec, cases, task, setting, **options)
        return mean_f1(trials[key][1], task.headline)

    best, before = start, None
    while best != before:
        before = best
        for name, values in grid.items():
            nearest_first = sorted(values, key=lambda value: abs(value - start[name]))
            best = max(({**best, name: float(value)} for value in nearest_first), key=score)
    chosen = {name: value for name, value in best.items() if name in grid or name in (params or {})}
    return Tuned(chosen, score(best), list(trials.values()))
