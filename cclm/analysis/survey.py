"""What `cclm check` finds on instances, as data and as it reads."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from cclm.analysis.user_terms import GroundStatement
from cclm.errors import did_you_mean
from cclm.language.diagnostics import counted
from cclm.support.display import Block, Item, Report, table

EXAMPLES = 3  # for each line of the file


@dataclass(frozen=True)
class Example:
    """A statement that gold breaks, or several that no values of its unknown variables keep together."""

    id: Any
    place: str
    statements: list[GroundStatement]
    incomplete: bool  # some right keys of the instance are not candidates


@dataclass(eq=False)
class Tally:
    """Counts for one line of a constraint. A count is None where it was too large to make."""

    file: str
    line: int
    statements: int | None = 0  # one for each binding of its loops
    fallible: int | None = 0  # those that the input does not already satisfy
    broken: int = 0  # those that gold breaks
    broken_in: int = 0  # the instances in which it breaks any
    examples: list[Example] = field(default_factory=list)


@dataclass(eq=False)
class Rule(Tally):
    """The same counts for a whole constraint. Its examples are in `lines`."""

    soft: bool = False
    lines: list[Tally] = field(default_factory=list)


@dataclass
class Survey(Report):
    variables: list[str]
    rules: dict[str, Rule] = field(default_factory=dict)
    instances: int = 0
    with_gold: int = 0
    unreachable: int = 0  # instances whose gold breaks a hard constraint
    incomplete: int = 0  # instances with right keys that are not candidates
    ignored: dict[str, str] = field(default_factory=dict)  # names in gold that are not variables, and where
    traps: list[str] = field(default_factory=list)  # the warnings of rows worth 0

    @property
    def warnings(self) -> list[str]:
        if not self.instances:
            return ["warning: there are no instances"]
        idle = [
            f"{rule.file}:{rule.line}: warning: the constraint {name} never applies: "
            + (
                "its loops and conditions select nothing in these instances"
                if rule.statements == 0
                else "in these instances it holds whatever the answer"
            )
            for name, rule in self.rules.items()
            if rule.fallible == 0
        ]
        return (
            self.traps
            + idle
            + [
                f"{place}: warning: gold names '{name}', which is not a variable"
                + did_you_mean(name, self.variables)
                for name, place in self.ignored.items()
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "warnings": self.warnings}

    def blocks(self) -> Iterator[Block]:
        yield from self.findings()
        yield from self.warnings

    def findings(self) -> Iterator[Block]:
        gold = f", {self.with_gold:,} with gold" if self.with_gold else ""
        yield f"{counted(self.instances, 'instance')}{gold}"
        rows = []
        for name, rule in self.rules.items():
            rows.append([name + " (soft)" * rule.soft, *self._figures(rule)])
            rows += [
                [f"  line {line.line}", *self._figures(line)] for line in rule.lines if len(rule.lines) > 1
            ]
        if rows:
            columns = ["constraint", "statements", "can fail", "gold breaks", "in instances"]
            yield table(columns[: len(rows[0])], rows)
        if self.with_gold:
            yield f"Gold breaks a hard constraint in {self._share(self.unreachable)} of the instances."
        if self.incomplete:
            yield f"In {self._share(self.incomplete)}, some right keys are not candidates, so are false."
        shown: list[Example] = []  # a conflict of several statements is an example for each
        for name, rule in self.rules.items():
            for line in rule.lines:
                if examples := [example for example in line.examples if example not in shown]:
                    shown += examples
                    yield f"Gold breaks {name} ({line.file}:{line.line}), for example in"
                    yield [_example(example) for example in examples]

    def _share(self, count: int) -> str:
        return f"{count:,} ({count / self.with_gold:.1%})"

    def _figures(self, tally: Tally) -> list[str]:
        sizes = ["very many" if size is None else f"{size:,}" for size in (tally.statements, tally.fallible)]
        return [*sizes, f"{tally.broken:,}", self._share(tally.broken_in)] if self.with_gold else sizes


def _example(example: Example) -> Item:
    head = example.place + ", which lacks some right keys" * example.incomplete
    if len(example.statements) > 1:
        return Item(f"{head}, where it cannot keep all of", list(map(str, example.statements)))
    return Item(head, [f"at {one.where}" for one in example.statements if one.bindings])
