"""Fits a specification's params and penalties to instances with gold, by searching for the best F1."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from cclm.counts import by_variable, mean_f1, total
from cclm.errors import Error
from cclm.instances.gold import scoring_gold
from cclm.language import extended
from cclm.learning.rewriting import declared, name_penalties
from cclm.spec import Given, Spec
from cclm.support.coordinate_ascent import Point, Search
from cclm.support.progress import track

FACTORS = [4 ** (0.5**k) for k in range(7)]  # by which a param moves: from 4 down to 1.02
PLATEAU = 6  # steps that leave F1 as it is, after which a direction is given up


class Learned(NamedTuple):
    spec: Spec  # with the new values
    params: dict[str, float]
    start: dict[str, float]
    before: float  # the mean F1 of the variables in gold, from 0 to 1
    after: float
    text: str  # the declarations that turn the original into `spec`


def learn(
    spec: Spec, instances: Iterable[Given], fixed: Mapping[str, float] | None = None, **options: Any
) -> Learned:
    """Fit every penalty, and every param that is not `fixed`. `options` go to `solve_many`."""
    read = [spec.instance(given, f"instances[{k}]") for k, given in enumerate(instances)]
    if not read:
        raise Error("there are no instances to learn from")
    golds = [scoring_gold(instance, spec.checked) for instance in read]
    named, rules = name_penalties(spec)
    opened = Spec(extended(spec.checked, declared(named) + rules, "<learned>")) if named else spec
    held = {name: value for name, value in opened.params_with(fixed).items() if name in (fixed or {})}
    weights, limits = opened.plan.dependence.objective, opened.plan.dependence.statements
    start = {name: value for name, value in opened.params.items() if name in (weights | limits) - {*held}}
    if not start:
        raise Error("there is nothing to learn: the specification has no penalty and uses no free param")

    def measure(point: Point) -> float:
        try:
            answers = opened.solve_many(read, {**held, **point}, **options)
        except Error:  # such as a negative penalty
            if point == start:
                raise
            return -1.0
        return mean_f1(total(by_variable(*gold, answer.values) for gold, answer in zip(golds, answers)))

    search, best = Search(measure, float), start
    before = search.score(start)
    whole = {name for name, value in start.items() if name in limits and value % 1 == 0}
    # Moving all weights at once follows the ridge along which they keep their ratios.
    together = [name for name in start if name not in limits]
    groups = [[name] for name in start] + [together] * (len(together) > 1)
    for factor in track(FACTORS, "learning"):
        best = search.ascend(best, [partial(_walks, search.score, group, factor, whole) for group in groups])
    text = declared({**held, **best}) + rules
    learned = Spec(extended(spec.checked, text, "<learned>"))
    return Learned(learned, best, start, before, search.score(best), text)


def _walks(
    score: Callable[[Point], float], group: list[str], factor: float, whole: Collection[str], start: Point
) -> Iterator[Point]:
    """`start`, then the points on walks that scale the params in `group`, up and down, while F1 holds."""
    yield start
    origins, first, highest = [start], group[0], score(start)
    if len(group) == 1 and factor == FACTORS[0]:  # no scaling reaches 0, leaves it or crosses it
        origins += [
            {**start, first: other} for other in ((0.0, -start[first]) if start[first] else (1.0, -1.0))
        ]
    for origin in origins if highest < 1 else ():
        if score(origin) < highest and start[first]:
            continue
        for ratio in factor, 1 / factor:
            point, flat = origin, 0
            while flat < PLATEAU and score(point) >= 0:
                yield point
                highest = max(highest, score(point))
                step = point | {name: _scaled(point[name], ratio, name in whole) for name in group}
                if score(step) < score(point):
                    break
                point, flat = step, flat + 1 if score(step) == score(point) else 0


def _scaled(value: float, ratio: float, whole: bool) -> float:
    if not whole:
        return float(f"{value * ratio:.3g}")
    change = max(round(abs(value * ratio - value)), 1)
    return value + change * ((ratio > 1) - (ratio < 1)) * ((value > 0) - (value < 0))
