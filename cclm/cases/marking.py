"""Any task's answer as spans and links on its words, which is what a page shows."""

from itertools import accumulate
from typing import Any

from cclm.cases.case import Case, Values
from cclm.cases.task import Task, labelled, token_bounds
from cclm.corpora import Relation, Sentence, Span
from cclm.errors import Error
from cclm.language.typed import Set


def marked(task: Task, case: Case, values: Values) -> Sentence:
    """A key with one span or token labels it, and a key with two links them. Scores are the potentials'."""
    if isinstance(decoded := task.decode(case, values), Sentence):
        return decoded
    words = case.tokens or ()
    starts = list(accumulate((len(word) + 1 for word in words), initial=0))
    spans: list[Span] = []
    links = []
    for name, keys in values.items():
        variable = case.spec.checked.tables[name]
        for key in labelled(case, name, keys):
            parts = list(zip(variable.axes, key))
            label = " ".join(member for axis, member in parts if axis.symbols) or name
            bounds = [_bounds(case, axis, member) for axis, member in parts if not axis.symbols]
            places = [(starts[start], starts[end] - 1) for start, end in bounds]
            score = case.shown_score(variable.over, key) if variable.over else {}
            if len(places) == 1:
                spans.append(Span(*places[0], label, score))
            links += [(places[0], place, label, score) for place in places[1:]]
    position = {(span.start, span.end): number for number, span in enumerate(spans)}
    for place in (place for link in links for place in link[:2] if place not in position):
        position[place] = len(spans)
        spans.append(Span(*place, "span"))
    relations = (Relation(position[head], position[child], z, extra) for head, child, z, extra in links)
    return Sentence(case.id, " ".join(words), tuple(spans), tuple(relations))


def _bounds(case: Case, axis: Set, member: Any) -> tuple[int, int]:
    bounds = token_bounds(case, axis, member)
    if bounds and 0 <= bounds[0] < bounds[1] <= len(case.tokens or ()):
        return bounds
    raise Error(
        f"example {case.id}: a page marks spans or tokens of the task's `tokens`, and a member of "
        f"'{axis.name}' is neither; write a .jsonl file, or use --show"
    )
