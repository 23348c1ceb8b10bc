import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

import cclm
from cclm.corpora import Sentence, Span, Token, write_corpus
from cclm.evaluation.cache import Cache
from cclm.evaluation.experiment import experiment
from cclm.evaluation.page import page
from cclm.model import Entries, Recipe
from cclm.potentials import spans_up_to
from cclm.tasks import reviews
from cclm.tasks.reviews import sampler
from cclm.tasks.reviews.features import CONTEXTS, single_span_features
from cclm.tasks.reviews.joint import sample_jointly
from cclm.text import SpanBatch

SPEC, TASK = cclm.load("review-joint"), reviews.ReviewTask()


def sentence(number, words, tags, heads, spans=()):
    starts = np.cumsum([0, *(len(word) + 1 for word in words)]).tolist()
    tokens = [
        Token(starts[k], starts[k + 1] - 1, tags[k], head=heads[k], dep="dep") for k in range(len(words))
    ]
    marked = [Span(starts[start], starts[end] - 1, kind) for start, end, kind in spans]
    return Sentence(str(number), " ".join(words), tuple(marked), (), tuple(tokens))


def corpus(count, seed):
    """Of two nouns, the target is the one that a subjective adjective depends on."""
    draw = random.Random(seed)
    for number in range(count):
        one, two = draw.sample(["screen", "case", "lid", "fan"], 2)
        adjective, at = draw.choice(["great", "awful", "lovely", "blue"]), draw.choice([0, 2])
        words, tags = [one, "and", two], ["NN", "CC", "NN"]
        words.insert(at, adjective), tags.insert(at, "JJ")
        spans = [(at, at + 1, "opinion"), (at + 1, at + 2, "target")] * (adjective != "blue")
        yield sentence(number, words, tags, [3, 3, 3, 3] if at else [1, 1, 1, 1], spans)


def random_case(seed):
    draw, size = random.Random(seed), 6
    tags, heads = draw.choices(["NN", "JJ", "DT"], k=size), [0, *(draw.randrange(k) for k in range(1, size))]
    (case,) = TASK.cases(SPEC, TASK.prepare([sentence(seed, ["w"] * size, tags, heads)]))
    case.give("Span", sorted(draw.sample(spans_up_to(size, 3), 5)))
    keys = np.array(sorted(draw.sample(list(itertools.product(range(5), range(2))), 7)))
    normal = np.random.default_rng(seed).normal
    case.give("single", Entries(keys, normal(size=7)))
    for table in "within", "without":
        case.give(table, Entries(reviews.likely_contexts(case.example, case), normal(size=21)))
    case.give("related", reviews.related(case.example, case))
    case.give("known", {})
    return case


def papers_score(case, chosen):
    """The factor graph's score, written from the paper."""
    tokens = case.example.sentence.tokens

    def contexts(opinion, target):
        o, t = range(*opinion), range(*target)
        nouns = [k for k, token in enumerate(tokens) if token.tag == "NN" and k not in o]
        closest = min(nouns, key=lambda k: (min(abs(k - j) for j in o), -k), default=None)
        edge = any(tokens[i].head == j or tokens[j].head == i for i in o for j in t)
        return set(itertools.compress(CONTEXTS, [closest in t, True, edge]))

    total = 0
    for span, kind in chosen:
        others = [other for other, label in chosen if label != kind]
        held = set().union(*(contexts(span, o) if kind == "opinion" else contexts(o, span) for o in others))
        total += case["single"][span, kind]
        total += sum(case["within" if c in held else "without"][span, kind, c] for c in CONTEXTS)
    return total


def test_exact_inference_and_mcmc_score_the_papers_factors():
    cases = list(map(random_case, range(40)))
    answers = SPEC.solve_many([case.instance for case in cases])
    quick, thorough = (sample_jointly(cases, sweeps, 2.0) for sweeps in (1, 2000))
    for case, answer, values, objective in zip(cases, answers, *quick):
        subsets = itertools.chain.from_iterable(itertools.combinations(case["single"], k) for k in range(7))
        apart = (s for s in subsets if all(a[0][1] <= b[0][0] for a, b in itertools.pairwise(sorted(s))))
        assert answer.objective == pytest.approx(max(papers_score(case, chosen) for chosen in apart))
        assert objective == pytest.approx(papers_score(case, values["label"]))
        assert objective <= answer.objective + 1e-9
    assert thorough[1] == pytest.approx([answer.objective for answer in answers])
    assert quick[1].sum() < thorough[1].sum()
    assert sample_jointly(cases, 1, 2.0)[0] == quick[0] != sample_jointly(cases, 1, 2.0, seed=1)[0]


