"""Members, keys and statements in the user's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cclm.compiler.environment import slot
from cclm.compiler.grounding import Grounding
from cclm.compiler.provenance import Provenance, loop_variables
from cclm.ilp.domains import Values
from cclm.inference.problem import Problem
from cclm.instances.answer import Key, shown
from cclm.instances.instance import Instance
from cclm.language.typed import Set
from cclm.support.arrays import Bools, Ints

MAX_CHARACTERS = 60


@dataclass(frozen=True)
class Decision:
    """One key of one variable. `words` has an entry for each index, None where the instance gives none."""

    variable: str
    key: Key
    words: tuple[str | None, ...]

    def __str__(self) -> str:
        return spell_key(self.variable, self.key, self.words)


@dataclass(frozen=True)
class Amount(Decision):
    """One key of a numeric variable, at a value."""

    value: float

    def __str__(self) -> str:
        return f"{super().__str__()} = {self.value:.10g}"


@dataclass(frozen=True)
class GroundStatement:
    """One statement at one binding of its loops. `words` has those that the instance gives for members."""

    constraint: str
    file: str
    line: int
    text: str
    bindings: Mapping[str, Any]
    words: Mapping[str, str]

    @property
    def where(self) -> str:
        return ", ".join(
            f"{name} = {with_words(v, self.words.get(name))}" for name, v in self.bindings.items()
        )

    def __str__(self) -> str:
        return f"{self.constraint} ({self.file}:{self.line})" + (f" at {self.where}" if self.bindings else "")


def decisions_at(problem: Problem, chosen: Bools, values: Values) -> dict[int, Decision]:
    """The chosen columns that answers show, in the order of an answer. Numeric ones have their `values`."""
    found = {}
    for name in problem.plan.shown:
        axes, numeric = problem.plan.checked.tables[name].axes, problem.plan.checked.tables[name].numeric
        keys, columns = problem.keys_and_columns(name, chosen)
        for key, column in zip(keys, columns.tolist()):
            instance = problem.database.instances[problem.program.instance[column]]
            words = tuple(words_of(instance, axis, index) for axis, index in zip(axes, key))
            value = (int if numeric == "int" else float)(values[column])
            found[column] = Amount(name, key, words, value) if numeric else Decision(name, key, words)
    return found


def describe(provenance: Provenance, statements: Ints) -> list[GroundStatement]:
    """These statements, in the order of the file."""
    database, found = provenance.grounding.database, []
    for number, at in zip(statements, provenance.group_of(statements)):
        constraint, statement, env, *_ = provenance.groups[at]
        instance, binding = database.instances[provenance.instance[number]], [number - provenance.starts[at]]
        bindings, words = {}, {}
        for local in loop_variables(statement):
            (bindings[local.name],) = database.spell(env[slot(local)][binding], local.set)
            if (text := words_of(instance, local.set, bindings[local.name])) is not None:
                words[local.name] = text
        place = statement.place
        found.append(
            GroundStatement(constraint.name, place.file, place.line, statement.text, bindings, words)
        )
    return in_file_order(provenance.grounding, found)


def in_file_order(grounding: Grounding, statements: list[GroundStatement]) -> list[GroundStatement]:
    order = {name: number for number, name in enumerate(grounding.plan.checked.constraints)}

    def place(one: GroundStatement) -> tuple[Any, ...]:
        members = ((0, each) if isinstance(each, int) else (1, str(each)) for each in one.bindings.values())
        return order.get(one.constraint, -1), one.line, *members

    return sorted(statements, key=place)


def words_of(instance: Instance, within: Set, member: Any) -> str | None:
    """For a member that has no name: its own text, or else the `tokens` between its `start` and `end`."""
    members = instance.members(within)
    if members.named:
        return None
    if members.words:
        return members.words[member]
    tokens = instance.extra.get("tokens")
    if isinstance(tokens, list | tuple) and within.fields.get("start") == within.fields.get("end") == "int":
        start, end = (int(instance.fields[within.name, field][member]) for field in ("start", "end"))
        if 0 <= start < end <= len(tokens) and all(isinstance(token, str) for token in tokens[start:end]):
            return " ".join(tokens[start:end])
    return None


def with_words(member: Any, words: str | None) -> str:
    if words is None:
        return shown(member)
    if len(words) > MAX_CHARACTERS:
        words = f"{words[: MAX_CHARACTERS // 2]}...{words[3 - MAX_CHARACTERS // 2 :]}"
    return f'{member} "{words}"'


def spell_key(variable: str, key: Sequence[Any], words: Sequence[str | None]) -> str:
    return f"{variable}[{', '.join(map(with_words, key, words))}]" if key else variable
