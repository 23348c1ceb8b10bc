"""What depends only on an instance's shape, compiled once and kept, so that a loop pays for scores alone."""

import copy
import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from cclm.errors import Error
from cclm.ilp.program import Program, Rows, forbidding, stack
from cclm.ilp.tiers import HUGE_FOR_SUMS
from cclm.ilp.verification import Verifier
from cclm.inference import probabilities
from cclm.inference.problem import Problem, Settings
from cclm.inference.scoring import Scoring
from cclm.solvers import default
from cclm.solvers.circuits.compilation import compile_circuit
from cclm.solvers.circuits.semirings import Circuit, Weights
from cclm.solvers.counting.distributions import COUNTING_STEPS, STEPS_FOR_EACH_ENTRY
from cclm.solvers.counting.regions import Distribution, Marginal
from cclm.solvers.optimise import optimise
from cclm.solvers.outcome import FEASIBLE, INFEASIBLE, OPTIMAL
from cclm.support.arrays import Bools, Floats, Ints
from cclm.support.jit import compiled

CACHE_BYTES = 2**30
_STEPS_FOR_EACH_SOLVE = 20_000  # about what a solve without a circuit costs
_STATUSES = np.array([INFEASIBLE, OPTIMAL])  # by whether there is an answer

Index = Ints | slice


class Solutions(NamedTuple):
    totals: Floats  # as numbers to maximise; -inf where there is no answer
    answers: Bools  # column 0 is true wherever there is one, as it carries the constant
    statuses: Ints


class Shape:
    """One instance, grounded with its scores left as unknowns."""

    def __init__(self, ground: Callable[[], Problem], shared: frozenset[str]) -> None:
        self.ground, self._lock = ground, threading.RLock()
        self._problem: Problem | None = (problem := ground())
        self.scoring, self.width = Scoring(problem, shared), len(problem.program.scores)
        self._entries = len(problem.program.rows.literals)
        self._variables = {name: _keys_and_columns(problem, name) for name in problem.plan.variables}
        self._offsets: dict[str, tuple[tuple[int, ...], tuple[Ints, Ints], tuple[Index, Index]]] = {}
        self._circuit: Circuit | None = None
        self._made: dict[Callable[[Problem], Any], Any] = {}
        self._steps_tried = self._solved = 0
        self._weigh()

    def _weigh(self) -> None:
        """An estimate. A problem keeps the bindings of all its loops."""
        made = sum(each.bytes for each in (self._circuit, *self._made.values()) if each)
        self.bytes = 20_000 + 120 * self.width + made + (100 if self._problem else 16) * self._entries

    def places(self, variable: str, shape: tuple[int, ...], sliced: bool = True) -> tuple[Any, Any]:
        """Where a variable's keys are in a padded array, both ways round if symmetric, and their columns."""
        known = self._offsets.get(variable)
        if known is None or known[0] != shape[1:]:
            keys, columns = self._variables[variable]
            offsets = np.atleast_1d(np.ravel_multi_index(keys, shape))
            known = self._offsets[variable] = (
                shape[1:],
                (offsets, columns),
                (_index(offsets), _index(columns)),
            )
        return known[2] if sliced else known[1]

    def exact(self) -> Distribution | None:
        problem = self._problem
        if problem and not _has_all_rows(problem):
            return self._once(probabilities.exact)
        return self._compiled(COUNTING_STEPS)

    def approximation(self) -> Marginal | None:
        return self._once(probabilities.approximation)

    def _once(self, make: Callable[[Problem], Any]) -> Any:
        with self._lock:
            if make not in self._made:
                self._made[make] = make(self._problem or self.ground())
                self._weigh()
            return self._made[make]

    def _compiled(self, steps: int) -> Circuit | None:
        """The circuit of a program with no lazy constraints, which serves for the best answers too."""
        with self._lock:
            problem = self._problem
            if problem and steps > self._steps_tried and _has_all_rows(problem):
                rows, self._steps_tried = problem.program.rows, steps
                self._circuit = compile_circuit(
                    rows, self.width, steps + STEPS_FOR_EACH_ENTRY * self._entries
                )
                if self._circuit:
                    self._verifier, self._problem = Verifier(rows, self.width), None
                    self._weigh()
            return self._circuit

    def best(self, weights: Weights, settings: Settings) -> Solutions:
        self._solved += len(weights.own)
        suits = settings.solver is default.solve and not _has_huge(weights.shared)
        # A circuit may cost as much as the solves so far, and is tried again each time that they double.
        steps = min(_STEPS_FOR_EACH_SOLVE * (2 ** self._solved.bit_length() - 2), COUNTING_STEPS)
        if not (suits and (circuit := self._compiled(steps))):
            with self._lock:
                return _search(self._problem or self.ground(), weights, settings)
        totals, answers = circuit.best(weights)
        if self._verifier.finds_fault(answers):
            raise Error("a circuit gave an answer that breaks the constraints; try another solver")
        return Solutions(totals, answers, _STATUSES.take(answers[:, 0]))


