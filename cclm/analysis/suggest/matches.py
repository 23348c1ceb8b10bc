"""Finds where a pattern matches some answers, with the compiler's own joins."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from cclm.analysis.suggest.patterns import Pattern, clauses, members, symbolic
from cclm.analysis.suggest.samples import Answered
from cclm.compiler.environment import INSTANCE, Environment, slot
from cclm.compiler.inputs import InputPlanner
from cclm.compiler.logic import free_locals
from cclm.language.typed import Access, Constraint, Local, Rank, walk
from cclm.support.arrays import Bools, Ints
from cclm.support.joins import TooLarge

_CELLS = 100_000_000


class Matches(NamedTuple):
    """One row for each match, which the output calls a case."""

    groups: Ints  # the symbols of the pattern's `outer`, as one number
    counts: np.ndarray  # of the body, with a column for each choice of symbols
    distinct: Bools  # false where the body is read at the same members as in an earlier case
    instances: np.ndarray

    def where(self, chosen: Bools) -> "Matches":
        return Matches(
            self.groups[chosen], self.counts[chosen], self.distinct[chosen], self.instances[chosen]
        )


def query(pattern: Pattern, name: str) -> str:
    """A constraint whose two statements are the premise and the body, within their loops."""
    outer = f"for {clauses(pattern.outer)} if" if pattern.outer else "if"
    inner = f"for {clauses(pattern.inner)}: " * bool(pattern.inner)
    lines = [f"constraint {name}:", f" {outer} {pattern.guard or 'true'}:"]
    return "\n".join([*lines, f"  {pattern.premise or 'true'}", f"  {inner}{pattern.body}\n"])


class MatchCounter:
    def __init__(self, pattern: Pattern, checked: Constraint, inputs: InputPlanner) -> None:
        premise, body = checked.statements
        formulas: Any = premise.formula, body.formula
        bound = {one.name: one for loop in body.loops for clause in loop.clauses for one in clause.locals}
        self._pattern, self._bound, self._inputs = pattern, bound, inputs
        self._enter = inputs.loops(premise.loops, formulas[0]), inputs.loops(body.loops[1:], formulas[1])
        self._holds = inputs.truth(formulas[0]), inputs.truth(formulas[1])
        self._read = [one for one in members(pattern.outer) if bound[one.name] in free_locals(formulas[1])]
        tables = {node.table for formula in formulas for node in walk(formula) if isinstance(node, Access)}
        self._variables = [table.name for table in tables if table.kind == "var"]
        self._width = math.prod(len(local.set.symbols or ()) for local in pattern.columns)

    def __call__(self, sample: Sequence[Answered]) -> Matches:
        parts, room = [], _CELLS // max(self._width, 1)
        for batch in sample:
            root = Environment(batch.database)
            root.truth = batch.truth
            try:
                parts.append(self._matches(root, batch.known, room))
            finally:
                batch.database.memo.clear()
            room -= len(parts[-1].groups)
        return Matches(*map(np.concatenate, zip(*parts)))

    def _true(self, part: int, env: Environment) -> Environment:
        env = self._enter[part](env)
        return env.extend(env.full(self._holds[part](env)).nonzero()[0])

    def _numbered(self, env: Environment, variables: Sequence[Local]) -> Ints:
        numbers = np.zeros(env.size, np.int64)
        for local in variables:
            ranks = self._inputs.number(Rank(self._bound[local.name], local.set))(env)
            numbers = numbers * len(local.set.symbols or ()) + ranks.astype(np.int64)
        return numbers

    def _matches(self, root: Environment, known: Mapping[str, Bools], room: int) -> Matches:
        pattern, env = self._pattern, self._true(0, root)
        env = env.extend(np.all([known[name] for name in self._variables], 0)[env[INSTANCE]].nonzero()[0])
        if env.size > room:
            raise TooLarge
        read = [env[slot(self._bound[local.name])] for local in self._read]
        if pattern.kind == "acyclic":
            tails, heads = read = [env[slot(self._bound[one.name])] for one in members(pattern.outer)]
            graph = coo_matrix((np.ones(env.size), read), (np.max(read, initial=0) + 1,) * 2)
            components = connected_components(graph, connection="strong")[1]
            counts = (components[tails] == components[heads])[:, None]
        elif pattern.kind == "count":
            counts = np.bincount(self._true(1, env).within(env), minlength=env.size)[:, None]
        else:
            inner, counts = self._true(1, env), np.zeros((env.size, self._width), bool)
            counts[inner.within(env), self._numbered(inner, pattern.columns)] = True
        groups, distinct = self._numbered(env, symbolic(pattern.outer)), np.zeros(env.size, bool)
        hashes = groups
        for part in env[INSTANCE], *read:
            hashes = hashes * 1_000_003 + part
        distinct[np.unique(hashes, return_index=True)[1]] = True
        return Matches(groups, counts, distinct, np.array(root.database.instances, object)[env[INSTANCE]])
