"""The opinion recipes on the bundled corpus."""

import copy
import dataclasses
import json
import pickle
from pathlib import Path

import pytest
from click.testing import CliRunner

import cclm
from cclm.cases import Scored
from cclm.cli import main
from cclm.corpora import Sentence, Token, read_corpus
from cclm.counts import mean_f1, total
from cclm.evaluation import evaluate
from cclm.model import Recipe
from cclm.potentials import Proposed
from cclm.tasks.opinion import resources
from cclm.tasks.opinion.annotation import RELATIONS
from cclm.text import parsing

TRAIN, TEST = (Path(__file__).parents[2] / f"examples/opinions/{name}.jsonl" for name in ("train", "test"))


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("opinion") / "model"
    assert run("train", "opinion", TRAIN, "-o", folder, "--option", "spacy_model=absent").exit_code == 0
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return cclm.Model.load(folder)


def test_it_beats_the_simple_pipelines_on_held_out_sentences(model):
    cases, relations = model.cases(read_corpus(TEST)), ["overlap IS-ABOUT", "overlap IS-FROM"]
    joint = total(model.task_.counts(c, c.values(a)) for c, a in zip(cases, model.solve(cases)))
    assert mean_f1(joint, relations) > 0.75
    for name in "CRF+Adj", "CRF+Syn":
        pipeline = total(model.task_.counts(case, model.recipe_.baselines[name](case)) for case in cases)
        assert 0.4 < mean_f1(pipeline, relations) < mean_f1(joint, relations)


def test_counts_are_those_of_evaluate(model):
    gold = read_corpus(TEST)
    cases = model.cases(gold)
    counts = total(model.task_.counts(c, c.values(a)) for c, a in zip(cases, model.solve(cases)))
    assert counts == {
        f"{match} {RELATIONS[label] if kind == 'relation' else label}": list(score)
        for (match, kind, label), score in evaluate(gold, model.predict(gold)).items()
    }


def test_a_prediction_depends_on_neither_gold_nor_its_batch(model):
    sentences = read_corpus(TEST)[:20]
    alone = [model.predict([dataclasses.replace(each, spans=(), relations=())])[0] for each in sentences]
    assert alone == model.predict(sentences)


def test_steps_may_have_any_names_and_listing_candidates_changes_nothing(model):
    renamed = copy.copy(model)
    renamed.steps_ = list(map(copy.copy, model.steps_))
    for number, step in enumerate(renamed.steps_):
        step.name_ = f"step {number}"
    sentences = read_corpus(TEST)[:20]
    assert renamed.predict(sentences) == model.predict(sentences)
    for case in model.cases(sentences):
        before = pickle.dumps((case.notes, case.outputs.all(Proposed), case.outputs.all(Scored), case.tables))
        for name in "proposed_spans", "proposed_labels", "proposed_links", "likely_links", "pattern_spans":
            getattr(model.task_, name)(case.example, case)
        assert before == pickle.dumps(
            (case.notes, case.outputs.all(Proposed), case.outputs.all(Scored), case.tables)
        )


def test_odd_sentences(model):
    roots = tuple(Token(i, i + 1, "NN", head=i, dep="ROOT") for i in range(3))
    for sentence in (
        Sentence(1, ""),
        Sentence(2, " \n"),
        Sentence(3, "a", tokens=roots[:1]),
        Sentence(4, "abc", tokens=roots),
    ):
        assert model.predict([sentence])[0].text == sentence.text
    with pytest.raises(cclm.Error, match="sentence 'long' is longer than the limit of 1,000 tokens"):
        model.predict([Sentence("long", "a", tokens=roots[:1] * 1001)])


def test_a_corpus_with_no_relations_is_named():
    unlinked = [dataclasses.replace(each, relations=()) for each in read_corpus(TEST)]
    with pytest.raises(cclm.Error, match="no training sentence has a relation"):
        Recipe.load("opinion").model().fit(unlinked)


