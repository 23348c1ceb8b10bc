"""What may be typed at the cursor. It works from tokens, since the text around it seldom parses."""

import itertools
import re

from cclm.editing.document import Document
from cclm.language.names import FIELD_TYPES, FUNCTIONS, NUMERIC_TYPES, Names
from cclm.language.tokens import LINKS, OPENERS, RESERVED, Token, as_written, open_brackets
from cclm.language.typed import Place, Set
from cclm.support import bundled

Choices = dict[str, str]  # the text to insert, and what it is

# A line up to the cursor: whole words, quotes and marks, then the word or quote that is being typed.
_TYPED = re.compile(r"""(?:"[^"]*"|'[^']*'|\w++(?!$)|[^\w"'#])*+(?P<word>\w*|["'].*)$""")


def _locals(tokens: list[Token], names: Names) -> dict[str, Set | None]:
    """What the loops and parameters of a declaration bind, with the set of each where it is known."""
    found: dict[str, Set | None] = {}
    if tokens and tokens[0].kind == "def":
        for token in itertools.takewhile(lambda token: token.kind != "=", tokens[2:]):
            found |= {token.value: None} if token.value else {}
    bound: list[str] | None = None  # the names of the clause being read
    for last, token in itertools.pairwise(tokens):
        if last.kind == "for":
            bound = []
        if bound is None or token.kind in (",", "(", ")", "in"):
            continue
        if last.kind == "in":
            table = names.tables.get(token.value)
            found |= zip(
                bound,
                itertools.chain(table.axes if table else [], itertools.repeat(names.sets.get(token.value))),
            )
            bound = []
        else:
            bound = [*bound, token.value] if token.kind == "NAME" and last.kind != "NAME" else None
    return found


def _axis(before: list[Token], names: Names) -> Set | None:
    """The set of the index that starts at the cursor."""
    brackets = open_brackets(before)
    if not brackets or brackets[-1].kind != "[" or before[-1].kind not in ("[", ","):
        return None
    start, depth, commas = before.index(brackets[-1]), 0, 0
    for token in before[start + 1 :]:
        depth += (token.kind in ("(", "[")) - (token.kind in (")", "]"))
        commas += token.kind == "," and depth == 0
    table = names.tables.get(before[start - 1].value)
    return table.axes[commas] if table and commas < len(table.axes) else None


def _declared(names: Names, *wanted: str) -> Choices:
    return {
        as_written(name): what for name, (what, _) in names.declared.items() if not wanted or what in wanted
    }


def _in_head(document: Document, before: list[Token]) -> Choices:
    names, opener, last = document.names, before[0].kind, before[-1].kind
    if opener == "extends":
        return {f'"{name}"': "a bundled file" for name in bundled.names("constraints")}
    if opener == "drop":
        return {name: what for name, what in _declared(names).items() if what != "a symbol"} | dict.fromkeys(
            document.constraints(), "a constraint"
        )
    if opener in LINKS and len(before) == 2:
        return {LINKS[opener]: "a keyword"}
    if last == "]":
        return {"symmetric": "a keyword"}
    if last == "over":
        return _declared(names, "a potential", "a data table")
    if opener == "set" and last == ":":
        return dict.fromkeys(FIELD_TYPES, "a type") | _declared(names, "a set")
    if opener == "var" and last == ":":
        return dict.fromkeys(NUMERIC_TYPES, "a type")
    if opener == "var" and before[-2:-1] and before[-2].kind == ":":
        return {"in": "a keyword"}
    if opener == "var" and last in ("in", ".."):
        return _declared(names, "a param", "a potential", "a data table")
    outermost = next((bracket.kind for bracket in open_brackets(before)), None)
    return _declared(names, "a set" if outermost == "[" else "a symbol") if outermost in ("[", "{") else {}


def _in_expression(names: Names, tokens: list[Token], before: list[Token]) -> Choices:
    # The nearest binding before the cursor wins; a generator binds after its term.
    bound = _locals(tokens, names) | _locals(before, names)
    if before[-1].kind == ".":
        owner = bound.get(before[-2].value)
        owners = [owner] if owner else names.sets.values()
        return {field: "a field" for one in owners for field in one.fields}
    if before[-1].kind == "in":
        return _declared(names, "a set", "a potential", "a data table", "a variable")
    choices = dict.fromkeys(bound, "a loop variable")
    axis = _axis(before, names)
    if axis and axis.symbols is not None:
        return choices | {as_written(symbol): "a symbol" for symbol in axis.symbols}
    keywords = dict.fromkeys((*RESERVED, "true", "false"), "a keyword")
    return keywords | dict.fromkeys(FUNCTIONS, "a function") | _declared(names) | choices


def completions(document: Document, cursor: Place) -> tuple[int, Choices]:
    """The column at which the word being typed starts, and what may replace it."""
    typed = cursor.text[: cursor.column - 1]
    match = _TYPED.match(typed)
    if match is None:  # in a comment
        return cursor.column, {}
    start = match.start("word") + 1
    tokens = document.declaration_at(cursor)
    before = [token for token in tokens if (token.place.line, token.place.column) < (cursor.line, start)]
    if not before or (start == 1 and not open_brackets(before)):
        return start, dict.fromkeys(OPENERS, "a keyword")
    opener, kinds = before[0].kind, [token.kind for token in before]
    in_expression = opener in ("maximize", "minimize") or (opener, len(before) > 2) == ("constraint", True)
    if in_expression or (opener == "def" and "=" in kinds):
        return start, _in_expression(document.names, tokens, before)
    return start, _in_head(document, before)
