"""The five tasks and `review-joint` as 0-1 programs, written without cclm, at their default params."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
from ufal.chu_liu_edmonds import chu_liu_edmonds

from benchmarks.formulations import Draft
from benchmarks.opinions import Instance
from benchmarks.peers import Solved

SIGNATURES = {
    "Work_For": ("Peop", "Org"),
    "Live_In": ("Peop", "Loc"),
    "OrgBased_In": ("Org", "Loc"),
    "Located_In": ("Loc", "Loc"),
    "Kill": ("Peop", "Peop"),
}
RELATION_WEIGHT, RELATION_BONUS = 0.5, 2
CORE_ROLES = ("ARG0", "ARG1", "ARG2", "ARG3", "ARG4", "ARG5", "ARGA")
PENALTY = 8
SUGGESTIONS = {
    "year": ["date"],
    "month": ["date"],
    "pp": ["pages"],
    "vol": ["volume"],
    "quoted": ["title"],
    "eds": ["editor"],
    "report": ["tech"],
    "proc": ["booktitle", "journal"],
    "press": ["publisher"],
    "school": ["institution", "publisher"],
    "place": ["location"],
    "forthcoming": ["note"],
}


def _grouped(draft: Draft, name: str, *axes: int) -> dict[tuple[Any, ...], list[Any]]:
    """The columns of one variable, by some parts of their keys, counted from 1."""
    groups = defaultdict(list)
    for column in draft.scores:
        if column[0] == name:
            groups[tuple(column[axis] for axis in axes)].append(column)
    return groups


def _label_spans(draft: Draft, name: str, spans: list[dict[str, int]]) -> None:
    """At most one label for each span, and for each two that overlap."""
    labels = _grouped(draft, name, 1)
    for columns in labels.values():
        draft.require(columns, at_most=1)
    for (s, one), (t, other) in combinations(enumerate(spans), 2):
        if one["start"] < other["end"] and other["start"] < one["end"]:
            draft.require(labels[s,] + labels[t,], at_most=1)


def relations(instance: Instance) -> Draft:
    draft = Draft()
    draft.columns("entity", instance["entity_score"], 1)
    links = [[s, r, t, score + RELATION_BONUS] for s, r, t, score in instance["relation_score"]]
    draft.columns("relation", links, RELATION_WEIGHT)
    _label_spans(draft, "entity", instance["Span"])
    for columns in _grouped(draft, "relation", 1, 3).values():
        draft.require(columns, at_most=1)
    for s, r, t, _ in links:
        for span, kind in zip((s, t), SIGNATURES[r]):
            draft.require([("relation", s, r, t)], [("entity", span, kind)], at_most=0)
        if s < t:
            draft.require([("relation", s, r, t), ("relation", t, r, s)], at_most=1)
    return draft


def roles(instance: Instance) -> Draft:
    draft, phrases = Draft(), instance["Phrase"]
    draft.columns("role", instance["role_score"], 1)
    _label_spans(draft, "role", phrases)
    bearers = _grouped(draft, "role", 2)
    for core in CORE_ROLES:
        draft.require(bearers[core,], at_most=1)
        for column in bearers[f"R-{core}",]:
            draft.require([column], bearers[core,], at_most=0)
        for column in bearers[f"C-{core}",]:
            start = phrases[column[1]]["start"]
            draft.require([column], [c for c in bearers[core,] if phrases[c[1]]["end"] <= start], at_most=0)
    return draft


def dependencies(instance: Instance) -> Draft:
    """Without the rows against cycles, which `solve` adds."""
    draft = Draft()
    draft.columns("arc", instance["arc_score"], 1)
    for columns in _grouped(draft, "arc", 2).values():
        draft.require(columns, at_least=1, at_most=1)
    draft.require(_grouped(draft, "arc", 1)[0,], at_most=1)
    return draft


def citations(instance: Instance) -> Draft:
    draft, count = Draft(), instance["Token"]
    draft.columns("tag", instance["score"], 1)

    def excuse(*name: Any) -> list[Any]:
        draft.scores["fails", *name] = -PENALTY
        return [("fails", *name)]

    for columns in _grouped(draft, "tag", 1).values():
        draft.require(columns, at_least=1, at_most=1)
    draft.require([("tag", 0, "author"), ("tag", 0, "editor"), *excuse("first")], at_least=1)
    cues = {(t, cue) for t, cue, _ in instance["cue"]}
    for (field,), tags in _grouped(draft, "tag", 2).items():
        opens = draft.spares(field, count)
        for t, tag in enumerate(tags):
            draft.require([tag], [opens[t], *tags[:t][-1:]], at_most=0)
            if t and (t - 1, "punctuated") not in cues:
                draft.require([tags[t - 1]], [tag, *excuse("boundary", t, field)], at_most=0)
        draft.require(opens, excuse("once", field), times=count, at_most=1)
    for t, cue, _ in instance["cue"]:
        if cue in SUGGESTIONS:
            draft.require([*(("tag", t, field) for field in SUGGESTIONS[cue]), *excuse(t, cue)], at_least=1)
    return draft


def events(instance: Instance) -> Draft:
    draft = Draft()
    draft.columns("order", instance["order_score"], 1)
    before, equal, neighbours = {}, {}, defaultdict(set)
    for (a, b), columns in _grouped(draft, "order", 1, 3).items():
        draft.require(columns, at_least=1, at_most=1)
        before[a, b], before[b, a] = ("order", a, "BEFORE", b), ("order", a, "AFTER", b)
        equal[a, b] = equal[b, a] = ("order", a, "EQUAL", b)
        neighbours[a].add(b)
        neighbours[b].add(a)
    for a, b in before:
        for c in sorted(neighbours[a] & neighbours[b]):
            draft.require([before[a, b], before[b, c], equal[b, c]], [before[a, c]], at_most=1)
            draft.require([equal[a, b], before[b, c]], [before[a, c]], at_most=1)
            if a < c:
                draft.require([equal[a, b], equal[b, c]], [equal[a, c]], at_most=1)
    return draft


def review_joint(instance: Instance) -> Draft:
    """`without` is scored with the label, and the difference with a column for "labelled, in the context"."""
    draft = Draft()
    draft.columns("label", instance["single"], 1)
    _label_spans(draft, "label", instance["Span"])
    for span, kind, _ in instance["known"]:
        draft.require([("label", span, kind)], at_least=1)
    gains, givers = defaultdict[Any, float](float), defaultdict(list)
    for table, sign in ("within", 1), ("without", -1):
        for span, kind, context, score in instance[table]:
            if ("label", span, kind) in draft.scores:
                gains[span, kind, context] += sign * score
                draft.scores["label", span, kind] += score * (sign < 0)
    for span, kind, context, other, _ in instance["related"]:
        if (giver := ("label", other, "target" if kind == "opinion" else "opinion")) in draft.scores:
            givers[span, kind, context].append(giver)
    for key, gain in gains.items():
        label, both = ("label", *key[:2]), ("both", *key)
        if givers[key]:
            draft.scores[both] = gain
        if givers[key] and gain > 0:
            draft.require([both], [label], at_most=0)
            draft.require([both], givers[key], at_most=0)
        else:
            for giver in givers[key]:
                draft.require([label, giver], [both], at_most=1)
    return draft


def _cycles(draft: Draft, solution: np.ndarray) -> Iterator[list[int]]:
    arcs = [column[1:] for column, value in zip(draft.scores, solution) if column[0] == "arc" and value > 0.5]
    return nx.simple_cycles(nx.DiGraph(arcs))


def solve(draft: Draft, peer: Callable[..., Solved]) -> Solved:
    """Arcs are solved again with a cut for each cycle (Riedel and Clarke, 2006). Only solving is timed."""
    solution, total = np.zeros(len(draft.scores)), 0.0
    while True:
        optimum, seconds = peer(draft.program(), solution)
        total += seconds
        if not (cycles := list(_cycles(draft, solution))):
            return optimum, total
        for nodes in cycles:
            draft.require([("arc", h, d) for h in nodes for d in nodes if h != d], at_most=len(nodes) - 1)


def best_tree(instance: Instance, one_root: bool) -> float:
    """The score of Chu-Liu-Edmonds' tree. A toll on arcs from the root leaves only one of them."""
    scores = np.full((instance["Node"],) * 2, np.nan)
    for head, dependent, score in instance["arc_score"]:
        scores[dependent, head] = score
    tolled = scores.copy()
    tolled[:, 0] -= one_root * 2 * len(scores) * (1 + np.nanmax(np.abs(scores)))
    heads, _ = chu_liu_edmonds(tolled)
    return sum(scores[dependent, head] for dependent, head in enumerate(heads) if dependent)
