"""Facts about things, in BeliefBank's two files: {thing: {"IsA,bird": "yes"}}, and links between facts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from cclm import Error
from cclm.cases import Case, Task, Values
from cclm.files import read_text

LINKS = "constraints_v2.json"  # BeliefBank's name for it
KINDS = {
    ("forward", "yes_yes"): "implies",
    ("forward", "yes_no"): "excludes",
    ("back", "yes_yes"): "suggests",
}


class Fact(NamedTuple):
    relation: str
    name: str

    @property
    def object(self) -> str:
        return self.name.replace("_", " ")

    @property
    def an_object(self) -> str:
        return with_article(self.object)

    def __str__(self) -> str:
        return f"{self.relation},{self.name}"


class Thing(NamedTuple):
    id: str
    a_thing: str
    facts: list[Fact]
    implies: dict[tuple[Fact, Fact], int]
    excludes: dict[tuple[Fact, Fact], int]
    suggests: dict[tuple[Fact, Fact], int]
    gold: Values | None


class Link(msgspec.Struct):
    source: str
    target: str
    weight: str = "yes_yes"
    direction: str = "forward"


class Graph(msgspec.Struct):
    links: list[Link]


class Beliefs(Task):
    def __init__(self, links: str | None = None) -> None:
        self.links = links

    def read(self, path: str | Path) -> Iterator[Thing]:
        """A thing has its facts with their answers, or just a list of facts to ask about."""
        things = _decoded(path, dict[str, dict[str, str] | list[str]])
        targets: dict[str, list[tuple[str, str]]] = {}
        for link in _decoded(graph := self.links or Path(path).parent / LINKS, Graph).links:
            if (link.direction, link.weight) not in KINDS:
                raise Error(
                    f"{graph}: no link is {link.direction!r:.20} and {link.weight!r:.20}; only {list(KINDS)}"
                )
            targets.setdefault(link.source, []).append((KINDS[link.direction, link.weight], link.target))
        for name, answers in things.items():
            if malformed := [fact for fact in answers if "," not in fact]:
                raise Error(f"{path}: {name}: expected a fact such as IsA,bird, not {malformed[0]!r:.40}")
            facts = {fact: Fact(*fact.split(",", 1)) for fact in answers}
            links: dict[str, Any] = {kind: {} for kind in KINDS.values()}
            for source in facts:
                for kind, target in targets.get(source, ()):
                    if target in facts:
                        links[kind][facts[source], facts[target]] = 1
            gold = (
                {"holds": [(facts[f],) for f in facts if _is_yes(f"{path}: {name}: {f}", answers[f])]}
                if isinstance(answers, dict)
                else None
            )
            yield Thing(name, with_article(name), list(facts.values()), **links, gold=gold)

    def above(self, case: Case, threshold: float = 0) -> Values:
        """The baseline: each answer by itself."""
        return {"holds": [key for key, score in case["fact_score"].items() if score > threshold]}


def with_article(noun: str) -> str:
    return f"{'an' if noun.lower().startswith(tuple('aeiou')) else 'a'} {noun}"


def _is_yes(place: str, answer: str) -> bool:
    if (word := answer.strip().lower()) not in ("yes", "no"):
        raise Error(f"{place}: expected yes or no, not {answer!r:.40}")
    return word == "yes"


def _decoded(path: str | Path, kind: Any) -> Any:
    try:
        return msgspec.json.decode(read_text(path), type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Error(f"{path}: {error}") from None
