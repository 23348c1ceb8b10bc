"""The labels of opinions, and a corpus's annotation in those terms."""

from collections.abc import Iterable
from functools import cached_property

from cclm.text import Bounds, Item, Passage

LABELS = ("opinion", "target", "holder")
ROLES = LABELS[1:]
RELATIONS = {"target": "IS-ABOUT", "holder": "IS-FROM"}

Label = tuple[Bounds, str]
Link = tuple[Bounds, str, Bounds]  # opinion, role, argument


class OpinionPassage(Passage):
    """A passage with the corpus's opinions, if it has any."""

    @cached_property
    def gold(self) -> tuple[list[Label], list[Link]]:
        """The corpus's annotation, widened to whole tokens."""
        labels, links = self._annotation
        bounds = {span: tokens for span, _ in labels if (tokens := self.in_tokens(span))}
        return (
            [(bounds[span], label) for span, label in labels if span in bounds],
            [(bounds[o], role, bounds[a]) for o, role, a in links if o in bounds and a in bounds],
        )

    @cached_property
    def gold_items(self) -> dict[str, set[Item]]:
        return items(*self._annotation)

    @property
    def _annotation(self) -> tuple[list[Label], list[Link]]:
        labels = [
            ((span.start, span.end), span.label) for span in self.sentence.spans if span.label in LABELS
        ]
        links = [
            ((o.start, o.end), role, (a.start, a.end))
            for o, role, a in self.sentence.links()
            if role in ROLES
        ]
        return labels, links


def items(labels: Iterable[Label], links: Iterable[Link]) -> dict[str, set[Item]]:
    """What the metrics compare, for each kind of span and of relation."""
    found: dict[str, set[Item]] = {name: set() for name in (*LABELS, *RELATIONS.values())}
    for span, label in labels:
        found[label].add(span)
    for opinion, role, argument in links:
        found[RELATIONS[role]].add(opinion + argument)
    return found
