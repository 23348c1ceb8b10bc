"""Nesting, polarity and neighbours, as far as they need no PyTorch."""

import itertools
import json
import math
import subprocess
import sys

import numpy as np
import pytest

import cclm
from cclm.corpora import Relation, Sentence, Span, read_corpus, segmentation, write_corpus
from cclm.model import Recipe
from cclm.potentials import apart
from cclm.potentials.transformer.beliefs import START, STOP, Pointed
from cclm.potentials.transformer.potential import MAX_WORDS
from cclm.tasks.opinion.graph_metrics import graph_ceiling, graph_score
from cclm.tasks.opinion_transformer import OpinionTransformerTask
from tests.corpora.test_mpqa import FIRST, SECOND, links, write_mpqa

TEXT = "I really do not like the old room"


def opinion(expression, target=(), holder=(), polarity="Negative", text=TEXT):
    def field(parts):
        return [list(parts), [f"{text.index(part)}:{text.index(part) + len(part)}" for part in parts]]

    spans = {"Source": field(holder), "Target": field(target), "Polar_expression": field(expression)}
    return {**spans, "Polarity": polarity, "Intensity": "Strong"}


@pytest.fixture
def semeval(tmp_path):
    def read(*opinions, text=TEXT):
        (tmp_path / "in.json").write_text(
            json.dumps([{"sent_id": "r-1", "text": text, "opinions": opinions}])
        )
        return read_corpus(tmp_path / "in.json")

    return read


def test_semeval_survives_json_lines_with_its_discontinuous_spans(semeval, tmp_path):
    opinions = [
        opinion(["really", "not like"], ["the", "room"], ["I"]),
        opinion(["old"], ["the"], polarity="Positive"),
        opinion(["old"], ["room"]),
    ]
    write_corpus(semeval(*opinions), tmp_path / "own.jsonl")
    write_corpus(read_corpus(tmp_path / "own.jsonl"), tmp_path / "out.json", "semeval")
    assert json.loads((tmp_path / "out.json").read_text()) == [
        {"sent_id": "r-1", "text": TEXT, "opinions": opinions}
    ]


def test_a_sentence_that_was_cut_up_is_written_whole(semeval, tmp_path):
    text = f"We came late. {TEXT}"
    opinions = [opinion(["really", "not like"], ["room"], text=text)]
    cut = list(segmentation.split(semeval(*opinions, text=text)))
    assert len(cut) == 2
    write_corpus(cut, tmp_path / "out.json", "semeval")
    assert json.loads((tmp_path / "out.json").read_text()) == [
        {"sent_id": "r-1", "text": text, "opinions": opinions}
    ]


def test_only_predicted_spans_are_widened_to_words(tmp_path):
    spans = Span(3, 8, "opinion", {"score": 0.9}), Span(3, 8, "opinion")
    write_corpus([Sentence("1", "So great.An end", spans)], tmp_path / "out.json", "semeval")
    (record,) = json.loads((tmp_path / "out.json").read_text())
    assert [each["Polar_expression"][0] for each in record["opinions"]] == [["great.An"], ["great"]]


@pytest.mark.parametrize("gaps", [3, [[2]], [[2, 1]], [[0, 2]], [[1, 9]], [["a", "b"]], [[1.5, 2]]])
def test_wrong_gaps_are_named(gaps, tmp_path):
    span = {"start": 0, "end": 5, "label": "opinion", "gaps": gaps}
    with pytest.raises(cclm.Error, match="sentence '1': \"gaps\" must"):
        write_corpus([cclm.corpora.from_dict({"text": TEXT, "spans": [span]})], tmp_path / "out", "semeval")


@pytest.mark.parametrize(
    ("guess", "precision", "recall"),
    [
        ([opinion(["really", "not like"], ["the old room"], ["I"])], 1, 1),
        ([opinion(["really do not like"], ["room"], ["I"])], (3 / 4 + 1 + 1) / 3, (1 + 1 / 3 + 1) / 3),
        ([opinion(["do"], ["the old room"], ["I"])], 0, 0),
        ([opinion(["really", "not like"], ["the old room"])], 0, 0),
        ([opinion(["really", "not like"], ["the old room"], ["I"], "Positive")], 0, 0),
        ([opinion(["like"], ["the old room"], ["I"]), opinion(["old"])], 1 / 2, (1 / 3 + 1 + 1) / 3),
        ([], 0, 0),
    ],
)
def test_sentiment_graph_scores(semeval, guess, precision, recall):
    score = graph_score(semeval(opinion(["really", "not like"], ["the old room"], ["I"])), semeval(*guess))
    assert (score.precision, score.recall) == pytest.approx((precision, recall))


def test_the_ceiling_of_a_graph_gives_part_credit_and_may_drop_an_argument():
    text = "I found it very nice"
    gold = Sentence("1", text, (Span(11, 20, "opinion", {"polarity": "positive"}),))
    candidates = Sentence(
        "1", text, (Span(0, 1, "holder"), Span(16, 20, "opinion")), (Relation(1, 0, "holder"),)
    )
    assert graph_ceiling(gold, candidates).recall == pytest.approx((1 + 1 + 0.5) / 3)


