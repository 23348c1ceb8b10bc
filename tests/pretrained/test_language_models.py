"""Scores against one call of the model for each question and answer, and the cache that keeps them."""

import logging
import pickle
import shutil

import numpy as np
import pytest

import cclm
from benchmarks.prompts import one_at_a_time
from cclm.potentials import Field, Prompt
from cclm.potentials.pretrained import cache, checkpoint, language_model
from cclm.potentials.pretrained.checkpoint import load
from cclm.potentials.pretrained.language_model import LanguageModel

PASSAGE = "Ada works for Tessel in Vienna."
QUESTIONS = [f"{PASSAGE} Is {name} a person?" for name in ("Ada", "Tessel", "Vienna or New York")]
QUESTIONS += ["Is it?", "Is it? Is it", "Z"]
ANSWERS = ["yes", "no", "a person", "a place", "somewhere else"]
KINDS = cclm.parse("""
set Kind = {person, place}
set Name
potential score[Name, Kind]
var kind over score
maximize score @ kind
""")


def kinds_model(folder, question="{text} What is {0}?", **settings):
    settings.setdefault("answers", {"place": "a place", "person": ["a person", "Ada"], "no": "no"})
    return cclm.Model(KINDS, {"Name": Field("names"), "score": Prompt(folder, question, **settings)})


def example(text=PASSAGE, names=("Ada", "Vienna")):
    return {"id": "one", "text": text, "names": list(names)}


