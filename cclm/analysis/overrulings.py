"""Where an answer goes against the scores, and the statements that stand in their way."""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from cclm.analysis.shares import own_scores
from cclm.analysis.user_terms import Decision, GroundStatement, decisions_at, describe, in_file_order
from cclm.compiler.provenance import Provenance
from cclm.ilp.domains import Values
from cclm.ilp.program import truth_of
from cclm.inference.problem import Problem
from cclm.inference.prover import OutOfTime, Prover
from cclm.language.typed import Aggregate, Operation, walk
from cclm.support.arrays import Bools, Floats, Ints, totals
from cclm.support.joins import Index

MAX_LISTED = 50  # each costs a pass over the rows


@dataclass(frozen=True)
class Overruling:
    """The scores alone would make `preferred` true and `chosen` false, and so gain `gain`.

    For a numeric variable they are one key, at a value up to 1 further on and at its own.

    That one change to the answer breaks `rules`. If it breaks none, it loses more in terms of the
    objective that join several decisions.
    """

    preferred: Decision | None
    chosen: Decision | None
    gain: float
    rules: list[GroundStatement]


def overrulings_of(problem: Problem, values: Values, prover: Prover) -> tuple[list[Overruling], int]:
    """The largest few, as far as time allows, and how many there are. `problem` is of one instance."""
    provenance, found = Provenance(problem, problem.statements), []
    scores = own_scores(problem)
    stepped = np.ones_like(values)  # what a preferred column becomes
    preferred, chosen, gains = _changes(problem, provenance, scores, values != 0)
    if domains := problem.program.domains:
        stepped = np.where(domains.numeric, (values + np.sign(scores)).clip(domains.lows, domains.highs), 1)
        shown = problem.variable_numbers(problem.plan.shown) >= 0
        (moved,) = (shown & domains.numeric & (stepped != values)).nonzero()
        preferred, chosen = np.append(preferred, moved), np.append(chosen, moved)
        gains = np.append(gains, (scores * (stepped - values))[moved])
    largest, involved = (-gains).argsort(kind="stable")[:MAX_LISTED], np.zeros(len(values), bool)
    involved[preferred[largest]] = involved[chosen[largest]] = True
    before, after = (decisions_at(problem, involved, each) for each in (values, stepped))
    broken_already = provenance.broken(values)
    with contextlib.suppress(OutOfTime):
        for on, off, gain in zip(*(each[largest].tolist() for each in (preferred, chosen, gains))):
            prover.seconds()
            changed = values.copy()
            changed[off], changed[on], changed[0] = False, stepped[on], False
            changed = provenance.completed(changed)
            rules = describe(provenance, np.setdiff1d(provenance.broken(changed), broken_already))
            if problem.lazy:
                lazy = Provenance(problem, problem.ground_lazy(truth_of(changed)))
                rules = in_file_order(problem, rules + describe(lazy, lazy.broken(changed)))
            found.append(Overruling(after.get(on), before.get(off), gain, rules))
    return found, len(gains)


def _changes(
    problem: Problem, provenance: Provenance, scores: Floats, values: Bools
) -> tuple[Ints, Ints, Floats]:
    """The columns that a classifier would make true and false, with 0 for none, and what it would gain.

    It takes the best of a choice of labels, and any other decision that scores above 0.
    """
    scores[0], swaps = 0, []
    alone = problem.variable_numbers(problem.plan.binary) >= 0
    for columns, optional in _choices(problem, provenance):
        if alone[columns].all():
            alone[columns] = False
            options = np.append(0, columns) if optional else columns
            swaps.append((options[scores[options].argmax()], options[values[options].argmax()]))
    (flips,) = alone.nonzero()
    swapped = np.array(swaps, np.int64).reshape(-1, 2).T
    preferred, chosen = np.hstack([swapped, [flips * ~values[flips], flips * values[flips]]])
    gains = scores[preferred] - scores[chosen]
    return preferred[gains > 0], chosen[gains > 0], gains[gains > 0]


def _choices(problem: Problem, provenance: Provenance) -> list[tuple[Ints, bool]]:
    """Keys of one variable of which a hard statement wants exactly one or, if optional, at most one label."""
    counting = np.array([_is_count(group.statement.formula) for group in provenance.groups], bool)
    owners, lengths = provenance.owners, np.diff(provenance.rows.starts)
    kept = counting[provenance.group_of(owners)] & ~provenance.soft[owners] & (lengths > 0)
    rows, lengths = provenance.rows.select(kept), lengths[kept]
    _, first, statement = np.unique(owners[kept], return_index=True, return_inverse=True)
    row_of, columns = rows.owners(), rows.literals >> 1

    def in_every_entry(test: Bools) -> Bools:
        return totals(row_of, test * 1.0, len(lengths)) == lengths

    def in_some_row(test: Bools) -> Bools:
        return totals(statement, test * 1.0, len(first)) > 0

    def alike(numbers: Ints) -> Bools:
        leading = numbers[columns[rows.starts[row_of]]]
        return in_every_entry((numbers[columns] == leading) & (leading >= 0))[first]

    plain = in_every_entry(rows.weights == 1) & (lengths == lengths[first][statement])
    single, negated = lengths[first] == 1, rows.literals & 1 == 1
    at_most = single | in_some_row(plain & (rows.bounds == 1) & in_every_entry(~negated))
    at_least = in_some_row(plain & (rows.bounds == lengths - 1) & in_every_entry(negated))
    wanted = alike(problem.variable_numbers(problem.plan.binary)) & at_most
    wanted &= at_least | (~single & alike(_members(problem)))
    return [
        (np.sort(columns[rows.starts[row] : rows.starts[row + 1]]), not needed)
        for row, needed in sorted(zip(first[wanted].tolist(), at_least[wanted].tolist()))
    ]


def _is_count(formula: Any) -> bool:
    return (
        isinstance(formula, Operation)
        and formula.operator in ("==", "<=", ">=")
        and any(
            isinstance(node, Aggregate | Operation) and node.operator in ("sum", "+")
            for node in walk(formula)
        )
    )


def _members(problem: Problem) -> Ints:
    """Numbers the columns of each variable, alike where keys differ only in their symbols."""
    numbers = np.zeros(len(problem.program.scores), np.int64)
    for name in problem.plan.shown:
        given = [k for k, axis in enumerate(problem.plan.checked.tables[name].axes) if axis.given]
        keys = problem.keys_of(name)[[*given, -1]]
        numbers[problem.columns_of(name)] = Index(keys, np.arange(len(keys))).find(keys)
    return numbers
