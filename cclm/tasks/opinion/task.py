"""Opinion extraction as a `Task`: corpora and plain text in, annotated sentences out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cclm import Error
from cclm.cases import Case, SentenceTask, Values
from cclm.corpora import Relation, Sentence, Span, read_corpus
from cclm.counts import Counts, Score, exact
from cclm.tasks.opinion.annotation import (
    LABELS,
    RELATIONS,
    ROLES,
    Label,
    Link,
    OpinionPassage,
    check_labels,
    items,
    polarities,
)
from cclm.tasks.opinion.graph_metrics import graph_ceiling, graph_counts
from cclm.tasks.opinion.paper import PaperFeatures
from cclm.text import overlap, parsed, split_long


def has_opinion(passage: OpinionPassage) -> bool:
    return any(span.label == "opinion" for span in passage.sentence.spans)


@dataclass(eq=False)
class OpinionTask(SentenceTask):
    spacy_model: str = "en_core_web_sm"
    lexicon: str | None = None  # the path of the Subjectivity Lexicon, for the paper's features
    more_words: bool = False  # the wider word classes
    headline: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.settings = {"opinion sentences": has_opinion}
        paper = PaperFeatures(self.lexicon)
        self.paper_token_features, self.paper_link_features = paper.tokens, paper.links
        self.paper_unstated_features = paper.unstated

    def read(self, path: str | Path) -> Iterable[Sentence]:
        sentences = [each for record in read_corpus(path) for each in split_long(record)]
        labels = sorted({span.label for sentence in sentences for span in sentence.spans})
        if "opinion" not in labels:
            hint = f"; it has {', '.join(labels[:8])}, which `cclm convert --rename` can change"
            raise Error(f"{path}: no span is labelled 'opinion'{hint if labels else ''}")
        return sentences

    def passages(self, sentences: Sequence[Sentence]) -> Iterator[OpinionPassage]:
        trees = parsed(sentences, self.spacy_model)
        return (OpinionPassage(tree, own.tokens, self.more_words) for tree, own in zip(trees, sentences))

    def gold(self, example: OpinionPassage) -> Values:
        return dict(zip(("label", "link"), example.gold))

    def cases(self, spec: Any, examples: Iterable[Any], gold: Any = None, first: int = 1) -> list[Case]:
        cases = super().cases(spec, examples, gold, first)
        for case in cases if gold is None and "polarity" in spec.checked.tables else ():
            known = spec.checked.tables["polarity"].axes[1].symbols
            case.gold = {**(case.gold or {}), "polarity": list(polarities(case.example, known))}
        return cases

    def check_training(self, cases: Sequence[Case]) -> None:
        sentences = [case.example.sentence for case in cases]
        labels = [span.label for each in sentences for span in each.spans]
        check_labels("span", labels, LABELS, needed=["opinion"])
        relations = (relation.label for each in sentences for relation in each.relations)
        check_labels("relation", relations, ROLES, needed=[role for role in ROLES if role in labels])
        if table := cases[0].spec.checked.tables.get("polarity"):
            said = (span.extra.get("polarity") for each in sentences for span in each.spans)
            known = table.axes[1].symbols or ()
            check_labels("polarity", (str(each).lower() for each in said if each), known)

    def decode(self, case: Case, values: Values) -> Sentence:
        """The sentence with the predicted spans and relations, each with its `score`, in place of its own."""
        passage, (labels, links) = case.example, _found(values)
        position = {label: index for index, label in enumerate(labels)}
        said = {(span, "opinion"): {"polarity": z} for span, z in values.get("polarity", ())}
        places = [passage.in_characters(span) for span, _ in labels]
        spans = [
            Span(a, b, key[1], {**said.get(key, {}), **case.shown_score("entity", key)})
            for (a, b), key in zip(places, labels)
        ]
        relations = [
            Relation(
                position[o, "opinion"], position[a, role], role, case.shown_score("relation", (o, role, a))
            )
            for o, role, a in links
        ]
        return replace(passage.sentence, spans=tuple(spans), relations=tuple(relations))

    def counts(self, case: Case, values: Values) -> Counts:
        """In characters, against the corpus's own spans, as `cclm evaluate` counts."""
        passage, (labels, links) = case.example, _found(values)
        place = passage.in_characters
        found = items([(place(s), z) for s, z in labels], [(place(o), r, place(a)) for o, r, a in links])
        gold = passage.gold_items
        counts = {
            metric: match(gold[kind], found[kind]) if gold[kind] or found[kind] else _NOTHING
            for metric, match, kind in _METRICS
        }
        if "polarity" in case.spec.checked.tables:
            counts[GRAPH] = graph_counts(passage.sentence, self.decode(case, values))
        return counts

    def count_candidates(self, case: Case) -> Counts:
        """An opinion has one polarity and may lack arguments, so all candidates at once are no ceiling."""
        counts = dict(super().count_candidates(case))
        if GRAPH in counts:
            counts[GRAPH] = graph_ceiling(case.example.sentence, self.decode(case, case.candidates()))
        return counts


GRAPH = "sentiment graph"
_NOTHING = Score()
_METRICS = [
    (f"{match.__name__} {kind}", match, kind)
    for match in (overlap, exact)
    for kind in (*LABELS, *RELATIONS.values())
]


def _found(values: Values) -> tuple[list[Label], list[Link]]:
    """The ends of a link are labelled spans, even under a specification that has no labels."""
    links = sorted(values.get("link", ()))
    labels = {key for key in values.get("label", ()) if key[1] in LABELS}
    labels.update(end for o, role, a in links for end in ((o, "opinion"), (a, role)))
    return sorted(labels), links
