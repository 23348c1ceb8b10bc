import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import spacy
from spacy.tokens import Doc, DocBin, Span

import cclm
from cclm.corpora import read_corpus
from cclm.model import Recipe
from cclm.text import parsing


def pipeline(folder, nlp=None, **config):
    nlp = nlp or spacy.blank("en")
    nlp.add_pipe("cclm", config={"model": str(folder), **config})
    return nlp


def parsed(nlp, sentences):
    """One Doc with the corpus's own parses, and a line break that hangs from each sentence's first word."""
    docs = []
    for each in sentences:
        rows = [(each.text_of(t), t.tag, t.pos, t.lemma, t.head, t.dep) for t in each.tokens]
        columns = zip(*rows, ("\r\n", "_SP", "SPACE", "\r\n", 0, "dep"))
        named = dict(zip(("words", "tags", "pos", "lemmas", "heads", "deps"), map(list, columns)))
        spaces = [each.text[t.end : t.end + 1] == " " for t in each.tokens]
        docs.append(Doc(nlp.vocab, spaces=[*spaces, False], **named))
    return Doc.from_docs(docs, ensure_whitespace=False)


def links(doc, key="sc"):
    spans = doc.spans[key]
    return [(spans[r["head"]].text, r["label"], spans[r["child"]].text, r["score"]) for r in doc._.relations]


@pytest.fixture(scope="module")
def sentences(examples):
    return read_corpus(examples / "opinions/test.jsonl")[:12]


def test_it_predicts_as_the_model_does_from_the_docs_own_parse(folder, sentences, monkeypatch):
    monkeypatch.delattr(parsing, "_load")
    predicted, nlp = cclm.Model.load(folder).predict(sentences), pipeline(folder)
    doc = nlp(parsed(nlp, sentences))
    assert [(s.text, s.label_, p) for s, p in zip(doc.spans["sc"], doc.spans["sc"].attrs["scores"])] == [
        (each.text_of(s), s.label, s.extra["score"]) for each in predicted for s in each.spans
    ]
    assert links(doc) == [
        (each.text_of(head), label, each.text_of(child), relation.extra["score"])
        for each in predicted
        for relation, (head, label, child) in zip(each.relations, each.links())
    ]
    assert 0.8 < max(score for *_, score in links(doc)) <= 1  # probabilities, with no threshold taken off


def test_pipe_predicts_once_a_batch(folder, sentences):
    nlp, sizes = pipeline(folder), []
    alone = [links(nlp(parsed(nlp, [each]))) for each in sentences]
    model = nlp.get_pipe("cclm").trained
    model.predict = lambda batch: sizes.append(len(batch)) or cclm.Model.predict(model, batch)
    docs = nlp.pipe((parsed(nlp, [each]) for each in sentences), batch_size=5)
    assert (list(map(links, docs)), sizes) == (alone, [5, 5, 2])
    assert [(len(doc.spans["sc"]), doc._.relations) for doc in nlp.pipe(["", " \n"])] == [(0, [])] * 2


def test_a_saved_pipeline_needs_no_model_folder(folder, sentences, tmp_path):
    nlp = pipeline(shutil.copytree(folder, tmp_path / "model"))
    expected, content = links(nlp(parsed(nlp, sentences))), nlp.to_bytes()
    nlp.to_disk(tmp_path / "nlp")
    shutil.rmtree(tmp_path / "model")
    for loaded in spacy.load(tmp_path / "nlp"), pipeline(tmp_path / "model").from_bytes(content):
        loaded.to_disk(tmp_path / "nlp")
        assert links(loaded(parsed(loaded, sentences))) == expected != []


def test_the_entry_point_is_found_and_is_light():
    code = "import spacy, sys; spacy.blank('en').get_factory_meta('cclm'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = ("cclm.", "sklearn", "numba", "highspy")
    assert {name for name in modules if name.startswith(heavy)} == {"cclm.component", "cclm.errors"}


