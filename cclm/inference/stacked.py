"""`Stack`: the losses of `Batch`, for instances whose tables are sparse and whose shapes all differ."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from cclm.compiler.plan import Plan
from cclm.errors import Error
from cclm.inference import probabilities
from cclm.inference.evidence import hinge
from cclm.inference.gold import GoldColumns
from cclm.inference.problem import Problem, Settings
from cclm.inference.scoring import ONE_ENTRY, ONES, Scoring, SourceValues
from cclm.inference.shapes import Solutions
from cclm.inference.tensors import Results
from cclm.instances.instance import Instance
from cclm.instances.padded import Array
from cclm.instances.scalars import MAX_MAGNITUDE
from cclm.instances.tables import as_array
from cclm.solvers.circuits.semirings import Gradient, Weights
from cclm.solvers.counting.regions import Distribution
from cclm.solvers.outcome import FEASIBLE, OPTIMAL
from cclm.support.arrays import Bools, Floats, Ints, starts_of

LOSSES = ("log_prob", "hinge")
_ONLY = np.zeros(1, np.int64)


class FlatScoring(Scoring):
    """Each table is one row: its entries, instance after instance."""

    def _places(self, k: int, array: Array, instances: Ints) -> Ints:
        return self._terms[k].entries

    def jacobian(self, table: str, entries: int) -> sparse.csr_array:
        """The derivative of each decision's score by each entry of the table, which is the only source."""
        total = sparse.csr_array(shape := (self._width, entries))
        for terms in (terms for terms in self._terms if terms.table == table):
            weights = terms.weights * (terms.columns > 0)
            total += sparse.csr_array((weights, (terms.columns, terms.entries)), shape)
        return total


class Stack:
    """Instances with gold, grounded as one program so that each join and each solve serves them all.

    A loss is their sum, and takes new values for `entries`: those of all the learned `tables`, end to end.
    Where gold breaks a rule or lacks a candidate, the nearest answer stands in for it. An instance that
    has no answer at all adds nothing.
    """

    def __init__(
        self,
        plan: Plan,
        instances: Sequence[Instance],
        settings: Settings,
        tables: Sequence[str],
        loss: str,
    ) -> None:
        self._problem = problem = Problem(plan, instances, settings, sources=tables)
        self._scoring, self.gold = FlatScoring(problem, frozenset()), GoldColumns(problem)
        self._tables, self._loss = tables, loss
        self.entries = np.concatenate([problem.sources[name] for name in tables])
        # The instance of each entry.
        sizes = [[len(each.tables[name].values) for each in instances] for name in tables]
        self.owners = np.concatenate([np.arange(len(instances)).repeat(own) for own in sizes])
        self._starts = starts_of(np.sum(sizes, axis=1))

    def loss(self, entries: Any) -> Any:
        """Of a tensor, as a tensor with gradients."""
        values = as_array(entries)
        total, gradient = self.hinge(values) if self._loss == "hinge" else self.negative_log_prob(values)
        return Results({"entries": entries}).give(np.array(total), lambda by, _: [by * gradient])

    def hinge(self, entries: Floats, margin: float = 1.0, recall: float = 1.0) -> tuple[float, Floats]:
        """With its gradient. A key too many costs `margin`, and a key too few `recall` margins."""
        weights, instance = self._weights(entries), self._problem.program.instance
        gold, statuses, _ = self.gold.nearest(_of_columns(weights))
        answered = (statuses <= FEASIBLE)[instance]
        gold = gold & answered

        def solve(augmented: Weights) -> Solutions:
            values, statuses, _ = self._problem.solve(_of_columns(augmented))
            return _solutions(augmented, np.where(answered & (statuses <= FEASIBLE)[instance], values, gold))

        costs = margin * np.where(gold, recall, -1) * (self.gold.known & answered)
        (loss,), flows = hinge(solve, weights, _solutions(weights, gold), costs[None])
        return loss, self._gradient(entries, weights, flows)

    def negative_log_prob(self, entries: Floats) -> tuple[float, Floats]:
        """With its gradient. An instance that is too tangled for exact probabilities gives its hinge."""
        if self._exact is not None:
            weights, gold = self._weights(entries), self.gold
            evidence = (gold.known * (2 * gold.nearest().values - 1)).astype(np.int8)[None]
            (partition,), expected = self._exact.marginals(weights)
            (total,), flows = self._exact.marginals(weights._replace(evidence=evidence))
            return partition - total, self._gradient(entries, weights, expected - flows)
        if not self._singles:
            return self.hinge(entries)
        loss, gradient = 0.0, np.zeros(len(entries))
        for number, single in enumerate(self._singles):
            own, gradient[self.owners == number] = single.negative_log_prob(entries[self.owners == number])
            loss += own
        return loss, gradient

    @property
    def unreachable(self) -> Bools:
        """Of each instance: whether another answer, or none, stands in for its gold."""
        (values, statuses, _), gold, program = self.gold.nearest(), self.gold, self._problem.program
        changes = np.bincount(program.instance[gold.known & (values != gold.values)], minlength=len(statuses))
        return gold.incomplete | (changes > 0) | (statuses > FEASIBLE)

    @property
    def tangled(self) -> int:
        """How many instances give their hinge in place of the `log_prob` that was asked for."""
        if self._loss == "hinge" or self._exact is not None:
            return 0
        return sum(single.tangled for single in self._singles) if self._singles else int(self._answered)

    @property
    def _answered(self) -> bool:
        return bool((self.gold.nearest().statuses <= FEASIBLE).all())

    @cached_property
    def _exact(self) -> Distribution | None:
        problem = self._problem
        together = problem.program.instances == 1 or not problem.graphs  # trees are counted one at a time
        return probabilities.exact(problem) if together and self._answered else None

    @cached_property
    def _singles(self) -> list["Stack"]:
        """So that one instance that cannot be counted does not take the others with it."""
        problem, instances = self._problem, self._problem.database.instances
        return [
            Stack(problem.plan, [each], problem.settings, self._tables, self._loss)
            for each in (instances if len(instances) > 1 else ())
        ]

    def _by_table(self, entries: Floats) -> dict[str, Array]:
        parts = zip(self._tables, np.split(entries, self._starts[1:-1]))
        return {name: Array(part[None], None, False) for name, part in parts}

    def _inputs(self, entries: Floats) -> SourceValues:
        return SourceValues({ONES: ONE_ENTRY, **self._by_table(entries)}, {})

    def _weights(self, entries: Floats) -> Weights:
        if not (np.abs(entries) < MAX_MAGNITUDE).all():
            _diverged()
        return self._scoring.weights(self._inputs(entries), _ONLY, _diverged)

    def _gradient(self, entries: Floats, weights: Weights, flows: np.ndarray) -> Floats:
        gradient = np.zeros(len(entries))
        into = SourceValues(self._by_table(gradient), {})
        self._scoring.pull_back(self._inputs(entries), _ONLY, Gradient.of(flows, weights, np.ones(1)), into)
        return gradient


def _of_columns(weights: Weights) -> Floats:
    """The scores as a program has them, without the constant."""
    return np.append(0, weights.dense()[0, 1:])


def _solutions(weights: Weights, values: Bools) -> Solutions:
    answers = np.append(True, values[1:])[None]
    return Solutions(weights.dense() @ answers[0], answers, np.array([OPTIMAL]))


def _diverged(*_: object) -> NoReturn:
    raise Error("training diverged, as a score is huge or not a number; lower the learning rate")
