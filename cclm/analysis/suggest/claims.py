"""Fills in a pattern with the bounds and symbols that gold keeps, and that chance does not."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from cclm.analysis.suggest.matches import Matches
from cclm.analysis.suggest.patterns import Pattern
from cclm.support.arrays import Bools, Floats

TOLERANCE = 0.05  # the share of a rule's cases that may be exceptions
LIFT = 10  # how many times as often chance must break it
_UNUSUAL = 0.25  # the share in which chance must break a soft implication


class Tally(NamedTuple):
    cases: int
    exceptions: int

    @property
    def rate(self) -> float:
        return self.exceptions / max(self.cases, 1)

    @property
    def likelihood(self) -> float:
        return float(xlogy(self.exceptions, self.rate) + xlogy(self.cases - self.exceptions, 1 - self.rate))

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.cases + other.cases, self.exceptions + other.exceptions)


class Claim(NamedTuple):
    """The counts in these columns add up to between `low` and `high`."""

    columns: tuple[int, ...]
    low: float
    high: float

    def broken(self, matches: Matches) -> Bools:
        found = matches.counts[:, self.columns].sum(1)
        return (found < self.low) | (found > self.high)

    def tally(self, pattern: Pattern, matches: Matches) -> Tally:
        """A single bound's cases are those that reach it, so that the thin tail of a count is no rule."""
        size = len(matches.groups)
        if pattern.kind == "count" and self.low != self.high:
            size = int((matches.counts <= self.low if self.low else matches.counts >= self.high).sum())
        return Tally(size, int(self.broken(matches).sum()))


class Finding(NamedTuple):
    """One statement."""

    pattern: Pattern
    group: int | None  # None for all the symbols
    claim: Claim
    gold: Tally
    chance: Tally
    evidence: float
    witnesses: np.ndarray  # instances in which chance broke it


def _is_rule(gold: Tally, chance: Tally) -> bool:
    return gold.cases > 0 and gold.rate <= TOLERANCE and LIFT * gold.rate < chance.rate


def _bounds(pattern: Pattern, gold: Matches, chance: Matches) -> list[Claim]:
    def kept(low: float, high: float) -> list[Claim]:
        claim = Claim((0,), low, high)
        return [claim] * _is_rule(claim.tally(pattern, gold), claim.tally(pattern, chance))

    values, often = np.unique(gold.counts[gold.counts > 0], return_counts=True)
    if len(values) and (exact := kept(usual := int(values[often.argmax()]), usual)):
        return exact
    most = next((found for value in values.tolist() if (found := kept(0, value))), [])
    return most + next((found for value in values[::-1].tolist() if (found := kept(value, math.inf))), [])


def _claims(pattern: Pattern, gold: Matches, chance: Matches) -> list[Claim]:
    if pattern.kind == "count":
        return _bounds(pattern, gold, chance)
    seen, expected = gold.counts.mean(0), chance.counts.mean(0)
    if pattern.kind != "implies":
        never = Claim(tuple(range(len(seen))), 0, 0)
        if _is_rule(never.tally(pattern, gold), never.tally(pattern, chance)):
            return [never]
        return [Claim((column,), 0, 0) for column in (LIFT * seen < expected).nonzero()[0].tolist()]
    claims = [(column,) for column in (seen >= 1 - TOLERANCE).nonzero()[0].tolist()]
    if not pattern.is_global:  # in a whole instance, any list is soon met
        listed = _alternatives(gold.counts & (expected < 1), expected)
        is_short = len(listed) <= max(len(seen) / 2, 3) and not pattern.pooled
        if len(listed) > 1 and (is_short or len(listed) == len(seen)):
            claims = [tuple(sorted(listed)), *(one for one in claims if one != (listed[0],))]
    # Where the conclusion is usual anyway, a few exceptions make it a tendency and no rule.
    return [
        claim
        for claim in (Claim(columns, 1, math.inf) for columns in claims)
        if not claim.broken(gold).any() or claim.broken(chance).mean() > _UNUSUAL
    ]


def _alternatives(left: Bools, expected: Floats) -> list[int]:
    """A greedy cover of the cases by columns. A rare one stays out only if chance has it far more often."""
    columns, size = [], len(left)
    while left.any():
        best = int(left.sum(0).argmax())
        if len(left) > TOLERANCE * size or left[:, best].sum() >= max(expected[best] * size / 2, 2):
            columns.append(best)
            left = left[~left[:, best]]
        else:
            left[:, best] = False
    return columns


def findings(pattern: Pattern, gold: Matches, chance: Matches, doubt: float) -> Iterator[Finding]:
    """Claims that pass a likelihood-ratio test, where `doubt` allows for the other patterns tried."""
    groups, width = np.unique(gold.groups).tolist(), gold.counts.shape[1]
    for group in [None] if pattern.pooled else groups:
        own, other = (each if group is None else each.where(each.groups == group) for each in (gold, chance))
        for claim in _claims(pattern, own, other) if len(own.groups) and len(other.groups) else ():
            kept, random = claim.tally(pattern, own), claim.tally(pattern, other)
            evidence = kept.likelihood + random.likelihood - kept.plus(random).likelihood
            evidence *= own.distinct.mean() / (1 + pattern.mirrored)
            choices = math.comb(width, len(claim.columns)) * (1 if group is None else len(groups))
            if not _is_rule(kept, random) or evidence < doubt + math.log(choices):
                continue
            if group is None and kept.exceptions:  # they must not be the mark of some symbols
                apart = sum(claim.tally(pattern, own.where(own.groups == one)).likelihood for one in groups)
                if apart - kept.likelihood > len(groups) + 3:
                    continue
            yield Finding(pattern, group, claim, kept, random, evidence, other.instances[claim.broken(other)])
