import pytest

from cclm.language import SpecError, check_text, typed

HEAD = """\
set Label = {a, b, "B-PER"}
set Role = {b, a}
set Span(start: int, end: int, word: str, in_title: bool, kind: Label, head: Token)
set Token
potential p[Span, Label]
data d[Token]
var x over p
var y[Token]
var arc[Token, Label, Token]
param k = 1
"""


def rule(statement):
    return f"constraint c:\n    {statement}"


def problems(text):
    with pytest.raises(SpecError) as caught:
        check_text(text)
    return caught.value.problems


def shown(expr):
    """A typed expression in prefix form, so that a test can state its shape."""
    match expr:
        case typed.Number(value):
            return f"{value:g}"
        case typed.Param(name) | typed.Local(name):
            return name
        case typed.Symbol(name):
            return f"'{name}'"
        case typed.Field(member, _, name):
            return f"{shown(member)}.{name}"
        case typed.Rank(symbol, owner):
            return f"{owner.name}#{shown(symbol)}"
        case typed.Access(table, key):
            return f"{table.name}[{' '.join(map(shown, key))}]"
        case typed.Has(table, key):
            return f"{table.name}?[{' '.join(map(shown, key))}]"
        case typed.Operation(operator, operands):
            return f"({operator} {' '.join(map(shown, operands))})"
        case typed.Aggregate(_, loop, body) | typed.Acyclic(loop, body):
            clauses = [f"{','.join(map(shown, one.locals))}:{one.source.name}" for one in loop.clauses]
            test = ["if", shown(loop.condition)] if loop.condition else []
            return f"({' '.join([getattr(expr, 'operator', 'acyclic'), *clauses, *test, shown(body)])})"


def meaning(checked):
    """All that a specification says, without where it says it."""
    return (
        dict(checked.params),
        [(one, dict(one.fields)) for one in checked.sets.values()],
        [(one, one.facts) for one in checked.tables.values()],
        checked.objective and (checked.objective.sense, checked.objective.value),
        [
            (one.name, one.penalty, [(each.loops, each.formula) for each in one.statements])
            for one in checked.constraints.values()
        ],
    )
