"""A corpus whose labels are not the task's trains no model in silence."""

from dataclasses import replace
from pathlib import Path

import pytest

import cclm
from cclm.corpora import Relation, Sentence, Span, read_corpus
from cclm.model import Recipe

CORPUS = read_corpus(Path(__file__).parents[2] / "examples/opinions/train.jsonl")


def renamed(spans=(), relations=()):
    def each(parts, names):
        return tuple(replace(part, label=dict(names).get(part.label, part.label)) for part in parts)

    return [replace(s, spans=each(s.spans, spans), relations=each(s.relations, relations)) for s in CORPUS]


def model(recipe):
    if "transformer" in recipe:
        pytest.importorskip("transformers")
    return Recipe.load(recipe).model()


@pytest.mark.parametrize(
    ("recipe", "corpus", "message"),
    [
        ("opinion", renamed({"holder": "Holder"}), "'Holder' must be spelled 'holder'.*Holder=holder"),
        ("opinion", [*CORPUS, *renamed(relations={"target": "TARGET"})], "'TARGET' must be spelled"),
        (
            "opinion",
            renamed({"holder": "source"}, {"holder": "source"}),
            "no span is 'holder'.*source=holder",
        ),
        ("opinion", renamed(relations={"holder": "felt_by"}), "no relation is 'holder'.*felt_by"),
        ("opinion", renamed({"opinion": "cue"}), "no span is 'opinion'"),
        ("opinion-transformer", renamed({"target": "targets"}), "no span is 'target'"),
        ("review-joint", renamed({"target": "feature"}), "no span is 'target'.*feature=target"),
        ("review-factor-graph", renamed({"target": "Target"}), "'Target' must be spelled"),
        (
            "opinion",
            [
                replace(s, relations=tuple(Relation(r.child, r.head, r.label) for r in s.relations))
                for s in CORPUS
            ],
            "points to its opinion, but must start from it",
        ),
        (
            "opinion-polarity-transformer",
            [Sentence(z, "So.", (Span(0, 2, "opinion", {"polarity": z}),)) for z in ("Positive", "neg")],
            "no polarity is 'negative'.*'neg'",
        ),
    ],
    ids=range(10),
)
def test_labels_that_stand_for_the_tasks_are_refused(recipe, corpus, message):
    with pytest.raises(cclm.Error, match=message):
        model(recipe).fit(corpus)


def test_further_labels_are_counted_in_a_warning(caplog):
    task, first = Recipe.load("opinion").task, CORPUS[0]
    corpus = [replace(first, spans=(*first.spans, Span(0, 1, "negation"))), *CORPUS[1:]]
    task.check_training(task.cases(cclm.load("opinion"), task.prepare(corpus)))
    assert caplog.messages == ["training leaves out each span that is 'negation' (1)"]


@pytest.mark.parametrize(
    ("task", "suffix", "label"),
    [
        ("citations", "txt", "author"),
        ("events", "tsv", "BEFORE"),
        ("relations", "json", "Peop"),
        ("roles", "conllu", "ARG0"),
    ],
)
def test_the_other_tasks_refuse_another_letter_case(task, suffix, label, tmp_path):
    text = (Path(__file__).parents[2] / f"examples/tasks/{task}-train.{suffix}").read_text(encoding="utf-8")
    (path := tmp_path / f"train.{suffix}").write_text(text.replace(label, label.swapcase()), encoding="utf-8")
    recipe = Recipe.load(task, {"corpus": False} if task == "relations" else {})
    with pytest.raises(cclm.Error, match=f"'{label.swapcase()}', which is not in"):
        recipe.model().fit(recipe.task.read(path))
