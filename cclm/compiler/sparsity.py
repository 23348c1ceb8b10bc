"""Finds the keys without which a formula cannot matter, so that loops follow the sparse tables."""

import math
from collections.abc import Callable

from cclm.compiler.database import BothWays
from cclm.compiler.logic import operation
from cclm.ilp.scaling import as_amounts
from cclm.language.typed import Access, Aggregate, Expr, Has, Number, Operation

Range = tuple[float, float]
_ANYTHING: Range = (-math.inf, math.inf)


def stored_in(lookup: Access | Has) -> str | BothWays:
    """The relation in which a key is looked up. A variable over a table shares that table's."""
    name = lookup.table.over or lookup.table.name
    return BothWays(name, lookup.table.symmetric) if lookup.table.symmetric else name


def is_idle(formula: Expr, is_zero: Callable[[Access | Has], bool]) -> bool:
    """Whether `formula` is surely 0 when the chosen lookups are."""
    return _range(formula, is_zero) == (0, 0)


def needs_key(formula: Expr, lookup: Access | Has) -> bool:
    """Whether `formula` is surely 0 where the key of `lookup` is absent."""
    entry = stored_in(lookup), lookup.key
    return is_idle(formula, lambda other: (stored_in(other), other.key) == entry)


def _truth(values: Range) -> Range:
    low, high = values
    return float(low > 0 or high < 0), float(values != (0, 0))


def _total(terms: list[float], outward: float) -> float:
    """One end of a range. Rounding must not decide a comparison otherwise than its row would."""
    total = sum(terms)
    if not math.isfinite(total) or not any(term % 1 for term in terms):
        return total
    total = float(as_amounts(total, size := sum(map(abs, terms))))
    return total if total == round(total, 6) else total + outward * 1e-14 * size


def _range(expr: Expr, is_zero: Callable[[Access | Has], bool]) -> Range:
    match expr:
        case Number(value):
            return _total([value], -1), _total([value], 1)
        case Access() | Has() if is_zero(expr):
            return 0, 0
        case Access(table) if table.kind != "var" or table.numeric:
            return _ANYTHING
        case Access() | Has():
            return 0, 1
        case Aggregate(operator, loop, body):
            low, high = _range(body, is_zero)
            never = loop.condition is not None and is_idle(loop.condition, is_zero)
            if operator == "all":
                return float(never or _truth((low, high))[0]), 1
            if never or (low, high) == (0, 0):
                return 0, 0
            return (0, 1) if operator == "any" else (-math.inf if low < 0 else 0, math.inf if high > 0 else 0)
        case Operation(">" | ">=" as operator, (left, right)):
            return _range(operation(operator.replace(">", "<"), right, left), is_zero)
        case Operation(operator, operands):
            return _apply(operator, [_range(operand, is_zero) for operand in operands])
    return _ANYTHING


def _apply(operator: str, operands: list[Range]) -> Range:
    (low, high), (other_low, other_high) = operands[0], operands[-1]
    lows, highs = zip(*map(_truth, operands))
    match operator:
        case "+":
            return _total([low for low, _ in operands], -1), _total([high for _, high in operands], 1)
        case "neg":
            return -high, -low
        case "min" | "max":
            pick = min if operator == "min" else max
            return pick(low for low, _ in operands), pick(high for _, high in operands)
        case "*" | "when":
            corners = [a * b if a and b else 0 for a in operands[0] for b in operands[1]]
            return _total([min(corners)], -1), _total([max(corners)], 1)
        case "/" | "abs":
            return (0, 0) if operands[0] == (0, 0) else _ANYTHING
        case "not":
            return 1 - highs[0], 1 - lows[0]
        case "and":
            return min(lows), min(highs)
        case "or":
            return max(lows), max(highs)
        case "->":
            return max(1 - highs[0], lows[1]), max(1 - lows[0], highs[1])
        case "<->":
            return _apply("==", list(zip(lows, highs)))
        case "<":
            return float(high < other_low), float(not low >= other_high)
        case "<=":
            return float(high <= other_low), float(not low > other_high)
        case "==":
            return float(low == high == other_low == other_high), float(
                not (low > other_high or other_low > high)
            )
        case "!=":
            return _apply("not", [_apply("==", operands)])
    return _ANYTHING
