"""Grounds a sum with some tables and params kept as unknowns, so that each term knows its sources."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from cclm.compiler.builder import Builder
from cclm.compiler.dependence import source_of, sources_in
from cclm.compiler.environment import Environment
from cclm.compiler.linearise import Lineariser, factors_of
from cclm.compiler.logic import is_formula
from cclm.errors import Error
from cclm.ilp.program import FALSE, TRUE
from cclm.ilp.terms import Terms, merge
from cclm.language.typed import Access, Aggregate, Expr, Number, Operation, Param, Place
from cclm.support.arrays import Bools, Floats, Ints, ranges, starts_of, totals

MAX_MONOMIALS = 1_000  # a product of n sums has 2**n


class Source(NamedTuple):
    name: str
    entries: Ints  # for each term, the row of the batch's table that it reads; 0 for a param
    power: int = 1  # or -1, for a param that divides


class Monomials(NamedTuple):
    """Terms whose weights are still to be multiplied by one entry of each source."""

    terms: Terms
    sources: tuple[Source, ...] = ()
    # Of each term: whether a mask on it asks for more than that its own literal be false.
    tied: Bools | None = None
    inner: tuple[str, ...] = ()  # the params in a sum that a score multiplies; `tied` takes them as positive

    def at(self, values: Mapping[str, Floats]) -> Terms:
        weights = self.terms.weights
        for name, entries, power in self.sources:
            weights = weights * values[name][entries] ** power
        return self.terms._replace(weights=weights)

    def scaled(self, factor: float) -> "Monomials":
        return self._replace(terms=self.terms._replace(weights=factor * self.terms.weights))

    def times(self, number: "Monomials", bindings: int) -> "Monomials":
        """Each term by each of `number`'s, which holds no variable, at the same binding."""
        owners, literals, weights = self.terms
        starts = starts_of(np.bincount(number.terms.owners, minlength=bindings))
        own, other = ranges(starts[owners], starts[owners + 1])
        other = number.terms.owners.argsort(kind="stable")[other]
        sources = [source._replace(entries=source.entries[own]) for source in self.sources]
        sources += [source._replace(entries=source.entries[other]) for source in number.sources]
        terms = Terms(owners[own], literals[own], weights[own] * number.terms.weights[other])
        return Monomials(terms, tuple(sources), None if self.tied is None else self.tied[own], self.inner)


Polynomial = Callable[[Environment, Builder], list[Monomials]]


def plan_polynomial(lineariser: Lineariser, expr: Expr, place: Place, names: Collection[str]) -> Polynomial:
    """`expr` multiplied out as far as it reads `names`, none of which has an obstacle in `Dependence`."""
    inputs = lineariser.inputs

    def plan(expr: Expr) -> Polynomial:
        match expr:
            case _ if sources_in(expr).isdisjoint(names):
                read = lineariser.sum(expr, place)
                return lambda env, builder: [Monomials(read(env, builder))]
            case Param() | Access():
                return unknown(expr, 1)
            case Operation("+", operands):
                parts = list(map(plan, operands))
                return lambda env, builder: [each for part in parts for each in part(env, builder)]
            case Aggregate("sum", loop, body):
                return _over(inputs.loops([loop], body), plan(body))
        sign, factors, divisions, formula = factors_of(expr)
        if formula is None:  # `factors_of` keeps a product of input whole
            assert isinstance(expr, Operation)
            formula, *factors = expr.operands
            if expr.operator == "/":
                factors, divisions = [], [expr]
            sign = -1.0 if expr.operator == "neg" else 1.0
        is_sum = not is_formula(formula)
        for factor in [*factors]:  # a mask forbids only what it multiplies there and then
            if sources_in(formula, factor).isdisjoint(names):
                formula = Operation("*", (factors.pop(factors.index(factor)), formula), place)
        scored = is_sum and any(
            name in names for name in sources_in(*factors) - set(inputs.facts.checked.params)
        )
        return _product(sign, [plan(formula), *map(plan, factors), *map(reciprocal, divisions)], scored)

    def reciprocal(division: Operation) -> Polynomial:
        divisor = division.operands[1]
        if source_of(divisor) not in names:
            return plan(Operation("/", (Number(1), divisor), division.place))
        refuse_zero, read = inputs.divisor(division), unknown(divisor, -1)

        def inverse(env: Environment, builder: Builder) -> list[Monomials]:
            refuse_zero(env)
            return read(env, builder)

        return inverse

    def unknown(node: Expr, power: int) -> Polynomial:
        name, rows = str(source_of(node)), inputs.rows(node) if isinstance(node, Access) else None

        def read(env: Environment, builder: Builder) -> list[Monomials]:
            entries = rows(env) if rows else np.zeros(env.size, np.int64)
            (present,) = (entries >= 0).nonzero()
            terms = Terms(present, np.full(len(present), TRUE), np.ones(len(present)))
            return [Monomials(terms, (Source(name, entries[present], power),))]

        return read

    return plan(expr)


def _over(enter: Callable[[Environment], Environment], body: Polynomial) -> Polynomial:
    def total(env: Environment, builder: Builder) -> list[Monomials]:
        inner = enter(env)
        owners = inner.within(env)
        return [
            each._replace(terms=each.terms._replace(owners=owners[each.terms.owners]))
            for each in body(inner, builder)
        ]

    return total


def _product(sign: float, factors: list[Polynomial], scored: bool) -> Polynomial:
    """Only the first factor may hold variables. It is `scored` if it is a sum times an unknown table."""

    def product(env: Environment, builder: Builder) -> list[Monomials]:
        parts = factors[0](env, builder)
        found = [each.scaled(sign) for each in _for_masks(parts, env.size, scored)]
        if scored:
            found = [each._replace(inner=tuple(source.name for source in each.sources)) for each in found]
        for factor in factors[1:]:
            numbers = factor(env, builder)
            if len(found) * len(numbers) > MAX_MONOMIALS:
                raise Error(f"multiplied out, the objective has over {MAX_MONOMIALS:,} kinds of term")
            found = [each.times(number, env.size) for each in found for number in numbers]
        return found

    return product


def _for_masks(parts: list[Monomials], bindings: int, scored: bool) -> list[Monomials]:
    """A factor with `1 - x` as `not x`. A `scored` one that still subtracts, as `1 - x - y`, is tied."""
    if not any((part.terms.weights <= 0).any() for part in parts):
        return parts
    if len(parts) == 1 and not parts[0].sources:
        owners, literals, weights = parts[0].terms
        constants = totals(owners, weights * (literals == TRUE), bindings)
        opposed = (literals > TRUE) & (weights * constants[owners] < 0)
        cancels = (constants + totals(owners, weights * opposed, bindings) == 0)[owners]
        turned = Terms(owners, literals ^ (opposed & cancels), np.where(opposed & cancels, -weights, weights))
        parts = [Monomials(turned.select(~cancels | (literals != TRUE)))]
    if not scored:
        return parts
    owners, literals, weights = merge([part.terms for part in parts])
    adds, subtracts = (
        np.bincount(owners[side & (literals != FALSE)], minlength=bindings) > 0
        for side in (weights > 0, weights < 0)
    )
    tied = adds & subtracts & (np.bincount(owners[literals > TRUE], minlength=bindings) > 0)
    tied[owners[(weights == 0) & (literals > TRUE)]] = True  # a mask leaves `y` free in `x + 0 * y`
    return [
        part._replace(tied=tied[part.terms.owners] | (False if part.tied is None else part.tied))
        for part in parts
    ]
