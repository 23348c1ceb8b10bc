"""Pretrained classifiers against direct calls of the same networks."""

import numpy as np
import pytest
from scipy.special import logsumexp

import cclm
from cclm.corpora import tagged_spans
from cclm.potentials import Entailment, Field, SequenceClassifier, TokenClassifier

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

TEXTS = [{"text": "Ada works for Tessel in Vienna."}, {"text": "New York"}]
TOPICS = "set Topic = {art, sport}\npotential score[Topic]\nvar topic over score\nmaximize score @ topic"
SPANS = (
    "set Span(start: int, end: int)\nset Type = {LOC, person}\npotential score[Span, Type]\nvar x over score"
)
WORDS = ["Kerrin", "works", "in", "Zürich", ",", "New", "York"]


def direct(folder, *texts, head="AutoModelForSequenceClassification"):
    encoded = transformers.AutoTokenizer.from_pretrained(folder)(*texts, return_tensors="pt")
    with torch.no_grad():
        return getattr(transformers, head).from_pretrained(folder)(**encoded).logits[0].numpy(), encoded


def tagged(folder, words):
    """The logits of each word's first piece, which holds the space before it."""
    logits, encoded = direct(
        folder, "".join(f" {word}" for word in words), head="AutoModelForTokenClassification"
    )
    spaces = np.cumsum([0, *(len(word) + 1 for word in words[:-1])])
    return logits[[encoded.char_to_token(int(at)) for at in spaces]]


def scored(text, supply, examples):
    return cclm.Model(cclm.parse(text), supply).cases(examples)


def test_labels_are_bound_by_name_and_the_rest_are_no_label(tiny):
    for case, example in zip(scored(TOPICS, {"score": SequenceClassifier(tiny("topics"))}, TEXTS), TEXTS):
        sport, other, art = direct(tiny("topics"), example["text"])[0]
        assert case["score"] == pytest.approx({("art",): art - other, ("sport",): sport - other}, abs=1e-4)


def test_labels_that_do_not_compete_keep_their_own_odds(tiny):
    case, _ = scored(TOPICS, {"score": SequenceClassifier(tiny("multi"), output="margin")}, TEXTS)
    sport, art = direct(tiny("multi"), TEXTS[0]["text"])[0]
    assert case["score"] == pytest.approx({("art",): art, ("sport",): sport}, abs=1e-4)


def test_a_label_that_the_model_lacks_is_refused(tiny):
    with pytest.raises(cclm.Error, match=r"has no label 'sports'.*`labels` maps"):
        scored(TOPICS, {"score": SequenceClassifier(tiny("topics"), labels={"sport": "sports"})}, TEXTS)


def test_entailment_is_against_contradiction(tiny):
    _, case = scored(TOPICS, {"score": Entailment(tiny("nli"), "It is about {0}.")}, TEXTS)
    entails, _, contradicts = direct(tiny("nli"), "New York", "It is about sport.")[0]
    assert case["score"]["sport",] == pytest.approx(entails - contradicts, abs=1e-4)


def test_a_long_text_is_not_cut(tiny):
    with pytest.raises(cclm.Error, match=r"example 1: the text has .* reads 1 to 128"):
        scored(TOPICS, {"score": SequenceClassifier(tiny("topics"))}, [{"text": "x y " * 100}])


def test_tokens_are_scored_by_their_first_piece(tiny):
    text = 'set Token\nset Tag = {O, "B-PER", "I-PER", LOC}\npotential score[Token, Tag]\nvar x over score'
    supply = {"score": TokenClassifier(tiny("tagger"), output="probability")}
    case, _, empty = scored(text, supply, [{"tokens": WORDS}, {"tokens": ["a", ""]}, {"tokens": []}])
    chances = torch.tensor(tagged(tiny("tagger"), WORDS)).softmax(1).numpy()
    for number, (inside, outside, begins_place, begins, inside_place) in enumerate(chances):
        found = [case["score"][number, tag] for tag in ("O", "B-PER", "I-PER", "LOC")]
        assert found == pytest.approx([outside, begins, inside, begins_place + inside_place], abs=1e-4)
    assert not empty["score"]


def test_a_tagger_finds_spans_or_scores_given_ones(tiny):
    logits, tagger = tagged(tiny("tagger"), WORDS), TokenClassifier(tiny("tagger"), labels={"person": "PER"})
    tags = np.array(["I-PER", "O", "B-LOC", "B-PER", "I-LOC"])[logits.argmax(1)].tolist()
    expected = [span for span, _ in tagged_spans(tags)]
    for supply in {"score": tagger}, {"Span": TokenClassifier(tiny("tagger")), "score": tagger}:
        assert scored(SPANS, supply, [{"tokens": WORDS}])[0]["Span"] == expected != []
    (case,) = scored(SPANS, {"Span": Field(), "score": tagger}, [{"tokens": WORDS, "Span": [[5, 7]]}])
    margins = logsumexp(logits[5:7, [0, 3]], 1) - logits[5:7, 1]
    assert case["score"][(5, 7), "person"] == pytest.approx(margins.mean(), abs=1e-4)


def test_a_tagger_reads_a_long_text_in_windows(tiny):
    text = "set Token\nset Tag = {PER, LOC}\npotential score[Token, Tag]\nvar x over score"
    words = np.random.default_rng(0).choice(["a", "in", "is"], 300).tolist()
    (case,) = scored(text, {"score": TokenClassifier(tiny("tagger"))}, [{"tokens": words}])
    assert len(case["Token"]) == 300
    for word, logits in (
        (0, tagged(tiny("tagger"), words[:126])[0]),
        (299, tagged(tiny("tagger"), words[-126:])[-1]),
    ):
        assert case["score"][word, "PER"] == pytest.approx(logsumexp(logits[[0, 3]]) - logits[1], abs=1e-4)
