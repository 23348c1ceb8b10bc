"""The compiled problem, from which solving, k-best, explaining, export and learning all start."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from cclm.compiler.builder import Builder
from cclm.compiler.grounding import Grounding
from cclm.compiler.plan import Plan
from cclm.ilp.program import Rows
from cclm.instances.answer import Answer, Key
from cclm.instances.instance import Instance
from cclm.solvers.optimise import optimise
from cclm.solvers.outcome import FEASIBLE, STATUS_NAMES, Outcome
from cclm.solvers.reduced import Solver
from cclm.support.arrays import Bools, Floats, Ints
from cclm.support.joins import TooLarge

_MANY_KEYS = 500


class Settings(NamedTuple):
    """How to solve, checked already."""

    params: Mapping[str, float]
    solver: Solver
    time_limit: float | None


class Problem(Grounding):
    """A batch of instances as one integer program, with the way from its columns back to keys and answers.

    `program` is the ILP, and `cuts` gives its lazy constraints. `Provenance` says which statement made
    each row. With `sources`, a `Scoring` says how the scores depend on those tables and params.
    """

    def __init__(
        self,
        plan: Plan,
        instances: Sequence[Instance],
        settings: Settings,
        eager: bool = False,
        sources: Collection[str] = (),
        pruned: bool = False,
    ) -> None:
        super().__init__(plan, instances, settings.params, eager, sources, pruned)
        self.settings = settings

    @property
    def axes(self) -> dict[str, list[str]]:
        """The names of the sets of each variable that answers show."""
        return {name: [axis.name for axis in self.plan.checked.tables[name].axes] for name in self.plan.shown}

    def solve(self, scores: Floats | None = None) -> Outcome:
        """The best values of the columns, under the problem's own scores or others."""
        program = self.program if scores is None else self.program._replace(scores=scores)
        return optimise(
            program, self.cuts, self.settings.solver, self.settings.time_limit, graphs=self.graphs
        )

    def all_lazy_rows(self, most: int) -> list[Rows] | None:
        """None, and soon, if a lazy statement has over `most` bindings."""
        builder, self.database.cut_short = Builder(self.builder.columns), False
        try:
            with self._root() as root:
                root.enough = most
                for statement in self.lazy:
                    self._ground(statement, root, builder)
        except TooLarge:
            return None
        return None if self.database.cut_short else [block.rows for block in builder.blocks]

    def answers(self, outcome: Outcome) -> list[Answer]:
        objectives = self.objectives(outcome.values)
        numeric = frozenset(self.plan.checked.bounds)
        bounds, axes = objectives + self.plan.sign * outcome.gaps, self.axes
        return [
            Answer(
                one.id,
                STATUS_NAMES[status],
                objective,
                values,
                bound if status == FEASIBLE else None,
                None,
                None,
                scores,
                axes,
                numeric,
            )
            if status <= FEASIBLE
            else Answer(one.id, STATUS_NAMES[status], None, {})
            for one, status, objective, values, scores, bound in zip(
                self.database.instances,
                outcome.statuses.tolist(),
                objectives.tolist(),
                *self._true_keys(outcome.values),
                bounds.tolist(),
            )
        ]

    def columns_of(self, variable: str) -> Ints:
        """A variable's columns, in the order of the entries of the table that it is over."""
        return self.database.literals[variable][:-1] >> 1

    def keys_of(self, variable: str) -> Ints:
        """The key of each of those columns as the batch numbers it, an axis a row, and last its instance."""
        return self.database.relations[self.plan.checked.tables[variable].over or variable].keys

    def variable_numbers(self, names: Collection[str]) -> Ints:
        """For each column, the position of its variable in `names`, or -1."""
        numbers = np.full(len(self.program.scores), -1)
        for number, name in enumerate(names):
            numbers[self.columns_of(name)] = number
        return numbers

    def keys_and_columns(self, variable: str, values: Bools | None = None) -> tuple[list[Key], Ints]:
        """A variable's keys, sorted within each instance, and their columns. With `values`, the true ones."""
        keys, columns = self.keys_of(variable), self.columns_of(variable)
        if values is not None:
            true = values[columns].nonzero()[0]
            keys, columns = keys.take(true, axis=1), columns[true]
        axes, database = self.plan.checked.tables[variable].axes, self.database
        if axes and len(columns) > _MANY_KEYS and not database.names:
            symbols = database.facts.symbols
            members = [range(database.sizes[axis.name].max()) if axis.given else symbols for axis in axes]
            if (possible := math.prod(map(len, members))) < len(columns):
                # Instances have the same keys, so each is made once.
                parts = [database.positions[a.name][part] if a.given else part for part, a in zip(keys, axes)]
                codes = np.ravel_multi_index(parts, list(map(len, members)))
                order = (keys[-1] * possible + codes).argsort(kind="stable")
                return np.fromiter(product(*members), object, possible)[codes[order]].tolist(), columns[order]
        if not axes:
            return [()] * len(columns), columns
        order = np.lexsort((*keys[-2::-1], keys[-1]))
        return list(zip(*map(database.spell, keys.take(order, axis=1), axes))), columns[order]

    def _true_keys(self, values: Bools) -> tuple[list[dict[str, list[Key]]], list[dict[str, list[float]]]]:
        """For each instance, the true keys, or rows, of each variable that answers show, and their scores."""
        answers: list[dict[str, list[Key]]] = [{} for _ in self.database.instances]
        scored: list[dict[str, list[float]]] = [{} for _ in answers]
        for name in self.plan.shown:
            keys, columns = self.keys_and_columns(name, values)
            if kind := self.plan.checked.tables[name].numeric:
                keys = [(*key, value) for key, value in zip(keys, values[columns].astype(kind).tolist())]
            scores = self._given_scores(name, columns).tolist()
            start, ends = 0, self.program.instance[columns].searchsorted(self.database.numbers, "right")
            for answer, own, end in zip(answers, scored, ends.tolist()):
                answer[name], own[name], start = keys[start:end], scores[start:end], end
        return answers, scored

    def _given_scores(self, variable: str, columns: Ints) -> Floats:
        """These columns' numbers in the potential that their variable is over, or else in the objective."""
        tables = self.plan.checked.tables
        if (over := tables[variable].over) is None or tables[over].kind != "potential":
            return self.plan.sign * self.program.scores[columns] + 0.0
        scores = np.empty(len(self.program.scores))
        scores[self.columns_of(variable)] = self.database.values[over][:-1]
        return scores[columns]
