"""Chooses a specification's params on development data, from scores that are computed once."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cclm.cases.case import Case
from cclm.cases.task import Task
from cclm.counts import Counts, mean_f1, total
from cclm.spec import Spec
from cclm.support.coordinate_ascent import Line, Point, Search


class Tuned(NamedTuple):
    params: Point
    score: float
    trials: list[tuple[Point, Counts]]  # every setting that was tried, with its summed counts


def measure(spec: Spec, cases: Sequence[Case], task: Task, params: Point, **options: Any) -> Counts:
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

    def along(name: str) -> Line:
        nearest_first = sorted(grid[name], key=lambda value: abs(value - start[name]))
        return lambda point: ({**point, name: float(value)} for value in nearest_first)

    search = Search(
        lambda point: measure(spec, cases, task, point, **options),
        lambda counts: mean_f1(counts, task.headline),
    )
    best = search.ascend(start, list(map(along, grid)))
    chosen = {name: value for name, value in best.items() if name in grid or name in (params or {})}
    return Tuned(chosen, search.score(best), list(search.trials.values()))
