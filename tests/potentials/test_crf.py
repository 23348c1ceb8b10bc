import numpy as np
import pytest
import sklearn_crfsuite

import cclm
from cclm.potentials import CRF, Lattice, SpanCRF

TAGS = cclm.parse("""
set Tag = {noun, verb, other}
set Token
potential emit[Token, Tag]
potential move[Token, Tag, Tag]
var tag over emit
maximize emit @ tag + sum(move[t, a, b] * (tag[t - 1, a] and tag[t, b]) for (t, a, b) in move)
constraint one:
    for t in Token:
        sum(tag[t, z] for z in Tag) == 1
""")
SPANS = cclm.parse("""
set Label = {none, city}
set Span(start: int, end: int)
potential score[Span, Label]
var label over score
maximize score @ label
constraint one:
    for s in Span:
        sum(label[s, z] for z in Label) == 1
""")
TEXTS = ["dogs bark", "the dogs\nrun bark", "run the bark", "dogs run the dogs", "bark"]
RIGHT = ["noun verb", "other noun verb", "verb other noun", "noun verb other noun", "verb"]


def features(text):
    return [{"word": word, "length": len(word) / 4} for word in text.split(" ")]


def trained(output):
    gold = [{"tag": list(enumerate(tags.split()))} for tags in RIGHT]
    return cclm.Model(TAGS, {"emit": CRF(features, output, c1=0, transitions="move")}).fit(TEXTS, gold)


@pytest.fixture(scope="module")
def crfsuite():
    crf = sklearn_crfsuite.CRF(c1=0, c2=1.0, max_iterations=100, all_possible_transitions=True)
    return crf.fit(list(map(features, TEXTS)), [tags.split() for tags in RIGHT])


def test_marginals_are_crfsuites(crfsuite):
    (case,) = trained("probability").cases(["bark the cats run"])
    for token, row in enumerate(crfsuite.predict_marginals_single(features("bark the cats run"))):
        assert {tag: case["emit"][token, tag] for tag in row} == pytest.approx(row, abs=1e-4)


def test_margins_and_transitions_solve_to_viterbi(crfsuite):
    texts = ["bark the cats run", "the bark bark", "cats"]
    for text, found in zip(texts, trained("margin").predict(texts)):
        assert [tag for _, tag in found["tag"]] == crfsuite.predict_single(features(text))


def test_a_token_without_a_gold_tag_is_named():
    with pytest.raises(cclm.Error, match="emit: example 1: gold has no tag for token 1"):
        cclm.Model(TAGS, {"emit": CRF(features)}).fit(["a b"], [{"tag": [(0, "noun")]}])


def city_model(**options):
    return cclm.Model(SPANS, {"score": SpanCRF(features, c2=0.01, default="none", **options)})


def test_spans_are_learned_and_gold_is_completed():
    texts = ["in New York now", "to Paris now", "now in Paris"]
    gold = [{"label": [(span, "city")]} for span in [(1, 3), (1, 2), (2, 3)]]
    model = city_model(n_best=1, candidates=lambda text: [(0, 1)]).fit(texts, gold)
    assert model.predict(["to New York"]) == [{"label": [((0, 1), "none"), ((1, 3), "city")]}]
    (case,) = model.cases(["to New York"], [{"label": [((1, 3), "city"), ((2, 3), "city")]}])
    line = case.to_dict()
    assert (sorted(line["gold"]["label"]), line["missed"]) == ([[0, "none"], [1, "city"]], {"label": 1})


def test_gold_spans_that_tags_cannot_hold_are_counted(caplog):
    city_model().fit(["in New York"], [{"label": [((0, 1), "city"), ((1, 3), "city")]}])
    assert not caplog.text
    city_model().fit(["in New York"], [{"label": [((1, 3), "city"), ((2, 3), "city")]}])
    assert "does not learn 1 gold spans" in caplog.text


@pytest.mark.parametrize(("jackknife", "remembered"), [(0, True), (2, False)])
def test_the_jackknife_hides_an_examples_own_answer(jackknife, remembered):
    model = city_model(jackknife=jackknife, c1=0, candidates=lambda text: [(0, 1)])
    (step,) = model.bind()
    gold = [{"label": [((0, 1), "city")] * (i % 4 < 2)} for i in range(8)]
    cases = model.task_.cases(SPANS, list("abcdefgh"), gold)
    step.fit_supply(cases)
    scores = [case["score"][(0, 1), "city"] for case in cases]
    assert np.allclose(scores, [1, 1, 0, 0] * 2 if remembered else 0.5, atol=0.15)


def test_a_span_outside_the_tokens_is_named():
    with pytest.raises(cclm.Error, match=r"score: example 1: the span \(1, 5\) does not lie within the 2"):
        city_model().fit(["a b"], [{"label": [((1, 5), "city")]}])


@pytest.mark.parametrize(("scale", "shift"), [(1, -5), (-1, 0), (1e7, 0)])
def test_features_may_be_negative_or_huge(scale, shift):
    tags = np.random.default_rng(0).choice(["noun", "verb", "other"], (30, 5)).tolist()

    def scores(row):
        return [{z: scale * (z == tag) + shift for z in ("noun", "verb", "other")} for tag in row]

    gold = [{"tag": list(enumerate(row))} for row in tags]
    model = cclm.Model(TAGS, {"emit": CRF(scores, "margin", transitions="move")}).fit(tags[:20], gold[:20])
    assert model.score(tags[20:], gold[20:]) == 1


def test_steps_pass_on_only_the_outputs_that_they_declare():
    model = trained("margin")
    (case,), (step,) = model.cases(["dogs bark"]), model.steps_
    assert case.outputs.last(Lattice) is case.outputs.last(Lattice, "emit") is case.notes["emit"]
    assert case.outputs.scores("emit") is case.notes["scores", "emit"]
    with pytest.raises(cclm.Error, match="no earlier step called 'other' gave one"):
        case.outputs.last(Lattice, "other")
    with pytest.raises(cclm.Error, match="a CRF does not list str in its `outputs`"):
        step.publish(case, "text")
