"""The scores of a shape's columns from padded tables and params, and the gradients the other way."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from cclm.compiler.sources import Monomials
from cclm.errors import Error
from cclm.ilp.program import TRUE
from cclm.inference.problem import Problem
from cclm.instances.padded import Array
from cclm.instances.scalars import MAX_MAGNITUDE
from cclm.solvers.circuits.semirings import NO_EVIDENCE, Gradient, Weights
from cclm.support.arrays import Bools, Floats, Ints, joined, unsigned
from cclm.support.jit import compiled

ONES = ""  # the table that a term reads if it reads none
ONE_ENTRY = Array(np.ones((1, 1)), None, True)  # that table
_FIRST = np.zeros(1, np.int64)
_TIED = "multiplies a sum that does not only add; write that as a formula, such as 'not any(...)'"


class MaskNeedsRow(Error):
    def __init__(self, instance: int, table: str, cause: str) -> None:
        super().__init__(
            f"instances[{instance}]: no gradient can reach {table}, as a masked score of it {cause}"
        )
        self.table = table


class SourceValues(NamedTuple):
    """What the scores are made from, or their gradients."""

    tables: Mapping[str, Array]
    params: dict[str, float]


class _Terms(NamedTuple):
    """Each adds its weight times an entry of `table` and all the `params` to a column. 0 is the constant."""

    table: str
    params: tuple[tuple[str, int], ...]  # with their powers
    entries: Ints
    columns: Ints
    weights: Floats
    inverted: Bools  # whether it scores the column being false, so that a mask makes it true
    tied: Bools  # whether a mask on it needs a row, as on `1 - x - y`
    inner: tuple[str, ...]  # every mask needs one unless these params are positive

    def scale(self, params: Mapping[str, float], without: int = -1) -> float:
        """The product of the params or, given the place of one, its derivative by that."""
        product = 1.0
        for k, (name, power) in enumerate(self.params):
            if power < 0 and not params[name]:
                raise Error(f"the objective divides by {name}, which is zero")
            product *= power * params[name] ** (power - 1) if k == without else params[name] ** power
        return product


def _terms(monomials: Monomials, params: Mapping[str, float], sign: float) -> _Terms:
    _, literals, weights = monomials.terms
    tables = [source for source in monomials.sources if source.name not in params]
    table, entries = tables[0][:2] if tables else (ONES, np.zeros(len(literals), np.int64))
    negated, (decided,) = literals & 1 == 1, (literals > TRUE).nonzero()
    (constant,) = negated.nonzero()
    tied = np.zeros(len(literals), bool) if monomials.tied is None else monomials.tied
    return _Terms(
        table,
        tuple((name, power) for name, _, power in monomials.sources if name in params),
        np.concatenate([entries[decided], entries[constant]]),
        np.concatenate([literals[decided] >> 1, np.zeros_like(constant)]),
        sign * np.concatenate([np.where(negated, -weights, weights)[decided], weights[constant]]),
        np.concatenate([negated[decided], literals[constant] > TRUE]),
        np.concatenate([tied[decided], tied[constant]]),
        monomials.inner,
    )


class Scoring:
    """A linear map, as numbers to maximise. `shared` are the tables that are the same for all instances."""

    def __init__(self, problem: Problem, shared: frozenset[str]) -> None:
        plan, params = problem.plan, problem.settings.params
        self._terms = [_terms(monomials, params, plan.sign) for monomials in problem.polynomial]
        self._shared, self._minimises = shared | {ONES}, plan.sign < 0
        self._may_mask = {name for name, table in plan.checked.tables.items() if table.kind == "potential"}
        self._width = len(problem.program.scores)
        self._own = np.unique(joined(each.columns for each in self._terms if each.table not in self._shared))
        self._slots = [
            each.columns if each.table in self._shared else self._own.searchsorted(each.columns)
            for each in self._terms
        ]
        instance = problem.database.instances[0]  # `stacked.py` has several, and needs no keys
        self._keys = {
            name: entries.keys for name, entries in instance.tables.items() if name in problem.sources
        }
        self._pairs = {name: plan.checked.tables[name].symmetric for name in self._keys}
        self._offsets: dict[int, tuple[tuple[int, ...], Ints]] = {}

    def _places(self, k: int, array: Array, instances: Ints) -> Ints:
        """Where each term's entry is in one instance's padded table."""
        terms, shape = self._terms[k], array.values.shape[1:]
        if terms.table == ONES:
            return terms.entries
        strides, offsets = self._offsets.get(k, (None, _FIRST))
        if strides != shape[1:]:
            keys = self._keys[terms.table].copy()
            if (pair := self._pairs[terms.table]) and array.absent is not None:
                turned = array.absent[instances[0], *keys.T].nonzero()[0][:, None]
                keys[turned, pair] = keys[turned, pair[::-1]]
            offsets = np.asarray(np.ravel_multi_index(tuple(keys.T), shape))[terms.entries]
            self._offsets[k] = shape[1:], offsets
        return offsets

    def weights(self, inputs: SourceValues, instances: Ints, refuse: Callable[[int], object]) -> Weights:
        """`refuse` raises the error for an instance that has a bad number."""
        common, own = np.zeros((1, self._width)), np.zeros((len(instances), len(self._own)))
        evidence, masks = NO_EVIDENCE, []
        for k, terms in enumerate(self._terms):
            array, scale = inputs.tables[terms.table], terms.scale(inputs.params)
            rows, scores = (_FIRST, common) if array.shared else (instances, own)
            offsets = self._places(k, array, rows)
            if _scatter(array.flat, rows, offsets, self._slots[k], terms.weights, scale, scores):
                values = array.flat[rows[:, None], offsets]
                row, term = (~((values > -MAX_MAGNITUDE) & (values <= MAX_MAGNITUDE))).nonzero()
                is_mask = (values[row, term] < 0) | (self._minimises & (values[row, term] > 0))
                for bad in row[~is_mask | (terms.table not in self._may_mask)][:1]:
                    refuse(instances[bad])
                masks.append((k, scale, scores, row, term))
        for k, scale, scores, row, term in masks:
            terms = self._terms[k]
            for bad in row[terms.tied[term] | any(inputs.params[name] <= 0 for name in terms.inner)][:1]:
                raise MaskNeedsRow(instances[bad], terms.table, _TIED)
            inverted, columns = terms.inverted[term], terms.columns[term]
            rewards = (scale * terms.weights[term] * (1 - 2 * inverted) < 0) & (columns > 0)
            if rewards.any() and not self._minimises:
                raise MaskNeedsRow(instances[row[rewards][0]], terms.table, "is subtracted")
            scores[row[~inverted], self._slots[k][term[~inverted]]] = -np.inf
            if (forced := inverted & (columns > 0)).any():
                evidence = evidence if len(evidence) else np.zeros((len(own), self._width), np.int8)
                evidence[slice(None) if scores is common else row[forced], columns[forced]] = 1
        return Weights(common[0], self._own, own, evidence)

    def pull_back(
        self, inputs: SourceValues, instances: Ints, by_scores: Gradient, into: SourceValues
    ) -> None:
        """Add the gradient by the inputs."""
        for k, terms in enumerate(self._terms):
            wanted = terms.table in into.tables
            if wanted or any(name in into.params for name, _ in terms.params):
                array, scale = inputs.tables[terms.table], terms.scale(inputs.params)
                rows, flows = (_FIRST, by_scores.shared[None]) if array.shared else (instances, by_scores.own)
                gradient = into.tables[terms.table].flat if wanted else np.empty((0, 0))
                offsets = self._places(k, array, rows)
                total = _gather(
                    array.flat, rows, offsets, self._slots[k], terms.weights, scale, flows, gradient
                )
                for place, (name, _) in enumerate(terms.params):
                    if name in into.params:
                        into.params[name] += total * terms.scale(inputs.params, place)


@compiled
def _scatter(
    table: Floats, rows: Ints, offsets: Ints, slots: Ints, weights: Floats, scale: float, scores: Floats
) -> bool:
    """Returns whether it left out any number: a mask, or an error."""
    irregular = False
    for row in range(len(rows)):
        given, own = table[rows[row]], scores[row]
        for k in range(len(offsets)):
            value = given[unsigned(offsets[k])]
            if -MAX_MAGNITUDE < value <= MAX_MAGNITUDE:
                own[unsigned(slots[k])] += scale * weights[k] * value
            else:
                irregular = True
    return irregular


@compiled
def _gather(
    table: Floats,
    rows: Ints,
    offsets: Ints,
    slots: Ints,
    weights: Floats,
    scale: float,
    flows: Floats,
    gradient: Floats,
) -> float:
    """The transpose of `_scatter`. Returns the derivative by `scale`."""
    total = 0.0
    for row in range(len(rows)):
        for k in range(len(offsets)):
            at = unsigned(rows[row]), unsigned(offsets[k])
            value, flow = table[at], weights[k] * flows[row, unsigned(slots[k])]
            if -MAX_MAGNITUDE < value <= MAX_MAGNITUDE:
                total += flow * value
                if len(gradient):
                    gradient[at] += scale * flow
    return total
