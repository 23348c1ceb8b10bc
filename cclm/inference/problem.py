"""The compiled problem, from which solving, k-best, explaining, export and learning all start."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from cclm.compiler.builder import Builder
from cclm.compiler.database import Database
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
        database: Database | None = None,
    ) -> None:
        super().__init__(plan, instances, settings.params, eager, sources, pruned, database)
        self.settings = settings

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
        bounds, axes = objectives + self.plan.sign * outcome.gaps, self.plan.axes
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
        columns = self.columns_of(variable)
        rows = np.arange(len(columns)) if values is None else values[columns].nonzero()[0]
        keys, rows = self._spelled(variable, rows)
        return keys, columns[rows]

    def _spelled(self, variable: str, rows: Ints) -> tuple[list[Key], Ints]:
        """The keys at some rows of the table that a variable is over, and the rows, both sorted."""
        axes, database = self.plan.checked.tables[variable].axes, self.database
        if not (axes and len(rows)):
            return [()] * len(rows), rows
        keys = self.keys_of(variable).take(rows, 1)
        if len(rows) > _MANY_KEYS and not database.names:
            symbols = database.facts.symbols
            members = [range(database.sizes[axis.name].max()) if axis.given else symbols for axis in axes]
            if (possible := math.prod(map(len, members))) < len(rows):
                # Instances have the same keys, so each is made once.
                parts = [database.positions[a.name][part] if a.given else part for part, a in zip(keys, axes)]
                codes = np.ravel_multi_index(parts, list(map(len, members)))
                order = (keys[-1] * possible + codes).argsort(kind="stable")
                return np.fromiter(product(*members), object, possible)[codes[order]].tolist(), rows[order]
        # Members are numbered through the batch, so a first one sorts the instances too.
        order = np.lexsort(keys[-2::-1] if axes[0].given else [*keys[-2::-1], keys[-1]])
        keys = keys.take(order, 1)
        return list(zip(*[database.spell(keys[k], axis) for k, axis in enumerate(axes)])), rows[order]

    def _true_keys(self, values: Bools) -> tuple[list[dict[str, list[Key]]], list[dict[str, bytes]]]:
        """For each instance, the true keys, or rows, of each variable that answers show, and their scores."""
        answers: list[dict[str, list[Key]]] = [{} for _ in self.database.instances]
        scored: list[dict[str, bytes]] = [{} for _ in answers]
        tables = self.plan.checked.tables
        for name in self.plan.shown:
            columns, over = self.columns_of(name), tables[name].over
            keys, rows = self._spelled(name, values[columns].nonzero()[0])
            if kind := tables[name].numeric:
                keys = [
                    (*key, value) for key, value in zip(keys, values[columns[rows]].astype(kind).tolist())
                ]
            if over and tables[over].kind == "potential":
                scores = self.database.values[over][rows].tobytes()
            else:
                scores = (self.plan.sign * self.program.scores[columns[rows]] + 0.0).tobytes()
            start, ends = 0, [len(rows)]
            if len(answers) > 1:
                ends = self.keys_of(name)[-1][rows].searchsorted(self.database.numbers, "right").tolist()
            for answer, own, end in zip(answers, scored, ends):
                answer[name], own[name], start = keys[start:end], scores[8 * start : 8 * end], end
        return answers, scored
