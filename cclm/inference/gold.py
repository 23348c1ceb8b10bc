"""The right answers of a batch, as values of a problem's columns."""

from functools import cached_property

import numpy as np

from cclm.errors import Error
from cclm.inference.problem import Problem
from cclm.instances.answer import Key
from cclm.instances.gold import read_gold
from cclm.solvers.outcome import Outcome
from cclm.support.arrays import Floats, Ints


class GoldColumns:
    def __init__(self, problem: Problem) -> None:
        self._problem, program = problem, problem.program
        golds = [read_gold(instance, problem.plan.checked) for instance in problem.database.instances]
        self.values = np.zeros(len(program.scores), float if program.domains else bool)  # 0 where unknown
        self.known, self.unknown = np.zeros((2, len(self.values)), bool)  # a formula's column is neither
        for name in problem.plan.variables:
            listed, columns = np.array([name in gold.keys for gold in golds]), problem.columns_of(name)
            self.known[columns] = listed[program.instance[columns]]
            self.unknown[columns] = ~self.known[columns]
            if listed.any():
                keys, columns = problem.keys_and_columns(name)
                owners = program.instance[columns].tolist()
                rows = [gold.keys.get(name, ()) for gold in golds]
                if problem.plan.checked.tables[name].numeric:
                    amounts = [{row[:-1]: row[-1] for row in own} for own in rows]
                    self.values[columns] = [amounts[at].get(key, 0) for key, at in zip(keys, owners)]
                    self._check_bounds(name, keys, columns)
                else:
                    self.values[columns] = [key in rows[at] for key, at in zip(keys, owners)]
        self.agreement = self.known * (2.0 * self.values - 1)  # 1 where gold says true, -1 where false
        # Of each instance: whether gold lists any variable, and whether some right keys are not candidates.
        self.given = np.array([bool(gold.keys) for gold in golds])
        reached = np.bincount(program.instance[self.values != 0], minlength=program.instances)
        self.incomplete = reached < [gold.size for gold in golds]

    def _check_bounds(self, name: str, keys: list[Key], columns: Ints) -> None:
        problem, values = self._problem, self.values[columns]
        lows, highs, _ = problem.builder.domains.select(columns)
        for at in (self.known[columns] & ((values < lows) | (values > highs))).nonzero()[0][:1]:
            place = problem.database.instances[problem.program.instance[columns[at]]].place
            cause = f"is {values[at]:g}, outside its bounds {lows[at]:g}..{highs[at]:g}"
            raise Error(f"{place}: gold {name}{list(keys[at]) or ''} {cause}")

    def nearest(self, scores: Floats | None = None) -> Outcome:
        """The answer nearest to gold that keeps the rules. `scores` decide the variables that gold omits."""
        if scores is not None and self.unknown.any():
            return self._problem.solve(self.agreement + scores / (1 + 2 * np.abs(scores).sum()))
        return self._nearest

    @cached_property
    def _nearest(self) -> Outcome:
        return self._problem.solve(self.agreement)
