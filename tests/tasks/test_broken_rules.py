"""`experiment --rules`, on scores whose best labels are known."""

import json

import pytest

from cclm.evaluation.cache import Cache
from cclm.evaluation.experiment import experiment
from cclm.model import Recipe

RULES = """
set Item
set Colour = {red, blue}
potential score[Item, Colour]
var colour over score
maximize score @ colour
constraint one:
    for i in Item:
        sum(colour[i, c] for c in Colour) == 1
constraint few_reds:
    sum(colour[i, red] for i in Item) <= %d
constraint no_blue_first penalty 0.1:
    not colour[0, blue]
"""
TASK = """
def items(example):
    return len(example["best"])
def scores(example):
    return {(i, c): float(c == best) for i, best in enumerate(example["best"]) for c in ("red", "blue")}
def best(case):
    return {"colour": list(enumerate(case.example["best"]))}
def astray(case):
    return {"colour": [(9, "red")]}
"""
RECIPE = """
spec = "paint.cclm"
task = "paint.py"
supply = { Item = "items", score = "scores" }
baselines = { best = "best", astray = "astray" }
"""


@pytest.fixture
def broken(tmp_path):
    bests = ["red blue", "red red", "blue red", "blue red red", "red red red"]
    lines = (json.dumps({"best": best.split(), "gold": {"colour": [[0, "red"]]}}) + "\n" for best in bests)
    for name, text in {"paint.py": TASK, "paint.toml": RECIPE, "data.jsonl": "".join(lines)}.items():
        (tmp_path / name).write_text(text)

    def count(most_reds):
        (tmp_path / "paint.cclm").write_text(RULES % most_reds)
        recipe, cache = Recipe.load(tmp_path / "paint.toml"), Cache(tmp_path / "cache")
        results = experiment(recipe, tmp_path / "data.jsonl", folds=2, rules=True, cache=cache)
        (setting,) = results.summary["settings"].values()
        return {name: system["rules"] for name, system in setting["systems"].items()}

    return count


def test_each_output_gets_its_worst_verdict(broken):
    found = broken(1)
    assert found["best"] == {"kept": 1, "soft": 1, "hard": 3}
    assert found["astray"] == {"outside": 5}
    assert found["paint"] == {"kept": 3, "soft": 2}


def test_cached_baselines_are_judged_by_the_rules_as_they_are_now(broken):
    broken(1)
    assert broken(2)["best"] == {"kept": 2, "soft": 2, "hard": 1}
