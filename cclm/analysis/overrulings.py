"""Where an answer goes against the scores, and the statements that stand in their way."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from cclm.analysis.decisions import Decision, decisions_at, variable_numbers
from cclm.analysis.ledger import GroundStatement, Ledger
from cclm.analysis.pieces import pieces_of
from cclm.analysis.shares import own_scores
from cclm.compiler.grounding import Grounding
from cclm.ilp.program import truth_of
from cclm.language.typed import Acyclic, Aggregate, Operation, walk
from cclm.support.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Overruling:
    """The scores alone would make `preferred` true and `chosen` false, and so gain `gain`.

    That one change to the answer breaks `rules`. If it breaks none, it loses more in terms of the
    objective that join several decisions.
    """

    preferred: Decision | None
    chosen: Decision | None
    gain: float
    rules: list[GroundStatement]

    def to_dict(self) -> dict[str, Any]:
        return {
            "preferred": self.preferred and self.preferred.to_dict(),
            "chosen": self.chosen and self.chosen.to_dict(),
            "gain": self.gain,
            "rules": [rule.to_dict() for rule in self.rules],
        }


class _Change(NamedTuple):
    """Columns to make true and false. Column 0 stands for none."""

    preferred: int
    chosen: int
    gain: float


def overrulings_of(grounding: Grounding, values: Bools) -> list[Overruling]:
    """The largest first. `grounding` is of one instance."""
    ledger, piece = Ledger(grounding, grounding.statements), pieces_of(grounding)
    changes = sorted(_changes(ledger, values), key=lambda change: -change.gain)
    by_piece, rules = defaultdict(list), {}
    for change in changes:
        by_piece[piece[max(change.preferred, change.chosen)]].append(change)
    broken_already, _ = ledger.broken(values)
    for row in zip_longest(*by_piece.values()):  # pieces are independent, so each tries a change at once
        tried, changed = {at: change for at, change in zip(by_piece, row) if change}, values.copy()
        for change in tried.values():
            changed[change.preferred], changed[change.chosen] = True, False
        changed[0] = False
        changed = ledger.completed(changed)
        wider = Ledger.within_reach(grounding, truth_of(changed)) if grounding.waiting else ledger
        statements, columns = wider.broken(changed)
        new, blamed = ~np.isin(statements, broken_already), defaultdict(set)
        for statement, at in zip(statements[new].tolist(), piece[columns[new]].tolist()):
            blamed[at].add(statement)
        for at, change in tried.items():
            rules[change] = wider.describe(np.array(sorted(blamed[at]), np.int64))
    involved = np.zeros(len(values), bool)
    involved[[column for change in changes for column in change[:2]]] = True
    named = decisions_at(grounding, involved)
    return [Overruling(named.get(c.preferred), named.get(c.chosen), c.gain, rules[c]) for c in changes]


def _changes(ledger: Ledger, values: Bools) -> Iterator[_Change]:
    """A classifier takes the best of a choice of labels, and any other decision that scores above 0."""
    scores: Floats = own_scores(ledger.grounding)
    scores[0] = 0
    variables = variable_numbers(ledger.grounding, ledger.grounding.plan.shown)
    alone = variables >= 0
    for columns, optional in _choices(ledger, variables):
        if alone[columns].all():
            alone[columns] = False
            options = np.append(0, columns) if optional else columns
            best, chosen = options[scores[options].argmax()], options[values[options].argmax()]
            if scores[best] > scores[chosen]:
                yield _Change(int(best), int(chosen), float(scores[best] - scores[chosen]))
    for column in (alone & (np.where(values, -scores, scores) > 0)).nonzero()[0].tolist():
        gain = float(abs(scores[column]))
        yield _Change(0, column, gain) if values[column] else _Change(column, 0, gain)


def _choices(ledger: Ledger, variables: Ints) -> Iterator[tuple[Ints, bool]]:
    """Keys of one variable of which a hard statement wants exactly one or, if optional, at most one label."""
    rows, shapes = ledger.rows, defaultdict(list)
    counting = np.array([_is_count(group.statement.formula) for group in ledger.groups], bool)
    for row in (counting[ledger.group_of(ledger.owners)] & ~ledger.soft[ledger.owners]).nonzero()[0].tolist():
        shapes[ledger.owners[row]].append(rows.between(row, row + 1))
    members = _members(ledger.grounding)
    for own in shapes.values():
        columns = np.sort(own[0].literals >> 1)
        if not len(columns) or variables[columns[0]] < 0 or np.ptp(variables[columns]):
            continue
        plain = [row for row in own if (row.weights == 1).all() and len(row.literals) == len(columns)]
        at_most = len(columns) == 1 or any(r.bounds[0] == 1 and not (r.literals & 1).any() for r in plain)
        at_least = any(r.bounds[0] == len(columns) - 1 and (r.literals & 1).all() for r in plain)
        if at_most and (at_least or (len(columns) > 1 and not np.ptp(members[columns]))):
            yield columns, not at_least


def _is_count(formula: Any) -> bool:
    return (
        not isinstance(formula, Acyclic)
        and isinstance(formula, Operation)
        and formula.operator in ("==", "<=", ">=")
        and any(
            isinstance(node, Aggregate | Operation) and node.operator in ("sum", "+")
            for node in walk(formula)
        )
    )


def _members(grounding: Grounding) -> Ints:
    """Numbers the columns of each variable, alike where keys differ only in their symbols."""
    numbers = np.zeros(len(grounding.program.scores), np.int64)
    for name in grounding.plan.shown:
        table = grounding.plan.checked.tables[name]
        keys = grounding.batch.relations[table.over or name].keys
        labelled = keys[[*(axis.given for axis in table.axes), True]]
        numbers[grounding.batch.literals[name][:-1] >> 1] = np.unique(labelled, axis=1, return_inverse=True)[
            1
        ].ravel()
    return numbers
