"""The statements that the right answers of a batch break."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cclm.analysis.clock import Clock
from cclm.analysis.conflicts import minimal_conflict, solve_under
from cclm.analysis.ledger import Ledger, forbidding
from cclm.compiler.grounding import Grounding
from cclm.errors import Error, did_you_mean, naming
from cclm.ilp.program import truth_of
from cclm.instances.answer import Key
from cclm.instances.instance import Instance
from cclm.instances.tables import brief, position
from cclm.language.names import shape
from cclm.language.typed import Checked, Table
from cclm.solvers.outcome import INFEASIBLE
from cclm.support.arrays import Bools, Ints, joined, totals


class Gold(NamedTuple):
    values: Bools  # of each column; false where unknown
    unknown: Bools  # of each column
    given: Bools  # of each instance: whether its gold lists any variable
    incomplete: Bools  # of each instance: whether some right keys are not candidates


class Breaches(NamedTuple):
    ledger: Ledger
    gold: Gold
    # Mostly single statements. Several stand together where unknown variables could keep any but not all.
    conflicts: list[Ints]


def checked_missed(missed: Any, gold: Mapping[str, Any]) -> Mapping[str, int]:
    if missed is None:
        return {}
    if not isinstance(missed, Mapping) or not all(type(n) is int and 0 <= n < 2**31 for n in missed.values()):
        raise Error('"missed" must give a count for each variable, such as {"link": 2}')
    for name in missed:
        if name not in gold:
            raise Error(f'"missed" names \'{name}\', which "gold" does not{did_you_mean(name, gold)}')
    return missed


def _keys(instance: Instance, variable: Table) -> set[Key]:
    listed, axes, keys = instance.gold[variable.name], variable.axes, set()
    if not isinstance(listed, list | tuple | set):
        raise Error(f"gold {variable.name}: expected a list of its true keys, not {brief(listed)}")
    for count, given in enumerate(listed, 1):
        key = given if isinstance(given, list | tuple) else [given]
        try:
            if len(key) != len(axes):
                raise Error(f"expected a key of {shape(variable.name, axes)}")
            places = [position(part, axis, instance.sizes.get(axis.name, 0)) for part, axis in zip(key, axes)]
        except Error as error:
            raise Error(f"gold {variable.name}: key {count} {brief(given)}: {error}") from None
        keys.add(tuple(axis.symbols[at] if axis.symbols else at for at, axis in zip(places, axes)))
    return keys


def listed_gold(instance: Instance, checked: Checked) -> tuple[dict[str, set[Key]], bool]:
    """The true keys of each variable that gold lists, and whether it says that some were missed."""
    if instance.gold is None:
        return {}, False
    with naming(instance.place):
        if not isinstance(instance.gold, Mapping):
            raise Error(f'"gold" must give the true keys of each variable, not {brief(instance.gold)}')
        missed = checked_missed(instance.missed, instance.gold)
        variables = [
            table for name, table in checked.tables.items() if table.kind == "var" and name in instance.gold
        ]
        return {one.name: _keys(instance, one) for one in variables}, any(
            missed.get(one.name) for one in variables
        )


def read_gold(grounding: Grounding) -> Gold:
    program = grounding.program
    listed, missed = zip(
        *(listed_gold(instance, grounding.plan.checked) for instance in grounding.batch.instances)
    )
    values, unknown = np.zeros(len(program.scores), bool), np.zeros(len(program.scores), bool)
    for name, literals in grounding.batch.literals.items():
        known = np.array([name in gold for gold in listed])
        unknown[literals[:-1] >> 1] = ~known[program.instance[literals[:-1] >> 1]]
        if known.any():
            keys, columns = grounding.keys_and_columns(name)
            owners = program.instance[columns].tolist()
            values[columns] = [key in listed[owner].get(name, ()) for key, owner in zip(keys, owners)]
    counts = np.array([sum(map(len, gold.values())) for gold in listed])
    reached = np.bincount(program.instance[values], minlength=program.instances)
    return Gold(values, unknown, np.array(list(map(bool, listed))), np.array(missed) | (reached < counts))


def breaches(grounding: Grounding, clock: Clock) -> Breaches:
    """A statement is broken when gold decides so, or when no values of the unknown variables keep it."""
    gold, instance = read_gold(grounding), grounding.program.instance
    possible = (truth_of(gold.values) | gold.unknown.repeat(2)) & gold.given[instance].repeat(2)
    ledger = Ledger.within_reach(grounding, possible)
    unknown, rows = ledger.depending_on(gold.unknown), ledger.rows
    undecided = np.zeros(len(ledger.instance), bool)
    undecided[ledger.owners[rows.owners()[unknown[rows.literals >> 1]]]] = True
    for start, graph in ledger.graphs:
        undecided[start + graph.bindings[unknown[graph.literals >> 1]]] = True
    judged = gold.given[ledger.instance]
    broken = np.unique(ledger.broken(ledger.completed(gold.values))[0])
    conflicts = list(broken[(judged & ~undecided)[broken], None])
    if (undecided & judged).any():
        conflicts += _with_unknowns(ledger, gold, undecided & judged, clock)
    return Breaches(ledger, gold, conflicts)


def _with_unknowns(ledger: Ledger, gold: Gold, undecided: Bools, clock: Clock) -> list[Ints]:
    """Set hard conflicts aside until the rest can hold, and then break as few soft statements as possible."""
    grounding, conflicts = ledger.grounding, []
    columns = joined(literals[:-1] >> 1 for literals in grounding.batch.literals.values())
    columns = columns[~gold.unknown[columns]]
    given = forbidding(2 * columns + gold.values[columns], grounding.program.instance[columns])
    soft = ledger.rows.select((undecided & ledger.soft)[ledger.owners]).literals
    scores = totals(soft >> 1, 2.0 * (soft & 1) - 1, len(gold.values))
    hard = (undecided & ~ledger.soft).nonzero()[0]
    while True:
        values, statuses, _ = solve_under(ledger, hard, given, clock, scores)
        found = [
            minimal_conflict(
                ledger, hard[ledger.instance[hard] == at], hard[:0], clock, given.select(given.instance == at)
            )
            for at in (statuses == INFEASIBLE).nonzero()[0]
        ]
        if not found:
            break
        conflicts += found
        hard = np.setdiff1d(hard, joined(found))
    broken = np.unique(ledger.broken(ledger.completed(values))[0])
    return conflicts + list(broken[(undecided & ledger.soft)[broken], None])
