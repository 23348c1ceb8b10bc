"""Writes findings as constraints that people can read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cclm.analysis.suggest.claims import Finding
from cclm.analysis.suggest.patterns import Locals, clauses, members, symbolic
from cclm.language.diagnostics import counted
from cclm.language.tokens import as_written

_WIDTH = 100


@dataclass
class Suggestion:
    """One constraint. `before` and `after` are the held-out F1 without it and with it, given those before."""

    name: str
    body: str
    penalty: float | None
    support: int  # the cases that its statements apply to
    exceptions: int
    changed: int | None = None  # held-out answers, if any could be measured
    before: float = 0.0
    after: float = 0.0

    @property
    def text(self) -> str:
        penalty = "" if self.penalty is None else f" penalty {self.penalty:g}"
        comment = "" if self.changed is None else f"# Held out: {self.effect}.\n"
        return f"{comment}constraint {self.name}{penalty}:\n{self.body}"

    @property
    def effect(self) -> str:
        if not self.changed:
            return "changes no answer"
        return f"changes {counted(self.changed, 'answer')}, F1 {self.before:.1%} -> {self.after:.1%}"


@dataclass
class Suggestions:
    """`text` declares the `rules`, and `source` is the whole specification with them."""

    rules: list[Suggestion]
    notes: list[str]
    base: str = field(repr=False)

    @property
    def text(self) -> str:
        return "".join([*(f"# {note}\n" for note in self.notes), *(f"\n{rule.text}" for rule in self.rules)])

    @property
    def source(self) -> str:
        return f"{self.base}\n{self.text}"

    def __str__(self) -> str:
        return self.text


def _filled(text: str, variables: Locals, number: int) -> str:
    """`text` with the choice of symbols that has this number."""
    choices = [local.set.symbols or () for local in variables]
    ranks = np.unravel_index(number, [*map(len, choices), 1])
    words = {local.name: as_written(symbols[rank]) for local, symbols, rank in zip(variables, choices, ranks)}
    return re.sub(r"\w+", lambda word: words.get(word[0], word[0]), text)


def _negated(formula: str) -> str:
    for test, opposite in (" not in ", " in "), (" == ", " != "), (" < ", " >= "):
        if test in formula:
            return formula.replace(test, opposite)
    return f"not {formula}"


def _parts(finding: Finding) -> tuple[str, str, list[str]]:
    """The head of its loop, its premise, and the alternatives of its conclusion."""
    pattern, (columns, low, high), outer = finding.pattern, finding.claim, finding.pattern.outer
    if pattern.kind == "acyclic":
        return "", "", [f"acyclic({pattern.premise} for {clauses(outer)})"]
    chosen = () if finding.group is None else symbolic(outer)
    guard, premise, body = (
        _filled(text, chosen, finding.group or 0) for text in (pattern.guard, pattern.premise, pattern.body)
    )
    loop = clauses(local for local in (*members(outer), *symbolic(outer)) if local not in chosen)
    head = f"{'for ' * bool(loop)}{loop}{' if ' * bool(guard)}{guard}".strip()
    if pattern.kind == "count":
        bound = f"== {low}" if low == high else f">= {low}" if low else f"<= {high}"
        return head, "", [f"sum({body} for {clauses(pattern.inner)}) {bound}"]
    is_whole = len(columns) == np.prod([len(local.set.symbols or ()) for local in pattern.columns])
    if inner := pattern.inner if is_whole else members(pattern.inner):
        body = f"{'not ' * (not low)}any({body} for {clauses(inner)})"
    elif not low:
        body = _negated(body)
    return head, premise, [body] if is_whole else [_filled(body, pattern.columns, one) for one in columns]


def block(findings: Sequence[Finding]) -> str:
    """Statements, each under its support. Those with one premise and no exceptions are joined."""
    heads: dict[str, dict[tuple[str, int], list[Finding]]] = {}
    for number, finding in enumerate(findings):
        head, premise, options = _parts(finding)
        joins = premise and len(options) == 1 and not finding.gold.exceptions
        heads.setdefault(head, {}).setdefault((premise, -1 if joins else number), []).append(finding)
    lines = []
    for head, statements in heads.items():
        lines += [f"    {head}:"] * bool(head)
        margin = "    " * (1 + bool(head))
        for (premise, _), joined in statements.items():
            parts = [option for finding in joined for option in _parts(finding)[2]]
            link, rows = " and " if len(joined) > 1 else " or ", [margin + (premise or parts.pop(0))]
            for k, part in enumerate(parts):
                piece = (link if k or not premise else " -> ") + part
                if len(rows[-1] + piece) > _WIDTH:
                    rows[-1] += " \\"
                    rows.append(margin + "   ")
                rows[-1] += piece
            cases, exceptions = joined[0].gold
            support = f"# {cases:,} cases, {exceptions or 'no'} exception{'s' * (exceptions != 1)}"
            is_short = len(rows) == 1 and len(rows[0] + support) < _WIDTH + 8
            lines += [f"{rows[0]}   {support}"] if is_short else [margin + support, *rows]
    return "\n".join(lines) + "\n"
