"""A plan applied to a batch of instances: their integer program, and what its rows came from."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from cclm.compiler.builder import Builder
from cclm.compiler.database import Database
from cclm.compiler.environment import Environment
from cclm.compiler.plan import Grounded, Plan, StatementPlan
from cclm.compiler.sources import Monomials, plan_polynomial
from cclm.errors import Error
from cclm.ilp.domains import Values
from cclm.ilp.program import Program, Rows, truth_of
from cclm.ilp.terms import Terms, merge
from cclm.instances.instance import Instance
from cclm.language import report
from cclm.language.typed import Constraint, Expr, Number, Place, Statement
from cclm.support.arrays import Bools, Floats, totals
from cclm.support.joins import TooLarge

# Grounding first stops each join at this many bindings. Most never get there. For the rest it is a
# trial, which finds a loop that explodes before the loops ahead of it have filled the memory.
TRIAL_BINDINGS = 1_000_000
# Room for rows to start with, which costs nothing until it is used.
_ENTRIES_FOR_EACH_KEY, _MOST_GUESSED = 12, 1 << 22


class Grounding:
    """`program` leaves out cycles and, unless `eager`, rules like transitivity: `cuts` supplies them.

    `polynomial` is the objective with the tables and params named in `sources` kept as unknowns.
    A `pruned` program serves only to find an optimum. It lacks the rows of some keys that none has, and
    forgets where its rows came from. A grounding that will have few rows may take over another's `database`.
    """

    def __init__(
        self,
        plan: Plan,
        instances: Sequence[Instance],
        params: Mapping[str, float],
        eager: bool = False,
        sources: Collection[str] = (),
        pruned: bool = False,
        database: Database | None = None,
    ) -> None:
        if sources and (cause := plan.dependence.numeric):
            raise Error(f"learning through the rules needs 0-1 variables alone, but {cause}")
        if sources and (cause := plan.dependence.nonlinearity(sources)):
            names = ", ".join(sources)
            raise Error(f"the objective must be linear in {names}, and alone depend on them, but {cause}")
        for instance in instances:
            plan.check_size(instance)
        self.plan, self.database = plan, database or Database(plan.facts, instances, params)
        self.lazy = [statement for statement in plan.statements if statement.lazy and not eager]
        self.sources = {
            name: np.array([params[name]], float) if name in params else self.database.values[name][:-1]
            for name in sources
        }
        for name, values in self.sources.items():
            if not np.isfinite(values).all():
                raise Error(f"the objective is not linear in {name}, as some of its scores are masked")
        self.polynomial: list[Monomials] = []
        self._pruned = pruned and not plan.dependence.numeric
        self._room = 0 if database else min(_ENTRIES_FOR_EACH_KEY * self.database.size, _MOST_GUESSED)
        gains = self._build(eager, TRIAL_BINDINGS)
        if self.database.cut_short:
            gains = self._build(eager, np.inf)
        for grounded in self.statements:
            if grounded.broken is not None:
                gains.append(grounded.broken._replace(weights=-plan.sign * grounded.broken.weights))
                if sources:
                    self.polynomial += self._penalties(grounded.constraint, grounded.broken)
        self.graphs = [grounded.graph for grounded in self.statements if grounded.graph]
        if self._pruned:  # the bindings can take more memory than the rows
            self.statements.clear()
            if not self.lazy:
                self.database.drop_indexes()
        self.objective = merge(gains)  # by instance, penalties included, in the user's own direction
        scores = self.scores_of(self.objective)
        scores[0] = 0
        if not sources:
            self.polynomial = [Monomials(self.objective)]
        builder, domains = self.builder, None
        if builder.mixed:
            helpful = np.column_stack([scores > 0, scores < 0]).ravel()
            for broken in (grounded.broken for grounded in self.statements if grounded.broken is not None):
                helpful[broken.literals ^ 1] = True  # analyses ask what can hold, even at no penalty
            builder.define(helpful)
            scores, domains = np.pad(scores, (0, builder.columns - len(scores))), builder.domains
        self.program = Program(
            scores, np.concatenate(builder.column_instances), len(instances), builder.rows, domains
        )

    def scores_of(self, terms: Terms) -> Floats:
        """What each column gains by these terms of the objective, as a number to maximise."""
        by_literal = totals(terms.literals, terms.weights, 2 * self.builder.columns)
        return self.plan.sign * (by_literal[::2] - by_literal[1::2])

    def _build(self, eager: bool, enough: float) -> list[Terms]:
        """Fill `builder` and `statements`, and return the objective."""
        plan, gains = self.plan, []
        self.builder = Builder(entries=self._room, traced=not self._pruned)
        self.statements: list[Grounded] = []
        self.database.pruned.clear()
        self.database.cut_short = False
        with self._root() as root:
            for add_columns in plan.variables.values():
                add_columns(root, self.builder)
            self.database.memo.clear()
            root.enough = enough
            if plan.objective and (goal := plan.checked.objective):
                try:
                    if self.sources:
                        self.polynomial = self._expanded(goal.value, goal.place, root)
                        gains += [monomials.at(self.sources) for monomials in self.polynomial]
                    else:
                        gains.append(plan.objective(root, self.builder))
                except TooLarge as error:
                    raise self._blame(error, "the objective", goal.place) from None
                if any(block.defines is None for block in self.builder.blocks):
                    self.statements.append(_masks(goal.place, root, self.builder))
                if self._pruned and plan.pruning and not self.database.masked:
                    plan.pruning.apply(self.database, self.scores_of(merge(gains)))
            waiting = deque([statement for statement in plan.statements if eager or not statement.lazy])
            while waiting and not self.database.cut_short:
                if self.builder.height < enough:
                    self.statements.append(self._ground(waiting.popleft(), root, self.builder))
                else:
                    self._try(waiting, root)
                    enough = np.inf
            if enough < np.inf and self.database.cut_short:  # all will be grounded again
                for held in gains, self.statements, self.database.memo:
                    held.clear()
                self.builder = self.builder.for_trial()
                self._try(waiting, root)
        return gains

    def _expanded(self, expr: Expr, place: Place, root: Environment) -> list[Monomials]:
        return plan_polynomial(self.plan.lineariser, expr, place, self.sources)(root, self.builder)

    def _penalties(self, constraint: Constraint, broken: Terms) -> list[Monomials]:
        assert constraint.penalty is not None
        each = Monomials(broken._replace(weights=np.full(len(broken.weights), -self.plan.sign)))
        with self._root() as root:
            amounts = self._expanded(constraint.penalty, constraint.place, root)
        return [each.times(amount, root.size) for amount in amounts]

    def _try(self, statements: Sequence[StatementPlan], root: Environment) -> None:
        """The rest of a trial, which keeps no rows and only looks for a loop that explodes."""
        memo, builder = self.database.memo, self.builder.for_trial()
        for statement in statements:
            self.database.memo = dict(memo)
            self._ground(statement, root, builder)
        self.database.memo = memo

    def _root(self, truth: Bools | None = None) -> "Root":
        return Root(self.database, truth)

    def _blame(self, error: TooLarge, culprit: str, place: Place) -> TooLarge:
        return TooLarge(
            f"{self.database.instances[0].place}: {report(place, f'a loop in {culprit} {error}')}"
        )

    def _ground(self, statement: StatementPlan, root: Environment, builder: Builder) -> Grounded:
        try:
            return statement.ground(root, builder)
        except TooLarge as error:
            culprit = f"the constraint {statement.constraint.name}"
            raise self._blame(error, culprit, statement.statement.place) from None

    def ground_lazy(self, truth: Values, statements: Sequence[StatementPlan] | None = None) -> list[Grounded]:
        """The lazy statements, at the bindings whose premises are true in `truth`, which is by literal."""
        builder = Builder(self.builder.columns)
        with self._root(truth.astype(bool, copy=False)) as root:
            return [self._ground(statement, root, builder) for statement in statements or self.lazy]

    def cuts(self, values: Values, record: list[Grounded] | None = None) -> list[Rows]:
        """Cutting planes: the lazy constraints that `values` breaks. `record` gets their statements."""
        if not (self.graphs or self.lazy):
            return []
        truth = truth_of(values := values.astype(bool, copy=False))
        broken = [_only_broken(grounded, values) for grounded in self.ground_lazy(truth)]
        if record is not None:
            record += broken
        rows = [block.rows for grounded in broken for block in grounded.blocks]
        return rows + [graph.cuts(truth, self.program.binary_rows()) for graph in self.graphs]

    def without_slack(self, values: Values) -> Values:
        """With each column that mixed rows define at what it stands for."""
        if self.program.domains:
            values = values.copy()
            for deferred in (block.deferred for block in self.builder.blocks if block.deferred):
                values[deferred.literals >> 1] = deferred.value(values)
        return values

    def objectives(self, values: Values) -> Floats:
        owners, literals, weights = self.objective
        sums = totals(
            owners, weights * truth_of(self.without_slack(values))[literals], self.program.instances
        )
        # The sixteenth digit is the noise of adding up, and would show 1.25 as 1.2499999999999998.
        return np.array([float(f"{total:.15g}") for total in sums.tolist()])


class Root:
    """Opens the root environment. Overflow is reported later, where a number reaches a row."""

    def __init__(self, database: Database, truth: Bools | None = None) -> None:
        self._database, self._truth, self._quiet = database, truth, np.errstate(all="ignore")

    def __enter__(self) -> Environment:
        self._quiet.__enter__()
        root = Environment(self._database)
        root.truth = self._truth
        return root

    def __exit__(self, *_: object) -> None:
        self._database.memo.clear()
        self._quiet.__exit__(None, None, None)


def _masks(place: Place, root: Environment, builder: Builder) -> Grounded:
    """The rows by which masked scores forbid decisions, as one statement that analyses can name."""
    statement = Statement((), Number(1), place, "a masked score forbids its decision")
    return Grounded(
        Constraint("masked scores", (statement,), None, place), statement, root, [*builder.blocks]
    )


def _only_broken(grounded: Grounded, values: Bools) -> Grounded:
    blocks = [
        block.holding(rows.select(broken), bindings[broken])
        for block in grounded.blocks
        for rows, bindings in [block.cut()]
        for broken in [rows.broken_by(values)]
    ]
    return grounded._replace(blocks=blocks)
