"""A plan applied to a batch of instances: their 0-1 program, and what its parts came from."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cclm.compiler.builder import Builder
from cclm.compiler.database import Database
from cclm.compiler.frames import Frame
from cclm.compiler.plan import Grounded, Plan, StatementPlan
from cclm.ilp.program import Program, Rows, stack, truth_of
from cclm.ilp.terms import Terms, merge
from cclm.instances.answer import Key
from cclm.instances.instance import Instance
from cclm.language import report
from cclm.language.typed import Place
from cclm.support.arrays import Bools, Floats, Ints, totals
from cclm.support.joins import TooLarge

# Grounding first stops each join at this many bindings. Most never get there. For the rest it is a
# trial, which finds a loop that explodes before the loops ahead of it have filled the memory.
TRIAL_BINDINGS = 1_000_000


class Grounding:
    """`program` leaves out cycles and, unless `eager`, rules like transitivity: `cuts` supplies them."""

    def __init__(
        self, plan: Plan, instances: Sequence[Instance], params: Mapping[str, float], eager: bool = False
    ) -> None:
        for instance in instances:
            plan.check_size(instance)
        self.plan, self.batch = plan, Database(plan.facts, instances, params)
        self.waiting = [statement for statement in plan.statements if statement.lazy and not eager]
        gains = self._build(eager, TRIAL_BINDINGS)
        if self.batch.cut_short:
            gains = self._build(eager, np.inf)
        for grounded in self.statements:
            if grounded.broken is not None:
                gains.append(grounded.broken._replace(weights=-plan.sign * grounded.broken.weights))
        self.objective = merge(gains)  # by instance, penalties included, in the user's own direction
        scores = self.scores_of(self.objective)
        scores[0] = 0
        rows = stack([block.rows for block in self.builder.blocks])
        self.program = Program(scores, np.concatenate(self.builder.column_instances), len(instances), rows)

    def scores_of(self, terms: Terms) -> Floats:
        """What each column gains by these terms of the objective, as a number to maximise."""
        by_literal = totals(terms.literals, terms.weights, 2 * self.builder.columns)
        return self.plan.sign * (by_literal[::2] - by_literal[1::2])

    def _build(self, eager: bool, enough: float) -> list[Terms]:
        """Fill `builder` and `statements`, and return the objective."""
        plan, gains, self.builder = self.plan, [], Builder()
        self.statements: list[Grounded] = []
        with self._root() as root:
            for add_columns in plan.variables.values():
                add_columns(root, self.builder)
            self.batch.memo.clear()
            root.enough = enough
            if plan.objective and plan.checked.objective:
                with self._blaming("a loop in the objective", plan.checked.objective.place):
                    gains.append(plan.objective(root, self.builder))
            for statement in plan.statements:
                if eager or not statement.lazy:
                    self.statements.append(self._ground(statement, root, self.builder))
                    if enough < np.inf and (self.batch.cut_short or self.builder.rows >= enough):
                        self._drop_trial_rows(gains)
        return gains

    def _drop_trial_rows(self, gains: list[Terms]) -> None:
        """All will be grounded again, so the rest of the trial only looks for a loop that explodes."""
        self.batch.cut_short, self.builder.keeps_rows = True, False
        for held in gains, self.statements, self.builder.blocks, self.batch.memo:
            held.clear()

    @contextlib.contextmanager
    def _root(self, truth: Bools | None = None) -> Iterator[Frame]:
        self.batch.truth = truth
        try:
            with np.errstate(all="ignore"):  # overflow is reported where a number reaches a row
                yield Frame(self.batch)
        finally:
            self.batch.truth = None
            self.batch.memo.clear()

    @contextlib.contextmanager
    def _blaming(self, culprit: str, place: Place) -> Iterator[None]:
        try:
            yield
        except TooLarge as error:
            cause = report(place, f"{culprit} {error}")
            raise TooLarge(f"{self.batch.instances[0].place}: {cause}") from None

    def _ground(self, statement: StatementPlan, root: Frame, builder: Builder) -> Grounded:
        with self._blaming(
            f"a loop in the constraint {statement.constraint.name}", statement.statement.place
        ):
            return statement.ground(root, builder)

    def ground_waiting(self, statement: StatementPlan, truth: Bools) -> Grounded:
        """A waiting statement, at the bindings whose premises are true in `truth`, which is by literal."""
        with self._root(truth) as root:
            return self._ground(statement, root, Builder(self.builder.columns))

    def cuts(self, values: Bools) -> list[Rows]:
        """Rows that the specification implies and `values` breaks, beyond those of the program."""
        graphs = [grounded.graph for grounded in self.statements if grounded.graph]
        if not (graphs or self.waiting):
            return []
        truth, builder = truth_of(values), Builder(self.builder.columns)
        with self._root(truth) as root:
            for statement in self.waiting:
                self._ground(statement, root, builder)
        broken = [block.rows.select(block.rows.broken_by(values)) for block in builder.blocks]
        return broken + [graph.cuts(truth, self.program.rows) for graph in graphs]

    def objectives(self, values: Bools) -> Floats:
        owners, literals, weights = self.objective
        sums = totals(owners, weights * truth_of(values)[literals], self.program.instances)
        # The sixteenth digit is the noise of adding up, and would show 1.25 as 1.2499999999999998.
        return np.array([float(f"{total:.15g}") for total in sums.tolist()])

    def keys_and_columns(self, variable: str, values: Bools | None = None) -> tuple[list[Key], Ints]:
        """A variable's keys, sorted within each instance, and their columns. With `values`, the true ones."""
        batch, table = self.batch, self.plan.checked.tables[variable]
        keys, columns = batch.relations[table.over or variable].keys, batch.literals[variable][:-1] >> 1
        if values is not None:
            true = values[columns].nonzero()[0]
            keys, columns = keys.take(true, axis=1), columns[true]
        order = np.lexsort((*keys[-2::-1], keys[-1]))
        return list(zip(*map(batch.spell, keys.take(order, axis=1), table.axes))), columns[order]

    def true_keys(self, values: Bools) -> list[dict[str, list[Key]]]:
        """For each instance, the true keys of each variable that answers show."""
        answers: list[dict[str, list[Key]]] = [{} for _ in self.batch.instances]
        for name in self.plan.shown:
            keys, columns = self.keys_and_columns(name, values)
            start, ends = 0, self.program.instance[columns].searchsorted(self.batch.numbers, "right")
            for answer, end in zip(answers, ends.tolist()):
                answer[name], start = keys[start:end], end
        return answers
