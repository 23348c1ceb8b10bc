"""Sums that hold numeric columns: their ranges, the rows that they become, and columns that they define.

Rows hold a defined column from below only if something pushes it down, and from above only if something
pushes it up. In an answer it may therefore be slack, and `value` gives what it stands for.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cclm.ilp.domains import DECIMAL, FLOAT, INTEGER, Domains
from cclm.ilp.program import FALSE, TRUE, Rows, truth_of
from cclm.ilp.terms import Inequality, Terms, merge
from cclm.support.arrays import Bools, Floats, Ints, starts_of, totals

MARGIN = 1e-5  # by which floats differ when one is less: ten times what solvers let a row be off
_NOISE = 1e-9

NewLiterals = Callable[[Ints], Ints]  # makes a 0-1 column in each of these instances


def each(literals: Ints | int, weights: Floats) -> Terms:
    """One term for each binding."""
    return Terms(np.arange(len(weights)), np.broadcast_to(literals, len(weights)), weights)


def negated(terms: Terms) -> Terms:
    return terms._replace(weights=-terms.weights)


def collected(terms: Terms) -> Terms:
    """The same sums, in order, with one term for each column, none negated, and one for the constant."""
    owners, literals, weights = terms
    turned = (literals & 1 == 1) & (literals > TRUE)
    shift = int(literals.max(initial=TRUE)).bit_length()
    codes = np.append(owners << shift | literals ^ turned, owners[turned] << shift | TRUE)
    weights = np.append(np.where(turned, -weights, weights), weights[turned])
    order = codes.argsort(kind="stable")  # quick on the few runs that terms come in
    codes, weights = codes[order], weights[order]
    (firsts,) = np.diff(codes, prepend=-1).nonzero()
    if len(firsts) < len(codes):
        noise = 1e-15 * np.add.reduceat(np.abs(weights), firsts)
        codes, weights = codes[firsts], np.add.reduceat(weights, firsts)
        weights[np.abs(weights) <= noise] = 0
    sums = Terms(codes >> shift, codes & (1 << shift) - 1, weights)
    kept = (sums.literals != FALSE) & (weights != 0)
    return sums if kept.all() else sums.select(kept)


def extent(sums: Terms, count: int, domains: Domains) -> tuple[Floats, Floats]:
    """The least and the most that each collected sum can be."""
    columns, constant = sums.literals >> 1, sums.literals == TRUE
    ends = [sums.weights * np.where(constant, 1, end[columns]) for end in (domains.lows, domains.highs)]
    return totals(sums.owners, np.minimum(*ends), count), totals(sums.owners, np.maximum(*ends), count)


def _sums_at(values: Floats, terms: Terms, count: int) -> Floats:
    return totals(terms.owners, terms.weights * truth_of(values)[terms.literals], count)


def _kinds(terms: Terms, owners: Ints, count: int, domains: Domains) -> Ints:
    """The kind of each sum: FLOAT, or DECIMAL and as many decimals as it can have."""
    kinds = np.maximum(domains.kinds[terms.literals >> 1], DECIMAL)
    (unsure,) = (kinds < FLOAT).nonzero()
    amounts = terms.weights[unsure]
    while len(unsure):
        finer = (np.abs(amounts - amounts.round()) > 1e-13 * np.abs(amounts)) & (kinds[unsure] < FLOAT)
        unsure, amounts = unsure[finer], 10 * amounts[finer]
        kinds[unsure] += 1
    found = np.full(count, DECIMAL)
    np.maximum.at(found, owners, kinds)
    return found


def rows_where(chosen: Bools, excess: Terms, instance: Ints) -> tuple[Rows, Ints]:
    """Rows that keep the chosen sums at most 0, and their bindings."""
    owners, literals, weights = collected(excess if chosen.all() else excess.select(chosen[excess.owners]))
    (bindings,), varies, largest = chosen.nonzero(), literals != TRUE, np.zeros(len(chosen))
    np.maximum.at(largest, owners[varies], np.abs(weights[varies]))
    # A solver's tolerances are absolute, and would swallow a row of tiny numbers.
    weights = weights * np.where(largest < 2**-6, np.ldexp(2.0, -np.frexp(largest)[1]), 1)[owners]
    starts = starts_of(np.bincount(owners[varies], minlength=len(chosen))[bindings])
    bounds = -totals(owners[~varies], weights[~varies], len(chosen))[bindings]
    return Rows(starts, literals[varies], weights[varies], bounds, instance[bindings]), bindings


class Comparison:
    """An inequality at the bindings where it has a numeric column, which are `mixed`.

    It holds where `_excess` is at most 0, and fails where that is at least `_step`. Sums without floats
    move in steps, so they lose no value in between. The big-Ms come from the columns' bounds.
    """

    def __init__(self, inequality: Inequality, instance: Ints, domains: Domains) -> None:
        sums, count, self._instance = collected(inequality.sums), len(instance), instance
        constant = sums.literals == TRUE
        limits = inequality.bound - totals(sums.owners[constant], sums.weights[constant], count)
        sums = sums.select(~constant)
        kinds = domains.kinds[sums.literals >> 1]
        self.mixed = np.bincount(sums.owners[kinds >= INTEGER], minlength=count) > 0
        stepwise, units = _kinds(sums, sums.owners, count, domains), np.zeros(count)
        np.maximum.at(units, sums.owners, np.abs(sums.weights) * (kinds == FLOAT))
        self._step = np.where(
            stepwise < FLOAT, 10.0 ** (DECIMAL - stepwise), MARGIN * np.where(units, units, 1)
        )
        noise = _NOISE + 1e-15 * np.abs(limits)
        stepped = np.floor((limits + (-noise if inequality.strict else noise)) / self._step) * self._step
        limits = np.where(stepwise < FLOAT, stepped, limits - self._step * inequality.strict)
        self._excess = merge([sums, each(TRUE, -limits)])
        self._tolerance = self._step * (0.9 if inequality.strict else 0.1)
        self._lows, self._highs = extent(self._excess, count, domains)
        self.can_fail = self.mixed & (self._highs > noise)
        self.can_hold = self._lows <= noise

    def holding(self, unless: Ints) -> tuple[Rows, Ints]:
        """Rows that make it hold wherever the literal in `unless` is false."""
        excess = merge([self._excess, each(unless, -self._highs).select(unless > TRUE)])
        return rows_where(self.can_fail & (unless != TRUE), excess, self._instance)

    def failing(self, unless: Ints) -> tuple[Rows, Ints]:
        shortfall = merge(
            [negated(self._excess), each(TRUE, self._step), each(unless, self._lows - self._step)]
        )
        return rows_where(unless != TRUE, shortfall, self._instance)

    def holds(self, values: Floats) -> Bools:
        return _sums_at(values, self._excess, len(self.mixed)) <= self._tolerance


class Indicator(NamedTuple):
    """0-1 columns, one for each `undecided` binding, which say whether a comparison holds."""

    literals: Ints
    comparison: Comparison
    undecided: Bools

    def value(self, values: Floats) -> Floats:
        return self.comparison.holds(values)[self.undecided].astype(float)

    def rows(
        self, raised: Bools, lowered: Bools, domains: Domains, new: NewLiterals
    ) -> list[tuple[Rows, Ints]]:
        sides, numbers = [], self.undecided.cumsum() - 1
        for side, pushed, turn in (self.comparison.holding, raised, 1), (self.comparison.failing, lowered, 0):
            unless = np.full(len(numbers), TRUE)
            unless[self.undecided] = np.where(pushed, self.literals ^ turn, TRUE)
            rows, bindings = side(unless)
            sides.append((rows, numbers[bindings]))
        return sides


class Options(NamedTuple):
    """Some collected sums for each binding. Option `k` is for the binding `bindings[k]`."""

    sums: Terms
    bindings: Ints

    def largest(self, amounts: Floats, count: int) -> Floats:
        """Of an amount for each option, the largest at each binding, or 0 if it has none."""
        found = np.zeros(count)
        found[self.bindings] = amounts
        np.maximum.at(found, self.bindings, amounts)
        return found

    def domains(self, count: int, known: Domains) -> Domains:
        lows, highs = (self.largest(end, count) for end in extent(self.sums, len(self.bindings), known))
        return Domains(lows, highs, _kinds(self.sums, self.bindings[self.sums.owners], count, known))

    def excess_over(self, literals: Ints) -> Terms:
        """Each option less the literal of its binding."""
        return merge([self.sums, each(literals[self.bindings], np.full(len(self.bindings), -1.0))])


class Maximum(NamedTuple):
    """Numeric columns, each the largest of its options.

    To hold one from above takes a 0-1 column for each option, unless it is also the least of its `caps`.
    """

    literals: Ints
    instance: Ints
    options: Options
    caps: Options | None

    def value(self, values: Floats) -> Floats:
        amounts = _sums_at(values, self.options.sums, len(self.options.bindings))
        return self.options.largest(amounts, len(self.literals))

    def rows(
        self, raised: Bools, lowered: Bools, domains: Domains, new: NewLiterals
    ) -> list[tuple[Rows, Ints]]:
        """With the column that each is for."""
        at, own = self.options.bindings, domains.select(self.literals >> 1)
        (lows, highs), excess = (
            extent(self.options.sums, len(at), domains),
            self.options.excess_over(self.literals),
        )
        contending = highs > own.lows[at]
        sides = [self._rows(lowered[at] & contending, excess, at)]
        if self.caps:
            at = self.caps.bindings
            return [*sides, self._rows(raised[at], negated(self.caps.excess_over(self.literals)), at)]
        if not raised.any():
            return sides
        # A column is at most the one option that is picked, or else at its lower bound.
        picks, wanted, ones = np.full(len(at), FALSE), raised[at] & contending, np.ones(len(raised))
        picks[wanted], every = new(self.instance[at[wanted]]), np.arange(len(raised))
        picked = merge([negated(excess), each(picks ^ 1, lows - own.highs[at])])
        rise = merge(
            [each(self.literals, ones), each(TRUE, -own.lows), Terms(at, picks, own.lows[at] - highs)]
        )
        rivals = merge([Terms(at, picks, np.ones(len(at))), each(TRUE, -ones)])
        several = np.bincount(at[wanted], minlength=len(raised)) > 1
        return [
            *sides,
            self._rows(wanted, picked, at),
            self._rows(raised, rise, every),
            self._rows(several, rivals, every),
        ]

    def _rows(self, chosen: Bools, excess: Terms, columns: Ints) -> tuple[Rows, Ints]:
        rows, owners = rows_where(chosen, excess, self.instance[columns])
        return rows, columns[owners]


def side_by_side(parts: list[Terms], count: int) -> Options:
    """One option from each part, at each of `count` bindings."""
    sums = merge([part._replace(owners=part.owners * len(parts) + k) for k, part in enumerate(parts)])
    return Options(collected(sums), np.arange(count).repeat(len(parts)))


def product(literals: Ints, sums: Terms, domains: Domains) -> tuple[Options, Options]:
    """A literal times a sum is the larger of two options, and the less of two caps (McCormick, 1976)."""
    low, high = extent(collected(sums), len(literals), domains)
    options, caps = (
        side_by_side([each(literals, near), merge([sums, each(literals ^ 1, -far)])], len(literals))
        for near, far in ((low, high), (high, low))
    )
    return options, caps
