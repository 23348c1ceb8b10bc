"""Random specifications with instances small enough for brute force."""

import itertools
import json
import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from hypothesis import strategies as st

from tests.oracle.expressions import WORDS, bind
from tests.oracle.interpreter import Oracle
from tests.oracle.statements import StatementWriter
from tests.oracle.tree import Binary, Constraint, Dot, Name, Specification, Table

MAX_VARIABLES = 12
SCORES = (1, -1, 2, 0.5, 0, 3, -0.3, 0.1, 0.2, 0.7, 1.25, -2, 1.1, 0.9, 2.4, -0.6)
SUBSETS = (("red",), ("red", "B-PER"), ("B-PER", "red"), ("green", "B-PER"))
FIELDS = {"mass": "float", "flag": "bool", "word": "str", "color": "Color", "owner": "Item", "parent": "Span"}


@dataclass(repr=False)
class Case:
    spec: Specification
    instances: list
    params: dict

    @property
    def text(self):
        return str(self.spec)

    @cached_property
    def oracles(self):
        return [Oracle(self.spec, instance, self.params) for instance in self.instances]

    def __repr__(self):
        return "\n".join(["", self.text, f"params = {self.params}", *map(json.dumps, self.instances)])

    def _repr_pretty_(self, printer, cycle):
        printer.text(repr(self))


