"""Which tables and params a specification reads where, and whether its objective is linear in them."""

from collections.abc import Collection, Iterator

from cclm.language.typed import (
    Access,
    Acyclic,
    Aggregate,
    Checked,
    Expr,
    Operation,
    Param,
    children,
    is_mixed,
    walk,
)


def numeric_part(checked: Checked) -> str | None:
    """In words, the first thing that needs columns which are not 0 or 1."""
    for table in checked.tables.values():
        if table.numeric:
            return f"the variable {table.name} is {table.numeric}"
    goal = checked.objective
    parts: list[tuple[str, Expr | Acyclic]] = [("the objective", goal.value)] if goal else []
    for name, constraint in checked.constraints.items():
        parts += [(f"the constraint {name}", one.formula) for one in constraint.statements]
    for name, expr in parts:
        if is_mixed(expr):
            return f"{name} takes min, max or abs of variables, or multiplies a sum of them by a formula"
    return None


def source_of(node: Expr) -> str | None:
    """The name of the param or the input table whose value `node` is."""
    if isinstance(node, Access) and node.table.kind != "var":
        return node.table.name
    return node.name if isinstance(node, Param) else None


def sources_in(*exprs: Expr | None) -> set[str]:
    return {name for expr in exprs if expr for node in walk(expr) if (name := source_of(node))}


class Dependence:
    """Only values count: which keys a table has may shape anything.

    `statements` are the names that constraints read, and `objective` those that it or a penalty does.
    `obstacles` says of a name why new values for it need a new grounding. Any other name can change
    the scores alone, never a row, a column or a lazy constraint.
    """

    def __init__(self, checked: Checked) -> None:
        self.statements: set[str] = set()
        self.obstacles: dict[str, str] = {}
        self.numeric = numeric_part(checked)
        if self.numeric:  # the signs of the scores decide which rows there are
            self.obstacles = dict.fromkeys([*checked.params, *checked.tables], self.numeric)
        for constraint in checked.constraints.values():
            for statement in constraint.statements:
                for name in sources_in(*statement.expressions):
                    self.statements.add(name)
                    self.obstacles.setdefault(name, f"the constraint {constraint.name} reads {name}")
        self._sums = [rule.penalty for rule in checked.constraints.values() if rule.penalty]
        self._sums += [checked.objective.value] if checked.objective else []
        self._linear: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._params = checked.params
        self.objective = sources_in(*self._sums)
        for expr in self._sums:
            for inner, use in _nonlinear_uses(expr):
                for name in sources_in(inner):
                    self.obstacles.setdefault(name, f"the objective {use.format(name)}")

    def linear(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """As many of these as the scores are linear in together, the earlier first."""
        if names not in self._linear:
            chosen: tuple[str, ...] = ()
            for name in dict.fromkeys(names):
                chosen += () if self.nonlinearity([*chosen, name]) else (name,)
            self._linear[names] = chosen
        return self._linear[names]

    def nonlinearity(self, names: Collection[str]) -> str | None:
        """Why the scores are not linear in these tables together, with nothing else depending on them.

        Params among the names may multiply and divide anything. None means that all is well.
        """
        tables = {name for name in names if name not in self._params}
        for name in names:
            if name in self.obstacles:
                return self.obstacles[name]
        for node in (node for expr in self._sums for node in walk(expr)):
            if isinstance(node, Operation) and node.operator == "*":
                left, right = (sources_in(operand) & tables for operand in node.operands)
                if left and right:
                    return f"the objective multiplies {min(left)} by {min(right)}"
        return None


def _nonlinear_uses(expr: Expr) -> Iterator[tuple[Expr | None, str]]:
    """The parts of a sum that are neither added nor multiplied, each with what is done to it."""
    match expr:
        case Operation("+" | "neg" | "*", operands):
            for operand in operands:
                yield from _nonlinear_uses(operand)
        case Operation("/", (dividend, divisor)):
            yield from _nonlinear_uses(dividend)
            if not isinstance(divisor, Param):
                yield divisor, "divides by {}"
        case Aggregate("sum", loop, body):
            yield loop.condition, "tests {}"
            yield from _nonlinear_uses(body)
        case Operation(function) | Aggregate(function) if function in ("abs", "min", "max", "log", "exp"):
            yield expr, f"takes {function} of {{}}"
        case Operation() | Aggregate():
            yield expr, "tests {}"
        case _:
            yield from ((index, "takes a position from {}") for index in children(expr))