@pytest.mark.parametrize(
    ("span", "kind", "expected"),
    [((2, 6), 0, 1), ((2, 3), 0, 0.25), ((0, 4), 0, 0.5 - 0.02), ((2, 6), 1, -0.04), ((5, 9), 0, 1 - 0.03)],
)
def test_sample_ranks_objective(span, kind, expected):
    gold = np.array([[2, 6, 0], [8, 9, 0]])
    assert sampler.objective(np.array([[*span, -1]]), kind, gold) == pytest.approx(expected)


def test_features_are_boolean_and_tell_the_ends_apart():
    example = sentence(1, ["a", "b", "a", "A", "b"], ["DT", "NN", "DT", "DT", "NN"], [0] * 5)
    matrix = single_span_features(SpanBatch.of(TASK.prepare([example]), [[(0, 2), (3, 5), (1, 3), (2, 4)]]))
    ab, upper, ba, aa = (set(matrix[[row]].indices) for row in range(4))
    assert (len(ab), ab == upper, len(ab & ba), len(aa), matrix.max()) == (13, True, 6, 10, 1)


def test_predictions_that_share_a_gold_span_are_one_partial_match():
    example = sentence(1, list("abcde"), ["NN"] * 5, [0] * 5, [(0, 2, "target"), (2, 3, "target")])
    (case,) = TASK.cases(SPEC, TASK.prepare([example]))
    counts = TASK.counts(case, {"label": [((k, k + 1), "target") for k in (0, 1, 4)]})
    assert (counts["partial target"], counts["exact target"]) == ((1, 2, 1, 2), (0, 3, 0, 2))


@pytest.mark.parametrize("name", ["review-factor-graph", "review-joint"])
def test_a_saved_model_finds_the_target_through_its_opinion(name, tmp_path):
    Recipe.load(name).model().fit(corpus(150, 0)).save(tmp_path / "model")
    test = [*corpus(30, 1), Sentence("empty", "")]
    predicted = cclm.Model.load(tmp_path / "model").predict(test)
    assert [each.spans for each in predicted] == [each.spans for each in test]


@pytest.mark.parametrize(
    ("name", "informed", "blind"),
    [
        ("review-factor-graph", "opinions known", "targets first"),
        ("review-joint", "opinions first", "targets first"),
    ],
)
def test_experiments_show_what_context_adds(name, informed, blind, tmp_path):
    write_corpus(corpus(200, 0), tmp_path / "corpus.jsonl")
    results = experiment(
        Recipe.load(name), tmp_path / "corpus.jsonl", folds=2, cache=Cache(tmp_path / "cache")
    )
    systems = results.summary["settings"]["all sentences"]["systems"]
    f1 = {system: each["scores"]["exact target"]["f1"] for system, each in systems.items()}
    assert f1[name] == f1[informed] == 1 > 0.9 > f1[blind]
    assert "partial matches add" in page(results)


def test_a_corpus_with_no_targets_trains():
    def opinions_of(sentences):
        return [replace(s, spans=tuple(x for x in s.spans if x.label == "opinion")) for s in sentences]

    model, test = (
        Recipe.load("review-joint").model().fit(opinions_of(corpus(60, 0))),
        opinions_of(corpus(10, 1)),
    )
    assert [each.spans for each in model.predict(test)] == [each.spans for each in test]
    with pytest.raises(cclm.Error, match="both opinions and targets"):
        reviews.exact_pipeline(model.cases(test)[0], "opinion")


def test_the_matched_pipelines_are_saved(tmp_path):
    model, test = Recipe.load("review-joint").model().fit(corpus(60, 0)), list(corpus(20, 1))
    model.save(tmp_path / "model")
    before, after = (each.cases(test) for each in (model, cclm.Model.load(tmp_path / "model")))
    for first in "opinion", "target":
        found = [reviews.exact_pipeline(case, first)["label"] for case in after]
        assert found == [reviews.exact_pipeline(case, first)["label"] for case in before]
        assert any(found)
