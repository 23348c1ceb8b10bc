"""Groups tokens into declarations, and marks their line ends and indentation as Python does."""

import itertools
import re
from collections.abc import Iterable, Iterator

from cclm.language.diagnostics import located
from cclm.language.tokens import CLOSERS, LINKS, OPENERS, RESERVED, LineEnd, Token, error
from cclm.language.typed import Place

# Two names in a row are never an expression, so this starts a declaration even inside an open bracket.
_DECLARATION = re.compile(rf"(?:{'|'.join(OPENERS)})\s+(?!(?:{'|'.join(RESERVED)})\b)\w")


def indentation(token: Token) -> str:
    return re.sub(r"[^\t]", " ", token.place.text[: token.place.column - 1])


def _never_closed(bracket: Token) -> Token:
    return error(bracket.place, f"this '{bracket.kind}' is never closed")


def logical_lines(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    """Lines joined inside brackets and after a backslash."""
    line: list[Token] = []
    brackets: list[Token] = []
    number = 0  # of the line of text that `line` has reached
    for token in tokens:
        place = token.place
        if place.line > number and line:
            if brackets and _DECLARATION.match(place.text, place.column - 1):
                line.append(_never_closed(brackets[-1]))
                brackets.clear()
            if not brackets:
                yield line
                line = []
        number = place.line
        if token.kind == "\\":
            number += 1
            continue
        line.append(token)
        if token.kind in CLOSERS:
            brackets.append(token)
        elif token.kind in (")", "]", "}"):
            if not brackets:
                line.append(error(place, f"this '{token.kind}' closes nothing"))
            elif CLOSERS[(opener := brackets.pop()).kind] != token.kind:
                where = f"{located(opener.place, place)}, column {opener.place.column}"
                line.append(
                    error(place, f"expected '{CLOSERS[opener.kind]}' to close the '{opener.kind}' at {where}")
                )
    if line:
        yield [*line, _never_closed(brackets[-1])] if brackets else line


def line_end(line: list[Token]) -> LineEnd:
    last = line[-1].place
    # Outside a declaration's brackets, a colon ends the head of a block.
    start = max((at + 1 for at, token in enumerate(line) if token.kind == ":"), default=0)
    place = Place(last.file, last.line, last.column + len(line[-1].text), last.text)
    return LineEnd("_NEWLINE", "", place, statement=tuple(line[start:]))


def _indents(first: Token, levels: list[str]) -> Iterator[Token]:
    """The blocks that open or close before a line. Updates `levels`, the indentation of those open."""
    indent = indentation(first)
    if indent in levels:
        while levels[-1] != indent:
            levels.pop()
            yield Token("_DEDENT", "", first.place)
    elif indent.startswith(levels[-1]):
        levels.append(indent)
        yield Token("_INDENT", "", first.place)
    elif levels[-1].startswith(indent):
        yield error(first.place, "this indentation lines up with no block above it")
    else:
        yield error(
            first.place, "this line and the one above are indented with different mixes of tabs and spaces"
        )


def _mark_keywords(line: list[Token]) -> None:
    if line[0].text in OPENERS:
        line[0].kind = line[0].text
    if len(line) > 2 and line[2].text == LINKS.get(line[0].text):
        line[2].kind = line[2].text
    if line[0].text in ("potential", "data", "var"):
        for last, token in itertools.pairwise(line):
            if (last.kind, token.text) == ("]", "symmetric"):
                token.kind = token.text


def declarations(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    """The tokens of each declaration. The whole text may be indented, as in a Python string."""
    found: list[Token] = []
    levels: list[str] = []
    for line in logical_lines(tokens):
        indent = indentation(line[0])
        if levels and not levels[0].startswith(indent):
            found.extend(_indents(line[0], levels))
        else:
            if found:
                yield found + [Token("_DEDENT", "", found[-1].place)] * (len(levels) - 1)
            found, levels = [], [indent]
            _mark_keywords(line)
        found.extend([*line, line_end(line)])
    if found:
        yield found + [Token("_DEDENT", "", found[-1].place)] * (len(levels) - 1)
