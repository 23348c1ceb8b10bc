"""Lagrangian relaxation: moves side constraints such as a budget into the scores, at a price for each."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cclm.ilp.matrix import matrix_of
from cclm.ilp.program import Rows
from cclm.support.arrays import Bools, Floats, totals

_MOST_ROWS, _MOST_TRIES = 3, 16
_FEW = 4  # a row over so few of the optimum's decisions is left to the general solver


class Priced(NamedTuple):
    """With `constant`, each answer that keeps the rows gets at least as much by these scores as it did."""

    scores: Floats
    constant: float
    answer: Bools | None  # the best that was met on the way and keeps the rows


def price_rows(
    scores: Floats, rows: Rows, relaxed: Bools, best: Callable[[Floats], Bools | None], seconds: Floats
) -> Priced:
    """`best` gives the structure's optimum for any scores, as `relaxed` is for these. Prices bring it down.

    The search for them takes about a third of `seconds` at most, which is an array of one.
    """
    priced, constant, started, answers = scores, 0.0, time.monotonic(), []

    def noting(scores: Floats) -> Bools | None:
        if (values := best(scores)) is not None and not rows.broken_by(values).any():
            answers.append(values)
        return values

    for _ in range(_MOST_ROWS):
        broken = rows.select(rows.broken_by(relaxed))
        decisions = totals(broken.owners(), 1.0 * relaxed[broken.literals >> 1], len(broken.bounds))
        if decisions.max(initial=0) <= _FEW:
            break
        widest = matrix_of(broken.select(decisions.argmax(0, keepdims=True)))
        row, bound = totals(widest.columns, widest.coefficients, len(scores)), widest.bounds[0]
        price, relaxed = _best_price(priced, row, bound, relaxed, noting, started + seconds[0] / 3)
        priced, constant = priced - price * row, constant + price * bound
    seconds -= time.monotonic() - started
    return Priced(priced, constant, max(answers, key=scores.dot, default=None))


def _best_price(
    scores: Floats,
    row: Floats,
    bound: float,
    over: Bools,
    best: Callable[[Floats], Bools | None],
    until: float,
) -> tuple[float, Bools]:
    """Between an optimum that is `over` the bound and one under it, try the price at which they tie."""
    price, under = np.ptp(scores) / np.abs(row).max() or 1.0, None
    lowest, found = scores @ over, (0.0, over)
    for _ in range(_MOST_TRIES):
        if (under is not None and time.monotonic() > until) or (values := best(scores - price * row)) is None:
            break
        slack = bound - row @ values
        if (ceiling := scores @ values + price * slack) < lowest:
            lowest, found = ceiling, (price, values)
        over, under = (values, under) if slack < 0 else (over, values)
        if under is None:
            price *= 2
            continue
        earlier, price = price, max(float((scores @ over - scores @ under) / (row @ over - row @ under)), 0.0)
        if not slack or np.isclose(price, earlier, rtol=1e-9, atol=0):
            break
    return found
