"""The three kinds of explanation, as data and as they read."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

from cclm.analysis.overrulings import Overruling
from cclm.analysis.shares import Share
from cclm.analysis.user_terms import Decision, GroundStatement
from cclm.instances.answer import Answer
from cclm.language.diagnostics import counted
from cclm.support.display import Block, Item, Report, figure, table

SHOWN = 20  # of a list that may be long
RULES_SHOWN = 4


@dataclass(frozen=True)
class Conflict(Report):
    """The statements in `conflict` cannot all hold, and without any one the rest can.

    With a `formula`, that is so wherever it holds, and `answer` is the best without it. If time ran
    out, it is not `complete`: they still cannot all hold, but some may be needless.
    """

    answer: Answer
    conflict: list[GroundStatement]
    formula: str | None = None
    absent: list[str] = field(default_factory=list)  # keys in the formula that are not candidates
    complete: bool = True
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        asked = {} if self.formula is None else {"why_not": self.formula, "absent": self.absent}
        conflict = list(map(asdict, self.conflict))
        return {
            "id": self.answer.id,
            "status": "infeasible",
            **asked,
            "conflict": conflict,
            "complete": self.complete,
            "warnings": self.warnings,
        }

    def blocks(self) -> Iterator[Block]:
        count = len(self.conflict)
        yield self.answer.headline
        if self.formula is None:
            minimal = ", though without any one the rest can" * self.complete
            several = f"These {count:,} statements cannot all hold{minimal}:"
            yield "This statement cannot hold:" if count == 1 else several
        elif count:
            several = f"These {count:,} statements together forbid"
            yield f"{'This statement forbids' if count == 1 else several} {self.formula}:"
        else:
            yield f"{self.formula} cannot hold in this instance, whatever the constraints."
        if count:
            yield _statements(self.conflict, None if count <= 10 * SHOWN else SHOWN)
        if not self.complete:
            yield "The time limit passed, so a smaller conflict may lie among these."
        yield from _absent(self.absent)
        yield from self.warnings


@dataclass(frozen=True)
class WhyNot(Report):
    """`alternative` is the best answer in which `formula` holds. `shares` are the changes in each."""

    answer: Answer
    formula: str
    alternative: Answer
    loss: float
    added: list[Decision]
    removed: list[Decision]
    shares: list[Share]
    absent: list[str]
    complete: bool = True  # whether both answers were proven best in time
    warnings: list[str] = field(default_factory=list)

    @property
    def values(self) -> Any:
        return self.alternative.values

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.alternative.to_dict(),
            "why_not": self.formula,
            "absent": self.absent,
            "loss": self.loss,
            "added": list(map(asdict, self.added)),
            "removed": list(map(asdict, self.removed)),
            "shares": list(map(asdict, self.shares)),
            "complete": self.complete,
            "warnings": self.warnings,
        }

    def blocks(self) -> Iterator[Block]:
        yield self.answer.headline
        if self.alternative is self.answer:
            yield f"{self.formula} already holds in this answer."
        else:
            objective = figure(self.alternative.objective or 0.0)
            cost = f"{'loses' if self.loss > 0 else 'gains'} {figure(abs(self.loss))}"
            cost = cost if self.loss else "is just as good"
            yield f"The best answer with {self.formula} {cost}, at {objective}. It changes:"
            changes = [*(f"+ {one}" for one in self.added), *(f"- {one}" for one in self.removed)]
            yield [Item(change) for change in changes or ["only helper variables"]]
            if shares := [share for share in self.shares if share.value]:
                yield "The objective changes by:"
                yield _shares(shares)
        if not self.complete:
            yield "The time limit passed, so these are the best answers found, and better ones may exist."
        yield from _absent(self.absent)
        yield from self.warnings


@dataclass(frozen=True)
class Reasons(Report):
    """What makes up the best answer. `penalised` are the soft statements that it breaks.

    `overruled` has the largest few of its `overrulings`. It is `complete` unless time ran out.
    """

    answer: Answer
    decisions: list[Decision]
    shares: list[Share]
    penalised: list[GroundStatement]
    overruled: list[Overruling]
    overrulings: int
    complete: bool = True
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.answer.to_dict(),
            "shares": list(map(asdict, self.shares)),
            "complete": self.complete,
            "warnings": self.warnings,
            "penalised": list(map(asdict, self.penalised)),
            "overruled": list(map(asdict, self.overruled)),
            "overrulings": self.overrulings,
        }

    def blocks(self) -> Iterator[Block]:
        yield self.answer.headline
        lines = []
        for _, decisions in groupby(self.decisions, lambda decision: decision.variable):
            lines += _first([str(decision) for decision in decisions], SHOWN)
        yield [Item(line) for line in lines or ["every variable is false"]]
        if self.shares:
            yield "The objective is made of:"
            yield _shares(self.shares)
        if self.penalised:
            yield f"It pays for breaking {counted(len(self.penalised), 'soft statement')}:"
            yield _statements(self.penalised, SHOWN)
        if self.overrulings:
            yield f"It overrules the scores in {counted(self.overrulings, 'place')}:"
            shown = [_overruling(one, self.answer.status == "optimal") for one in self.overruled[:SHOWN]]
            yield shown + [Item(f"and {self.overrulings - len(shown):,} more")] * (
                self.overrulings > len(shown)
            )
        else:
            yield "It follows the scores everywhere."
        if not self.complete:
            unproven = self.answer.status != "optimal"
            lack = "a better answer may exist" if unproven else "this list is cut short"
            yield f"The time limit passed, so {lack}."
        yield from self.warnings


Explanation = Conflict | WhyNot | Reasons


def _first(lines: Sequence[str], count: int | None) -> list[str]:
    if count is None or len(lines) <= count + 1:
        return list(lines)
    return [*lines[:count], f"and {len(lines) - count:,} more"]


def _statements(statements: list[GroundStatement], most: int | None = None) -> list[Item]:
    """Each line of the file once, with its bindings under it."""
    return [
        Item(
            f"{name} ({file}:{line}): {text}",
            _first([f"at {one.where}" for one in same if one.bindings], most),
        )
        for (name, file, line, text), same in groupby(
            statements, lambda s: (s.constraint, s.file, s.line, s.text)
        )
    ]


def _shares(shares: list[Share]) -> Block:
    return table(
        ["term", "value"], [[f"{s.kind} {s.name}".strip(), figure(s.value, signed=True)] for s in shares]
    )


def _overruling(overruling: Overruling, optimal: bool) -> Item:
    preferred, chosen = overruling.preferred, overruling.chosen
    if preferred and chosen:
        change = f"{preferred} in place of {chosen}"
    else:
        change = f"Adding {preferred}" if preferred else f"Dropping {chosen}"
    head, rules = f"{change} would gain {figure(overruling.gain)}", list(map(str, overruling.rules))
    if not (rules or optimal):
        return Item(f"{head} in its own score, and break nothing")
    if not rules:
        return Item(f"{head}, but lose at least that in terms that join it to other decisions")
    return Item(f"{head}, but break", _first(rules, RULES_SHOWN))


def _absent(keys: list[str]) -> Iterator[str]:
    for key in keys:
        yield f"{key} is not among the instance's candidates, so it is always false."