class Group(NamedTuple):
    """The instances of a batch that have one shape."""

    key: Hashable
    instances: Ints
    shape: Shape
    weights: Weights


def _has_all_rows(problem: Problem) -> bool:
    """Whether its 0-1 rows say everything, as a circuit needs."""
    return not (problem.lazy or problem.graphs or problem.program.domains)


@compiled
def _has_huge(scores: Floats) -> bool:
    found = False
    for k in range(len(scores)):
        found |= (abs(scores[k]) > HUGE_FOR_SUMS) & (abs(scores[k]) < np.inf)
    return found


def _index(places: Ints) -> Index:
    """A slice where one will do, as it copies many times faster."""
    return slice(places[0], places[-1] + 1) if len(places) and (np.diff(places) == 1).all() else places


def _keys_and_columns(problem: Problem, variable: str) -> tuple[tuple[Ints, ...], Ints]:
    table, database = problem.plan.checked.tables[variable], problem.database
    keys, columns = problem.keys_of(variable)[:-1].copy(), problem.columns_of(variable)
    for axis, codes in zip(table.axes, keys):
        if not axis.given:
            ranks = np.zeros(len(database.facts.symbols), np.int64)
            ranks[database.relations[axis.name].keys[0]] = range(len(axis.symbols or ()))
            codes[:] = ranks[codes]
    if table.symmetric:
        one, other = table.symmetric
        turned = keys[:, (apart := keys[one] != keys[other])]
        turned[[one, other]] = turned[[other, one]]
        keys, columns = np.hstack([keys, turned]), np.concatenate([columns, columns[apart]])
    return tuple(keys), columns


def evidence_rows(scores: Floats, evidence: np.ndarray) -> Rows:
    """One row for each column of one instance that the evidence fixes, or a mask forbids."""
    false, true = ((scores == -np.inf) | (evidence < 0)).nonzero()[0], (evidence > 0).nonzero()[0]
    literals = np.concatenate([2 * false[false > 0], 2 * true + 1])
    return forbidding(literals, np.zeros_like(literals))


def _search(problem: Problem, weights: Weights, settings: Settings) -> Solutions:
    """Without a circuit. Instances go to the solver together where their rows say everything."""
    given, (count, width) = weights.dense(), (len(weights.own), len(weights.shared))
    evidence = weights.evidence if len(weights.evidence) else np.zeros((count, 0), np.int8)
    evidence = np.pad(evidence, [(0, 0), (0, width - evidence.shape[1])])
    scores = np.where(given > -np.inf, given, 0)
    constants, scores[:, 0] = given[:, 0], 0
    programs = [
        problem.program._replace(scores=own).with_rows(evidence_rows(masked, known))
        for own, masked, known in zip(scores, given, evidence)
    ]
    if not _has_all_rows(problem):
        outcomes, problem = [], copy.copy(problem)
        for program in programs:
            problem.program, problem.settings = program, settings
            outcomes.append(problem.solve())
        values, statuses, _ = map(np.concatenate, zip(*outcomes))
    else:
        values, statuses, _ = optimise(
            _side_by_side(programs), lambda _: [], settings.solver, settings.time_limit
        )
    statuses[constants == -np.inf] = INFEASIBLE
    answers = values.reshape(count, width) * (statuses <= FEASIBLE)[:, None]
    answers[:, 0] = statuses <= FEASIBLE
    return Solutions(
        np.where(answers[:, 0], constants + (scores * answers).sum(1), -np.inf), answers, statuses
    )


def _side_by_side(programs: list[Program]) -> Program:
    width, count = len(programs[0].scores), len(programs)
    rows = [
        each.rows._replace(literals=each.rows.literals + 2 * width * k, instance=each.rows.instance + k)
        for k, each in enumerate(programs)
    ]
    scores = np.concatenate([each.scores for each in programs])
    return Program(scores, np.arange(count).repeat(width), count, stack(rows))


class ShapeCache:
    """The shapes that were used last, up to `CACHE_BYTES`."""

    def __init__(self) -> None:
        self._shapes: LRUCache[Hashable, Shape] = LRUCache(CACHE_BYTES, lambda shape: shape.bytes)
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Shape | None:
        with self._lock:
            return self._shapes.get(key)

    def keep(self, key: Hashable, shape: Shape) -> None:
        """Call it again when a shape has grown."""
        with self._lock:
            self._shapes.pop(key, None)
            if shape.bytes <= self._shapes.maxsize:
                self._shapes[key] = shape
