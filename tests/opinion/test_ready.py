"""The model that ships, on sentences that its corpus does not hold."""

import csv
from pathlib import Path

import pytest
import spacy
from click.testing import CliRunner

import cclm
from cclm.cli import main
from cclm.corpora import read_corpus
from cclm.model import Recipe
from cclm.model.folder import Saved

ROOT = Path(__file__).parents[2]
EXPECTED = {
    "The breakfast was great.": (None, "great", "The breakfast", "positive"),
    "The breakfast was not great.": (None, "not great", "The breakfast", "negative"),
    "I hated the mattress.": ("I", "hated", "the mattress", "negative"),
    "The union rejected the proposed merger.": ("The union", "rejected", "the proposed merger", "negative"),
    "The train to Leeds leaves at six.": None,
}


@pytest.fixture(scope="module")
def corpus():
    return read_corpus(ROOT / "ready/corpus")


@pytest.fixture
def english():
    return pytest.importorskip("en_core_web_sm")


def opinions(sentence):
    for span in sentence.spans:
        found = {role: sentence.text_of(child) for head, role, child in sentence.links() if head is span}
        if span.label == "opinion":
            yield found.get("holder"), sentence.text_of(span), found.get("target"), span.extra["polarity"]


def test_it_finds_holders_targets_and_polarity(english, corpus):
    assert not set(EXPECTED) & {sentence.text for sentence in corpus}
    found = cclm.Model.load("opinion").predict(list(EXPECTED))
    assert [list(opinions(each)) for each in found] == [[each] if each else [] for each in EXPECTED.values()]


def test_a_spreadsheet_needs_no_training(english, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("opinion").mkdir()  # a folder that holds no model does not hide it
    result = CliRunner().invoke(
        main, ["predict", "opinion", str(ROOT / "examples/reviews.csv"), "-o", "o.csv"]
    )
    assert result.exit_code == 0, result.output
    rows = csv.DictReader(Path("o.csv").read_text("utf-8-sig").splitlines())
    assert [(row["id"], row["target"], row["polarity"]) for row in rows] == [
        ("007", "The pasta", "negative"),
        ("007", "the waiter", "negative"),
        ("008", "the rooftop bar", "positive"),
        ("008", "Rooms", "positive"),
        ("009", "", ""),
    ]


def test_spacy_gets_polarity(english):
    nlp = spacy.load("en_core_web_sm")
    nlp.add_pipe("cclm")
    doc = nlp("The breakfast was not great.")
    spans = doc.spans["sc"]
    assert dict(zip(map(str, spans), spans.attrs["polarities"])) == {
        "The breakfast": None,
        "not great": "negative",
    }


def test_the_recipe_trains_and_a_users_model_of_that_name_comes_first(english, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = Recipe.load("opinion-ready").model().set_params(params={"threshold": 0.123})
    model.fit(corpus[::60]).save("opinion")
    assert cclm.Model.load("opinion").params_ == {"threshold": 0.123}


def test_the_recipe_says_that_it_needs_polarity():
    with pytest.raises(cclm.Error, match="no opinion has a polarity"):
        Recipe.load("opinion-ready").model().fit(read_corpus(ROOT / "examples/opinions/test.jsonl"))


def test_it_is_small_and_was_made_from_todays_recipe():
    saved, recipe = Saved("opinion"), Recipe.load("opinion-ready")
    assert (saved.manifest.recipe, saved.spec.source) == (recipe.content, recipe.spec.source)
    assert sum(file.stat().st_size for file in saved.path.iterdir()) <= 10**7


def test_every_opinion_has_a_polarity_and_every_argument_an_opinion(corpus):
    assert len({sentence.text for sentence in corpus}) == len(corpus)
    for sentence in corpus:
        linked = {child for _, _, child in sentence.links()}
        for span in sentence.spans:
            assert "polarity" in span.extra if span.label == "opinion" else span in linked
