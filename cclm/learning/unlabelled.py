"""Constraint-driven learning (Chang, Ratinov and Roth, 2007): the rules label data that nobody has."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from cclm.errors import Error
from cclm.support.progress import track

if TYPE_CHECKING:
    from cclm.model import Model, Values


def constraint_driven(
    model: Model,
    X: Iterable[Any],
    unlabelled: Iterable[Any],
    y: Sequence[Values] | None = None,
    dev: Iterable[Any] | None = None,
    rounds: int = 3,
    top: int = 1,
    weight: int = 5,
) -> Model:
    """Train `model` on `X`. Then, in each round, train it again with its own answers for `unlabelled`.

    Each unlabelled example brings its `top` best answers, and a labelled one counts as `weight` unlabelled.
    Any gold in `unlabelled` is ignored. Only `dev` is tuned on, never the model's own answers.
    """
    if not all(isinstance(count, int) and count > 0 for count in (rounds, top, weight)):
        raise Error("rounds, top and weight must be whole numbers, 1 or more")
    model.bind()
    task, grid = model.task_, model.tune
    labelled, pool = (list(task.prepare(list(each))) for each in (X, unlabelled))
    held_out = None if dev is None else task.prepare(list(dev))
    if not pool:
        raise Error("there are no unlabelled examples")
    try:
        model.tune = None if dev is None else grid
        model.fit(labelled, y, held_out)
        gold = [case.gold or {} for case in task.cases(model.spec_, labelled, y)]
        for _ in track(range(rounds), "rounds"):
            examples, labels = labelled * (weight * top), gold * (weight * top)
            cases = model.cases(pool, with_gold=False)
            instances = [case.instance for case in cases]
            ranked = model.spec_.top_many(instances, top, model.params_, model.solver, model.time_limit)
            for case, answers in zip(cases, ranked):
                found = [case.values(answer) for answer in answers if answer.objective is not None]
                examples += [case.example] * len(found)
                labels += found
            model.fit(examples, labels, held_out)
    finally:
        model.tune = grid
    return model
