"""The forms that a rule could take, as text, from the shapes of a specification's variables and sets."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, count, permutations, product
from string import ascii_lowercase
from typing import Literal, NamedTuple

from cclm.language.typed import Checked, Local, Set, Table

Locals = tuple[Local, ...]


class Pattern(NamedTuple):
    """Each binding of `outer` that passes `guard` and `premise` is a case, in which `body` is counted over
    `inner`. Gold decides the rest: a count's bound, or which symbols of `inner` go with those of `outer`.
    """

    kind: Literal["count", "implies", "excludes", "acyclic"]
    name: str
    outer: Locals
    premise: str
    body: str
    inner: Locals = ()
    guard: str = ""
    mirrored: bool = False  # each case comes twice, once each way round
    deniable: bool = True  # an implication that is also tried as an exclusion
    pooled: bool = False  # one statement serves all the symbols of `outer`

    @property
    def is_global(self) -> bool:
        """Whether it speaks of a whole instance. Such rules are the likeliest to be accidents of a sample."""
        return bool(members(self.inner)) and not members(self.outer)

    @property
    def columns(self) -> Locals:
        return () if self.kind == "count" else symbolic(self.inner)


Stage = list[Pattern]  # rivals, of which the best is taken first


def symbolic(variables: Iterable[Local]) -> Locals:
    return tuple(local for local in variables if not local.set.given)


def members(variables: Iterable[Local]) -> Locals:
    return tuple(local for local in variables if local.set.given)


def clauses(variables: Iterable[Local]) -> str:
    return ", ".join(f"{local.name} in {local.set.name}" for local in variables)


def _index(key: Iterable[Local]) -> str:
    return ", ".join(local.name for local in key)


def _atom(table: Table, key: Iterable[Local]) -> str:
    return f"{table.name}[{_index(key)}]"


def _is_spans(within: Set) -> bool:
    return all(within.fields.get(name) in ("int", "float") for name in ("start", "end"))


class Patterns:
    def __init__(self, checked: Checked, variables: Sequence[Table]) -> None:
        self._checked, self._variables = checked, variables
        self._data = [t for t in checked.tables.values() if t.kind == "data" and t.facts is None]
        self._taken = {*checked.params, *checked.tables, *re.findall(r"\bdef\s+(\w+)", checked.source)}
        for one in checked.sets.values():
            self._taken |= {one.name, *one.fields, *(one.symbols or ())}

    def stages(self) -> list[Stage]:
        """Rules that say more come first, since whatever follows from them is then passed over."""
        keyed = [(variable, self._fresh(variable.axes)) for variable in self._variables]
        counts = [stage for pair in keyed for stage in self._counts(*pair)]
        makers = self._overlaps, self._joined, self._neighbours, self._from_input, self._related
        patterns, last = (
            [
                one._replace(mirrored=one.mirrored or bool(variable.symmetric))
                for make in some
                for variable, key in keyed
                for one in make(variable, key)
            ]
            for some in (makers, [self._graphs])
        )
        excluding = [
            one._replace(kind="excludes", name=one.name.replace("_needs_", "_excludes_"))
            for one in patterns
            if one.deniable
        ]
        # Counts come twice, as a bound that chance seldom reaches may matter among fewer keys.
        stages = [*counts, *([one] for one in patterns), *counts, *([one] for one in [*last, *excluding])]
        stages.sort(key=lambda stage: stage[0].is_global)
        return [
            [one._replace(pooled=pooled) for one in stage]
            for stage in stages
            for pooled in (True, False)
            if pooled or (symbolic(stage[0].outer) and stage[0].kind != "acyclic")
        ]

    def _fresh(self, sets: Iterable[Set], beside: Locals = ()) -> Locals:
        made: dict[int, Local] = {}
        for k, within in sorted(enumerate(sets), key=lambda each: not each[1].given):
            initial = within.name[0].lower() if within.name[0].lower() in ascii_lowercase else "i"
            others = ascii_lowercase.partition(initial)[2] if within.given else "zyxw"
            names = chain(initial * within.given, others, (f"{initial}{n}" for n in count(2)))
            taken = self._taken | {local.name for local in (*beside, *made.values())}
            made[k] = Local(next(name for name in names if name not in taken), within)
        return tuple(made[k] for k in sorted(made))

    def _beside(self, table: Table, shared: dict[int, Local], beside: Locals) -> tuple[Locals, Locals]:
        """A key of `table` that has the `shared` members at those axes, and its new variables."""
        new = self._fresh((axis for k, axis in enumerate(table.axes) if k not in shared), beside)
        rest = iter(new)
        return tuple(shared.get(k) or next(rest) for k in range(len(table.axes))), new

    def _matched(self, table: Table, key: Locals) -> Iterator[tuple[Locals, Locals]]:
        """Each way to read `table` at as many of the members of `key` as it can take."""
        axes, own = [k for k, axis in enumerate(table.axes) if axis.given], members(key)
        for size in range(min(len(axes), len(own)), 0, -1):
            ways = [
                dict(zip(at, chosen))
                for at, chosen in product(combinations(axes, size), permutations(own, size))
                if all(table.axes[k] == local.set for k, local in zip(at, chosen))
            ]
            if ways:
                yield from (self._beside(table, shared, key) for shared in ways)
                return

    def _facts(self, key: Locals) -> Iterator[tuple[str, str, Locals]]:
        """What the input says of the members of a key: a name, a formula, and its new variables."""
        for local in members(key):
            if not _is_spans(local.set):
                yield "first", f"{local.name} == 0", ()
                yield "last", f"{local.name} + 1 not in {local.set.name}", ()
            for field, kind in local.set.fields.items():
                if kind == "bool":
                    yield field, f"{local.name}.{field}", ()
                elif kind in self._checked.sets and not self._checked.sets[kind].given:
                    (symbol,) = self._fresh([self._checked.sets[kind]], key)
                    yield field, f"{local.name}.{field} == {symbol.name}", (symbol,)
        for table in self._data:
            for other, new in self._matched(table, key):
                if not members(new):
                    yield table.name, _atom(table, other), new

    def _links(self, first: Local, second: Local) -> Iterator[tuple[str, str, bool]]:
        """How the input may relate two members: a name, a test, and whether it reads the same both ways."""
        a, b = first.name, second.name
        for field, kind in first.set.fields.items():
            if kind == second.set.name:
                yield field, f"{a}.{field} == {b}", False
            is_offset = _is_spans(first.set) and field in ("start", "end")
            if kind == second.set.fields.get(field) and kind not in ("bool", "float") and not is_offset:
                yield f"same_{field}", f"{a}.{field} == {b}.{field}", True
        for table in self._data:
            for pair in permutations((first, second)):
                if table.axes == tuple(local.set for local in pair):
                    yield table.name, _atom(table, pair), bool(table.symmetric)

    def _counts(self, variable: Table, key: Locals) -> Iterator[Stage]:
        for size in range(1, len(key) + 1):
            for inner in sorted(combinations(key, size), key=lambda inner: len(members(inner))):
                outer = tuple(local for local in key if local not in inner)
                guards = ["", *(f"{local.name} > 0" for local in members(outer) if not _is_spans(local.set))]
                guards += [text for _, text, new in self._facts(outer) if not new]
                if variable.over:
                    guards.append(f"any(({_index(key)}) in {variable.name} for {clauses(inner)})")
                per = "_and_".join(
                    local.set.name.lower() for local in (members(outer) if members(key) else outer)
                )
                is_end = len(members(outer)) == 1 and variable.axes.count(members(outer)[0].set) > 1
                word = ("from" if members(key)[0] in outer else "to") if is_end else "per"
                name = f"{variable.name}_{word}_{per}" if per else f"{variable.name}_count"
                yield [
                    Pattern("count", name, outer, "", _atom(variable, key), inner, guard) for guard in guards
                ]

    def _swapped(self, variable: Table, key: Locals) -> Iterator[tuple[Local, Local, Pattern]]:
        """For the one member of a key, a second member, and the variable's implication for that one."""
        for local in members(key):
            if variable.axes.count(local.set) == 1:
                (other,) = self._fresh([local.set], key)
                shared = {k: other if one == local else one for k, one in enumerate(key) if one.set.given}
                there, new = self._beside(variable, shared, (*key, other))
                atoms = _atom(variable, key), _atom(variable, there)
                yield local, other, Pattern("implies", variable.name, (*key, other), *atoms, new)

    def _overlaps(self, variable: Table, key: Locals) -> Iterator[Pattern]:
        for local, other, pattern in self._swapped(variable, key):
            if _is_spans(local.set):
                a, b = local.name, other.name
                guards = {
                    "overlap": f"{a} != {b} and overlaps({a}, {b})",
                    "crossing": f"{a}.start < {b}.start < {a}.end < {b}.end",
                }
                for word, guard in guards.items():
                    name, mirrored = f"{variable.name}_no_{word}", word == "overlap"
                    guarded = pattern._replace(name=name, guard=guard, mirrored=mirrored, deniable=False)
                    yield from (guarded, guarded._replace(kind="excludes"))

    def _joined(self, variable: Table, key: Locals) -> Iterator[Pattern]:
        """From a key to the keys of any variable that share its members: signatures, symmetry and such."""
        premise = _atom(variable, key)
        for table in self._variables:
            ways = list(self._matched(table, key))
            name = f"{variable.name}_needs_{table.name}"
            for other, new in ways:
                mirrored = table == variable and members(other) != members(key)
                if (new or table != variable or mirrored) and not (mirrored and variable.symmetric):
                    called = f"{variable.name}_needs_reverse" if mirrored else name
                    yield Pattern("implies", called, key, premise, _atom(table, other), new, "", mirrored)
            # With several signatures, one argument's type narrows the other's.
            for (first, known), (second, _) in combinations([way for way in ways if table != variable], 2):
                if known and not members(known):
                    shared = {k: local for k, local in enumerate(second) if local.set.given}
                    other, new = self._beside(table, shared, key + known)
                    both = f"{premise} and {_atom(table, first)}"
                    yield Pattern(
                        "implies", name, key + known, both, _atom(table, other), new, deniable=False
                    )

    def _neighbours(self, variable: Table, key: Locals) -> Iterator[Pattern]:
        for local, other, pattern in self._swapped(variable, key):
            for word, step in () if _is_spans(local.set) else (("previous", "- 1"), ("next", "+ 1")):
                position = f"{local.name} {step}"
                body = re.sub(rf"\b{other.name}\b", position, pattern.body)
                shifted = pattern._replace(name=f"{variable.name}_needs_{word}", outer=key, body=body)
                yield shifted
                yield shifted._replace(guard=f"{position} in {local.set.name}", deniable=False)

    def _from_input(self, variable: Table, key: Locals) -> Iterator[Pattern]:
        atom, own = _atom(variable, key), members(key)
        for word, text, new in self._facts(key):
            given = Pattern("implies", f"{variable.name}_given_{word}", own + new, text, atom, symbolic(key))
            yield given._replace(deniable=False)
            yield Pattern("implies", f"{variable.name}_needs_{word}", key, atom, text, new)
        for first, second in permutations(own, 2):
            a, b = first.name, second.name
            tests = [(word, text) for word, text, _ in self._links(first, second) if "[" not in text]
            if first.set == second.set:
                tests += [("loop", f"{a} == {b}")] + [("order", f"{a} < {b}")] * (not variable.symmetric)
            if _is_spans(first.set) and _is_spans(second.set):
                tests += [("overlap", f"overlaps({a}, {b})"), ("nesting", f"contains({a}, {b})")]
            yield from (
                Pattern("implies", f"{variable.name}_needs_{word}", key, atom, text) for word, text in tests
            )

    def _related(self, variable: Table, key: Locals) -> Iterator[Pattern]:
        """From a key to those of members that the input links to its own, and to any in the instance."""
        for local, other, pattern in self._swapped(variable, key):
            for word, test, mirrored in self._links(local, other):
                guard = f"{local.name} != {other.name} and {test}"
                yield pattern._replace(name=f"{variable.name}_by_{word}", guard=guard, mirrored=mirrored)
        premise = _atom(variable, key)
        premise = f"any({premise} for {clauses(members(key))})" if members(key) else premise
        for table in self._variables:
            there = self._fresh(table.axes, key)
            if symbolic(key) and symbolic(there):
                name = f"{variable.name}_needs_any_{table.name}"
                yield Pattern("implies", name, symbolic(key), premise, _atom(table, there), there)

    def _graphs(self, variable: Table, key: Locals) -> Iterator[Pattern]:
        if len(members(key)) != 2 or not key[0].set.given or key[0].set != key[-1].set:
            return
        atom, (a, *_, b), end = _atom(variable, key), key, len(key) - 1
        if not variable.symmetric:
            yield Pattern("acyclic", f"{variable.name}_no_cycle", key, atom, "true")
            back, new = self._beside(variable, {0: b, end: a}, key)
            if not new:
                either, guard = f"{atom} or {_atom(variable, back)}", f"{a.name} < {b.name}"
                yield Pattern("implies", f"{variable.name}_either_way", key, "", either, (), guard)
        onward, new = self._beside(variable, {0: b}, key)
        across, inner = self._beside(variable, {0: a, end: new[-1]}, key + new)
        guard = f"{a.name} {'<' if variable.symmetric and not inner else '!='} {new[-1].name}"
        if variable.over:
            has = f"({_index(across)}) in {variable.name}"
            guard += f" and any({has} for {clauses(inner)})" if inner else f" and {has}"
        premise, name = f"{atom} and {_atom(variable, onward)}", f"{variable.name}_transitive"
        yield Pattern("implies", name, key + new, premise, _atom(variable, across), inner, guard, True)