def test_mpqa_keeps_what_the_paper_discards(tmp_path):
    write_mpqa(tmp_path)
    plain, nested, beside = (read_corpus(tmp_path, keep) for keep in ([], ["nested"], ["neighbours"]))
    assert set(links(nested[0])) - set(links(plain[0])) == {("is glad", "target", "Bo loves tea")}
    assert [each.text for each in beside] == [f"{FIRST} {SECOND}"] * 2
    assert [each.text[slice(*each.extra["focus"])] for each in beside] == [FIRST, SECOND]
    assert links(beside[0]) == links(plain[0])
    assert set(links(beside[1])) - set(links(plain[1])) == {("agree", "target", "Bo loves tea")}

    task, spec = OpinionTransformerTask(report=["nested", "neighbours"]), cclm.load("opinion")
    for sentence, kind, other in (nested[0], "nested", "neighbours"), (beside[1], "neighbours", "nested"):
        (case,) = task.cases(spec, task.prepare([sentence]))
        assert task.counts(case, case.gold)[f"exact {kind}"] == (1, 1, 1, 1)
        assert task.counts(case, case.gold)[f"exact {other}"] == (0, 0, 0, 0)
        assert task.counts(case, {})[f"exact {kind}"] == (0, 0, 0, 1)


def test_opinion_role_rows_have_inclusive_ends(tmp_path):
    path, words = tmp_path / "orl.json", ["The", "vet", "had", "banned", "it"]
    path.write_text(json.dumps({"sentences": words, "orl": [[2, 3, 0, 1, "AGENT"], [2, 3, 4, 4, "TARGET"]]}))
    assert links(*read_corpus(path)) == [("had banned", "holder", "The vet"), ("had banned", "target", "it")]
    path.write_text(json.dumps({"sentences": words, "orl": [[2, 3, 4, 5, "TARGET"]]}))
    with pytest.raises(cclm.Error, match=r'orl.json:1: "orl" has \[2, 3, 4, 5'):
        read_corpus(path)


def solve(name, labels, scores, params=None, **tables):
    """`labels` gives each span its one label. The answer's links, in spans."""
    spans = list(labels)
    instance = {
        "Span": [{"start": start, "end": end} for start, end in spans],
        "entity": [
            [i, z, p] for i, span in enumerate(spans) for z, p in ((labels[span], 0.4), ("none", 0.3))
        ],
        "relation": [[spans.index(o), labels[a], spans.index(a), score] for (o, a), score in scores.items()],
        "implicit": [],
        **tables,
    }
    answer = cclm.load(name).solve(instance, params)
    return {(spans[o], spans[a]) for o, _, a in answer["link"]}, answer


def test_a_target_may_hold_an_opinion_but_not_a_reading_of_itself():
    denied, clause, bo, hates, cats, shorter = (1, 2), (2, 6), (3, 4), (4, 5), (5, 6), (2, 4)
    labels = {denied: "opinion", hates: "opinion", bo: "holder", clause: "target", cats: "target"}
    right = {(denied, clause): 0.9, (hates, bo): 0.9, (hates, cats): 0.9}
    assert solve("opinion-nested", labels, right)[0] == set(right)
    assert solve("opinion", labels, right)[0] == {(hates, bo), (hates, cats)}
    for wrong, label, link in [
        (shorter, "target", (denied, shorter)),
        ((0, 3), "holder", (hates, (0, 3))),
        ((5, 8), "target", (hates, (5, 8))),
        ((2, 7), "target", (hates, (2, 7))),
    ]:
        assert solve("opinion-nested", {**labels, wrong: label}, {**right, link: 0.1})[0] == set(right)


def test_opinions_and_only_opinions_have_one_polarity():
    rows = [[i, z, p] for i in range(2) for z, p in (("positive", 0.2), ("negative", 0.8))]
    labels = {(0, 1): "opinion", (1, 2): "target"}
    _, answer = solve("opinion-polarity", labels, {((0, 1), (1, 2)): 0.5}, sentiment=rows)
    assert answer["polarity"] == [(0, "negative")]


@pytest.mark.parametrize(
    ("linked", "alone", "expected"), [(0.4, 0.1, "linked"), (0.1, 0.4, "alone"), (0.25, 0.25, "dropped")]
)
def test_with_polarity_only_a_likely_whole_tuple_pays(linked, alone, expected):
    found, answer = solve(
        "opinion-polarity",
        {(0, 1): "opinion", (1, 2): "target"},
        {((0, 1), (1, 2)): linked},
        implicit=[[0, "target", alone], [0, "holder", 0.4]],
        sentiment=[[0, "positive", 1]],
    )
    assert ("linked" if found else "alone" if answer["polarity"] else "dropped") == expected


