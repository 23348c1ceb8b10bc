"""`relations` on corpora with labels of their own."""

import csv
import json
import random
from dataclasses import replace
from pathlib import Path

import pytest
import spacy
from click.testing import CliRunner

import cclm
from cclm.cli import main
from cclm.corpora import Relation, Sentence, Span, read_corpus, write_corpus
from cclm.evaluation.cache import Cache
from cclm.evaluation.experiment import experiment
from cclm.model import Recipe

HERE = Path(__file__).parent
SAMPLE = HERE.parents[1] / "examples/tasks/relations-test.json"
TOOLS, STUFFS = ["kiln", "oven", "furnace", "stove"], ["clay", "glaze", "brick", "tile"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def written(id, parts, relations=(), doc=None):
    """Each part is plain text, or a span's text and its label."""
    text, spans = "", []
    for part in parts:
        if isinstance(part, tuple):
            spans.append(Span(len(text), len(text) + len(part[0]), part[1]))
        text += part[0] if isinstance(part, tuple) else part
    return Sentence(id, text, tuple(spans), tuple(Relation(*each) for each in relations), doc=doc)


def firings(tool="Tool", stuff="Stuff", relation="heats"):
    links = [(0, 1, relation)] if relation is not None else []
    return [
        written(f"{a}-{b}", ["The ", (a, tool), " fires ", (b, stuff), "."], links)
        for a in TOOLS
        for b in STUFFS
    ]


def fitted(corpus, **options):
    return Recipe.load("relations", options).model().set_params(tune=None).fit(corpus)


def found(sentence):
    spans = [(sentence.text_of(span), span.label) for span in sentence.spans]
    return spans, [(sentence.text_of(a), r, sentence.text_of(b)) for a, r, b in sentence.links()]


def facts(spec, table):
    return set(spec.checked.tables[table].facts)


def brat_project(folder, separator=" "):
    """A document for each tool, with a sentence for each stuff."""
    texts = []
    for tool in TOOLS:
        parts = [
            p for b in STUFFS for p in ("The ", (tool, "Tool"), " fires ", (b, "raw stuff"), f".{separator}")
        ]
        texts.append(written(tool, parts, [(k, k + 1, "heats") for k in range(0, 8, 2)], doc=tool))
    write_corpus(texts, f"{folder}/")


@pytest.mark.parametrize("separator", [" ", "\r\n\r\n"])
def test_a_brat_project_goes_through_train_predict_and_evaluate(separator):
    brat_project("project", separator)
    assert "model/spec.cclm" in run("train", "relations", "project", "-o", "model").stderr
    run("predict", "model", *sorted(Path("project").glob("*.txt")), "-o", "plain.jsonl")
    outputs = ["found/", "found.spacy"]
    for output in outputs:
        run("predict", "model", "project", "-o", output)
    for output in "plain.jsonl", *outputs:
        exact = json.loads(run("evaluate", "project", output, "--json", "--total").stdout)["exact"]
        counted = {kind: {z: (s["right"], s["f1"]) for z, s in exact[kind].items()} for kind in exact}
        assert counted["entities"] == {"Tool": (16, 1), "raw stuff": (16, 1), "(all)": (32, 1)}
        assert counted["relations"] == {"heats": (16, 1), "(all)": (16, 1)}
    assert "heats -> raw stuff clay" in run("predict", "model", "project/kiln.txt", "--show").stdout
    for output in "found.csv", "found.html":
        run("predict", "model", "project/kiln.txt", "-o", output)
        assert "heats" in Path(output).read_text("utf-8")
    run("predict", "model", "project/kiln.txt", "-o", "one.jsonl")
    assert "has no prediction" in run("evaluate", "project", "one.jsonl", status=2).stderr


@pytest.mark.parametrize(
    "labels",
    [
        ("a tool", "raw-stuff", "is used on"),
        ("Type", "for", "relation"),
        ("true", "in", "or"),
        ("s", "s_", "mutual"),
        ("道具", 'a "b" \\ # c\nd', "أ"),
        ("1st", "", "1st"),
    ],
)
def test_a_label_is_any_text(labels):
    tool, stuff, relation = labels
    fitted(firings(*labels)).save("model")
    (sentence,) = cclm.Model.load("model").predict(["The oven fires tile."])
    assert found(sentence) == ([("oven", tool), ("tile", stuff)], [("oven", relation, "tile")])


def test_a_corpus_with_no_relations():
    write_corpus(firings(relation=None), "c.jsonl")
    assert "F1 of 100.0" in run("train", "relations", "c.jsonl", "-o", "model").stderr
    (sentence,) = cclm.Model.load("model").predict(["The oven fires tile."])
    assert found(sentence) == ([("oven", "Tool"), ("tile", "Stuff")], [])
    assert "100.00" in run("experiment", "relations", "c.jsonl", "--folds", 2, "--cache", "cache").stdout


def test_a_corpus_with_no_spans_is_refused():
    Path("c.jsonl").write_text('{"text": "Nothing."}\n{"text": "More."}\n')
    assert "no labelled spans" in run("train", "relations", "c.jsonl", "-o", "model", status=2).stderr


def test_a_document_that_nobody_has_labelled_is_named(caplog):
    brat_project("project")
    Path("project/later.txt").write_text("The kiln fires clay.")
    Path("project/later.ann").write_text("")
    assert len(Recipe.load("relations").task.read("project")) == 17
    assert "project: 1 documents, such as later, have no span" in caplog.text


def test_a_script_with_no_spaces():
    people, places = ["小明", "王芳", "李雷"], ["北京", "上海", "广州市"]
    corpus = [
        written(a + b, [(a, "人"), "住在", (b, "地"), "。"], [(0, 1, "住")]) for a in people for b in places
    ]
    fitted(corpus).save("model")
    Path("new.txt").write_text("王芳住在上海。李雷住在广州市。", "utf-8")
    run("predict", "model", "new.txt", "-o", "found.jsonl")
    links = [found(sentence)[1] for sentence in read_corpus("found.jsonl")]
    assert links == [[("王芳", "住", "上海")], [("李雷", "住", "广州市")]]


def test_a_language_chooses_the_tokenizer():
    def words(**options):
        return Recipe.load("relations", options).task.prepare(["z.B. Ton"])[0].words

    assert (words(), words(language="de")) == (["z", ".", "B", ".", "Ton"], ["z.B.", "Ton"])
    for language, message in ("qq", "cannot tokenize 'qq'"), ("en.stop_words", "one of spaCy's codes"):
        with pytest.raises(cclm.Error, match=message):
            words(language=language)


def test_what_cannot_be_learned_is_counted(caplog):
    parts = [("kiln", "Tool"), " fires ", ("clay", "Stuff"), ". The ", ("tile", "Stuff"), " cools."]
    across = written("across", parts, [(0, 1, "heats"), (0, 1, "dries"), (0, 2, "heats")], doc="across")
    spans = Span(0, 9, "Tool"), Span(0, 4, "Stuff"), Span(16, 19, "Stuff")
    links = Relation(0, 1, "heats"), Relation(0, 2, "heats")
    write_corpus([*firings(), across, Sentence("nested", "clay kiln fires tiles", spans, links)], "c.jsonl")
    task = Recipe.load("relations").task
    model = fitted(examples := task.read("c.jsonl"))
    assert set(caplog.messages[0].splitlines()[1:]) == {
        "  1 relations across sentences (first in across:1)",
        "  1 further relations of one pair (first in across:1)",
        "  1 relations between spans that overlap (first in nested)",
        "  1 relations of a span that overlaps a shorter one (first in nested)",
        "  1 bounds of spans that start or end inside a word, which is taken whole (first in nested)",
    }
    assert "does not learn 1 gold spans" in caplog.messages[1]
    assert sum(task.counts(case, {})["relations"].gold for case in model.cases(examples)) == 16 + 3 + 2


def test_a_long_text_with_no_full_stops_keeps_its_spans():
    parts = [p for _ in range(300) for p in (("big old kiln", "Tool"), " fires ", ("clay", "Stuff"), " ")]
    write_corpus([written("long", parts, [(k, k + 1, "heats") for k in range(0, 600, 2)])], "c.jsonl")
    examples = Recipe.load("relations").task.read("c.jsonl")
    assert max(map(len, examples)) < 500
    assert [" ".join(each.words[slice(*s)]) for each in examples for s, _ in each.gold["entity"]] == [
        "big old kiln",
        "clay",
    ] * 300
    assert sum(len(each.gold["relation"]) + each.crossing for each in examples) == 300


def test_a_relation_is_mutual_unless_that_is_a_slip():
    def both_ways(sentence):
        return replace(sentence, relations=(*sentence.relations, Relation(1, 0, "heats")))

    corpus = firings()
    model = fitted(list(map(both_ways, corpus)))
    assert len(model.predict(["The oven fires tile."])[0].relations) == 2
    assert not facts(fitted([both_ways(corpus[0]), *corpus, *corpus]).spec_, "mutual")


def test_the_rules_can_be_edited_and_ablated():
    write_corpus(firings(), "c.jsonl")
    run("train", "relations", "c.jsonl", "-o", "model")
    rules = Path("model/spec.cclm").read_text("utf-8")
    assert "(heats, Tool, Stuff),   # seen 16" in rules
    Path("edited.cclm").write_text(rules.replace("(heats, Tool, Stuff)", "(heats, Tool, Tool)"))

    def relations(*options):
        run("predict", "model", "c.jsonl", *options, "--set", "relation_bonus=0", "-o", "found.jsonl")
        return sum(len(each.relations) for each in read_corpus("found.jsonl"))

    assert (relations(), relations("--spec", "edited.cclm")) == (16, 0)
    assert relations("--spec", "edited.cclm", "--without", "typed_arguments") >= 16
    assert "spec.cclm" in run("predict", "model", "c.jsonl", "--spec", "relations-pipeline", status=2).stderr
    options = "--variant", "edited.cclm", "--ablate", "--folds", 2, "--json", "--cache", "cache"
    (setting,) = json.loads(run("experiment", "relations", "c.jsonl", *options).stdout)["settings"].values()
    f1 = {name: system["scores"]["relations"]["f1"] for name, system in setting["systems"].items()}
    assert (f1["relations"], f1["relations-pipeline"], f1["without one_direction"], f1["edited"]) == (
        1,
        1,
        1,
        0,
    )
    # A file with labels of its own is not overruled by the corpus.
    again = Recipe.load("relations").model().set_params(spec="edited.cclm", tune=None).fit(firings())
    assert facts(again.spec_, "signature") == {("heats", "Tool", "Tool")}


def test_an_experiment_takes_no_label_or_signature_from_what_it_tests_on():
    write_corpus(firings(), "train.jsonl")
    write_corpus([*firings()[:3], firings(stuff="Clay")[3]], "test.jsonl")
    write_corpus([*firings(), replace(firings(stuff="Clay")[3], id="odd")], "all.jsonl")
    recipe, cache = Recipe.load("relations"), Cache("cache")
    results = experiment(recipe, "train.jsonl", test="test.jsonl", cache=cache)
    scores = results.summary["settings"]["all sentences"]["systems"]["relations"]["scores"]
    assert (scores["entities"]["recall"], scores["relations"]["recall"]) == (7 / 8, 3 / 4)
    for each in results, experiment(recipe, "all.jsonl", folds=3, cache=cache):
        assert facts(each.spec, "signature") == {("heats", "Tool", "Stuff")}


def generated(count, seed):
    """15 types and 4 relations with 6 signatures each. Some words have two types, and verbs can mislead."""
    world, rng = random.Random(0), random.Random(seed)
    types = [f"kind {k}" for k in range(15)]
    names = {
        z: [f"{chr(97 + k)}{end}" for end in ("ol", "ek", "um")] + [f"x{k // 2}"] for k, z in enumerate(types)
    }
    every = [(a, b) for a in types for b in types]
    signatures = {verb: world.sample(every, 6) for verb in ("feeds", "moves", "holds", "cuts")}
    for number in range(count):
        verb = rng.choice(list(signatures))
        a, b = pair = rng.choice(signatures[verb] if rng.random() < 0.7 else every)
        parts = ["the ", (rng.choice(names[a]), a), f" {verb} a ", (rng.choice(names[b]), b), " ."]
        yield written(f"{seed}-{number}", parts, [(0, 1, verb)] * (pair in signatures[verb]))


def test_with_many_labels_and_signatures_the_rules_do_not_lower_f1():
    for seed, (name, count) in enumerate({"train": 300, "dev": 60, "test": 150}.items()):
        write_corpus(generated(count, seed), f"{name}.jsonl")
    recipe = Recipe.load("relations")
    results = experiment(recipe, "train.jsonl", dev="dev.jsonl", test="test.jsonl", cache=Cache("cache"))
    assert (
        len(results.spec.checked.sets["Type"].symbols) == 15 and len(facts(results.spec, "signature")) == 24
    )
    systems = results.summary["settings"]["all sentences"]["systems"]
    ruled, free = (systems[name]["scores"] for name in ("relations", "No constraints"))
    assert ruled["relations"]["f1"] > free["relations"]["f1"] > 0.5
    assert ruled["entities"]["f1"] >= free["entities"]["f1"]


def test_a_spreadsheet():
    fitted(firings()).save("model")
    Path("log.csv").write_text("batch,note\n007,The oven fires tile.\n")
    run("predict", "model", "log.csv", "--text", "note", "-o", "found.csv")
    (row,) = csv.DictReader(Path("found.csv").read_text("utf-8-sig").splitlines())
    assert (row["batch"], row["span"], row["heats"]) == ("007", "oven", "tile")


def test_the_spacy_component():
    fitted(firings()).save("model")
    nlp = spacy.blank("en")
    nlp.add_pipe("cclm", config={"model": "model"})
    doc = nlp("The oven fires tile. The kiln fires clay.")
    spans = doc.spans["sc"]
    links = [(spans[k["head"]].text, k["label"], spans[k["child"]].label_) for k in doc._.relations]
    assert links == [("oven", "heats", "Stuff"), ("kiln", "heats", "Stuff")]


def test_a_model_of_the_first_release_answers_as_it_did_and_can_read_text():
    model = HERE / "format-1/model"
    assert run("predict", model, SAMPLE).stdout == (HERE / "format-1/predicted.jsonl").read_text()
    Path("new.txt").write_text("Jonas Weir lives in Ghent.")
    assert "corpus=true" in run("predict", model, "new.txt", status=2).stderr
    run("predict", model, "new.txt", "--option", "corpus=true", "-o", "found.jsonl")
    assert found(read_corpus("found.jsonl")[0])[1] == [("Jonas Weir", "Live_In", "Ghent")]