class CaseWriter(StatementWriter):
    def __init__(self, random):
        super().__init__(random, Specification())

    def case(self, max_instances, feasible_percent, numeric):
        self.declare_sets()
        self.declare_tables()
        self.declare_symmetry()
        if numeric:
            self.declare_integers()
        for name in ("first", "second")[: self.pick((0, 0, 1, 2))]:
            self.define(name)
        self.declare_objective()
        params = {"weight": self.pick((1, 0, 0.3, 4))} if self.chance(30) else {}
        instances = [self.instance(f"case{n}") for n in range(1 + self.random.randrange(max_instances))]
        oracles = [Oracle(self.spec, instance, params) for instance in instances]
        self.declare_constraints(oracles, self.chance(feasible_percent))
        return Case(self.spec, instances, params)

    def declare_sets(self):
        spec = self.spec
        spec.params = {"weight": self.pick((0.5, 2, 0.7)), "scale": self.pick((2, -1, 0.5))}
        spec.symbols = {"Color": ("red", "green", "B-PER"), "Warm": self.pick(SUBSETS)}
        fields = {name: kind for name, kind in FIELDS.items() if self.chance(40)}
        spec.given = {"Item": {}, "Span": {"start": "int", "end": "int", **fields}}

    def declare_tables(self):
        tables = self.spec.tables
        # Tables share few sets, so that one statement can relate several of them.
        nodes = self.pick(("Span", "Span", "Item"))
        labels = self.pick(("Warm", "Color", "Color"))
        other = self.pick(("Item", "Span", "Warm", "Color"))
        shapes = [(nodes,), (nodes, labels), (nodes, nodes), (nodes, other), (other,), (nodes, "Warm", nodes)]
        for name in ("x", "y", "_z")[: self.pick((1, 2, 2, 3))]:
            sets = self.pick([*shapes[:3], *shapes, (other, other)])
            tables[f"{name.strip('_')}_score"] = Table("potential", sets)
            fixed = self.dense_size(sets, dict.fromkeys(self.spec.given, 2))
            dense = fixed + self.dense_variables(dict.fromkeys(self.spec.given, 2)) <= 8 and self.chance(40)
            tables[name] = Table("var", sets, over=None if dense else f"{name.strip('_')}_score")
        if self.chance(50):
            tables["cost"] = Table("data", self.pick(shapes))
        if self.chance(35):
            sets = self.pick((("Color",), ("Color", "Color"), ("Warm", "Color")))
            keys = list(itertools.product(*map(self.spec.symbols.get, sets)))
            values = SCORES if self.chance(50) else (1,)
            tables["fact"] = Table("data", sets, facts={self.pick(keys): self.pick(values) for _ in range(3)})
            if self.chance(20):
                tables["chosen"] = Table("var", sets, over="fact")

    def declare_symmetry(self):
        tables = self.spec.tables
        for name, table in tables.items():
            if table.over:
                tables[name] = replace(table, symmetric=tables[table.over].symmetric)
            elif table.sets.count(table.sets[0]) == 2 and self.chance(40):
                facts = table.facts and {
                    tuple(sorted(key, reverse=True)): v for key, v in table.facts.items()
                }
                tables[name] = replace(table, symmetric=True, facts=facts)

    def declare_integers(self):
        """They have three keys at most."""
        tables, ranges = self.spec.tables, ((0, 2), (-1, 2), (1, 3), (-3, -1), (0, 1), (-1, Name("weight")))
        tables["q_score"] = Table("potential", self.pick((("Item",), ("Span",), ("Span", "Color"))))
        tables["q"] = Table("var", tables["q_score"].sets, over="q_score", bounds=self.pick(ranges))
        tables[self.pick(("total", "_total"))] = Table("var", (), bounds=self.pick(((0, 3), (-2, 2))))
        tables["open"] = Table("var", ())

    def dense_size(self, sets, sizes):
        return math.prod(sizes[s] if s in sizes else len(self.spec.symbols[s]) for s in sets)

    def dense_variables(self, sizes):
        tables = [self.spec.tables[name] for name in self.spec.variables if name not in self.spec.integers]
        facts = sum(len(self.spec.tables["fact"].facts) for table in tables if table.over == "fact")
        return facts + sum(self.dense_size(table.sets, sizes) for table in tables if not table.over)

    def define(self, name):
        # No order is defined between symbols of different sets, so only one argument may be a symbol.
        sets = (self.pick(("Span", "Item", "Color")), self.pick(("Span", "Item")))[: self.pick((1, 2))]
        scope = reduce(lambda scope, set_name: bind(scope, set_name)[1], sets, ())
        formula, variables = self.chance(50), self.chance(70)
        expression = (self.formula if formula else self.number)(scope, 1, variables)
        self.spec.definitions[name] = ([argument for argument, _ in scope], expression)
        self.signatures[name] = (sets, formula, variables)

    def declare_objective(self):
        spec = self.spec
        spec.sense = self.pick((*["maximize"] * 7, *["minimize"] * 3, None))
        if spec.sense:
            terms = [
                Dot(f"{name.strip('_')}_score", name)
                for name in spec.variables
                if name in ("x", "y", "_z", "q")
            ]
            if self.chance(30):
                terms[0] = Binary("*", Name("weight"), terms[0])
            terms += [self.number((), 2, self.chance(85)) for _ in range(self.pick((0, 0, 1, 2)))]
            terms += [self.number((), 2, True)] if spec.integers else []
            spec.objective = reduce(lambda a, b: Binary(self.pick("+++-"), a, b), terms)

    def declare_constraints(self, oracles, keep_feasible):
        """Most random rules forbid everything or nothing. A few tries at each find one in between."""
        allowed = [oracle.satisfying([]) for oracle in oracles]
        for number in range(self.pick((1, 2, 2, 3, 3, 4, 5))):
            hard = not self.chance(25)
            for tries_left in (2, 1, 0):
                body = self.body((), hard, 3)
                left = [
                    before & oracle.satisfying(holds for *_, holds in oracle.ground(body, {}))
                    for before, oracle in zip(allowed, oracles)
                ]
                if hard and keep_feasible and not left[0].any():
                    continue
                if tries_left and all((a == b).all() for a, b in zip(allowed, left)):
                    continue
                penalties = (1, 0.4, Name("weight"), 0, Binary("+", Binary("*", 2, Name("weight")), 0.1))
                constraint = Constraint(f"rule{number}", body, None if hard else self.pick(penalties))
                self.spec.constraints += (constraint,)
                allowed = left if hard else allowed
                break

    def instance(self, name):
        spec = self.spec
        sizes = {set_name: self.pick((2, 3, 3, 4, 2, 3, 3, 4, 5, 1, 1, 0)) for set_name in spec.given}
        most = MAX_VARIABLES - 3 * bool(spec.integers)
        while self.dense_variables(sizes) > most - 2 and max(sizes.values()) > 2:
            sizes[max(sizes, key=sizes.get)] -= 1
        if "owner" in spec.given["Span"] and not sizes["Item"]:
            sizes["Span"] = 0
        members = spec.symbols | {set_name: range(size) for set_name, size in sizes.items()}
        spans = [self.span(members) for _ in members["Span"]]
        instance = {"id": name, "Item": sizes["Item"], "Span": spans}
        sparse = [table.over for table in spec.tables.values() if table.over not in (None, "fact", "q_score")]
        share = (most - self.dense_variables(sizes)) // max(1, len(sparse))
        for table_name, table in spec.tables.items():
            if table.kind != "var" and table.facts is None:
                keys = list(itertools.product(*map(members.get, table.sets)))
                count = min(len(keys), share if table_name in sparse else 3 if table_name == "q_score" else 9)
                count = max(0, count - self.pick((0, 0, 0, 0, 0, 1, 1, 2, 4)))
                chosen = [keys.pop(self.random.randrange(len(keys))) for _ in range(count)]
                scores = {}  # a symmetric pair that comes both ways round has one number
                for key in chosen:
                    mirror = key[::-1] if table.symmetric else None
                    scores[key] = scores.get(mirror, self.pick(SCORES))
                instance[table_name] = [[*key, score] for key, score in scores.items()]
        return instance

    def span(self, members):
        choices = {"float": SCORES, "bool": (False, True), "str": (*WORDS, "")} | members
        start = self.random.randrange(4)
        fields = {f: self.pick(choices[kind]) for f, kind in self.spec.given["Span"].items() if kind != "int"}
        return {"start": start, "end": start + self.pick((1, 2, 3)), **fields}


def random_case(random, max_instances=3, feasible_percent=90, numeric=False):
    """A case from a `random.Random`. In about `feasible_percent` of them, the first instance is feasible."""
    return CaseWriter(random).case(max_instances, feasible_percent, numeric)


@st.composite
def cases(draw, max_instances=3, feasible_percent=90, numeric=False):
    """A `numeric` case has int variables, min, max and abs. With None, about one in three is so."""
    numeric = draw(st.sampled_from([False, False, True])) if numeric is None else numeric
    return random_case(draw(st.randoms()), max_instances, feasible_percent, numeric)
