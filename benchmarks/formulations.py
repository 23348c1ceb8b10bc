"""The opinion problem written directly as a 0-1 program, in two ways, without cclm."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.opinions import ROLES, Instance

ARGUMENTS_OF_AN_OPINION = {"target": 3, "holder": 1}
OPINIONS_OF_AN_ARGUMENT = 3
Column = tuple[Any, ...]


@dataclass
class Program:
    """Maximise `scores @ x + constant` over 0-1 vectors with `lower <= matrix @ x <= upper`."""

    scores: np.ndarray
    matrix: sparse.csr_array
    lower: np.ndarray
    upper: np.ndarray
    constant: float = 0.0


class Draft:
    """A program whose columns go by name."""

    def __init__(self) -> None:
        self.scores: dict[Column, float] = {}
        self.rows: list[tuple[list[tuple[Column, float]], float, float]] = []

    def columns(self, name: str, rows: Iterable[list[Any]], weight: float) -> None:
        self.scores |= {(name, *key): weight * score for *key, score in rows}

    def spares(self, owner: Hashable, count: int) -> list[Column]:
        spares = [("spare", owner, n) for n in range(count)]
        self.scores |= dict.fromkeys(spares, 0.0)
        return spares

    def require(
        self,
        plus: Iterable[Column],
        minus: Iterable[Column] = (),
        times: float = 1,
        at_least: float = -math.inf,
        at_most: float = math.inf,
    ) -> None:
        """Bound `sum(plus) - times * sum(minus)`."""
        self.rows.append(([(c, 1.0) for c in plus] + [(c, -times) for c in minus], at_least, at_most))

    def program(self, constant: float = 0.0) -> Program:
        place = {column: j for j, column in enumerate(self.scores)}
        entries = [(i, place[c], value) for i, (terms, _, _) in enumerate(self.rows) for c, value in terms]
        i, j, values = np.reshape(entries, (-1, 3)).T
        matrix = sparse.csr_array((values, (i.astype("i4"), j.astype("i4"))), (len(self.rows), len(place)))
        lower, upper = np.reshape([row[1:] for row in self.rows], (-1, 2)).T.astype(float)
        return Program(np.array(list(self.scores.values())), matrix, lower, upper, constant)


def _links(instance: Instance) -> tuple[dict[Any, list[Column]], dict[Any, list[Column]]]:
    """The link columns that leave each (opinion, role), and those that reach each (argument, role)."""
    leaving, reaching = defaultdict(list), defaultdict(list)
    for opinion, role, argument, _ in instance["relation"]:
        leaving[opinion, role].append(("link", opinion, role, argument))
        reaching[argument, role].append(("link", opinion, role, argument))
    return leaving, reaching


def paper(instance: Instance, weight: float) -> Program:
    """The five constraints of Yang and Cardie (2013), with their auxiliary variables."""
    draft, spans = Draft(), instance["Span"]
    draft.columns("label", instance["entity"], weight)
    draft.columns("link", instance["relation"], 1 - weight)
    kinds = ("opinion", *ROLES)
    used = [[("label", s, z) for z in kinds if ("label", s, z) in draft.scores] for s in range(len(spans))]
    for s, labels in enumerate(used):
        draft.require([*labels, ("label", s, "none")], at_least=1, at_most=1)
    for s, one in enumerate(spans):
        for t, other in enumerate(spans[s + 1 :], s + 1):
            if max(one["start"], other["start"]) < min(one["end"], other["end"]):
                draft.require(used[s] + used[t], at_most=1)
    leaving, reaching = _links(instance)
    for opinion, role, score in instance["implicit"]:
        unstated = ("unstated", opinion, role)
        draft.scores[unstated] = (1 - weight) * score
        spares = draft.spares(unstated, ARGUMENTS_OF_AN_OPINION[role] - 1)
        draft.require([*leaving[opinion, role], unstated], spares, at_least=1, at_most=1)
        for spare in spares:
            draft.require([spare, unstated], at_most=1)
        draft.require([unstated, ("label", opinion, "opinion")], at_least=1)
    for argument, role, _ in instance["entity"]:
        if role in ROLES:
            label = ("label", argument, role)
            spares = draft.spares(label, OPINIONS_OF_AN_ARGUMENT - 1)
            draft.require(reaching[argument, role], [label, *spares], at_least=0, at_most=0)
            for spare in spares:
                draft.require([spare], [label], at_most=0)
    return draft.program()


def tightened(instance: Instance, weight: float) -> Program:
    """An expert's program: no `none` or auxiliary columns, overlaps as cliques, links lifted over them."""
    draft, spans = Draft(), instance["Span"]
    none = {s: score for s, z, score in instance["entity"] if z == "none"}
    gains = [[s, z, score - none[s]] for s, z, score in instance["entity"] if z != "none"]
    draft.columns("label", gains, weight)
    labels = list(draft.scores)
    draft.columns("link", instance["relation"], 1 - weight)
    draft.columns("unstated", instance["implicit"], 1 - weight)

    def cliques(columns: list[Column], axis: int) -> list[tuple[Column, ...]]:
        """Group columns by a token that the spans on `axis` share."""
        extents = {c: range(spans[c[axis]]["start"], spans[c[axis]]["end"]) for c in columns}
        tokens = sorted({extent.start for extent in extents.values()})
        return list(dict.fromkeys(tuple(c for c in columns if token in extents[c]) for token in tokens))

    def lift(links: list[Column], axis: int, label: Column) -> None:
        for clique in cliques([link for link in links if draft.scores[link] > 0], axis):
            draft.require(clique, [label], at_most=0)

    for clique in cliques(labels, 1):
        if len(clique) > 1:
            draft.require(clique, at_most=1)
    leaving, reaching = _links(instance)
    for opinion, role, _ in instance["implicit"]:
        links, most = leaving[opinion, role], ARGUMENTS_OF_AN_OPINION[role]
        unstated, label = ("unstated", opinion, role), ("label", opinion, "opinion")
        draft.require([*links, unstated], at_least=1)
        draft.require(links, [unstated], times=-most, at_most=most)
        draft.require([unstated, label], at_least=1)
        lift(links, 3, label)
    for label in labels:
        if label[2] in ROLES:
            links = reaching[label[1:]]
            draft.require(links, [label], at_least=0)
            draft.require(links, [label], times=OPINIONS_OF_AN_ARGUMENT, at_most=0)
            lift(links, 1, label)
    return draft.program(weight * sum(none.values()))
