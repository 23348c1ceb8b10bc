"""Tokens to syntax trees, by grammar.lark."""

import contextlib
import functools
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import lark

from cclm.language import syntax
from cclm.language.diagnostics import Refusal
from cclm.language.hints import unexpected
from cclm.language.limits import MAX_DEPTH, TOO_DEEP
from cclm.language.syntax import Expression, Node
from cclm.language.tokens import Token, spelled

_MAX_PENDING = 10 * MAX_DEPTH  # no level of nesting keeps more than ten symbols on the parser's stack


def _node(form: Any, token: Token, *operands: Expression, **more: Any) -> Node:
    depth = 1 + max((operand.depth for operand in operands if isinstance(operand, Node)), default=0)
    if depth > MAX_DEPTH:
        raise Refusal(token.place, TOO_DEEP)
    return Node(form, token, operands, depth, **more)


def _chain(parts: list[Any]) -> Node:
    return _node("chain", parts[1], *parts[::2], marks=tuple(parts[1::2]))


def _product(parts: list[Any]) -> Node:
    left, mark, right = parts
    # A table cannot be scaled, so `2 * p @ x` and `-p @ x` scale the whole of `p @ x`.
    if mark.kind == "@" and isinstance(left, Node) and left.token.kind in ("*", "-"):
        *scale, table = left.operands
        if left.form == "prefix" or left.token.kind == "*":
            return _node(left.form, left.token, *scale, _product([table, mark, right]), marks=left.marks)
    return _chain(parts)


def _membership(parts: list[Any]) -> Node:
    test = _node("membership", parts[-2], parts[0], parts[-1])
    return _node("prefix", parts[1], test) if parts[1].kind == "not" else test


# What each rule of the grammar makes from its parts.
_BUILDER = SimpleNamespace(
    extends=lambda p: syntax.Extends(*p),
    drop=syntax.Drop,
    param=lambda p: syntax.Param(*p),
    symbol_set=lambda p: syntax.SymbolSet(p[0], p[1:]),
    given_set=lambda p: syntax.GivenSet(p[0], p[1:]),
    potential=lambda p: syntax.Table(p[0], "potential", *p[1:]),
    data=lambda p: syntax.Table(p[0], "data", *p[1:]),
    var=lambda p: syntax.Table(p[0], "var", p[1] or [], p[2], domain=p[3]),
    domain=lambda p: syntax.Domain(*p),
    var_over=lambda p: syntax.VarOver(*p),
    definition=lambda p: syntax.Definition(p[0], p[1:-1], p[-1]),
    objective=lambda p: syntax.Objective(*p),
    constraint=lambda p: syntax.Constraint(*p),
    sense=lambda p: p[0],
    symmetric=lambda p: p[0],
    signed=lambda p: float("".join(token.text for token in p)),
    field=tuple,
    fact=lambda p: (p[0], 1.0 if p[1] is None else p[1]),
    **dict.fromkeys(("axes", "facts", "key", "block"), list),
    nested=lambda p: syntax.Block(*p),
    formula=lambda p: syntax.Formula(p[0], p[1].statement[0].place, spelled(p[1].statement)),
    loop=lambda p: syntax.Loop(p[:-1], p[-1]),
    condition=lambda p: syntax.Loop([], p[0]),
    clause=lambda p: syntax.Clause(p[:-1], p[-1]),
    **dict.fromkeys(
        ("equivalence", "implication", "disjunction", "conjunction", "comparison", "sum"), _chain
    ),
    product=_product,
    membership=_membership,
    prefix=lambda p: p[1] if p[0].kind == "+" else _node("prefix", *p),
    group=lambda p: _node("group", getattr(p[0], "token", p[0]), *p),
    attribute=lambda p: _node("attribute", p[1], p[0]),
    index=lambda p: _node("index", *p),
    call=lambda p: _node("call", *p),
    generator=lambda p: _node("generator", p[0], p[1], loop=p[2]),
)


@functools.cache
def _parser() -> tuple[lark.Lark, dict[str, str]]:
    """The parser, and its name for each keyword and mark."""
    folder = Path(__file__).parent
    # The tables are kept beside the bytecode, where only those who could change the code can write.
    cache = folder / "__pycache__" / "grammar.lalr"
    with contextlib.suppress(OSError):
        cache.parent.mkdir(exist_ok=True)
    parser = lark.Lark(
        (folder / "grammar.lark").read_text(encoding="utf-8"),
        parser="lalr",
        lexer="basic",
        start=["declaration", "formula"],
        transformer=_BUILDER,
        cache=str(cache),
    )
    return parser, {terminal.pattern.value: terminal.name for terminal in parser.terminals}


def parse(tokens: list[Token], start: str) -> Any:
    """The tree of one `declaration` or `formula`."""
    for token in tokens:
        if token.kind == "ERROR":
            raise Refusal(token.place, token.value)
    parser, names = _parser()
    state: Any = parser.parse_interactive(start=start).parser_state
    tokens = [*tokens, Token("$END", "", tokens[-1].place)]
    for at, token in enumerate(tokens):
        token.type = names.get(token.kind, token.kind)
        if len(state.state_stack) > _MAX_PENDING:
            raise Refusal(token.place, TOO_DEEP)
        try:
            tree = state.feed_token(token, token.kind == "$END")
        except lark.UnexpectedToken as error:
            kinds = {name: kind for kind, name in names.items()}
            raise unexpected(tokens, at, {kinds.get(name, name) for name in error.expected}) from None
    return tree
