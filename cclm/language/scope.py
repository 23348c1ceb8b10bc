"""What is visible at one point of a specification: its loop variables, then the declared names."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from cclm.language import syntax, typed
from cclm.language.diagnostics import counted, located
from cclm.language.names import Names, shape
from cclm.language.tokens import Token
from cclm.language.typed import Place
from cclm.language.values import Value, of_set


@dataclass
class Scope:
    names: Names
    # Where each local is bound, and its value: None if it is in error, or is not known before a call.
    locals: dict[str, tuple[Place, Value | None]] = field(default_factory=dict)
    calls: tuple[Token, ...] = ()  # the definitions being written out, outermost first
    depth: int = 0
    serials: Iterator[int] = field(default_factory=itertools.count)

    def inner(self, levels: int) -> Scope:
        return dataclasses.replace(self, locals=dict(self.locals), depth=self.depth + levels)

    def called(self, call: Token, definition: syntax.Definition, arguments: Sequence[Value | None]) -> Scope:
        """The scope of a definition's body, which sees none of the caller's locals."""
        scope = dataclasses.replace(self, locals={}, calls=(*self.calls, call))
        for parameter, argument in zip(definition.parameters, arguments):
            scope._declare(parameter, argument)
        return scope

    def origin(self, place: Place) -> Place:
        """`place` or, inside a definition, the call that led there."""
        return self.calls[0].place if self.calls else place

    def refuse(self, place: Place, cause: str) -> None:
        if self.calls and self.calls[0] is not self.names.definitions[self.calls[0].value].name:
            cause += f" (in '{self.calls[0].value}', as used at {located(self.calls[0].place, place)})"
        self.names.diagnostics.add(place, cause)

    def misuse(self, token: Token, wanted: str, candidates: Iterable[str]) -> Value | None:
        if token.value in self.locals:
            self.refuse(token.place, f"'{token.value}' stands for one value, but {wanted} is needed here")
        elif not self.names.diagnostics.has(token.place) and (
            cause := self.names.misuse(token, wanted, candidates)
        ):
            self.refuse(token.place, cause)
        return None

    def read(self, token: Token) -> Value | None:
        self.names.uses[token.place], value = self.locals[token.value]
        return value and dataclasses.replace(value, place=token.place)

    def table(self, token: Token) -> typed.Table | None:
        self.names.note_use(token)
        if token.value not in self.names.tables:
            self.misuse(token, "a table", self.names.tables)
        return self.names.tables.get(token.value)

    def source(self, token: Token) -> typed.Set | typed.Table | None:
        self.names.note_use(token)
        source = self.names.sets.get(token.value) or self.names.tables.get(token.value)
        if not source:
            self.misuse(token, "a set or a table", itertools.chain(self.names.sets, self.names.tables))
        return source

    def fresh(self, name: str, owner: typed.Set, place: Place) -> Value:
        return of_set(Value(typed.Local(name, owner, next(self.serials)), "number", place), owner)

    def bind(self, clause: syntax.Clause) -> typed.Clause | None:
        source = self.source(clause.source)
        axes = source.axes if isinstance(source, typed.Table) else (source,) if source else ()
        if source and len(axes) != len(clause.names):
            shown = shape(source.name, axes) if isinstance(source, typed.Table) else f"the set {source.name}"
            wanted = counted(len(axes), "name")
            self.refuse(clause.source.place, f"a loop over {shown} takes {wanted}, not {len(clause.names)}")
            source = None
        if not source:
            for token in clause.names:
                self._declare(token, None)
            return None
        bound = [self.fresh(token.value, axis, token.place) for token, axis in zip(clause.names, axes)]
        for token, value in zip(clause.names, bound):
            self._declare(token, value)
        return typed.Clause(tuple(one.expr for one in bound if isinstance(one.expr, typed.Local)), source)

    def _declare(self, token: Token, value: Value | None) -> None:
        name, place = token.value, token.place
        if name in self.names.declared:
            what, where = self.names.declared[name]
            self.refuse(
                place, f"'{name}' is already {what}, declared at {located(where, place)}; choose a new name"
            )
            value = None
        elif name == "_":  # stands for what is not needed, so it may repeat and cannot be read
            return
        elif name in self.locals:
            self.refuse(
                place,
                f"'{name}' is already in use from {located(self.locals[name][0], place)}; choose a new name",
            )
            value = None
        self.locals[name] = place, value
