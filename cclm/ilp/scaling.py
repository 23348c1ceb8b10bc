"""Scales a row to whole numbers, in which every later step of propagation and search is exact.

Amounts with up to six decimals become multiples of their last place, and lose nothing. Other numbers
are rounded in the 16th digit of their sum. Sums are held as a whole part and a fraction, so that
`0.3 + 1e9` keeps its digits.
"""

import math

import numpy as np

from cclm.support.arrays import Floats, Ints
from cclm.support.jit import inlined

_LARGEST_TOTAL = 2.0**52  # a big-M may double it, and it must stay exact
_ROUNDING = 2.0**-52
_NOISE = 1e-11  # what arithmetic on decimals leaves, as in 1000.1 - 1000


def as_amounts(numbers: Floats | float, sizes: Floats | float, allowance: float = _NOISE) -> Floats:
    """Results of arithmetic on terms of these total `sizes`, as a row reads them: 0.1 + 0.2 is 0.3."""
    with np.errstate(all="ignore"):
        scale = 1e6
        if np.any(sizes >= 1e9):  # the rounding reaches the sixth decimal, so keep 15 digits
            scale = 10.0 ** np.clip(14 - np.floor(np.log10(sizes)), 0, 6)
        nearest = np.rint(numbers * scale) / scale
        noise = np.minimum(allowance, 1e-6 * sizes) + 2 * _ROUNDING * sizes
        return np.where(np.abs(nearest - numbers) <= noise, nearest, numbers)[()]


def coarse(terms: Floats | float, sizes: Floats | float) -> Floats:
    """So much of each term that their sum is exact. `sizes` are the totals without signs of those sums."""
    with np.errstate(all="ignore"):
        pivots = np.ldexp(2.0, np.frexp(sizes)[1])
        return np.where(np.isfinite(sizes), (terms + pivots) - pivots, 0.0)[()]


@inlined
def add(whole: float, fraction: float, number: float) -> tuple[float, float]:
    fraction += number - np.rint(number)
    return whole + np.rint(number) + np.rint(fraction), fraction - np.rint(fraction)


@inlined
def _decimal_scale(weights: Floats, first: int, end: int) -> float:
    """The least power of ten that makes the weights whole, or 0 if a million does not."""
    scale = 1.0
    for k in range(first, end):
        weight = weights[k]
        noise = min(_NOISE, 1e-6 * weight) + 2 * _ROUNDING * weight
        while abs(np.rint(weight * scale) / scale - weight) > noise:
            scale *= 10
            if scale > 1e6:
                return 0.0
    return scale


@inlined
def _tighten_big_m(
    literals: Ints, weights: Floats, first: int, end: int, whole: float, fraction: float
) -> tuple[float, float]:
    """Cut weights down to what the row needs. The bound comes for signed weights, and goes for these."""
    room, excess = (whole, fraction), (-whole, -fraction)
    for k in range(first, end):
        if literals[k] & 1:
            room = add(room[0], room[1], weights[k])
        else:
            excess = add(excess[0], excess[1], weights[k])
    # Past the excess, a literal satisfies the row by being false. Past the room, it cannot be true.
    by_excess = excess[0] < room[0]
    most = max(excess[0] + (excess[1] > 0) if by_excess else room[0] + 1, 1.0)
    bound = (-excess[0], -excess[1])
    for k in range(first, end):
        weights[k] = min(weights[k], most)
        bound = add(bound[0], bound[1], weights[k])
    return bound if by_excess else room


@inlined
def to_integers(
    literals: Ints, weights: Floats, first: int, end: int, bound: Floats, tolerance: float, strict: bool
) -> tuple[int, float]:
    """Rewrite the entries `first:end`, and return their new end and the bound.

    `bound` holds a whole part, a fraction, and the total size of the row's numbers that are not whole.
    """
    whole, fraction, inexact = bound[0], bound[1], bound[2]
    scale = _decimal_scale(weights, first, end)
    for k in range(first, end if scale else first):
        if weights[k] != np.rint(weights[k]):
            weights[k] = np.rint(weights[k] * scale) / scale
    noise = min(_NOISE, 1e-6 * inexact) if inexact else _NOISE  # a tiny score is not noise on 0
    allowance = tolerance + _ROUNDING * inexact + (noise if scale else 0.0)
    whole, fraction = add(whole, fraction, -allowance if strict else allowance)
    whole, fraction = _tighten_big_m(literals, weights, first, end, whole, fraction)
    total, slack = 0.0, 0.0
    for k in range(first, end):
        total += weights[k]
    if not scale or total * scale > _LARGEST_TOTAL:
        scale = math.ldexp(_LARGEST_TOTAL, -max(math.frexp(total)[1], -900))
        slack = (end - first + 1) / (-2 if strict else 2)
    kept = first
    for k in range(first, end):
        part = np.rint(weights[k])
        literals[kept], weights[kept] = literals[k], np.rint(part * scale + (weights[k] - part) * scale)
        kept += weights[kept] > 0
    return kept, max(np.floor(whole * scale + np.floor(fraction * scale + slack)), -1.0)