def test_another_key_leaves_other_spans_alone_and_docbin_keeps_the_links(folder, sentences, tmp_path):
    nlp = pipeline(folder, spans_key="opinions")
    doc = parsed(nlp, sentences)
    doc.spans["sc"] = [doc[0:1]]
    DocBin(docs=[nlp(doc)], store_user_data=True).to_disk(tmp_path / "a.spacy")
    (back,) = read_corpus(tmp_path / "a.spacy")
    assert list(doc.spans["sc"]) == [doc[0:1]]
    assert [(back.text_of(head), label, back.text_of(child)) for head, label, child in back.links()] == [
        link[:3] for link in links(doc, "opinions")
    ]


def test_a_span_categorisers_spans_stay_and_a_second_run_adds_nothing(folder, sentences):
    nlp = pipeline(folder)
    alone, doc = nlp(parsed(nlp, sentences)), parsed(nlp, sentences)
    doc.spans["sc"] = [Span(doc, 0, 1, "opinion"), Span(doc, 1, 3, "ORG", kb_id="Q1")]
    doc.spans["sc"].attrs["scores"] = np.array([0.25, 0.5], "float32")
    group = nlp(nlp(doc)).spans["sc"]
    expected = [*((s.start, s.end, s.label_, "") for s in alone.spans["sc"]), (1, 3, "ORG", "Q1")]
    assert [(s.start, s.end, s.label_, s.kb_id_) for s in group] == expected
    assert (group.attrs["scores"], links(doc)) == ([*alone.spans["sc"].attrs["scores"], 0.5], links(alone))


def test_two_components_keep_their_own_links(folder, sentences):
    nlp = pipeline(folder)
    nlp.add_pipe("cclm", "second", config={"model": str(folder), "spans_key": "more"})
    nlp.get_pipe("second").trained.predict = lambda examples: [replace(e, spans=()) for e in examples]
    doc, first = nlp(parsed(nlp, sentences)), nlp.get_pipe("cclm")(parsed(nlp, sentences))
    assert doc.spans["sc"].attrs["relations"] == first._.relations != doc._.relations == []
    assert [key for key, group in doc.spans.items() if "linked" in group.attrs] == ["more"]


def test_predictions_do_not_take_the_keys_of_the_spans_that_they_replace(folder, sentences, tmp_path):
    nlp = pipeline(folder)
    doc = nlp(parsed(nlp, sentences))
    doc.user_data["cclm"] = {"spans": [{"polarity": "positive"}] * len(doc.spans["sc"])}
    DocBin(docs=[doc], store_user_data=True).to_disk(tmp_path / "a.spacy")
    assert {span.extra.get("polarity") for span in read_corpus(tmp_path / "a.spacy")[0].spans} == {None}


@pytest.mark.parametrize("has_parser", [True, False])
def test_plain_text(folder, has_parser):
    english = pytest.importorskip("en_core_web_sm")
    nlp = pipeline(folder, english.load() if has_parser else None)
    doc = nlp("\U0001f600 It rained.\r\n\r\n  Critics  condemned\r\nthe plan.")
    assert {link[:3] for link in links(doc)} == {
        ("condemned", "holder", "Critics"),
        ("condemned", "target", "the plan"),
    }


def test_errors_name_the_cause_and_reach_spacys_handler(folder, examples, tmp_path):
    with pytest.raises(cclm.Error, match="absent: not a trained model"):
        pipeline(tmp_path / "absent")("Hello.")
    recipe = Recipe.load("events")
    recipe.model().fit(recipe.task.read(examples / "tasks/events-train.tsv")).save(tmp_path / "events")
    with pytest.raises(cclm.Error, match="does not read plain text"):
        pipeline(tmp_path / "events")("Hello.")
    nlp, errors = pipeline(tmp_path / "events"), []
    nlp.set_error_handler(lambda name, component, docs, error: errors.append(str(error)))
    assert list(nlp.pipe(["Hello."])) == []
    assert "does not read plain text" in errors[0]


def test_an_over_long_sentence_costs_its_batch_nothing(folder):
    pytest.importorskip("en_core_web_sm")
    nlp, text = pipeline(folder), "Critics condemned the plan"
    short, long = nlp.pipe([text, "word " * 1001 + "\n" + text])
    assert links(short) == links(nlp(text)) != []
    assert "condemned" in [span.text for span in long.spans["sc"]]
