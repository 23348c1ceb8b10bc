"""Names for the rows and columns of an exported program, which every reader of LP and MPS accepts."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from cclm.compiler.environment import slot
from cclm.compiler.plan import Grounded
from cclm.compiler.provenance import loop_variables
from cclm.inference.problem import Problem
from cclm.support.arrays import Ints

MAX_LENGTH = 200  # readers stop at 255
ONE = "cclm.one"

_UNSAFE = re.compile("[^A-Za-z0-9_]")
_NUMBER_LIKE = re.compile("inf|nan|e[0-9e]", re.IGNORECASE)  # readers of LP would take these for numbers


def _escaped(part: object) -> str:
    """As in a URL, so that different symbols stay different."""
    return _UNSAFE.sub(
        lambda match: "".join(f"%{b:02X}" for b in match[0].encode(errors="surrogatepass")), str(part)
    )


def _name(stem: str, key: Iterable[object] = ()) -> str:
    indices = ",".join(map(_escaped, key))
    return "~" * bool(_NUMBER_LIKE.match(stem)) + stem + (f"({indices})" if indices else "")


def _distinct(names: Iterable[str]) -> list[str]:
    """Cut long names, and number those that would repeat."""
    names = [name[:MAX_LENGTH] for name in names]
    counts, seen = Counter(names), Counter[str]()
    for at, name in enumerate(names):
        if counts[name] > 1:
            seen[name] += 1
            names[at] = f"{name}~{seen[name]}"
    return names


def column_names(problem: Problem) -> list[str]:
    """Column 0, which is in no row, is there to carry the objective's constant."""
    names = [ONE, *(f"cclm.formula({column})" for column in range(1, len(problem.program.scores)))]
    for column in problem.builder.domains.numeric.nonzero()[0]:
        names[column] = f"cclm.number({column})"
    for variable in problem.plan.variables:
        for key, column in zip(*problem.keys_and_columns(variable)):
            names[column] = _name(_escaped(variable), key) + "()" * (not key)  # or `end` would be a keyword
    for group in problem.statements:
        if group.graph:
            names += [_name(f"{_stem(group)}.order", [node]) for node in range(group.graph.nodes)]
    return _distinct(names)


def row_names(problem: Problem) -> list[str]:
    """In the order of the whole program: `constraint.line(bindings)`."""
    owners = {id(block): group for group in problem.statements for block in group.blocks}
    names: list[str] = []
    for block in problem.builder.blocks:
        if block.defines is None:
            group = owners[id(block)]
            names += _statement_names(problem, group, block.env.within(group.env)[block.bindings])
        else:
            names += [f"cclm.define({column})" for column in (block.defines >> 1).tolist()]
    for group in problem.statements:
        if group.graph:
            names += _statement_names(problem, group, group.graph.bindings)
    return _distinct(names)


def _stem(group: Grounded) -> str:
    return f"{_escaped(group.constraint.name)}.{group.statement.place.line}"


def _statement_names(problem: Problem, group: Grounded, bindings: Ints) -> Iterator[str]:
    spelled = [
        problem.database.spell(group.env[slot(local)][bindings], local.set)
        for local in loop_variables(group.statement)
    ]
    stem = _stem(group)
    return (_name(stem, key) for _, *key in zip(bindings, *spelled))
