"""Compares explanations with the brute-force oracle."""

from tests.oracle.expressions import Writer
from tests.oracle.interpreter import truth


def grounds(oracle, statements):
    """The oracle's own statement for each that cclm names."""
    named = {(s.constraint, s.line, frozenset(s.bindings.items())): s for s in oracle.statements}
    return [named[s.constraint, s.line, frozenset(s.bindings.items())] for s in statements]


def assert_minimal_conflict(oracle, statements, given=True):
    found = grounds(oracle, statements)
    assert all(statement.penalty is None for statement in found)
    truths = [statement.holds for statement in found]
    assert not oracle.satisfying([given, *truths]).any()
    for left_out in range(len(truths)):
        assert oracle.satisfying([given, *truths[:left_out], *truths[left_out + 1 :]]).any()


def random_formula(random, case, oracle):
    """Its text, and whether it holds in each assignment."""
    formula = Writer(random, case.spec).formula((), random.randrange(3), True)
    return str(formula), oracle.satisfying([truth(oracle.value(formula, {}))])
