"""Collects the columns and rows of a program, and reifies formulas: gives them columns of their own."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cclm.compiler.environment import INSTANCE, Environment
from cclm.errors import Error
from cclm.ilp.domains import Domains
from cclm.ilp.mixed import Comparison, Indicator, Maximum, Options
from cclm.ilp.program import FALSE, NO_ROWS, TRUE, Rows, stack
from cclm.ilp.terms import Inequality, RowStore, rows_of
from cclm.support.arrays import Bools, Ints, joined

_MAX_MIXED_WEIGHT = 1e15  # HiGHS refuses more


class Block(NamedTuple):
    """Rows made together. Row `r` is for the binding `bindings[r]` of `env`."""

    cut: Callable[[], tuple[Rows, Ints]]  # the rows and bindings, which solving never asks for
    env: Environment
    defines: Ints | None  # the literal that each row helps to define, where it only defines one
    deferred: Maximum | Indicator | None = None  # the columns that they define, if the rows are mixed

    @property
    def rows(self) -> Rows:
        return self.cut()[0]

    @property
    def bindings(self) -> Ints:
        return self.cut()[1]

    def holding(self, rows: Rows, bindings: Ints) -> "Block":
        return self._replace(cut=lambda: (rows, bindings))


class Builder:
    def __init__(
        self, columns: int = 1, domains: Domains | None = None, entries: int = 0, traced: bool = True
    ) -> None:
        """`entries` is a guess of how many the rows will have. Unless `traced`, 0-1 rows get no blocks."""
        self.columns, self._domains, self._traced = columns, domains, traced
        self.column_instances = [np.zeros(1, np.int64)]
        self.blocks: list[Block] = []
        self.height, self.keeps_rows, self._store = 0, True, RowStore(entries // 3, entries)

    @property
    def rows(self) -> Rows:
        """Those of all the blocks."""
        return stack([block.rows for block in self.blocks]) if self.mixed else self._store.rows

    def for_trial(self) -> "Builder":
        """One that goes on from these columns, and keeps no rows."""
        builder = Builder(self.columns, self._domains)
        builder.keeps_rows = False
        return builder

    def new_literals(self, instance: Ints) -> Ints:
        first, self.columns = self.columns, self.columns + len(instance)
        self.column_instances.append(instance)
        return np.arange(2 * first, 2 * self.columns, 2)

    @property
    def mixed(self) -> bool:
        return self._domains is not None

    @property
    def domains(self) -> Domains:
        known = self._domains or Domains.binary(0)
        return known.followed_by(Domains.binary(self.columns - len(known.kinds)))

    def new_numbers(self, instance: Ints, domains: Domains) -> Ints:
        assert self._traced  # mixed rows are kept in blocks alone
        self._domains = self.domains.followed_by(domains)
        return self.new_literals(instance)

    def maximum(self, env: Environment, options: Options, caps: Options | None = None) -> Ints:
        """For each binding, a column that is the largest of its options."""
        literals = self.new_numbers(env[INSTANCE], options.domains(env.size, self.domains))
        self._defer(env, Maximum(literals, env[INSTANCE], options, caps))
        return literals

    def require(self, env: Environment, inequality: Inequality, unless: Ints | None) -> None:
        """Add a row for each binding, which need not hold where the literal in `unless` is true."""
        if not self.keeps_rows:
            return
        if self._domains and (split := self._split(env, inequality)):
            (comparison, inequality), unless = split, env.full(FALSE) if unless is None else unless
            rows, bindings = comparison.holding(unless)
            self.blocks.append(Block(_nothing, env, None).holding(_within_limit(rows, env), bindings))
            self.height += len(bindings)
            unless = np.where(comparison.mixed, TRUE, unless)
        first = self._store.count
        self._store.add(inequality, unless, env[INSTANCE], self.columns)
        self._close_block(first, env, None)

    def reify(self, env: Environment, inequality: Inequality) -> Ints:
        """For each binding, a literal that is true exactly when an inequality holds."""
        literals, done = np.full(env.size, TRUE), None
        if self._domains and (split := self._split(env, inequality)):
            comparison, inequality = split
            undecided, done = (
                comparison.can_fail & comparison.can_hold,
                np.where(comparison.mixed, TRUE, FALSE),
            )
            literals[comparison.can_fail] = FALSE
            literals[undecided] = self.new_literals(env[INSTANCE][undecided])
            self._defer(env, Indicator(literals[undecided], comparison, undecided))
        rows, bindings = rows_of(inequality, done, env[INSTANCE], self.columns)
        lengths, possible = np.diff(rows.starts), rows.bounds >= 0
        literals[bindings[~possible]] = FALSE
        single, compound = possible & (lengths == 1), possible & (lengths > 1)
        literals[bindings[single]] = rows.literals[rows.starts[:-1][single]] ^ 1
        rows, bindings = rows if compound.all() else rows.select(compound), bindings[compound]
        literals[bindings] = new = self.new_literals(rows.instance)
        if self.keeps_rows:
            first = self._store.count
            self._store.add_reified(rows, bindings, new)
            self._close_block(first, env, new.repeat(2))
        return literals

    def define(self, helpful: Bools) -> None:
        """Add the rows of the deferred columns, once all else shows which way each is pushed.

        `helpful` marks the literals that the objective would have larger.
        """
        domains = self.domains
        for k in reversed(range(len(self.blocks))):
            rows, (_, env, _, deferred) = self.blocks[k].rows, self.blocks[k]
            if deferred:
                own = deferred.literals
                sides = deferred.rows(helpful[own], helpful[own ^ 1], domains, self.new_literals)
                rows, owners = stack([rows for rows, _ in sides]), joined(owners for _, owners in sides)
                self.blocks[k] = Block(_nothing, env, own[owners], deferred).holding(
                    _within_limit(rows, env), owners
                )
            wanted = rows.literals ^ (rows.weights > 0)
            helpful[wanted[wanted < len(helpful)]] = True

    def _split(self, env: Environment, inequality: Inequality) -> tuple[Comparison, Inequality] | None:
        """The inequality at the bindings where it has a numeric column, if any, and at the others."""
        sums, domains = inequality.sums, self.domains
        if not (numeric := domains.numeric[sums.literals >> 1]).any():
            return None
        comparison = Comparison(inequality, env[INSTANCE], domains)
        return comparison, inequality._replace(sums=sums.select(~numeric & ~comparison.mixed[sums.owners]))

    def _defer(self, env: Environment, deferred: Maximum | Indicator) -> None:
        if self.keeps_rows:
            self.blocks.append(Block(_nothing, env, NO_ROWS.literals, deferred))

    def _close_block(self, first: int, env: Environment, defines: Ints | None) -> None:
        store = self._store
        if self._traced:
            self.blocks.append(Block(partial(store.between, first, store.count), env, defines))
        self.height += store.count - first


def _nothing() -> tuple[Rows, Ints]:
    return NO_ROWS, NO_ROWS.literals


def _within_limit(rows: Rows, env: Environment) -> Rows:
    if np.abs(rows.weights).max(initial=0) >= _MAX_MIXED_WEIGHT:
        instance = env.database.instances[rows.instance[rows.owners()[np.abs(rows.weights).argmax()]]]
        raise Error(
            f"{instance.place}: a factor of a numeric variable, or the range of a sum of them, is past the "
            f"limit of {_MAX_MIXED_WEIGHT:g}; narrow the bounds"
        )
    return rows
