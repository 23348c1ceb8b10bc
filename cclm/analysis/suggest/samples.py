"""Answers to count cases in: the right ones, and random ones that keep the rules so far."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cclm.compiler.database import Database
from cclm.compiler.plan import Plan
from cclm.ilp.program import truth_of
from cclm.inference.gold import GoldColumns
from cclm.inference.problem import Problem, Settings
from cclm.inference.solving import in_batches
from cclm.instances.instance import Instance
from cclm.language.typed import Table
from cclm.solvers.outcome import FEASIBLE, UNKNOWN
from cclm.support.arrays import Bools, Floats, Ints, totals

_ROWS, _COPIES = 200_000, 4  # the most that random answers are drawn for, and how often for one instance
_ROUNDS, _FIRST = 4, 10  # of scaling; instances in the first batch
_ALLOWANCE = 5  # for one draw, in time limits
_SOFT = 6.0  # what it costs a random answer to break one of the specification's soft rules, in log-odds


class Answered(NamedTuple):
    """A batch whose variables the compiler can read like data."""

    database: Database
    truth: Bools
    known: Mapping[str, Bools]  # for each variable, the instances that have its values


def answered(problem: Problem, values: np.ndarray, usable: Bools) -> Answered:
    database, known = problem.database, {}
    for name in problem.plan.variables:
        database.values[name] = np.append(values[problem.columns_of(name)], 0.0)
        known[name] = usable & [name in one.gold for one in database.instances]
    return Answered(database, truth_of(values != 0), known)


def problems(plan: Plan, instances: Iterable[Instance], settings: Settings) -> Iterator[Problem]:
    return (Problem(plan, batch, settings) for batch in in_batches(instances, plan.rows_in))


class Chance:
    """Draws answers that keep a plan's rules and use each symbol as often as gold, but know nothing else.

    Each is the best answer under random scores, whose means are fitted by iterative scaling.
    """

    def __init__(
        self, plan: Plan, gold: Sequence[Instance], variables: Sequence[Table], settings: Settings
    ) -> None:
        shuffled = [gold[k] for k in np.random.default_rng(0).permutation(len(gold))]
        self._instances = next(in_batches(shuffled * _COPIES, plan.rows_in, _ROWS))
        self._variables, self._settings = variables, settings
        self.hurried = False  # whether the clock has decided anything
        self._kinds: dict[tuple[str, int], int] = {("", 0): 0}  # each variable's symbols, and other columns
        columns = [
            (self._kinds_of(problem) * right.known, right.values != 0)
            for problem in problems(plan, self._instances[: len(gold)], settings)
            for right in [GoldColumns(problem)]
        ]
        self._wanted = self._means = self._log_odds(columns)[0]

    def _kinds_of(self, problem: Problem) -> Ints:
        kinds = np.zeros(len(problem.program.scores), np.int64)
        for variable in self._variables:
            keys = problem.keys_of(variable.name)[
                [k for k, axis in enumerate(variable.axes) if not axis.given]
            ]
            codes = len(problem.plan.facts.symbols) ** np.arange(len(keys)) @ keys
            found, which = np.unique(codes, return_inverse=True)
            numbers = [self._kinds.setdefault((variable.name, code), len(self._kinds)) for code in found]
            kinds[problem.columns_of(variable.name)] = np.array(numbers, np.int64)[which]
        return kinds

    def _log_odds(self, columns: Sequence[tuple[Ints, Bools]]) -> tuple[Floats, Floats]:
        """Of each kind of column being true, with two standard errors, which are 4 where there is none."""
        kinds, values = map(np.concatenate, zip(*columns))
        true, false = (totals(kinds, 1.0 * each, len(self._kinds)) + 0.5 for each in (values, ~values))
        true[0] = false[0] = 0.5
        return np.log(true / false), 2 * np.sqrt(1 / true + 1 / false)

    def draw(self, plan: Plan) -> list[Answered]:
        """Under a time limit, rules that are slow to solve get fewer instances, and fewer rounds."""
        seconds = _ALLOWANCE * (self._settings.time_limit or np.inf)
        ends = [0, *(_FIRST << k for k in range(len(self._instances).bit_length()))]
        parts = (problems(plan, self._instances[start:end], self._settings) for start, end in pairwise(ends))
        batches: Iterable[tuple[Problem, Ints]] = (
            (one, self._kinds_of(one)) for part in parts for one in part
        )
        times: list[float] = []
        for turn in range(_ROUNDS):
            solved = []
            for seed, (problem, kinds) in enumerate(batches):
                start = time.process_time()
                values, statuses, _ = problem.solve(self._scores(problem, kinds, seed))
                solved.append((problem, kinds, values, statuses <= FEASIBLE))
                times.append(time.process_time() - start)
                is_late = sum(times) - max(times) > seconds  # the longest may have been spent compiling
                self.hurried |= is_late or bool(np.isin(statuses, (FEASIBLE, UNKNOWN)).any())
                if is_late and not turn:
                    break
            batches = [each[:2] for each in solved]
            got, noise = self._log_odds([(k * fine[p.program.instance], v != 0) for p, k, v, fine in solved])
            gaps = (self._wanted - got) * (noise < 4)
            self._means = self._means + 0.75 * gaps.clip(-4, 4)
            if is_late or (abs(gaps) < 0.2 + noise).all():
                break
        return [answered(problem, values, fine) for problem, _, values, fine in solved]

    def _scores(self, problem: Problem, kinds: Ints, seed: int) -> Floats:
        scores = (self._means[kinds] + np.random.default_rng(seed).logistic(size=len(kinds))) * (kinds > 0)
        for grounded in problem.statements:
            if (broken := grounded.broken) is not None:
                scores += totals(broken.literals >> 1, _SOFT * (2.0 * (broken.literals & 1) - 1), len(scores))
        scores[0] = 0
        return scores