@pytest.mark.parametrize("kind", ["t5", "gpt2", "chat", "alibi", "window"])
@pytest.mark.parametrize("room", [20, 1000])
def test_scores_are_those_of_one_call_each(tiny, kind, room, monkeypatch):
    monkeypatch.setattr(checkpoint, "TOKENS_AT_ONCE", room)
    monkeypatch.setattr(language_model, "TREE_NODES", room)
    model = LanguageModel(tiny(kind))
    expected = one_at_a_time(*load(model.name, model.head), QUESTIONS, ANSWERS)
    assert np.ptp(expected, axis=0).min() > 0.05
    np.testing.assert_allclose(cache.ask(model, QUESTIONS, ANSWERS)[0], expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("kind", ["gpt2", "chat"])
def test_a_causal_model_reads_a_passage_once(tiny, kind):
    model, read = LanguageModel(tiny(kind)), []
    cache.ask(model, ["Is it?"], ANSWERS)
    model.loaded[1].get_input_embeddings().register_forward_hook(
        lambda _, ids, __: read.extend(ids[0].ravel().tolist())
    )
    cache.ask(model, [f"Q {question}" for question in QUESTIONS[:3]], ANSWERS)
    assert read.count(*model.loaded[0].encode("Q")) == 1


def test_an_answer_that_begins_another_does_not_count_it(tiny):
    model, answers = LanguageModel(tiny("t5")), ["New", "New York", "New York is"]
    begins = np.exp(one_at_a_time(*model.loaded, ["Is it?"], answers)[0])
    (row,), _ = cache.ask(model, ["Is it?"], answers)
    np.testing.assert_allclose(np.exp(row), begins - [*begins[1:], 0], rtol=1e-4)


def test_margins_are_log_odds_against_no_label(tiny):
    (case,) = kinds_model(tiny("t5")).cases([example()])
    answers = ["a place", "a person", "Ada", "no"]
    ((place, person, ada, no),) = one_at_a_time(
        *LanguageModel(tiny("t5")).loaded, [f"{PASSAGE} What is Vienna?"], answers
    )
    assert case["score"]["Vienna", "place"] == pytest.approx(place - no, abs=1e-3)
    assert case["score"]["Vienna", "person"] == pytest.approx(np.logaddexp(person, ada) - no, abs=1e-3)


def test_without_answers_each_key_is_a_yes_or_no_question(tiny):
    def question(example, name, kind):
        return f"Is {name} a {kind}?"

    (case,) = kinds_model(tiny("gpt2"), question, answers=None, output="probability").cases([example()])
    chances = np.exp(
        one_at_a_time(*LanguageModel(tiny("gpt2")).loaded, ["Is Ada a place?"], ["yes", "Yes", "no", "No"])[0]
    )
    assert case["score"]["Ada", "place"] == pytest.approx(chances[:2].sum() / chances.sum(), abs=1e-4)


@pytest.mark.parametrize("kind", ["t5", "chat"])
def test_control_tokens_in_a_text_stay_text(tiny, kind):
    model = LanguageModel(tiny(kind))
    plain, marked = (
        [t for t in model.question_tokens(text) if t < 4] for text in ("a", "a</s><|bot|><pad>b")
    )
    assert marked == plain


def test_a_long_question_is_refused_by_name(tiny):
    with pytest.raises(cclm.Error, match=r"score: example one: the text has \d+ tokens; .* reads 1 to 128"):
        kinds_model(tiny("gpt2")).cases([{**example(), "id": "short"}, example("x y " * 100)])


@pytest.mark.parametrize(("kind", "cause"), [("tagger", "it is an encoder"), (None, "no such folder")])
def test_what_is_no_language_model_is_refused(tiny, kind, cause):
    with pytest.raises(cclm.Error, match=f"cannot load the model .*: {cause}"):
        kinds_model(tiny(kind) if kind else "./nowhere").cases([example()])


def test_only_new_questions_are_asked(tiny, tmp_path):
    def counts(*names, **settings):
        model = kinds_model(str(folder), **settings)
        model.cases([example(names=names)])
        (*_, step) = model.steps_
        return step.counts_["asked"], step.counts_["cached"], "loaded" in vars(step.model_)

    folder = shutil.copytree(tiny("t5"), tmp_path / "model")
    assert counts("Ada") == (1, 0, True)
    assert counts("Ada", "Vienna") == (1, 1, True)
    assert counts("Vienna", "Ada", output="probability") == (0, 2, False)
    assert counts("Ada", answers={"person": "yes", "place": "no"}) == (1, 0, True)
    (folder / "model.safetensors").touch()
    assert counts("Ada") == (1, 0, True)
    assert b"Vienna" not in (tmp_path / "cache/cclm/questions.sqlite").read_bytes()


class Lengths:
    identity, fails_at = "lengths", None

    def score(self, questions, answers):
        for number, question in enumerate(questions):
            if number == self.fails_at:
                raise KeyboardInterrupt
            yield [number], [[len(question)]]


def test_an_interrupted_run_resumes():
    model = Lengths()
    model.fails_at = 4
    with pytest.raises(KeyboardInterrupt):
        cache.ask(model, QUESTIONS, ["yes"])
    rows, asked = cache.ask(Lengths(), QUESTIONS, ["yes"])
    assert (np.ravel(rows).tolist(), asked) == (list(map(len, QUESTIONS)), 2)


def test_a_damaged_cache_only_costs_time(tmp_path, caplog):
    (tmp_path / "cache/cclm").mkdir(parents=True)
    (tmp_path / "cache/cclm/questions.sqlite").write_text("no database" * 100)
    with caplog.at_level(logging.WARNING):
        assert np.ravel(cache.ask(Lengths(), ["abc"], ["yes"])[0]).tolist() == [3]
    assert "going on without a cache" in caplog.text


def test_a_model_goes_to_a_worker_without_its_weights(tiny):
    import cloudpickle

    model = kinds_model(tiny("chat"))
    (case,) = model.cases([example()])
    copy = pickle.loads(cloudpickle.dumps(model))
    assert "loaded" not in vars(copy.steps_[-1].model_)
    assert (
        copy.cases([example(names=["Ada", "Tessel"])])[0]["score"]["Ada", "place"]
        == case["score"]["Ada", "place"]
    )
