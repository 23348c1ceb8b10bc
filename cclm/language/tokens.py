"""Cuts a line of text into tokens. What cannot be a token becomes an ERROR that carries its cause."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import orjson

from cclm.language.limits import MAX_NAME
from cclm.language.typed import Place

# Only these are reserved. The others are keywords only where a name could not stand.
RESERVED = ("for", "in", "if", "and", "or", "not")
OPENERS = (
    *("extends", "drop", "param", "set", "potential", "data", "var"),
    *("def", "maximize", "minimize", "constraint"),
)
LINKS = {"var": "over", "constraint": "penalty"}
CLOSERS = {"(": ")", "[": "]", "{": "}"}

_TOKEN = re.compile(
    r"""\s*+(?:
      (?P<NUMBER>(?>(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?!\w))
    | (?P<NAME>(?:\w|[^\x00-\x7f\s])++)
    | (?P<STRING>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    | (?P<SLIP><==?>|==?>|-->|<-(?=\s)|=<|<>|===|&&|\|\||\*\*|//|/\*)
    | (?P<MARK><->|->|\.\.|[=!<>]=|[-+*/@<>=.,:()\[\]{}])
    | (?P<END>\\?\s*(?:\#.*)?$)
    | (?P<OTHER>["'].*|.))""",
    re.VERBOSE,
)
_SLIPS = {
    slip: f"write {right}"
    for right, slips in {
        "'->' for implication": "=> ==> --> → ⇒ ⟹",
        "'<->' for equivalence": "<=> <==> ↔ ⇔",
        "the implication the other way round, with '->'": "<- ←",
        "'<='": "=< ≤",
        "'>='": "≥",
        "'!='": "<> ≠",
        "'=='": "===",
        "'and'": "&& & ∧",
        "'or'": "|| | ∨",  # noqa: RUF001
        "'not'": "! ~ ¬",
        "'in'": "∈",
        "'*'": "× ·",  # noqa: RUF001
        "a plain '-'": "− – —",  # noqa: RUF001
        'straight quotes (")': "“ ” ‘ ’ „ « » `",  # noqa: RUF001
        "a power as a product": "** ^",
        "'#' to start a comment, or '/' to divide": "// /* %",
        "each statement on a line of its own": ";",
    }.items()
    for slip in slips.split()
}


@dataclass(slots=True, eq=False)
class Token:
    """`kind` is NAME, NUMBER, STRING, ERROR, _NEWLINE, _INDENT, _DEDENT, or a keyword or mark itself."""

    kind: str
    text: str  # as written
    place: Place
    value: str = ""  # a name, a string without its quotes, or the cause of an ERROR
    type: str = ""  # the parser's name for the kind


@dataclass(slots=True, eq=False)
class LineEnd(Token):
    """The end of a logical line. It knows the tokens of the statement that it ends."""

    statement: tuple[Token, ...] = ()


def split_lines(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))


def as_written(symbol: str) -> str:
    """A symbol as a specification spells it: in quotes, unless it is a plain name."""
    is_name = symbol.isidentifier() and symbol not in (*RESERVED, "true", "false")
    return symbol if is_name else orjson.dumps(symbol).decode()


def spelled(tokens: Iterable[Token]) -> str:
    """Tokens as they were written, on one line and without comments."""
    parts, last = [], None
    for token in tokens:
        if last and last.place.line == token.place.line:
            parts.append(" " * (last.place.column + len(last.text) < token.place.column))
        elif last and last.kind not in CLOSERS and token.kind not in CLOSERS.values():
            parts.append(" ")
        parts.append(token.text)
        last = token
    return "".join(parts)


def open_brackets(tokens: Iterable[Token]) -> list[Token]:
    """The brackets that `tokens` leave open, outermost first."""
    brackets: list[Token] = []
    for token in tokens:
        if token.kind in CLOSERS:
            brackets.append(token)
        elif brackets and token.kind in CLOSERS.values():
            brackets.pop()
    return brackets


def error(place: Place, cause: str) -> Token:
    return Token("ERROR", "", place, cause)


def _stray(text: str, place: Place) -> Token:
    if text in _SLIPS:
        return error(place, f"'{text}' is not part of the language; {_SLIPS[text]}")
    if text[0] in "\"'":
        return error(place, "this quote is never closed")
    shown = f"'{text}'" if text.isprintable() else f"U+{ord(text):04X} {unicodedata.name(text, '')}".strip()
    return error(place, f"the character {shown} can stand only in quotes or in a comment")


def _name(text: str, place: Place) -> Token:
    if len(text) > MAX_NAME:
        return error(place, f"this name is longer than the limit of {MAX_NAME} characters")
    if text.isidentifier():
        return Token(text if text in RESERVED else "NAME", text, place, text)
    if text[0].isdigit():
        return error(
            place, f"'{text}' is neither a number nor a name; write '*' to multiply, or quote a symbol"
        )
    at = next(end for end in range(len(text)) if not text[: end + 1].isidentifier())
    return _stray(text[at], Place(place.file, place.line, place.column + at, place.text))


def _string(text: str, place: Place) -> Token:
    as_json = {"\\'": "'", '"': '\\"', "\t": "\\t"}
    body = re.sub(r'\\.|["\t]', lambda match: as_json.get(match[0], match[0]), text[1:-1])
    try:
        return Token("STRING", text, place, orjson.loads(f'"{body}"'))
    except orjson.JSONDecodeError:
        return error(
            place, "quoted text has an unknown escape or a control character; write \\\\ for a backslash"
        )


def scan(line: str, file: str, number: int) -> Iterator[Token]:
    """The tokens of one line. A backslash that continues the line is a token too."""
    for match in _TOKEN.finditer(line):
        kind = str(match.lastgroup)
        text, place = match[kind], Place(file, number, match.start(kind) + 1, line)
        match kind:
            case "MARK":
                yield Token(text, text, place)
            case "NAME":
                yield _name(text, place)
            case "NUMBER" if math.isfinite(float(text)):
                yield Token(kind, text, place)
            case "NUMBER":
                yield error(place, "this number is too large")
            case "STRING":
                yield _string(text, place)
            case "END":
                if text.startswith("\\"):
                    yield Token("\\", "", place)
                return
            case _:
                yield _stray(text, place)
