"""Subjective phrases (labelled `opinion`) and targets, without the links between them."""

from collections.abc import Sequence
from dataclasses import dataclass

from cclm.cases import Case, Values
from cclm.counts import Counts, exact
from cclm.tasks.opinion import LABELS, OpinionPassage, OpinionTask, check_labels
from cclm.tasks.reviews.factor_graph import Sampled
from cclm.tasks.reviews.features import KINDS
from cclm.tasks.reviews.joint import sample_jointly
from cclm.text import overlap


@dataclass(eq=False)
class ReviewTask(OpinionTask):
    headline = ("exact opinion", "exact target")

    def __post_init__(self) -> None:
        self.settings = {}

    def gold(self, example: OpinionPassage) -> Values:
        return {"label": [(span, kind) for span, kind in example.gold[0] if kind in KINDS]}

    def check_training(self, cases: Sequence[Case]) -> None:
        labels = (span.label for case in cases for span in case.example.sentence.spans)
        check_labels("span", labels, LABELS, needed=KINDS)

    def counts(self, case: Case, values: Values) -> Counts:
        """In a partial match, as in the paper, all the predictions that touch one gold span count as one."""
        whole, partial = {}, {}
        for kind in KINDS:
            gold = case.example.gold_items[kind]
            found = {case.example.in_characters(span) for span, label in values["label"] if label == kind}
            whole[f"exact {kind}"] = exact(gold, found)
            right, predicted, touched, total = overlap(gold, found)
            partial[f"partial {kind}"] = touched, touched + predicted - right, touched, total
        return {**whole, **partial}

    def pipeline(self, case: Case, first: str) -> Values:
        """A baseline of `FactorGraph`: one kind of span is predicted, and then the other."""
        return case.outputs.last(Sampled).pipelines[first]

    def given(self, case: Case, known: str, without: str | None = None) -> Values:
        """A baseline of `FactorGraph`: the other kind of span, when this kind is read from gold."""
        values = case.outputs.last(Sampled).given[known, f"without {without}" if without else "second"]
        return {"label": [(span, kind) for span, kind in values["label"] if kind != known]}

    def sampled(self, case: Case, sweeps: int, temperature: float) -> Values:
        """A baseline of the joint model: MCMC in place of exact inference."""
        return sample_jointly([case], sweeps, temperature)[0][0]
