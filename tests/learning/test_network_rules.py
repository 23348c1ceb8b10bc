"""A `Network` under the specification, on tasks that local training cannot learn."""

import numpy as np
import pytest

import cclm
from cclm.potentials import Network
from tests.learning.test_training import CHAIN, PICK, SAME, contests, cycles

torch = pytest.importorskip("torch")

LOSSES = pytest.mark.parametrize("loss", ["log_prob", "hinge"])
SUMS = """
set Digit = {zero, one, two}
set Place
set Total
data worth[Digit] = {zero: 0, one: 1, two: 2}
potential reads[Place, Digit]
var digit over reads
var total[Total]
maximize reads @ digit
constraint adds_up:
    for p in Place:
        sum(digit[p, d] for d in Digit) == 1
    sum(total[t] for t in Total) == 1
    sum(worth[d] * digit[p, d] for (p, d) in digit) == sum(t * total[t] for t in Total)
"""


def linear(inputs, outputs, bias=True):
    module = torch.nn.Linear(inputs, outputs, bias)
    for weight in module.parameters():
        torch.nn.init.zeros_(weight)
    return module


def network(module, features, loss, **settings):
    settings = {"output": "margin", "learning_rate": 0.2, "batch_size": 8, "epochs": 5, **settings}
    return Network(module, features, loss=loss, **settings)


def picking(loss, **settings):
    merit = network(linear(1, 1), lambda e, i: [e["numbers"][i]], loss, **settings)
    return cclm.Model(cclm.parse(PICK), {"Item": lambda e: len(e["numbers"]), "merit": merit})


def chain(loss, **settings):
    modules = torch.nn.ModuleDict({"emit": linear(4, 3), "step": linear(3, 3)})
    features = {
        "emit": lambda e, t: np.eye(4)["abc?".index(e["words"][t])],
        "step": lambda e, tag: np.eye(3)["abc".index(tag)],
    }
    emit = network(modules, features, loss, **settings)
    return cclm.Model(cclm.parse(CHAIN), {"Token": lambda e: len(e["words"]), "emit": emit})


@LOSSES
def test_the_rules_reach_the_loss_and_broken_gold_is_reported(loss, caplog):
    broken = {"id": "both", "numbers": np.arange(4.0), "gold": {"pick": [2, 3]}}
    empty = {"numbers": [], "gold": {"pick": []}}
    assert picking(loss).fit([broken, empty, *contests(30, 0)]).score(contests(30, 1)) == 1
    assert "in 2 of the examples, such as example both; the nearest answer stood in" in caplog.text


@LOSSES
def test_tables_are_trained_together_and_saved(loss, tmp_path):
    model, test = chain(loss).fit(cycles(40, 0)), list(cycles(20, 1))
    assert model.score(test) == 1
    model.save(tmp_path / "model")
    loaded = cclm.Model.load(tmp_path / "model", chain(loss))
    assert [case.to_dict() for case in loaded.cases(test)] == [case.to_dict() for case in model.cases(test)]


@LOSSES
def test_digits_are_learned_from_their_sums(loss):
    reads = network(linear(3, 3), lambda e, p: np.eye(3)[e[p]], loss, output="log_probability", epochs=10)
    model = cclm.Model(cclm.parse(SUMS), {"Place": len, "Total": lambda e: 5, "reads": reads})
    pairs = [(a, b) for a in range(3) for b in range(3)]
    model.fit(pairs, [{"total": [a + b]} for a, b in pairs])
    assert model.predict([(2, 0), (1, 2)])[1]["digit"] == [(0, "one"), (1, "two")]


@pytest.mark.parametrize(("without", "taught"), [((), True), (("same",), False)])
def test_the_rules_teach_words_that_no_label_covers(without, taught):
    def example(text, topic=None):
        words = text.split()
        return {"words": words, "gold": topic and {"topic": [(w, topic) for w in range(len(words))]}}

    known = ["cat", "rice", "dog", "bean"]
    about = network(linear(4, 2, False), lambda e, w: np.eye(4)[known.index(e["words"][w])], "log_prob")
    about.set_params(epochs=12, supplies="about")
    model = cclm.Model(cclm.parse(SAME).without(*without), {"Word": lambda e: len(e["words"]), "net": about})
    labelled = [example("cat", "pets"), example("rice", "food")]
    unlabelled = [example("cat dog", "food"), example("rice bean")]  # the wrong gold must be ignored
    test = [example("dog", "pets"), example("bean", "food")]
    assert model.fit(labelled).score(test) == 0.5
    assert model.fit(labelled, unlabelled=unlabelled).score(test) == (1 if taught else 0.5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (picking("crf"), "loss must be log_prob or hinge"),
        (picking("hinge", output="difference"), 'set output = "margin"'),
        (chain(None), "several tables train as one model only under the rules"),
        (chain("hinge").set_params(emit__estimator=linear(1, 1)), "a ModuleDict with a module for 'emit'"),
        (picking(None), "only a last Network or Transformer with a loss takes unlabelled"),
        (picking("log_prob", learning_rate=1e6, epochs=20), "training diverged"),
    ],
)
def test_mistakes_are_named(model, message):
    with pytest.raises(cclm.Error, match=message):
        model.fit(contests(9, 0), unlabelled=contests(2, 1))
