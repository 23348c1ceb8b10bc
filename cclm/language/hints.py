"""Says in the user's words why a token cannot stand where it does."""

from cclm.errors import did_you_mean
from cclm.language.diagnostics import Refusal
from cclm.language.tokens import CLOSERS, LINKS, OPENERS, RESERVED, Token, open_brackets

_FORMS = {
    "extends": 'extends "file"',
    "drop": "drop a, b",
    "param": "param p = 0.7",
    "set": "set S = {a, b}', 'set S' or 'set S(start: int)",
    "potential": "potential p[S, T]",
    "data": "data d[S, T]' or 'data d[S, T] = {(a, b): 2.5}",
    "var": "var x over p', 'var x[S, T]' or 'var x[S]: int in 0..3",
}
_WORDS = {"NAME": "a name", "NUMBER": "a number", "STRING": "quoted text", "_NEWLINE": "the end of the line"}
_FOREIGN = {
    "implies": "write '->'",
    "then": "write 'a -> b', or an 'if' block",
    "iff": "write '<->'",
    "xor": "write '!='",
    "is": "write '=='",
    "where": "write 'if'",
    "else": "write a second 'if' with the opposite test",
    "elif": "write a second 'if' with its whole test",
    "forall": "write 'for s in S:' or 'all(... for s in S)'",
    "exists": "write 'any(... for s in S)'",
    **{word.upper(): f"write '{word}'" for word in RESERVED},
}
_INFIX = ("and", "or", "->", "<->", "+", "-", "*", "/", "==", "!=", "<", "<=", ">", ">=")
_CONTINUED = "a line cannot start with '{}' here; a long line breaks only inside brackets"


def _open_bracket(before: list[Token]) -> str:
    return brackets[-1].kind if (brackets := open_brackets(before)) else ""


def _layout(token: Token, line: list[Token], first: Token, expected: set[str]) -> str | None:
    if token is first and token.kind not in OPENERS and "constraint" in expected:
        if token.kind in _INFIX:
            return _CONTINUED.format(token.kind)
        if token.text in ("soft", "hard"):
            return (
                "write 'constraint name:' for a hard rule, and 'constraint name penalty 0.5:' for a soft one"
            )
        if near := did_you_mean(token.text[:40].lower(), OPENERS):
            return f"a declaration cannot start with '{token.text}'{near}"
        return (
            f"expected a declaration ({', '.join(OPENERS[2:])}); rules go indented under 'constraint name:'"
        )
    if "_INDENT" in expected:
        return "expected an indented block after ':'"
    if token.kind == "_INDENT":
        return "this line is indented, but the one above opens no block; a long line breaks inside brackets"
    if token.kind == "_NEWLINE" and line[0].kind in ("constraint", "for", "if") and ":" in expected:
        return "expected ':' at the end of this line"
    if len(line) == 1 and line[0].kind == "NAME" and line[0].text in OPENERS:
        return f"'{line[0].text}' starts a declaration, which cannot be indented"
    return None


def _in_declaration(token: Token, line: list[Token], expected: set[str]) -> str | None:
    opener, last = line[0].kind, line[-1]
    if opener == "var" and any(earlier.kind == ":" for earlier in line):
        return "a numeric variable has a type and both bounds, as in 'var x[S]: int in 0..3'"
    if "STRING" in expected and opener != "extends" and (token.kind == "NUMBER" or token.kind in RESERVED):
        return f'a symbol that is not a name needs quotes: "{token.text}"'
    if _open_bracket(line) == "{" and last.kind == "NAME" and token.kind in ("-", ".", "/", "+"):
        return 'a symbol that is not a name needs quotes, as in "B-PER"'
    if _open_bracket(line) and "," in expected and token.kind in ("NAME", "STRING", "("):
        return f"expected ',' before '{token.text}'"
    if opener == "potential" and token.kind == "=":
        return "each instance gives a potential's scores; a table that is written in the file is 'data'"
    return None


