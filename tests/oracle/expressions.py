"""Random well-typed expressions and statements over a specification's declarations.

A scope is a tuple of (name, set). In each list of options the simplest comes first, which is
where Hypothesis shrinks to.
"""

import itertools

from tests.oracle.tree import (
    Aggregate,
    Binary,
    Call,
    Compare,
    Dot,
    Field,
    HasKey,
    Index,
    Loop,
    Name,
    Symbol,
    Unary,
)

SIGNS = ("<=", ">=", "==", "<", ">", "!=")
CONSTANTS = (1, 2, 0, 1, 3, 0.5, 0.1, 0.2, 0.3, 1.5, 0.25, 10)
MAX_SCOPE = 5  # loop variables; brute force slows with each
WORDS = ("the", "two words", "red")


def bind(scope, set_name):
    """Names repeat between sibling loops and inside definitions, which must not confuse them."""
    name = f"{'ijkmnstuvw'[len(scope) % 10]}{len(scope) // 10 or ''}"
    return Name(name), (*scope, (name, set_name))


def compare(left, sign, right):
    return Compare(left, ((sign, right),))


class Writer:
    def __init__(self, random, spec):
        self.random, self.spec = random, spec
        self.signatures = {}  # definition -> (argument sets, whether a formula, whether of variables)

    def pick(self, options):
        return options[self.random.randrange(len(options))]

    def chance(self, percent):
        return self.random.randrange(100) >= 100 - percent

    def one_of(self, *options):
        """Call one of the (weight, function) options. A false weight rules its option out."""
        return self.pick([function for weight, function in options for _ in range(weight or 0)])()

    def fits(self, inner, outer):
        symbols = self.spec.symbols
        return inner == outer or (inner in symbols and set(symbols[inner]) <= set(symbols.get(outer, ())))

    def names(self, scope, set_name):
        return [Name(name) for name, own in reversed(scope) if self.fits(own, set_name)]

    def fields(self, scope, wanted):
        """Fields of the members in scope whose type passes the test `wanted`."""
        given = self.spec.given
        return [
            Field(Name(n), s, f) for n, s in scope for f, kind in given.get(s, {}).items() if wanted(kind)
        ]

    def members(self, scope, set_name):
        """Expressions that are always in the set."""
        found = 3 * self.names(scope, set_name) + self.fields(scope, lambda kind: self.fits(kind, set_name))
        return found + [Symbol(text) for text in self.spec.symbols.get(set_name, ())]

    def position(self, scope, set_name):
        members = self.members(scope, set_name)
        if set_name in self.spec.symbols:
            return self.pick(members)
        return self.one_of(
            (members and 10, lambda: self.pick(members)),
            (members and 2, lambda: Binary(self.pick("-+"), self.pick(members), self.pick((1, 1, 2)))),
            (1, lambda: self.pick((0, 1, 0, 2))),
        )

    def key(self, scope, table):
        return tuple(self.position(scope, set_name) for set_name in self.spec.tables[table].sets)

    def indexed(self):
        return [name for name, table in self.spec.tables.items() if table.sets]

    def table(self, scope, variables):
        """A variable or an input table, most often one that the scope can index."""
        tables = {name: self.spec.tables[name] for name in self.indexed()}
        tables = {n: t for n, t in tables.items() if (t.kind == "var") == variables and not t.bounds}
        handy = [name for name, table in tables.items() if all(self.names(scope, s) for s in table.sets)]
        return self.pick(5 * handy + list(tables))

    def entry(self, scope, variables):
        table = self.table(scope, variables)
        return Index(table, self.key(scope, table))

    def loop(self, scope, table, guarded=35):
        """A loop that visits keys of `table`: the loop, the inner scope and the entry at those keys."""
        sets, clauses, key, outer = self.spec.tables[table].sets, [], [], scope
        if self.chance(35):
            for set_name in sets:
                name, scope = bind(scope, set_name)
                key.append(name)
            clauses.append((tuple(name.name for name in key), table))
        else:
            fresh = self.random.randrange(len(sets))
            for place, set_name in enumerate(sets):
                if place != fresh and self.names(outer, set_name) and self.chance(85):
                    key.append(self.pick(self.names(outer, set_name)))
                    continue
                if self.chance(25):
                    set_name = self.pick(
                        [set_name, *(s for s in self.spec.symbols if self.fits(s, set_name))]
                    )
                name, scope = bind(scope, set_name)
                key.append(name)
                clauses.append((name.name, set_name))
        if len(scope) < 3 and self.chance(25):
            more, scope, _ = self.loop(scope, self.pick(self.indexed()), guarded=0)
            clauses += more.clauses
        condition = self.formula(scope, self.pick((0, 0, 1)), False) if self.chance(guarded) else None
        return Loop(tuple(clauses), condition), scope, Index(table, tuple(key))

    def aggregate(self, function, scope, depth, variables):
        loop, inner, entry = self.loop(scope, self.table(scope, variables))
        if function == "sum":
            term = self.one_of(
                (3, lambda: entry),
                (2, lambda: Binary("*", self.number(inner, 0, False), entry)),
                (1, lambda: self.number(inner, depth - 1, variables)),
            )
        else:
            term = self.one_of(
                (3, lambda: entry),
                (2, lambda: Binary(self.pick(("and", "or", "->")), self.formula(inner, 0, variables), entry)),
                (1, lambda: self.formula(inner, depth - 1, variables)),
            )
        return Aggregate(function, term, loop)

    def calls(self, scope, formula, variables):
        """The option of calling a definition."""
        usable = [
            (name, sets)
            for name, (sets, *kind) in self.signatures.items()
            if kind == [formula, variables] and all(self.members(scope, s) for s in sets)
        ]

        def call():
            name, sets = self.pick(usable)
            return Call(name, tuple(self.pick(self.members(scope, s)) for s in sets))

        return usable and 5, call

    def number(self, scope, depth, variables):
        def same():
            return self.number(scope, depth - 1, variables)

        def given():
            return self.number(scope, depth - 1, False)

        def formula():
            return self.formula(scope, depth - 1, variables)

        tables = self.spec.tables
        fields = self.fields(scope, lambda kind: kind in ("int", "float"))
        positions = self.names(scope, "Span")  # one set only, since members of two never mix
        dots = [Dot(p, x) for x in self.spec.variables for p in tables if self.pairs_with(p, x)]
        leaves = [
            (3, lambda: self.pick(CONSTANTS)),
            (1, lambda: Name(self.pick(list(self.spec.params)))),
            (fields and 3, lambda: self.pick(fields)),
            (positions and 1, lambda: self.pick(positions)),
        ]
        if variables:
            leaves = [(dots and 1, lambda: self.pick(dots))]
        branches = [
            (6 if variables else 2, lambda: self.aggregate("sum", scope, depth, variables)),
            (4, lambda: Binary(self.pick("+-"), same(), self.pick((same, same, given))())),
            (2, lambda: Binary("*", given(), same())),
            (1, lambda: Binary("*", same(), given())),
            (1, lambda: Binary("/", same(), self.pick((2, 0.5, 4, 5, Name("scale"))))),
            (1, lambda: Unary("neg", same())),
            (2, lambda: self.formula(scope, depth, variables)),
            (1, lambda: Binary("*", formula(), formula())),
            (1, lambda: Binary("*", Binary("*", given(), formula()), formula())),
            (not variables, lambda: Call("abs", (same(),))),
            (not variables, lambda: Call(self.pick(("min", "max")), (same(), same()))),
        ]
        if self.spec.integers:
            leaves.append((variables and 6, lambda: self.integer(scope)))
            branches += [
                (2, lambda: Call("abs", (Binary("-", same(), given()),))),
                (3, lambda: Call(self.pick(("min", "max")), (same(), self.pick((same, given))()))),
                (4, lambda: self.over_loop(self.pick(("min", "max", "sum")), scope, depth, variables)),
                (variables and 3, lambda: Binary("*", *self.two([formula(), same()]))),
            ]
        return self.one_of(
            (3, lambda: self.entry(scope, variables)),
            *leaves,
            self.calls(scope, False, variables),
            *(branches if depth > 0 and len(scope) < MAX_SCOPE else ()),
        )

    def integer(self, scope):
        table = self.pick(self.spec.integers)
        return Index(table, self.key(scope, table))

    def over_loop(self, function, scope, depth, variables):
        indexed = [name for name in self.spec.integers if self.spec.tables[name].sets and variables]
        loop, inner, entry = self.loop(scope, self.pick([*indexed, self.table(scope, variables)]))
        term = Binary(self.pick("+-"), entry, self.number(inner, depth - 1, variables))
        return Aggregate(function, self.pick((entry, term)), loop)

    def pairs_with(self, table, variable):
        tables = self.spec.tables
        return tables[table].kind != "var" and tables[table].sets == tables[variable].sets

    def formula(self, scope, depth, variables):
        def same():
            return self.formula(scope, depth - 1, variables)

        def either():
            return self.formula(scope, depth - 1, variables and self.chance(80))

        def connective():
            first, second = self.pick(((same, either), (either, same)))
            return Binary(self.pick(("or", "and", "->", "<->")), first(), second())

        branches = [
            (8, connective),
            (3, lambda: Unary("not", same())),
            (6, lambda: self.comparison(scope, depth, variables)),
            (3, lambda: self.aggregate(self.pick(("any", "all")), scope, depth, variables)),
        ]
        return self.one_of(
            (4, lambda: self.entry(scope, True) if variables else self.test(scope)),
            (variables and "open" in self.spec.tables, lambda: Index("open", ())),
            self.calls(scope, True, variables),
            *(branches if depth > 0 and len(scope) < MAX_SCOPE else ()),
        )

    def comparison(self, scope, depth, variables):
        def side():
            return self.number(scope, depth - 1, variables and self.chance(35))

        main = self.number(scope, depth, variables)
        return self.one_of(
            (5, lambda: compare(main, self.pick(SIGNS), side())),
            (2, lambda: compare(side(), self.pick(SIGNS), main)),
            (1, lambda: Compare(side(), ((self.pick(SIGNS), main), (self.pick(SIGNS), side())))),
        )

    def test(self, scope):
        """A formula of input with no formula inside."""
        spans = self.names(scope, "Span")
        flags, words = self.fields(scope, "bool".__eq__), self.fields(scope, "str".__eq__)
        alike = [(a, b, s) for (a, s), (b, t) in itertools.permutations(scope, 2) if s == t]
        sortable = [name for name, set_name in scope if set_name in self.spec.given]
        fields = self.fields(scope, lambda kind: kind in ("int", "float"))

        def has_key():
            table = self.table(scope, self.chance(50))
            return HasKey(self.key(scope, table), table, self.chance(35))

        def in_set():
            _, set_name = self.pick(scope)
            within = "Warm" if set_name in self.spec.symbols else set_name
            return HasKey((self.position(scope, set_name),), within, self.chance(35))

        def ordered():
            a, b, set_name = self.pick(alike)
            symbols = set_name if set_name in self.spec.symbols else None
            return Compare(Name(a), ((self.pick(SIGNS), Name(b)),), symbols)

        def equal():
            name, set_name = self.pick(scope)
            return compare(Name(name), self.pick(("!=", "==")), self.position(scope, set_name))

        def same_word():
            other = self.pick([*words, *(Symbol(word, quoted=True) for word in WORDS)])
            return compare(self.pick(words), self.pick(("==", "!=")), other)

        return self.one_of(
            (1, lambda: self.entry(scope, False)),
            (3, has_key),
            (scope and 1, in_set),
            (alike and 4, ordered),
            (scope and 3, equal),
            (sortable and 1, lambda: compare(Name(self.pick(sortable)), self.pick(SIGNS), self.pick((0, 1)))),
            (flags and 2, lambda: self.pick(flags)),
            (words and 2, same_word),
            (fields and 3, lambda: compare(self.pick(fields), self.pick(("==", *SIGNS)), self.pick(fields))),
            (spans and 1, lambda: Binary("and", *self.looking_back(scope, False))),
            (len(spans) > 1 and 10, lambda: Call(self.pick(("overlaps", "contains")), self.two(spans))),
        )

    def two(self, options):
        return self.pick(list(itertools.permutations(options, 2)))

    def looking_back(self, scope, variables):
        """A guard, and a formula that reads a field of the span before, which only the guard makes safe."""
        span = self.pick(self.names(scope, "Span"))
        before = Field(Binary("-", span, 1), "Span", self.pick(("start", "end")))
        return compare(span, ">", 0), compare(self.number(scope, 1, variables), self.pick(SIGNS), before)
