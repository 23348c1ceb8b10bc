"""Finds the keys that no rule ever needs true. Those with a negative score are false in every optimum."""

from collections.abc import Iterator

import numpy as np

from cclm.compiler.database import Database, Facts
from cclm.compiler.logic import may_mask
from cclm.ilp.program import FALSE
from cclm.language import typed
from cclm.language.typed import Access, Aggregate, Expr, Local, Number, Operation, Symbol
from cclm.support.arrays import Bools, Floats

Pattern = list[tuple[int, Bools]]  # some axes, each with its symbols by code

_SIGNS = {"not": [-1], "neg": [-1], "->": [-1, 1], "<": [-1, 1], "<=": [-1, 1], ">": [1, -1], ">=": [1, -1]}


class Pruning:
    def __init__(self, checked: typed.Checked, facts: Facts) -> None:
        self._checked = checked
        needed = list(_in_formulas(checked.objective.value)) if checked.objective else []
        for constraint in checked.constraints.values():
            for statement in constraint.statements:
                if not isinstance(statement.formula, typed.Acyclic):
                    needed += _helpful(statement.formula, 0 if may_mask(statement.formula) else 1)
        self._needed = {
            name: list[Pattern]() for name, table in checked.tables.items() if table.kind == "var"
        }
        for access in set(needed):
            if not (pattern := _pattern(access, facts)):
                self._needed.pop(access.table.name, None)
            elif access.table.name in self._needed:
                self._needed[access.table.name].append(pattern)

    def __bool__(self) -> bool:
        return bool(self._needed)

    def apply(self, database: Database, scores: Floats) -> None:
        """Put false in place of those keys' literals, so that no row is made for them."""
        for name, patterns in self._needed.items():
            literals, keys = (
                database.literals[name],
                database.relations[self._checked.tables[name].over or name].keys,
            )
            useless = scores[literals[:-1] >> 1] < 0
            for pattern in patterns:
                useless &= ~np.all([symbols[keys[axis]] for axis, symbols in pattern], axis=0)
            if useless.any():
                literals[:-1][useless] = FALSE
                database.pruned.add(name)


def _pattern(access: Access, facts: Facts) -> Pattern:
    pattern = []
    for axis, index in enumerate(() if access.table.symmetric else access.key):
        own = [index.name] if isinstance(index, Symbol) else isinstance(index, Local) and index.set.symbols
        if own and len(own) < len(access.table.axes[axis].symbols or ()):
            pattern.append((axis, np.zeros(len(facts.symbols), bool)))
            pattern[-1][1][[facts.codes[symbol] for symbol in own]] = True
    return pattern


def _helpful(expr: Expr, sign: float) -> Iterator[Access]:
    """The decisions whose being true could move `expr` in the direction `sign`, or in either if that is 0."""
    match expr:
        case Access(table) if table.kind == "var" and sign >= 0:
            yield expr
        case Aggregate(body=body):
            yield from _helpful(body, sign)
        case Operation("*", (Number(value), body) | (body, Number(value))):
            yield from _helpful(body, sign * np.sign(value))
        case Operation(operator, operands):
            signs = _SIGNS.get(operator, [operator in ("and", "or", "+")] * len(operands))
            for operand, turn in zip(operands, signs):
                yield from _helpful(operand, sign * turn)


def _in_formulas(total: Expr) -> Iterator[Access]:
    """The decisions that bear on an objective other than through their own scores."""
    match total:
        case Operation("+" | "neg" | "*" | "/") | Aggregate("sum"):
            for child in typed.children(total):
                yield from _in_formulas(child)
        case Operation() | Aggregate():
            yield from _helpful(total, 0)