def _in_expression(token: Token, line: list[Token], expected: set[str]) -> str | None:
    kind, last = token.kind, line[-1] if line else token
    for word in (token, last):
        if word.kind == "NAME" and word.text in _FOREIGN:
            return f"'{word.text}' is not part of the language; {_FOREIGN[word.text]}"
    if kind == "=":
        return f"write '{last.kind}=' without a space" if last.kind in ("<", ">") else "write '==' to compare"
    if kind == "[" and last.kind == "(":
        return "there are no lists; write the loop directly inside the call, as in sum(x[i] for i in S)"
    if kind == ":" and last.kind in ("maximize", "minimize", "penalty"):
        return f"'{last.kind}' is followed directly by an expression, not by ':'"
    if kind in ("->", "<->") and "NAME" not in expected:
        return f"chained arrows need parentheses: '(a {kind} b) {kind} c' or 'a {kind} (b {kind} c)'"
    if kind == "not" and "NUMBER" in expected:
        return f"after '{last.text}', 'not' needs parentheses: '(not ...)'"
    if kind == "," and expected == {"in"}:
        return "loop variables need parentheses, 'for (a, b) in table', or a set each, 'for a in S, b in S'"
    if last.kind == "in" or (len(line) > 1 and line[-2].kind == "in" and kind in ("(", "[", ".")):
        return "'in' takes the bare name of a declared set or table"
    if kind in (":", "*") and last.kind in ("[", ",") and _open_bracket(line) == "[":
        return "there are no slices; loop over the index, as in sum(x[i, j] for j in S)"
    if kind == "[" and last.kind == "]":
        return "indexes share one pair of brackets: 'x[i, j]'"
    if kind == "for" and "NAME" not in expected:
        return "here 'for' needs sum(...), any(...) or all(...) directly around it and its term"
    if kind == "if" and "NAME" not in expected and line[0].kind != "for":
        return "'if' starts a block or ends the clauses of a 'for'; between formulas, write 'a -> b'"
    if kind == "," and any(earlier.kind == "if" for earlier in line):
        return "a loop has one 'if', after all its clauses; join tests with 'and'"
    if kind == "_NEWLINE" and "NUMBER" in expected:
        return f"expected more after '{last.text}'; a long line breaks only inside brackets"
    if not line and kind in _INFIX:
        return _CONTINUED.format(kind)
    return None


def _wanted(expected: set[str], line: list[Token]) -> str:
    if {"NUMBER", "("} <= expected:
        return "a name, a number or '('"
    # The parser's tables allow every closer after an operand, but only one can be right.
    bracket = _open_bracket(line)
    closer = CLOSERS.get(bracket, ":" if line and line[0].kind in ("constraint", "for", "if") else "_NEWLINE")
    if expected & {"+", "and", "<->"} and "NUMBER" not in expected:
        return f"an operator or {_WORDS.get(closer, repr(closer))}"
    wrong = {*CLOSERS.values(), "_NEWLINE", "_DEDENT", "$END", "+", "-", ".."}
    wrong |= (
        {":"} if bracket == "[" else set() if bracket or "drop" in (one.kind for one in line) else {",", ":"}
    )
    kinds = expected - (wrong - {closer})
    return " or ".join(sorted(_WORDS.get(kind, f"'{kind}'") for kind in kinds)) or "nothing more"


def unexpected(tokens: list[Token], at: int, expected: set[str]) -> Refusal:
    """Why `tokens[at]` is wrong, where the parser would have taken the kinds in `expected`."""
    token, start = tokens[at], at
    while start and not tokens[start - 1].kind.startswith("_"):
        start -= 1
    line = tokens[start:at]
    opener = line[0].kind if line else ""
    in_head = opener in _FORMS or (opener == "def" and all(earlier.kind != "=" for earlier in line))
    cause = _layout(token, line, tokens[0], expected) or (_in_declaration if in_head else _in_expression)(
        token, line, expected
    )
    if in_head and token.text == "symmetric" and opener in ("potential", "data", "var") and len(line) > 3:
        cause = "'symmetric' follows a table's indexes; a variable over a symmetric table is symmetric too"
    if cause is None:
        found = f"'{token.text[:40]}'" if token.text else "the end of the line"
        cause = f"expected {_wanted(expected, line)}, not {found}"
        if token.kind in RESERVED and "NAME" in expected:
            cause += ", which is a reserved word"
        elif near := did_you_mean(token.text[:40], expected & {*LINKS.values(), "in", "if", "symmetric"}):
            cause += near
        elif in_head:
            cause += f"; the form is '{_FORMS.get(opener, 'def f(a, b) = ...')}'"
        elif opener == "constraint" and len(line) <= 2:
            cause += "; the form is 'constraint name:' or 'constraint name penalty 0.5:'"
    return Refusal(token.place, cause)
