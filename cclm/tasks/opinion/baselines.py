"""Yang and Cardie's pipelines: the CRF chooses the spans, and only then are they linked."""

from cclm.cases import Case, Values
from cclm.potentials import Lattice, apart
from cclm.tasks.opinion.annotation import LABELS, ROLES, Label, Link
from cclm.tasks.opinion.phrases import patterned
from cclm.text import Bounds


def tagged(case: Case, n_best: int = 1) -> Values:
    """The spans of the best tagging, and those of the next best that overlap none taken before."""
    labels: dict[Bounds, str] = {}
    for start, end, label, _ in case.outputs.last(Lattice).best_spans(n_best).tolist():
        labels.setdefault((start, end), LABELS[label])
    return {"label": [(span, labels[span]) for span in apart(dict.fromkeys(labels, 0))], "link": []}


def adjacent(case: Case, n_best: int = 1) -> Values:
    """Link each argument to its nearest opinion."""
    opinions, arguments = _spans(case, n_best)
    links = [
        (min(opinions, key=lambda o: max(o[0] - a[1], a[0] - o[1])), role, a)
        for a, role in arguments
        if opinions
    ]
    return _values(opinions, links)


def syntactic(case: Case, n_best: int = 1) -> Values:
    """Link the pairs that one of the dependency patterns joins."""
    opinions, arguments = _spans(case, n_best)
    links = {
        (opinion, role, argument)
        for opinion in opinions
        for role, token in patterned(case.example, opinion)
        for argument, label in arguments
        if label == role and argument[0] <= token < argument[1]
    }
    return _values(opinions, sorted(links))


def classified(case: Case, n_best: int = 1) -> Values:
    """Link the pairs that the link classifier accepts. An unlinked opinion stays if a role is unstated."""
    opinions, arguments = _spans(case, n_best)
    relation, implicit, least = case["relation"], case["implicit"], case.tables["implicit"].threshold
    links = [(o, role, a) for o in opinions for a, role in arguments if relation.get((o, role, a), 0) > 0]
    return _values(
        [o for o in opinions if any(implicit.get((o, role), least) > least for role in ROLES)], links
    )


def _spans(case: Case, n_best: int) -> tuple[list[Bounds], list[Label]]:
    labels = sorted(tagged(case, n_best)["label"])
    opinions = [span for span, label in labels if label == "opinion"]
    return opinions, [(span, label) for span, label in labels if label in ROLES]


def _values(opinions: list[Bounds], links: list[Link]) -> Values:
    return {"label": [(span, "opinion") for span in opinions], "link": links}