def test_a_model_from_the_first_release_still_predicts_the_same():
    """If this fails, a change would spoil users' trained models. Never write these files again."""
    stored = Path(__file__).parent / "format-1"
    expected = read_corpus(stored / "predicted.jsonl")
    for found, line in zip(cclm.Model.load(stored / "model").predict(expected), expected, strict=True):
        for now, then in zip(found.spans + found.relations, line.spans + line.relations, strict=True):
            assert dataclasses.replace(now, extra={}) == dataclasses.replace(then, extra={})
            assert now.extra["score"] == pytest.approx(then.extra["score"], abs=2e-4)


def test_another_specification_changes_the_answer(folder, tmp_path):
    (tmp_path / "quiet.cclm").write_text(
        'extends "opinion"\nconstraint quiet:\n    for s in Span:\n        not label[s, holder]\n'
    )
    assert '"holder"' in run("predict", folder, TEST).stdout
    output = run("predict", folder, "-", "--spec", tmp_path / "quiet.cclm", input=TEST.read_text()).stdout
    assert '"target"' in output and '"holder"' not in output


def test_predictions_can_be_trained_on_and_never_replace_an_input(folder, tmp_path):
    output = tmp_path / "out.jsonl"
    run("predict", folder, TEST, "-o", output)
    assert [each.text for each in Recipe.load("opinion").task.read(output)] == [
        e.text for e in read_corpus(TEST)
    ]
    assert "would replace an input" in run("predict", folder, output, "-o", output).stderr


@pytest.mark.parametrize("name", ["absent", "json"])
def test_a_missing_spacy_model_is_one_line(folder, name):
    result = run("predict", folder, "-", "--option", f"spacy_model={name}", input="We like it.")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert f"python -m spacy download {name}" in result.stderr


def test_plain_text(folder):
    pytest.importorskip("en_core_web_sm")
    text = "\U0001f600 It rained.\r\n\r\n  Critics  condemned\r\nthe plan."
    result = run("predict", folder, "-", "--option", "spacy_model=en_core_web_sm", input=text.encode())
    line = json.loads(result.stdout.splitlines()[1])
    found = {s["label"]: text[line["offset"] + s["start"] : line["offset"] + s["end"]] for s in line["spans"]}
    assert found == {"holder": "Critics", "opinion": "condemned", "target": "the plan"}


def test_tokens_without_a_parse_keep_their_offsets():
    pytest.importorskip("en_core_web_sm")
    tokens = Token(0, 2), Token(3, 8), Token(9, 14)
    (sentence,) = parsing.parsed([Sentence(1, "We don't agree", tokens=tokens)], "en_core_web_sm")
    assert [(*token[:2], token.head) for token in sentence.tokens] == [(0, 2, 2), (3, 8, 2), (9, 14, 2)]


def test_the_papers_recipe_says_what_it_lacks(tmp_path):
    result = run("train", "opinion-paper", TRAIN, "-o", tmp_path / "model")
    assert (result.exit_code, "--option lexicon=PATH" in result.stderr) == (2, True)


def test_the_papers_recipe(tmp_path):
    try:
        resources.check_installed()
    except cclm.Error as error:
        pytest.skip(str(error))
    (tmp_path / "clues").write_text("type=strongsubj len=1 len=1 word1=hate pos1=verb stemmed1=y\nbroken\n")
    lexicon = resources.subjectivity_lexicon(str(tmp_path / "clues"))
    assert [resources.subjectivity(lexicon, "hates", "hate", tag) for tag in ("VBZ", "NNS")] == [
        "strongsubj",
        "",
    ]
    assert resources.hypernyms("anger", "NN") == ("emotion.n.01",)
    assert "Judgment_communication" in resources.frames("condemn", "VBD")
    model = Recipe.load("opinion-paper", {"lexicon": str(tmp_path / "clues")}).model()
    assert model.set_params(crf__jackknife=2).fit(read_corpus(TRAIN)).score(read_corpus(TEST)) > 0.45
