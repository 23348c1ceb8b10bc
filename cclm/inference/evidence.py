"""Gold as padded arrays, checked and turned into evidence on the columns of each shape."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from cclm.compiler.plan import Plan
from cclm.errors import Error, did_you_mean
from cclm.inference.shapes import Group, Solutions
from cclm.instances.padded import Array, PaddedBatch, is_array
from cclm.instances.scalars import brief
from cclm.language.typed import Table
from cclm.solvers.circuits.semirings import Weights
from cclm.solvers.outcome import FEASIBLE
from cclm.support.arrays import Floats, Ints, unsigned
from cclm.support.jit import compiled


def read_evidence(
    plan: Plan, padded: PaddedBatch, gold: Mapping[str, Any], groups: Sequence[Group]
) -> list[np.ndarray]:
    """For each group: 1 where gold says that a column is true, -1 where false, and otherwise 0."""
    if not isinstance(gold, Mapping) or not all(map(is_array, gold.values())):
        raise Error(f"gold must be a dict from a variable's name to an array, not {brief(gold)}")
    evidence = [np.zeros((len(group.instances), group.shape.width), np.int8) for group in groups]
    for name, given in gold.items():
        if name not in plan.variables:
            raise Error(f"gold names '{name}', which is no variable{did_you_mean(name, plan.variables)}")
        table = plan.checked.tables[name]
        array = padded.read(table, given)
        padded.check_extents(table, array)
        if array.absent is not None:
            array = array._replace(values=np.where(array.absent, -1, array.values))
        for group, known in zip(groups, evidence):
            _label(padded, table, array, group, known)
    return evidence


def _label(padded: PaddedBatch, table: Table, gold: Array, group: Group, known: np.ndarray) -> None:
    name, instances, flat = table.name, group.instances, gold.flat
    offsets, columns = group.shape.places(name, gold.values.shape[1:], sliced=False)
    rows = 0 * instances if gold.shared else instances
    if not _sign(flat, rows, offsets, columns, known):
        labels = flat[rows][:, offsets]
        row, at = np.argwhere(~np.isin(labels, (1, 0, -1)))[0]
        raise Error(f"instances[{instances[row]}]: gold {name} has {labels[row, at]:g}, and not 0, 1 or -1")
    window = padded.window(table, gold, instances[0])
    if gold.values[window].size > len(offsets):
        ones = (gold.values[rows, *window[1:]] == 1).reshape(len(rows), -1).sum(1)
        for number in instances[ones > (flat[rows][:, offsets] == 1).sum(1)][:1]:
            raise Error(f"instances[{number}]: gold {name} has a 1 at a key that is no candidate")
    if table.symmetric:
        labels = flat[rows][:, offsets]
        for number in instances[(known[:, columns] != (2 * labels - 1) * (labels >= 0)).any(axis=1)][:1]:
            raise Error(f"instances[{number}]: gold {name} must be symmetric, as the variable is")


@compiled
def _sign(labels: Floats, rows: Ints, offsets: Ints, columns: Ints, known: np.ndarray) -> bool:
    """Returns whether every label is 1, 0 or -1."""
    valid = True
    for row in range(len(rows)):
        given, signs = labels[rows[row]], known[row]
        for k in range(len(offsets)):
            label = given[unsigned(offsets[k])]
            signs[unsigned(columns[k])] = np.int8(label == 1) - np.int8(label == 0)
            valid &= (abs(label) == 1) | (label == 0)
    return valid


def given(group: Group, evidence: np.ndarray) -> Group:
    """The group with this evidence beside that of its masks."""
    if len(forced := group.weights.evidence):
        for number in group.instances[(forced * evidence < 0).any(axis=1)][:1]:
            raise Error(f"instances[{number}]: gold breaks a masked score")
        evidence = evidence | forced
    return group._replace(weights=group.weights._replace(evidence=evidence))


def hinge(
    solve: Callable[[Weights], Solutions], weights: Weights, gold: Solutions, costs: np.ndarray
) -> tuple[Floats, np.ndarray]:
    """The structured hinge loss, and its gradient by the scores.

    `costs` is the margin for missing each column that gold has, and minus that for adding one that it lacks.
    """
    scores = weights.dense() - costs
    scores[:, 0] += costs.clip(0).sum(axis=1)
    rival = solve(Weights.of(scores, weights.evidence))
    # A tie counts, or scores that are all 0 could never learn without a margin.
    beats = (rival.statuses <= FEASIBLE) & (rival.totals >= gold.totals)
    flows = (rival.answers.view(np.int8) - gold.answers.view(np.int8)) * beats[:, None]
    return np.where(beats, rival.totals - gold.totals, 0), flows
