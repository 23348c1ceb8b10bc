"""The opinion specification said in other ways. All have the same optimum."""

import re
from typing import Any, NamedTuple

from cclm import files
from cclm.support import bundled

NEW_NAMES = {
    **{"entity_weight": "mix", "max_targets": "fan_out", "max_opinions": "fan_in", "Label": "Sort"},
    **{"Role": "Slot", "Span": "Piece", "entity": "prior", "relation": "bond", "implicit": "gap"},
    **{"label": "kind", "link": "tie", "unstated": "vacant", "opinion": "verb", "target": "theme"},
    **{"holder": "agent", "none": "other", "uniqueness": "c1", "non_overlap": "c2", "few_arguments": "c3"},
    **{"linked_or_unstated": "c4", "argument_is_linked": "c5", "linked_is_opinion": "c6"},
    **{"s": "u", "t": "v", "z": "k", "o": "head", "r": "slot", "a": "tail"},
}

_EDIT = """extends "opinion"
set Used = {{opinion, target, holder}}

constraint non_overlap:
    for s in Span, t in Span if {pairs}:
        {apart}

constraint linked_is_opinion:
    for {links}:
        {linked}
"""
_EACH_LABEL = "for y in Used, z in Used:\n            "


class Rephrasing(NamedTuple):
    text: str
    names: dict[str, str]

    def translate(self, value: Any) -> Any:
        """An instance, or params, in this file's names."""
        if isinstance(value, dict):
            return {self.translate(key): self.translate(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.translate, value))
        return self.names.get(value, value)


def rephrasings() -> dict[str, Rephrasing]:
    original = files.read_text(bundled.locate("opinion", "constraints"))
    head, *constraints = re.split(r"(?m)^(?=constraint )", original)
    edits = {
        "with `not (a and b)`": _EDIT.format(
            pairs="s < t and overlaps(s, t)",
            apart=_EACH_LABEL + "not (label[s, y] and label[t, z])",
            links="(o, r, a) in link",
            linked="not (link[o, r, a] and not label[o, opinion])",
        ),
        "with `a + b <= 1`": _EDIT.format(
            pairs="overlaps(t, s) and s != t",
            apart=_EACH_LABEL + "label[s, y] + label[t, z] <= 1",
            links="o in Span, r in Role, a in Span",
            linked="link[o, r, a] <= label[o, opinion]",
        ),
        "with sums over the used labels": _EDIT.format(
            pairs="s < t and s.start < t.end and t.start < s.end",
            apart="sum(label[s, z] for z in Used) + sum(label[t, z] for z in Used) <= 1",
            links="o in Span, r in Role",
            linked="any(link[o, r, a] for a in Span) -> label[o, opinion]",
        ),
    }
    return {
        "as bundled": Rephrasing(original, {}),
        "every name changed": Rephrasing(
            re.sub(r"\w+", lambda m: NEW_NAMES.get(m[0], m[0]), original), NEW_NAMES
        ),
        "constraints in reverse order": Rephrasing("\n".join([head, *reversed(constraints)]), {}),
        **{name: Rephrasing(text, {}) for name, text in edits.items()},
    }