@pytest.mark.parametrize(("linked", "alone", "kept"), [(0.1, 0.32, True), (0.1, 0.2, False), (0, 0.4, False)])
def test_a_needed_target_inherits_the_chance_of_having_none(linked, alone, kept):
    """The opinion's probability is 0.4, so the tuple's is 0.4 * linked / (0.4 - alone), against 0.3."""
    found, answer = solve(
        "opinion-polarity",
        {(0, 1): "opinion", (1, 2): "target"},
        {((0, 1), (1, 2)): linked},
        {"needs_target": 1},
        implicit=[[0, "target", alone], [0, "holder", 0.4]],
        sentiment=[[0, "positive", 1]],
    )
    assert len(found) == len(answer["polarity"]) == kept


@pytest.mark.parametrize(("between", "learned"), [("target", (0, 2)), (None, (0, 4))])
def test_a_discontinuous_span_is_learned_without_an_argument_in_its_gap(between, learned):
    spans = [Span(0, 17, "opinion", {"gaps": [[9, 16]]}), *([Span(10, 15, between)] if between else [])]
    task = OpinionTransformerTask()
    (passage,) = task.prepare([Sentence("1", "Very nice hotel !", tuple(spans))])
    assert task.gold(passage)["label"][0] == (learned, "opinion")


def test_an_argument_lies_outside_only_if_none_lies_inside():
    far, o, near = (0, 1), (5, 6), (6, 7)
    labels = {far: "target", o: "opinion", near: "target", (1, 2): "opinion"}

    def found(inside, penalty=0):
        scores = {(o, far): 0.5, (o, near): inside, ((1, 2), near): 0.9}
        return solve(
            "opinion-neighbours", labels, scores, {"distance_penalty": penalty}, outside=[[0, 1], [3, 1]]
        )[0]

    assert (found(0.6), found(0.4), found(0.4, penalty=0.1)) == ({(o, near)}, {(o, far)}, {(o, near)})


@pytest.mark.parametrize("trust", [[1], [0.1, 0.3]])
def test_span_probabilities_follow_their_definition(trust):
    logits = np.random.default_rng(0).normal(size=(6, 2, len(trust), 3))
    p, pointed, expected = 1 / (1 + np.exp(-logits)), Pointed(logits, np.array(trust)), {}
    for (start, end), z in itertools.product(itertools.combinations(range(7), 2), range(2)):
        stops = p[end - 1, z, :, STOP] if end < 6 else 1
        each = p[start, z, :, START] * math.prod(1 - p[start : end - 1, z, :, STOP]) * stops
        expected[(start, end), z] = np.average(each, weights=trust)
    assert pointed.absent() == pytest.approx(np.average(math.prod(1 - p[..., START]), 1, trust))
    assert {(s, z): pointed.probabilities(s)[z] for s, z in expected} == pytest.approx(expected)
    assert set(pointed.above(0.1)) == {key for key, value in expected.items() if value > 0.1}
    assert apart({(0, 2): 0.8, (1, 3): 0.9, (3, 4): 0.5, (5, 6): 0.2}, 0.3) == [(1, 3), (3, 4)]


def test_words_in_any_script():
    (passage,) = OpinionTransformerTask().prepare([Sentence("1", "L'hôtel\u00a0e\u0301tait 很好! बहुत अच्छा")])
    assert passage.words == ["L", "'", "hôtel", "e\u0301tait", "很", "好", "!", "बहुत", "अच्छा"]


def test_without_pytorch_the_recipe_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(cclm.Error, match=r"pip install 'cclm\[transformer\]'"):
        Recipe.load("opinion-transformer")


def test_pytorch_is_not_imported_until_it_is_used():
    code = "import sys, cclm.potentials, cclm.tasks.opinion_transformer; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("words", [1001, MAX_WORDS, MAX_WORDS + 1])
def test_only_a_sentence_that_a_transformer_refuses_is_cut(tmp_path, words):
    task, text, seen = OpinionTransformerTask(), " ".join(["word"] * words), []
    write_corpus([Sentence("s", text)], tmp_path / "a.jsonl")
    read = [each.text for each in task.read_new(tmp_path / "a.jsonl")]
    (joined,) = task.predict_each(lambda some: seen.extend(some) or some, [text])
    assert read == [each.text for each in seen]
    assert (" ".join(read), joined.text, len(read) > 1) == (text, text, words > MAX_WORDS)


def test_a_long_record_with_its_neighbours_keeps_its_focus(tmp_path):
    before = "We came " + "very " * 80 + "late. "
    record = Sentence("s", before + TEXT, extra={"focus": [len(before), len(before + TEXT)]})
    write_corpus([record], tmp_path / "a.jsonl")
    found = OpinionTransformerTask(neighbours=True).read_new(tmp_path / "a.jsonl")
    assert [each.text[slice(*each.extra["focus"])] for each in found] == [TEXT]
