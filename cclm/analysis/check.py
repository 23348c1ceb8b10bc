"""What the constraints come to on some instances, and how often gold breaks them."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from cclm.analysis.breaches import Breaches, breaches
from cclm.analysis.survey import EXAMPLES, Example, Rule, Survey, Tally
from cclm.analysis.traps import ZeroRows
from cclm.analysis.user_terms import describe
from cclm.compiler.database import Database
from cclm.compiler.environment import INSTANCE, Environment
from cclm.compiler.inputs import InputPlanner
from cclm.compiler.logic import free_locals
from cclm.compiler.plan import Plan, StatementPlan
from cclm.compiler.provenance import Provenance
from cclm.inference.problem import Problem, Settings
from cclm.inference.solving import in_batches, on_problem
from cclm.instances.instance import Instance
from cclm.language.typed import Checked, Loop, Statement
from cclm.support.arrays import joined
from cclm.support.joins import TooLarge


def survey(checked: Checked, instances: Iterable[Instance], settings: Settings) -> Survey:
    surveyor, zero_rows = _Surveyor(checked), ZeroRows(checked)
    for batch in in_batches(instances, surveyor.plan.rows_in):
        on_problem(surveyor.add, surveyor.plan, batch, settings)
        for instance in batch:
            zero_rows.add(instance)
    surveyor.found.traps = zero_rows.warnings
    return surveyor.found


class _Surveyor:
    def __init__(self, checked: Checked) -> None:
        self.plan = Plan(checked)
        self._counts = [
            _binding_counter(self.plan.inputs, planned.statement) for planned in self.plan.statements
        ]
        self.found = Survey(list(self.plan.variables))
        self._tallies: dict[int, Tally] = {}  # by the identity of the statement, since two may be equal
        for name, constraint in checked.constraints.items():
            place = constraint.place
            rule = self.found.rules[name] = Rule(place.file, place.line, soft=constraint.penalty is not None)
            for statement in constraint.statements:
                rule.lines.append(Tally(statement.place.file, statement.place.line))
                self._tallies[id(statement)] = rule.lines[-1]

    def add(self, problem: Problem) -> None:
        """All that can prove too large comes first, so that nothing is counted twice."""
        batch = problem.database.instances
        sizes = [self._sizes(problem, *pair) for pair in zip(self.plan.statements, self._counts)]
        has_gold = any(instance.gold is not None for instance in batch)
        found = breaches(problem) if has_gold else None
        self.found.instances += len(batch)
        for planned, (statements, fallible) in zip(self.plan.statements, sizes):
            for tally in self._tallies[id(planned.statement)], self.found.rules[planned.constraint.name]:
                tally.statements = _plus(tally.statements, statements)
                tally.fallible = _plus(tally.fallible, fallible)
        if found:
            self._add_breaches(found)

    def _sizes(
        self, problem: Problem, planned: StatementPlan, count: Callable
    ) -> tuple[int | None, int | None]:
        """Its ground statements, and those that some answer would break."""

        def fallible() -> int:
            groups = [group for group in problem.statements if group.statement is planned.statement]
            anything = np.ones(2 * len(problem.program.scores), bool)
            return len(Provenance(problem, groups or problem.ground_lazy(anything, [planned])).fallible())

        def unless_too_large(measure: Callable[[], int]) -> int | None:
            try:
                return measure()
            except TooLarge:  # solving visits fewer bindings, so this is no fault of the instance
                if len(problem.database.instances) > 1:
                    raise
                return None

        return unless_too_large(lambda: count(problem.database)), unless_too_large(fallible)

    def _add_breaches(self, found: Breaches) -> None:
        provenance, gold, conflicts = found
        instances, broken = provenance.grounding.database.instances, joined(conflicts)
        for instance in instances:
            listed = instance.gold if isinstance(instance.gold, Mapping) else ()
            for name in listed:
                if name not in self.plan.variables:
                    self.found.ignored.setdefault(str(name), instance.place)
        self.found.with_gold += int(gold.given.sum())
        self.found.incomplete += int(gold.incomplete.sum())
        self.found.unreachable += len(np.unique(provenance.instance[broken[~provenance.soft[broken]]]))
        owners: dict[Tally, list[int]] = {}
        for conflict in sorted(conflicts, key=lambda conflict: provenance.instance[conflict[0]]):
            at = int(provenance.instance[conflict[0]])
            for group in provenance.group_of(conflict):
                constraint, statement, *_ = provenance.groups[group]
                if constraint.name not in self.found.rules:  # masks put gold out of reach, but are no rule
                    continue
                line, incomplete = self._tallies[id(statement)], bool(gold.incomplete[at])
                for tally in line, self.found.rules[constraint.name]:
                    owners.setdefault(tally, []).append(at)
                # Where right keys are missing, the candidates may be at fault, so other examples come first.
                room = len(line.examples) < EXAMPLES or line.examples[-1].incomplete > incomplete
                if room and at not in owners[line][-2:-1]:
                    line.examples.append(
                        Example(
                            instances[at].id, instances[at].place, describe(provenance, conflict), incomplete
                        )
                    )
                    line.examples = sorted(line.examples, key=lambda example: example.incomplete)[:EXAMPLES]
        for tally, numbers in owners.items():
            tally.broken += len(numbers)
            tally.broken_in += len(set(numbers))


def _binding_counter(inputs: InputPlanner, statement: Statement) -> Callable[[Database], int]:
    """Counts a statement's bindings. A clause that no condition reads is not visited, but multiplies."""
    tested = {local for loop in statement.loops if loop.condition for local in free_locals(loop.condition)}
    loops = [
        Loop(tuple(clause for clause in loop.clauses if not tested.isdisjoint(clause.locals)), loop.condition)
        for loop in statement.loops
    ]
    free = [clause for loop in statement.loops for clause in loop.clauses if tested.isdisjoint(clause.locals)]
    factors = [inputs.loops([Loop((clause,))], None) for clause in free]
    conditioned = inputs.loops(loops, None)

    def count(database: Database) -> int:
        root, counts = Environment(database), np.ones(len(database.instances), object)
        for enter in factors:
            counts *= np.bincount(enter(root)[INSTANCE], minlength=len(counts)).astype(object)
        # Where a clause is empty the conditions are never read, and reading them might be an error.
        reached = root.extend(counts.nonzero()[0])
        with np.errstate(all="ignore"):
            found = np.bincount(conditioned(reached)[INSTANCE], minlength=len(counts))
        database.memo.clear()
        return int((counts * found.astype(object)).sum())

    return count


def _plus(total: int | None, more: int | None) -> int | None:
    return None if total is None or more is None else total + more
