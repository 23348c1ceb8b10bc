"""Variables whose labels are tags such as B-PER, which are also scored as the spans that they mark."""

from collections.abc import Iterable
from typing import NamedTuple

from cclm.cases.case import Key
from cclm.corpora.formats.conll import tagged_spans
from cclm.errors import Error
from cclm.language.typed import Table


class Tagging(NamedTuple):
    """Any axes besides these two tell sequences apart."""

    token_axis: int
    tag_axis: int
    outside: set[str]  # the symbol that marks no span

    def spans(self, keys: Iterable[Key]) -> set[object]:
        """A token with no tag, or with several, is in no span."""
        sequences: dict[Key, dict[int, str]] = {}
        for key in keys:
            rest = tuple(part for k, part in enumerate(key) if k not in (self.token_axis, self.tag_axis))
            tags, token, tag = sequences.setdefault(rest, {}), key[self.token_axis], key[self.tag_axis]
            tags[token] = "O" if token in tags or tag in self.outside else tag
        return {
            (rest, span)
            for rest, tags in sequences.items()
            for span in tagged_spans(tags.get(token, "O") for token in range(max(tags) + 1))
        }


def tagging_of(variable: Table) -> Tagging | None:
    given = [k for k, axis in enumerate(variable.axes) if axis.given]
    for k, axis in enumerate(variable.axes):
        tags = set(filter(_marks_a_span, axis.symbols or ()))
        outside = set(axis.symbols or ()) - tags
        # A lone B, as in {A, B}, is only a name.
        if given and len(outside) <= 1 and (len(tags) > 1 or (tags and outside == {"O"})):
            return Tagging(given[-1], k, outside)
    return None


def _marks_a_span(symbol: str) -> bool:
    try:
        return bool(tagged_spans([symbol]))
    except Error:
        return False
