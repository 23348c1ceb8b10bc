"""Recipes with nothing to learn, through the commands that a user runs."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import cclm
from cclm.cli import main
from cclm.model import Recipe
from cclm.support import bundled

ROOT = Path(__file__).parents[2]
FACTS = ROOT / "examples/beliefs/facts.json"
SENTENCES = ROOT / "examples/tasks/relations-test.json"


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def plain():
    """The scores are in the examples. Only a bonus of 2 gets all right, and only the last shows it."""
    rules = "param bonus = 0\nset Item\npotential score[Item]\nvar on over score\n"
    Path("items.cclm").write_text(rules + "maximize score @ on + bonus * sum(on[i] for i in Item)")
    supply = 'Item = { use = "Field" }\nscore = { use = "Field" }'
    Path("items.toml").write_text(f'spec = "items.cclm"\ntune.bonus = [0, 2, 4]\n[supply]\n{supply}')
    scores = [[1, -3]] * 9 + [[-1, -3]]
    lines = (
        {"id": n, "Item": 2, "score": [[0, a], [1, b]], "gold": {"on": [0]}}
        for n, (a, b) in enumerate(scores)
    )
    Path("items.jsonl").write_text("\n".join(map(json.dumps, lines)))


def test_a_recipe_predicts_without_training(plain):
    lines = run("predict", "items.toml", "items.jsonl").stdout.splitlines()
    assert [json.loads(line)["values"]["on"] for line in lines] == [[[0]]] * 9 + [[]]
    assert (
        "would replace an input"
        in run("predict", "items.toml", "items.jsonl", "-o", "items.toml", status=2).output
    )


def test_a_missing_folder_runs_no_recipe_of_its_name(plain):
    assert "no such folder" in run("predict", "items", "items.jsonl", status=2).output


def test_a_recipe_that_learns_must_be_trained():
    assert "cclm train" in run("predict", "relations", SENTENCES, status=2).output


def test_every_example_tunes(plain):
    assert (
        "Tuned on all of them: bonus = 2," in run("train", "items.toml", "items.jsonl", "-o", "tuned").output
    )
    assert cclm.Model.load("tuned").predict([{"Item": 1, "score": [[0, -1]]}]) == [{"on": [(0,)]}]
    Path("test.jsonl").write_text('{"id": "t", "Item": 1, "score": [[0, -1]], "gold": {"on": [0]}}')
    assert "100.0" in run("experiment", "items.toml", "items.jsonl", "--test", "test.jsonl", "--brief").stdout
    run("experiment", "items.toml", "items.jsonl", "--set", "bonus=2")


@pytest.mark.parametrize("name", ["beliefs", "relations-prompt"])
def test_bundled_recipes_are_short_and_learn_nothing(name):
    assert len(bundled.locate(name, "models").read_text().splitlines()) <= 40
    assert not Recipe.load(name).model().learns


def test_beliefs_keep_the_links(tiny):
    option = "--option", f"fact_score.model={tiny('t5')}"
    links = json.loads(FACTS.with_name("constraints_v2.json").read_text())["links"]

    def broken(*more):
        result, count = run("predict", "beliefs", FACTS, *option, "--set", "bonus=100", *more), 0
        for thing, line in zip(
            json.loads(FACTS.read_text()).values(), result.stdout.splitlines(), strict=True
        ):
            true = {",".join(fact) for (fact,) in json.loads(line)["values"]["holds"]}
            hard = (link for link in links if link["direction"] == "forward" and link["target"] in thing)
            count += sum(
                k["source"] in true and (k["target"] in true) != (k["weight"] == "yes_yes") for k in hard
            )
        return count, result.stderr

    assert broken() == (0, "fact_score: questions so far: 23 asked, 0 cached, 0 skipped\n")
    count, told = broken("--without", "exclusion")
    assert count > 0 and "0 asked, 23 cached" in told
    assert "Raw answers" in run("experiment", "beliefs", FACTS, *option).stdout


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ('{"owl": {"IsA,bird": "maybe"}}', "facts.json: .*maybe"),
        ('{"owl": ["bird"]}', "facts.json: owl: expected a fact such as IsA,bird"),
        ('{"owl": ["Eats,mice"]}', "example owl: no template is for 'Eats'"),
        ("owl", "facts.json: JSON is malformed"),
    ],
)
def test_bad_facts(facts, message):
    Path("facts.json").write_text(facts)
    links = f"links={FACTS.with_name('constraints_v2.json')}"
    assert re.search(message, run("predict", "beliefs", "facts.json", "--option", links, status=2).output)


def test_predicted_relations_train_a_fast_model(tiny):
    models = {"Span": tiny("tagger"), "entity_score": tiny("t5"), "relation_score": tiny("t5")}
    options = [part for step, folder in models.items() for part in ("--option", f"{step}.model={folder}")]
    tagged = json.loads(SENTENCES.read_text())[:3]
    Path("new.json").write_text(json.dumps([*tagged, {"tokens": ["Ada", "in", "Vienna"]}]))
    run("predict", "relations-prompt", "new.json", *options, "--set", "relation_bonus=50", "-o", "draft.json")
    task = Recipe.load("relations").task
    drafts = [task.gold(sentence) for sentence in task.read("draft.json")]
    for draft, given in zip(drafts[:3], task.read(SENTENCES)):
        assert dict(draft["entity"]).keys() == dict(task.gold(given)["entity"]).keys()
        types, signatures = dict(draft["entity"]), cclm.load("relations").checked.tables["signature"].facts
        assert draft["relation"] and all(
            (r, types[s], types[t]) in signatures for s, r, t in draft["relation"]
        )
    assert drafts[3]["entity"]
    run("train", "relations", "draft.json", "-o", "fast")
    Path("new.txt").write_text("Ada in Vienna. Ada in Vienna.")
    run("predict", "relations-prompt", "new.txt", *options, "-o", "draft/")
    assert [sentence.words for sentence in task.read("draft") if sentence.gold["entity"]] == [
        ["Ada", "in", "Vienna", "."]
    ] * 2


def write_files_of(page, model):
    content = (ROOT / page).read_text(encoding="utf-8")
    for name, text in re.findall(r'^```\w+ title="(.*?)"\n(.*?)^```$', content, re.MULTILINE | re.DOTALL):
        Path(name).write_text(text.replace("google/flan-t5-base", Path(model).as_posix()))
    return content


def test_the_readme_needs_no_python(tiny):
    page = write_files_of("README.md", tiny("t5"))
    Path("in.jsonl").write_text(re.search(r"echo '(.*)' \| cclm predict jobs.toml", page)[1])
    values = json.loads(run("predict", "jobs.toml", "in.jsonl").stdout)["values"]
    assert [name for name, _ in values["kind"]] == ["Ada", "Ford"]


def test_the_guide_needs_no_python(tiny):
    write_files_of("docs/guides/no-labels.md", tiny("t5"))
    for line in run("predict", "tickets.toml", "tickets.jsonl").stdout.splitlines():
        topics = {topic for (topic,) in json.loads(line)["values"]["about"]}
        assert len(topics & {"billing", "technical"}) == 1
        assert "refund" not in topics or "billing" in topics
