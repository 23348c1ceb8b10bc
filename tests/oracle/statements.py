"""Random statements: free ones, and the shapes that real files use and the compiler tightens."""

from tests.oracle.expressions import SIGNS, Writer, bind, compare
from tests.oracle.tree import Aggregate, Binary, Block, HasKey, Holds, Index, Loop, Unary


def block(loop, *formulas):
    return Block(loop, tuple(map(Holds, formulas)))


class StatementWriter(Writer):
    def statement(self, scope, hard, depth=2):
        tables = self.spec.tables
        graphs = [x for x in self.spec.variables if tables[x].sets and not tables[x].bounds]
        graphs = [x for x in graphs if tables[x].sets[0] == tables[x].sets[-1]]
        graphs = [x for x in graphs if len(tables[x].sets) > 1]
        blocks = [
            (2 if scope else 12, lambda: self.for_block(scope, hard, depth)),
            (2 if scope else 1, lambda: self.if_block(scope, hard, depth)),
            (not scope and 4, self.exclusion),
            (not scope and 4, self.implication),
            (not scope and 4, self.count_by_member),
            (not scope and graphs and 3, lambda: self.transitivity(self.pick(graphs))),
        ]
        return self.one_of(
            (6 if scope else 3, lambda: Holds(self.formula(scope, self.pick((1, 1, 2, 2, 3)), True))),
            (self.spec.integers and 8, lambda: Holds(self.comparison(scope, self.pick((1, 2)), True))),
            (len(scope) < 4 and 2, lambda: Holds(self.count(scope))),
            (self.names(scope, "Span") and 1, lambda: self.guarded(scope)),
            (hard and graphs and (1 if scope else 3), lambda: self.acyclic(scope, self.pick(graphs))),
            *(blocks if depth > 0 and len(scope) < 4 else ()),
        )

    def body(self, scope, hard, depth):
        return tuple(self.statement(scope, hard, depth - 1) for _ in range(self.pick((1, 1, 1, 2))))

    def for_block(self, scope, hard, depth):
        loop, inner, _ = self.loop(scope, self.table(scope, self.chance(75)))
        return Block(loop, self.body(inner, hard, depth))

    def if_block(self, scope, hard, depth):
        return Block(Loop((), self.formula(scope, 1, False)), self.body(scope, hard, depth))

    def guarded(self, scope):
        guard, formula = self.looking_back(scope, True)
        return block(Loop((), guard), formula)

    def literal(self, entry):
        return Unary("not", entry) if self.chance(20) else entry

    def count(self, scope):
        sign = self.pick(("<=", "==", "<=", *SIGNS))
        return compare(self.aggregate("sum", scope, 1, True), sign, self.pick((1, 1, 1, 2)))

    def count_by_member(self):
        set_name = self.pick(self.spec.tables[self.table((), True)].sets)
        name, scope = bind((), set_name)
        return block(Loop(((name.name, set_name),)), self.count(scope))

    def exclusion(self):
        table = self.table((), True)
        first, scope, a = self.loop((), table, guarded=0)
        second, scope, b = self.loop(scope, table if self.chance(70) else self.table(scope, True), guarded=0)
        condition = self.test(scope)
        if a.table == b.table:
            apart = compare(*self.pick([(i, "!=", j) for i, j in zip(a.key, b.key) if i != j]))
            condition = Binary("and", apart, condition) if self.chance(50) else apart
        a, b = self.literal(a), self.literal(b)
        phrasings = (
            Unary("not", Binary("and", a, b)),
            compare(Binary("+", a, b), "<=", 1),
            Binary("->", a, Unary("not", b)),
            Binary("or", a, b),
        )
        return block(Loop(first.clauses + second.clauses, condition), self.pick(phrasings))

    def implication(self):
        loop, scope, entry = self.loop((), self.table((), True))
        other = self.entry(scope, True) if self.chance(50) else self.aggregate("any", scope, 1, True)
        sides = self.two([self.literal(entry), self.literal(other)])
        return block(loop, Binary(self.pick(("->", "->", "<->")), *sides))

    def edges(self, scope, table):
        """A function from two ends to an entry of `table`."""
        middle = self.key(scope, table)[1:-1]
        return lambda tail, head: Index(table, (tail, *middle, head))

    def transitivity(self, table):
        nodes, scope = self.spec.tables[table].sets[0], ()
        i, scope = bind(scope, nodes)
        j, scope = bind(scope, nodes)
        k, scope = bind(scope, nodes)
        edge = self.edges((), table)
        condition = self.pick((None, HasKey(edge(i, k).key, table, False), compare(i, "!=", k)))
        other, _ = bind(scope, nodes)
        some = Aggregate(
            "any", self.literal(edge(other, k)), Loop(((other.name, nodes),), compare(other, "!=", j))
        )
        conclusion = some if self.chance(30) else self.literal(edge(i, k))
        rule = Binary("->", Binary("and", edge(i, j), edge(j, k)), conclusion)
        return block(Loop(scope, condition), rule)

    def acyclic(self, scope, table):
        if self.spec.tables[table].symmetric:
            return Holds(self.formula(scope, 1, True))
        loop, _, entry = self.loop(scope, table)
        return Holds(Aggregate("acyclic", entry, loop))
