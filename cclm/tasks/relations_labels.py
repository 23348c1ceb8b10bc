"""A corpus's labels and signatures, as declarations for relations.cclm."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import permutations
from operator import and_
from typing import Any

from cclm import Spec
from cclm.cases import Values, as_written, bundled_spec
from cclm.potentials import overlaps

MUTUAL_SHARE = 0.1
_ONE_DIRECTION = """
constraint one_direction:
    for (s, r, t) in relation if s < t and r not in mutual:
        not (relation[s, r, t] and relation[t, r, s])
"""
_NO_OVERLAP = """
constraint no_overlap:
    for s in Span, t in Span if s < t and overlaps(s, t):
        for a in Type:
            entity[s, a] + sum(entity[t, b] for b in Type if (a, b) not in may_overlap) <= 1
"""


@cache
def _taken() -> frozenset[str]:
    """The words that the rules use. Symbols share one namespace with them."""
    bundled = bundled_spec("relations")
    words = re.findall(r"\w+", re.sub("#.*", "", bundled.source + _ONE_DIRECTION + _NO_OVERLAP))
    return frozenset(words).difference(*labels_in(bundled))


def as_symbol(label: str) -> str:
    return f"{label}_" if label in _taken() or label.endswith("_") else label


def as_label(symbol: str) -> str:
    return symbol.removesuffix("_")


def labels_in(spec: Spec) -> list[Sequence[str]]:
    """The types, and the relations."""
    sets = spec.checked.sets
    return [sets[name].symbols or () if name in sets else () for name in ("Type", "Relation")]


def is_declared(spec: Spec) -> bool:
    """Whether its labels came from `declare`."""
    return "mutual" in spec.checked.tables


def declare(spec: Spec, gold: Sequence[Values], folds: Sequence[Sequence[int]], nested: bool) -> str:
    """What replaces CoNLL04's labels in `spec`. One with its own labels or signatures keeps them."""
    bundled = bundled_spec("relations")
    if is_declared(spec) or _schema(spec) != _schema(bundled):
        return ""
    facts = [list(_facts(each)) for each in gold]
    # A rule may know only what every fold trains on, or it would give away a test fold's answers.
    seen = reduce(
        and_, (_without_slips(Counter(fact for at in fold for fact in facts[at])) for fold in folds)
    )
    lines = []
    for name, variable, known in zip(("Type", "Relation"), ("entity", "relation"), labels_in(bundled)):
        found = {key[1] for each in gold for key in each.get(variable, ())}
        ordered = [*(each for each in known if each in found), *sorted(found.difference(known))]
        lines.append(f"set {name} = {{{', '.join(map(as_written, ordered))}}}")
    lines += [_table("signature", "Relation, Type, Type", seen), _table("mutual", "Relation", seen)]
    if _rule(spec, "one_direction") == _rule(bundled, "one_direction"):
        lines.append(_ONE_DIRECTION)
    if nested and _rule(spec, "no_overlap") == _rule(bundled, "no_overlap"):
        lines += [_table("may_overlap", "Type, Type", seen), _NO_OVERLAP]
    return "\n".join(lines)


def _schema(spec: Spec) -> tuple[Any, Any]:
    return labels_in(spec), getattr(spec.checked.tables.get("signature"), "facts", None)


def _rule(spec: Spec, name: str) -> Any:
    rule = spec.checked.constraints.get(name)
    return rule and (rule.penalty, [statement.text for statement in rule.statements])


def _facts(gold: Values) -> Iterator[tuple[str, ...]]:
    """Each is a table's name, and then a key."""
    entities = [(tuple(span), z) for span, z in gold.get("entity", ())]
    links = {(tuple(s), r, tuple(t)) for s, r, t in gold.get("relation", ())}
    for (s, a), (t, b) in permutations(entities, 2):
        if s != t and overlaps(s, t):
            yield "may_overlap", a, b
    for s, r, t in links:
        heads, tails = ([z for span, z in entities if span == end] for end in (s, t))
        yield from (("signature", r, a, b) for a in heads for b in tails)
        if s != t and (t, r, s) in links:
            yield "mutual", r


def _without_slips(seen: Counter[tuple[str, ...]]) -> Counter[tuple[str, ...]]:
    """A few links that are marked both ways round do not make their relation mutual."""
    for table, relation, *_ in list(seen):
        if table == "mutual":
            links = sum(count for key, count in seen.items() if key[:2] == ("signature", relation))
            if seen[table, relation] < MUTUAL_SHARE * links:
                del seen[table, relation]
    return seen


def _table(name: str, axes: str, seen: Counter[tuple[str, ...]]) -> str:
    rows = (
        f"\n    ({', '.join(map(as_written, key))}),   # seen {count:,}"
        for (table, *key), count in sorted(seen.items())
        if table == name
    )
    body = "".join(rows)
    return f"data {name}[{axes}] = {{{body}\n}}" if body else f"data {name}[{axes}] = {{}}"
